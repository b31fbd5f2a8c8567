"""Reading input in blocks of whole lines."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import BinaryIO

from ..errors import FileError
from ..model.spec import MB
from ..model.split import Split, Stamp, StampedFile, reporting_os_errors, stamp_of
from . import compression
from .compression import is_compressed

type OpenFile = StampedFile | BinaryIO

BLOCK_BYTES = compression.CHUNK_BYTES
# Arrow's offsets are 32-bit. Hadoop's own limit is about the same.
LONGEST_LINE_BYTES = 1 << 30
# A task holds a line four times: as chunks, as a block, as text and as output. So a line may take
# this share of the task's memory. A line of up to the second size is allowed in any task.
LINE_SHARE, ALWAYS_ALLOWED_BYTES = 1 / 4, 64 * MB
_longest_line = LONGEST_LINE_BYTES

COMPRESSION_RATIO = 4  # about what gzip and bzip2 achieve on text

_UNPACK = "data: unpack it, or pass it under a name that ends in"
# The first bytes of files that are not UTF-8 text. Text that only starts with "ORC" does not match.
NOT_UTF8 = {
    re.compile(pattern, re.DOTALL): problem
    for pattern, problem in {
        rb"\xff\xfe\0\0|\0\0\xfe\xff": "is UTF-32 text: save it as UTF-8",
        rb"\xff\xfe|\xfe\xff": "is UTF-16 text: save it as UTF-8",
        rb"\0{0,3}([\t-~]\0|[\t-~]\0\0\0){6}": "is UTF-16 or UTF-32 text: save it as UTF-8",
        rb"\x1f\x8b\x08": f"is gzip {_UNPACK} .gz",
        rb"BZh[1-9]1AY&SY": f"is bzip2 {_UNPACK} .bz2",
        rb"\xfd7zXZ\0": f"is xz {_UNPACK} .xz",
        rb"\x28\xb5\x2f\xfd": f"is zstd {_UNPACK} .zst",
        rb"\x04\x22\x4d\x18": f"is lz4 {_UNPACK} .lz4",
        rb"PK\x03\x04|7z\xbc\xaf\x27\x1c|\x89LZO\0": "is zip, 7z or lzo data: unpack it",
        rb".{257}ustar(\x0000|  \0)": "is a tar archive: unpack it, and pass its files",
        rb"PAR1\x15": "is a Parquet file: export it as text",
        rb"SEQ[\x01-\x06]": "is a SequenceFile: export it as text, with `hadoop fs -text`",
        rb"ORC.{0,64}?[\0-\x08]": "is an ORC file: export it as text",
        rb"Obj\x01": "is an Avro file: export it as text",
        rb"ARROW1\0\0": "is an Arrow file: export it as text",
    }.items()
}


def size(path: str) -> int:
    with reporting_os_errors(path):
        return os.path.getsize(path)


def stored_size(split: Split) -> int:
    """Return how many bytes of its file a split covers."""
    if split.length is not None:
        return split.length
    return (Stamp(*split.stamp).size if split.stamp else size(split.path)) - split.start


def text_size(split: Split) -> int:
    """Estimate how many bytes a split holds once it is decompressed."""
    return stored_size(split) * expansion(split.path)


def expansion(name: str) -> int:
    """Estimate how many bytes of text each stored byte of a file holds."""
    return COMPRESSION_RATIO if is_compressed(name) else 1


def read_stream(stream: compression.Readable, length: int | None = None) -> Iterator[bytes]:
    while chunk := stream.read(BLOCK_BYTES if length is None else min(length, BLOCK_BYTES)):
        if length is not None:
            length -= len(chunk)
        yield chunk


def _ahead(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the chunks, decoding each on another core while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        chunk = next(chunks, b"")
        while len(chunk) == BLOCK_BYTES:  # so a small file starts no thread
            coming = thread.submit(next, chunks, b"")
            yield chunk
            chunk = coming.result()
    yield from filter(None, chain([chunk], chunks))


def read_split(split: Split, on_open: Callable[[OpenFile], None] | None = None) -> Iterator[bytes]:
    """Yield the bytes of a split, decoded if its file is compressed.

    It raises if the file is damaged, or has done anything but grow since the split was planned.
    `on_open` is given the open file, whose position shows how much has been read.
    """
    with ExitStack() as stack:
        file: OpenFile
        if stamp := split.stamp or stamp_of(split.path):
            file = StampedFile(split.path, stamp, split.start)
        else:
            with reporting_os_errors(split.path):
                file = stack.enter_context(open(split.path, "rb"))
        if on_open:
            on_open(file)
        if is_compressed(split.path):
            yield from _ahead(compression.decode(file, split.path))
        else:
            yield from read_stream(file, split.length)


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
        # The last byte is skipped because it could be the CR of a CRLF.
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
    """Raise if these first bytes of a file show that it is not UTF-8 text."""
    for signature, problem in NOT_UTF8.items():
        if signature.match(start):
            raise FileError(f"{name} {problem}")


def gathered(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the blocks, joining small ones so that each of those ends in a line break.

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
    """Return the block with each CRLF and each lone CR replaced by LF."""
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def hadoop_lines(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """Yield blocks in which every line, even the last, ends in LF. CRLF and CR become LF."""
    for block in blocks(chunks, name, breaks=b"\r"):
        block = universal_newlines(block)
        yield block if block.endswith(b"\n") else block + b"\n"


def hadoop_input(chunks: Iterator[bytes], name: str, starts_file: bool) -> Iterator[bytes]:
    """Yield a split's lines as Hadoop passes them to a mapper, without a byte order mark."""
    first = next(chunks, b"")
    first = first.removeprefix(codecs.BOM_UTF8) if starts_file else first
    yield from hadoop_lines(chain([first], chunks), name)
