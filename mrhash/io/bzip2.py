"""Finding the damage to a bzip2 file that Hadoop would silently skip.

Hadoop searches the file for the marks that start its blocks, and checks each block that it finds.
It does not notice one whose mark is damaged or cut off. A stream ends with a checksum of its
blocks' checksums, which shows that without unpacking anything.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from ..errors import FileError

BLOCK_MARK, END_MARK = 0x314159265359, 0x177245385090
MARK_BITS, CHECKSUM_BITS, STREAM_HEADER_BITS = 48, 32, 32
# A mark starts at any bit. With its checksum, it lies within this many bytes from an even one.
WINDOW_BYTES = 12


def check(chunks: Iterable[bytes], name: str) -> None:
    """Raise if these stored bytes of a bzip2 file are truncated or damaged."""
    length = 0

    def measured() -> Iterator[bytes]:
        nonlocal length
        for chunk in chunks:
            length += len(chunk)
            yield chunk

    combined, stream_start, is_open = 0, 0, False
    for bit, mark, checksum in _marks(measured()):
        if not is_open and bit != 8 * stream_start + STREAM_HEADER_BITS:
            break
        is_open = True
        if mark == BLOCK_MARK:
            combined = ((combined << 1 | combined >> 31) & 0xFFFFFFFF) ^ checksum
        elif checksum == combined:
            combined, is_open = 0, False
            stream_start = -(-(bit + MARK_BITS + CHECKSUM_BITS) // 8)
    if is_open or stream_start != length:
        raise FileError(f"cannot read {name}: it is truncated or damaged")


def _marks(chunks: Iterable[bytes]) -> Iterator[tuple[int, int, int]]:
    """Yield each mark's position in bits, which mark it is, and the checksum after it."""
    # A mark that starts `shift` bits into one pair of bytes fills the next pair.
    shifts: dict[int, list[int]] = {}
    for shift in range(16):
        for mark in (BLOCK_MARK, END_MARK):
            shifts.setdefault(mark >> 16 + shift & 0xFFFF, []).append(shift)
    is_likely = np.zeros(1 << 16, bool)
    is_likely[list(shifts)] = True

    held, passed = b"", 0
    for chunk in chain(chunks, [bytes(WINDOW_BYTES)]):
        held += chunk
        if (windows := (len(held) - WINDOW_BYTES) // 2) <= 0:
            continue
        second_pairs = np.frombuffer(held, ">u2", windows, offset=2)
        for at in (2 * np.flatnonzero(is_likely.take(second_pairs))).tolist():
            window = int.from_bytes(held[at : at + WINDOW_BYTES], "big")
            for shift in shifts[window >> 64 & 0xFFFF]:
                mark, checksum = divmod((window >> 16 - shift) % (1 << 80), 1 << CHECKSUM_BITS)
                if mark in (BLOCK_MARK, END_MARK):
                    yield 8 * (passed + at) + shift, mark, checksum
        held, passed = held[2 * windows :], passed + 2 * windows
