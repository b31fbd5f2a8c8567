"""Packs as Hadoop Streaming records: binary where mrhash writes the command, else lines of text."""

import binascii
import re
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import BinaryIO

import pyarrow as pa

from ..errors import PackError
from .format import Pack, damaged
from .partition import java_hash

# No word holds a space, so no line of a stock word count starts like this.
LINE_PREFIX = b"mrhash pack "
# Sent in place of the rest of the packs, because a shell pipe carries on after a failure.
FAILURE_LINE = LINE_PREFIX + b"withheld\n"
LINE_START = re.compile(LINE_PREFIX + rb"\d+ ....")  # base64 skips the separators after it
LENGTH = struct.Struct(">i")
LARGEST_RECORD_BYTES = (1 << 31) - 1  # the most that its length can say
LONGEST_LABEL_BYTES = 64
# Memory is set aside for this much at a time, so that a wrong length costs little. A pack is less.
READ_BYTES = 16 << 20


@lru_cache(maxsize=1 << 14)
def route(label: bytes, partition: int, partitions: int) -> bytes:
    """Extend `label` so that Hadoop's default partitioner sends it to this reducer.

    Its hash is a number in base 31, so four more digits can add any amount below 31**4.
    """
    lowest = int(java_hash(pa.array([label + b"AAAA"]), seed=1)[0])
    amount = (partition - lowest) % partitions
    if lowest + amount >= 1 << 31:  # the hash would wrap round to 0 on the way
        amount = (1 << 31) - lowest + partition
    return label + bytes(ord("A") + amount // 31**power % 31 for power in (3, 2, 1, 0))


def write_record(stream: BinaryIO, pack: Pack, partitions: int) -> int:
    """Write a rawbytes record. Hadoop sorts on its label, so packs arrive in the label's order."""
    label = b"%d.%08d.%010d." % (pack.priority, pack.mapper, pack.sequence)
    label = route(label, pack.partition, partitions)
    content = pack.to_bytes()
    if len(content) > LARGEST_RECORD_BYTES:
        raise PackError("one key and value are over 2 GB, which is the most that Hadoop can carry")
    stream.write(LENGTH.pack(len(label)) + label + LENGTH.pack(len(content)))
    return stream.write(content)


def read_records(stream: BinaryIO) -> Iterator[Pack]:
    """Yield the packs that `write_record` wrote."""
    while prefix := stream.read(LENGTH.size):
        label = _read_field(stream, prefix, "a pack's label", LONGEST_LABEL_BYTES)
        name = f"pack {repr(label[:21])[2:-1]}"
        yield Pack.from_bytes(_read_field(stream, stream.read(LENGTH.size), name), name)


def _read_field(
    stream: BinaryIO, prefix: bytes, name: str, longest: int = LARGEST_RECORD_BYTES
) -> bytes:
    if len(prefix) < LENGTH.size:
        raise damaged(name, "it is cut short")
    (unread,), pieces = LENGTH.unpack(prefix), []
    if not 0 <= unread <= longest:
        raise damaged(name, f"its length is given as {unread}")
    while unread:
        pieces.append(stream.read(min(unread, READ_BYTES)))
        if not pieces[-1]:
            raise damaged(name, "it is cut short")
        unread -= len(pieces[-1])
    return b"".join(pieces)


def write_line(stream: BinaryIO, pack: Pack, partitions: int, key_end: bytes = b"\t") -> None:
    """Write a line that survives `sort` in any locale.

    The key is the same for all packs of a partition, so that they meet at one reducer whichever
    partitioner the user's command names. `key_end` has a separator for each of its key fields.
    """
    label = route(LINE_PREFIX + b"%d " % pack.partition, pack.partition, partitions)
    stream.write(label + key_end)
    stream.write(binascii.b2a_base64(pack.to_bytes()))


def read_line(line: bytes, line_number: int) -> Pack:
    """Return the pack that `write_line` wrote."""
    if line.rstrip() == FAILURE_LINE.rstrip():
        raise PackError("a mapper failed, so there is no output")
    name = f"the pack on line {line_number} of the reducer's input"
    start = LINE_START.match(line)
    try:
        return Pack.from_bytes(binascii.a2b_base64(line[start.end() if start else 0 :]), name)
    except binascii.Error:
        raise damaged(name, "it is cut short") from None
