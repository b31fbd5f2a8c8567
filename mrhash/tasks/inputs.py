"""Reading input in blocks of whole lines."""

import codecs
import gzip
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from typing import BinaryIO

import pyarrow as pa

from ..errors import FileError
from .spec import MB, Split

# A block, and the arrays made from it, stay in the processor's cache.
BLOCK_BYTES = 512 << 10
# Arrow's offsets are 32-bit. Hadoop's own limit is about the same.
LONGEST_LINE_BYTES = 1 << 30
# A task holds a line as chunks, as a block, as text and as output, so it may be this share of the
# task's memory. However little that is, the lines that people really have are let through.
LINE_SHARE, ALWAYS_ALLOWED_BYTES = 1 / 4, 64 * MB
_longest_line = LONGEST_LINE_BYTES

ARCHIVE_SUFFIXES = (".gz", ".bz2")
COMPRESSION_RATIO = 4  # about what gzip and bzip2 achieve on text

BZIP2_STARTS = tuple(b"BZh%d1AY&SY" % level for level in range(1, 10))
NOT_UTF8 = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "is UTF-32 text: save it as UTF-8",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "is UTF-16 text: save it as UTF-8",
    (b"\x1f\x8b\x08",): "is gzip data: unpack it, or pass it under a name that ends in .gz",
    BZIP2_STARTS: "is bzip2 data: unpack it, or pass it under a name that ends in .bz2",
    (b"PK\x03\x04", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd"): "is zip, xz or zstd data: unpack it",
}


def is_compressed(path: str) -> bool:
    return path.endswith(ARCHIVE_SUFFIXES)


def size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None


def stored_size(split: Split) -> int:
    return size(split.path) - split.start if split.length is None else split.length


def text_size(split: Split) -> int:
    """About how many bytes a split holds once it is unpacked."""
    return stored_size(split) * (COMPRESSION_RATIO if is_compressed(split.path) else 1)


def read_stream(stream: BinaryIO, length: int | None = None) -> Iterator[bytes]:
    while chunk := stream.read(BLOCK_BYTES if length is None else min(length, BLOCK_BYTES)):
        if length is not None:
            length -= len(chunk)
        yield chunk


def _ahead(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Unpack each chunk on another core, while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        chunk = next(chunks, b"")
        while len(chunk) == BLOCK_BYTES:  # so a small archive starts no thread
            coming = thread.submit(next, chunks, b"")
            yield chunk
            chunk = coming.result()
    yield from filter(None, chain([chunk], chunks))


def read_split(split: Split, on_open: Callable[[BinaryIO], None] | None = None) -> Iterator[bytes]:
    """The bytes of a split. Every member of an archive is read, and a truncated one is refused."""
    try:
        with open(split.path, "rb") as file:
            if on_open:
                on_open(file)
            if split.path.endswith(".gz"):
                yield from _ahead(read_stream(gzip.GzipFile(fileobj=file)))  # type: ignore[arg-type]
            elif split.path.endswith(".bz2"):  # Python's own module ignores a damaged later member
                yield from _ahead(read_stream(pa.CompressedInputStream(file, "bz2")))
            else:
                if split.start:
                    file.seek(split.start)
                yield from read_stream(file, split.length)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or f"it is truncated or damaged ({error})"
        raise FileError(f"cannot read {split.path}: {reason}") from None


@contextmanager
def lines_within(memory: int) -> Iterator[None]:
    """Have `blocks` refuse a line that a task with this much memory could not hold."""
    global _longest_line
    earlier = _longest_line
    _longest_line = min(max(int(memory * LINE_SHARE), ALWAYS_ALLOWED_BYTES), LONGEST_LINE_BYTES)
    try:
        yield
    finally:
        _longest_line = earlier


def blocks(chunks: Iterable[bytes], name: str, breaks: bytes = b"") -> Iterator[bytes]:
    """Regroup chunks so that each ends at a line feed or, where there is none, at one of `breaks`.

    >>> list(blocks([b"a\\nb", b"c", b"\\nd"], "example"))
    [b'a\\n', b'bc\\n', b'd']
    """
    held: list[bytes | memoryview] = []
    held_bytes = 0
    for chunk in chunks:
        # The last byte is passed over because it could be the CR of a CRLF.
        end = chunk.rfind(b"\n") + 1 or max((chunk.rfind(b, 0, -1) + 1 for b in breaks), default=0)
        if end:
            block = b"".join([*held, memoryview(chunk)[:end]])
            held, held_bytes = [], 0
            yield block
        held.append(chunk[end:])
        held_bytes += len(chunk) - end
        if held_bytes > _longest_line:
            remedy = "raise --task-memory" if _longest_line < LONGEST_LINE_BYTES else "break it up"
            raise FileError(f"{name} has a line of over {_longest_line // MB} MB: {remedy}")
    if held_bytes:
        yield b"".join(held)


def as_utf8_file(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Drop the byte order mark from the start of a file, or refuse a file of another kind."""
    check_start(first := next(chunks, b""), name)
    yield first.removeprefix(codecs.BOM_UTF8)
    yield from chunks


def check_start(start: bytes, name: str) -> None:
    for signatures, problem in NOT_UTF8.items():
        if start.startswith(signatures):
            raise FileError(f"{name} {problem}")


def gathered(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Small blocks, as from small files, put together with a line break after each.

    >>> list(gathered([b"a", b"b\\n"]))
    [b'a\\nb\\n']
    """
    held = bytearray()
    for block in blocks:
        if not held and len(block) > BLOCK_BYTES // 2:
            yield block
            continue
        held += block
        held += b"" if block.endswith(b"\n") else b"\n"
        if len(held) > BLOCK_BYTES // 2:
            yield bytes(held)
            held.clear()
    if held:
        yield bytes(held)


def universal_newlines(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def hadoop_lines(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """LF, CRLF and a lone CR all end a line, and become LF. The last line gets one too."""
    for block in blocks(chunks, name, breaks=b"\r"):
        block = universal_newlines(block)
        yield block if block.endswith(b"\n") else block + b"\n"


def hadoop_input(chunks: Iterator[bytes], name: str, starts_file: bool) -> Iterator[bytes]:
    """A split as Hadoop passes it to a mapper."""
    first = next(chunks, b"")
    first = first.removeprefix(codecs.BOM_UTF8) if starts_file else first
    yield from hadoop_lines(chain([first], chunks), name)
