"""Decoding compressed files. As in Hadoop, the suffix of a file's name chooses its codec."""

import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, Protocol
lazy import bz2
lazy import lzma
lazy from compression import zstd

import pyarrow as pa

from ..errors import FileError

# The decoded bytes in a chunk. A chunk, and the arrays made from it, stay in the processor's cache.
CHUNK_BYTES = 512 << 10
# Decoders copy the input that they have not used yet, so they are given little at a time.
READ_BYTES = 128 << 10
# Hadoop's snappy and lz4 pieces hold 256 KB by default. A length above this one is damage.
LARGEST_PIECE_BYTES = 64 << 20
LZ4_FRAME_START = b"\x04\x22\x4d\x18"


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def is_compressed(name: str) -> bool:
    return name.endswith(SUFFIXES)


def decode(stream: Readable, name: str) -> Iterator[bytes]:
    """Yield the content of the file called `name`, whose stored bytes `stream` holds.

    A file that is not compressed passes through. Every chunk but the last has `CHUNK_BYTES`.
    All concatenated members are read, an empty file is empty, and damage raises a `FileError`.

    >>> import io
    >>> list(decode(io.BytesIO(zlib.compress(b"a") + zlib.compress(b"b")), "part.deflate"))
    [b'ab']
    """
    stored = iter(partial(stream.read, READ_BYTES), b"")
    pieces = DECODERS[name[name.rindex(".") :]](stored) if is_compressed(name) else stored
    try:
        yield from iter(partial(_Buffer(pieces).read, CHUNK_BYTES), b"")
    except _Damage as error:
        raise FileError(f"cannot read {name}: it is truncated or damaged ({error})") from None


def refuse_for_hadoop(names: Iterable[str]) -> None:
    """Raise if Hadoop has no codec for one of these inputs, since it would read that as text."""
    for name in names:
        if name.endswith(".xz"):
            raise FileError(f"Hadoop cannot read {name}: unpack it, or compress it with gzip")


class _Damage(Exception):
    """A decoder's complaint, to which `decode` adds the file's name."""


class _Buffer:
    """Reads exact numbers of bytes from pieces of any size."""

    closed = False  # Arrow asks this of a file

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = pieces, memoryview(b"")

    def read(self, size: int) -> bytes:
        parts = []
        while size and (rest := self._rest or memoryview(next(self._pieces, b""))):
            parts.append(rest[:size])
            self._rest, size = rest[size:], size - len(parts[-1])
        return b"".join(parts)

    def close(self) -> None:
        """Do nothing, since the stream belongs to the caller."""

    def exactly(self, size: int) -> bytes:
        if len(content := self.read(size)) < size:
            raise _Damage("it ends inside a block")
        return content


def _members(
    stored: Iterator[bytes], start: Callable[[], Any], error: type[Exception], padding: bytes = b""
) -> Iterator[bytes]:
    """Decode each member with a new decoder from `start`. `padding` may follow a member.

    Python's own bz2 and lzma files would ignore a later member whose start is damaged.
    """
    data = next(stored, b"")
    while data:
        decoder = start()
        while not decoder.eof:
            try:
                piece = decoder.decompress(data, CHUNK_BYTES)
            except error as problem:
                raise _Damage(problem) from None
            data = getattr(decoder, "unconsumed_tail", b"")  # only zlib hands its input back
            if piece:
                yield piece
            elif not (decoder.eof or data or (data := next(stored, b""))):
                raise _Damage("it ends inside a member")
        following = (data.lstrip(padding) for data in chain([decoder.unused_data], stored))
        data = next(filter(None, following), b"")


def _hadoop_blocks(stored: Iterator[bytes], codec: str) -> Iterator[bytes]:
    """Decode Hadoop's framing: a block's decoded length, then its pieces, each after its length."""
    buffer = _Buffer(stored)
    while header := buffer.read(4):
        left = int.from_bytes(header + buffer.exactly(4 - len(header)))
        while left:
            if (length := int.from_bytes(buffer.exactly(4))) > LARGEST_PIECE_BYTES:
                raise _Damage("it does not have Hadoop's framing")
            piece = _decode_piece(buffer.exactly(length), codec, min(left, LARGEST_PIECE_BYTES))
            left -= len(piece)
            yield piece


def _decode_piece(data: bytes, codec: str, most_bytes: int) -> bytes:
    """Decode one piece of a block. It is usually the only one, and so has `most_bytes`.

    Arrow does not say how many bytes it decoded. So the length is the least room that is enough.
    """

    def within(room: int) -> bytes | None:
        try:
            return bytes(pa.decompress(data, room, codec, asbytes=True))
        except OSError, pa.ArrowInvalid:
            return None

    length = most_bytes
    if within(length - 1) is not None:
        length = bisect_left(range(length), True, key=lambda room: within(room) is not None)
    if not (piece := within(length)):
        raise _Damage("a block cannot be decoded")
    return piece


def _lz4(stored: Iterator[bytes]) -> Iterator[bytes]:
    """Decode Hadoop's framing or the `lz4` command's, which share a suffix."""
    first = next(stored, b"")
    stored = chain([first], stored)
    if not first.startswith(LZ4_FRAME_START):
        yield from _hadoop_blocks(stored, "lz4_raw")
        return
    try:
        frames = pa.CompressedInputStream(pa.PythonFile(_Buffer(stored), "r"), "lz4")
        yield from iter(partial(frames.read, CHUNK_BYTES), b"")
    except FileError:
        raise
    except OSError as problem:
        raise _Damage(problem) from None


DECODERS: dict[str, Callable[[Iterator[bytes]], Iterator[bytes]]] = {
    ".gz": lambda stored: _members(stored, partial(zlib.decompressobj, 31), zlib.error, b"\0"),
    ".deflate": lambda stored: _members(stored, zlib.decompressobj, zlib.error),
    ".bz2": lambda stored: _members(stored, bz2.BZ2Decompressor, OSError),
    ".xz": lambda stored: _members(stored, lzma.LZMADecompressor, lzma.LZMAError, b"\0"),
    ".zst": lambda stored: _members(stored, zstd.ZstdDecompressor, zstd.ZstdError),
    ".snappy": lambda stored: _hadoop_blocks(stored, "snappy"),
    ".lz4": _lz4,
}
SUFFIXES = tuple(DECODERS)
