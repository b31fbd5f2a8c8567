"""Cuts a straggler's remaining input into numbered *atoms*, and deals them out to its pieces.

Dealing gives every piece a like share of any run of expensive records. Each atom's result carries
its number, so the results can be put back in order, and a missing one cannot go unnoticed.

Atoms and results are both written as packs: the priority is the kind, and the sequence the number.
"""

import heapq
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby
from operator import attrgetter
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from ..columns import arrays, order
from ..engine.combine.groups import decodable_slices
from ..engine.encode.codecs import Codec
from ..packs import framing
from ..packs.format import Pack

# An atom is INPUT. Its result is ROWS or LINES, and then one LOG, which has its counters.
INPUT, ROWS, LINES, LOG = range(4)
# Atoms start as single records, since what made the task slow is at the front, and then grow.
ATOMS_PER_DOUBLING, LEAST_ATOMS = 6, 32  # both for each piece
LARGEST_ATOM_BYTES = 4 << 20

number_of = attrgetter("sequence")


def frame(kind: int, number: int, content: pa.Table | bytes, about: object = None) -> Pack:
    if isinstance(content, bytes):
        content = pa.table({"text": pa.array([content], pa.binary()), "about": [json.dumps(about)]})
    return Pack(0, 0, number, content, kind)


def text_of(pack: Pack) -> bytes:
    return bytes(pack.rows["text"][0].as_py())


def about_of(pack: Pack) -> dict[str, str]:
    return dict(json.loads(pack.rows["about"][0].as_py()))


class AtomCutter:
    """Cuts a remainder into atoms, which start small and grow."""

    def __init__(self, total_bytes: float, pieces: int) -> None:
        self.count = 0  # of the atoms that have been begun
        self._number = self._done = 0
        self._room = 1
        self._pieces = pieces
        self._largest = min(int(total_bytes / LEAST_ATOMS / pieces) + 1, LARGEST_ATOM_BYTES)

    def _frame(self, size: int, content: pa.Table | bytes, about: object = None) -> Pack:
        self._done, self._room, self.count = self._done + size, self._room - size, self._number + 1
        return frame(INPUT, self._number, content, about)

    def _start_next(self) -> None:
        self._number += 1
        self._room = min(self._done // (ATOMS_PER_DOUBLING * self._pieces) + 1, self._largest)

    def lines(self, block: bytes, about: dict[str, str]) -> Iterator[Pack]:
        """Yield a mapper's block of lines as frames, with the variables that name its file."""
        start = 0
        while start < len(block):
            if self._room <= 0:
                self._start_next()
            end = block.find(b"\n", start + self._room - 1) + 1 or len(block)
            yield self._frame(end - start, block[start:end], about)
            start = end

    def keys(self, tables: Iterable[pa.Table], codec: Codec) -> Iterator[Pack]:
        """Yield a reducer's sorted rows as frames. No key is in two atoms."""
        last = None
        for rows in decodable_slices(tables):
            ends, key_starts = np.cumsum(arrays.row_sizes(rows)), order.run_starts(rows["key"])[:-1]
            start = done = 0
            while start < len(rows):
                if (
                    self._room <= 0
                    and last
                    and _are_two_keys(codec.concat([last, rows.slice(start, 1)]), codec)
                ):
                    self._start_next()
                least_end = max(int(ends.searchsorted(done + self._room)), start) + 1
                end = int(next(iter(key_starts[key_starts.searchsorted(least_end) :]), len(rows)))
                yield self._frame(int(ends[end - 1]) - done, rows.slice(start, end - start))
                start, done, last = end, int(ends[end - 1]), rows.slice(end - 1, 1)


def _are_two_keys(two_rows: pa.Table, codec: Codec) -> bool:
    """Return whether two rows have different keys. Texts such as 1 and 1.0 are the same key."""
    one, other = codec.decode(two_rows, np.arange(2))[0]
    return bool(two_rows["key"][0] != two_rows["key"][1] and one != other)


def write(stream: BinaryIO, pack: Pack, as_lines: bool) -> None:
    (framing.write_line if as_lines else framing.write_record)(stream, pack, 1)


def read(stream: BinaryIO, as_lines: bool) -> Iterator[Pack]:
    if not as_lines:
        return framing.read_records(stream)
    return (framing.read_line(line, number) for number, line in enumerate(stream, 1))


def deal(
    frames: Iterable[Pack], paths: Sequence[str], shares: Sequence[float], as_lines: bool
) -> list[str]:
    """Give each atom to the piece that is furthest behind. Return the paths that got any."""
    streams: dict[int, BinaryIO] = {}
    turns = [(1 / share, piece) for piece, share in enumerate(shares)]
    heapq.heapify(turns)
    with ExitStack() as stack:
        for _, atom in groupby(frames, number_of):
            due, piece = turns[0]
            heapq.heapreplace(turns, (due + 1 / shares[piece], piece))
            if piece not in streams:
                streams[piece] = stack.enter_context(open(paths[piece], "wb"))
            for pack in atom:
                write(streams[piece], pack, as_lines)
    return [paths[piece] for piece in sorted(streams)]


def merged(paths: Iterable[str], as_lines: bool) -> Iterator[Pack]:
    """Yield the frames of several pieces, in the order of their atoms."""
    with ExitStack() as stack:
        streams = [stack.enter_context(open(path, "rb")) for path in paths]
        yield from heapq.merge(*(read(stream, as_lines) for stream in streams), key=number_of)
