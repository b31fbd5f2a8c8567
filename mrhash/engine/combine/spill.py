"""Delivering rows in key order when they do not fit in memory.

A full table is sorted and written to disk as a *run*. At the end the runs are merged, a slice of
each at a time. Equal keys keep their order of arrival throughout, and one key's rows may span any
number of slices, so no key has to fit in memory either.
"""

import os
import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import total_ordering
from itertools import batched
from operator import eq, lt
from typing import Any

import pyarrow as pa

from ...columns import arrays
from ...model.spec import TaskSpec
from ...packs.format import Pack
from ..encode.codecs import Codec
from .sorting import sort_rows

# At most this many runs are merged at once, so that each one's slices stay large enough to
# vectorise. With the default memory that is 4 GB of rows; beyond it the merge takes more passes.
FAN_IN = 64

type Place = tuple[int, int]  # a table's offset and length in a spool


def slice_bytes(budget: int) -> int:
    """Return how much of each run to read at a time, so that a full merge fits the budget."""
    return max(budget // FAN_IN // 2, 1024)


class Spool:
    """Keeps tables in one nameless temporary file, which goes away however the task ends."""

    def __init__(self, folder: str | None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def write(self, rows: pa.Table) -> Place:
        return self._file.tell(), self._file.write(Pack(0, 0, 0, rows).to_bytes())

    def read(self, places: list[Place]) -> Iterator[pa.Table]:
        self._file.flush()
        for offset, length in places:
            content = os.pread(self._file.fileno(), length, offset)
            yield Pack.from_bytes(content, "a spill file").rows

    def close(self) -> None:
        self._file.close()


class SpilledRuns:
    """Spills rows to disk as sorted runs, and merges them at the end."""

    def __init__(
        self, codec: Codec, by_value: bool, budget: int, folder: str | None, reverses: bool = False
    ) -> None:
        self.count = self.rows = 0
        self._reverses = reverses
        self._codec, self._by_value, self._folder = codec, by_value, folder
        self._budget, self._slice_bytes = budget, slice_bytes(budget)
        self._spool: Spool | None = None
        self._runs: list[list[Place]] = []

    @classmethod
    def for_task(cls, codec: Codec, spec: TaskSpec, folder: str | None) -> SpilledRuns:
        return cls(
            codec, spec.plan.sort_values, spec.table_bytes, folder, spec.plan.reverses_values
        )

    def _sorted(self, rows: pa.Table) -> pa.Table:
        return sort_rows(rows[::-1] if self._reverses else rows, self._codec, self._by_value)

    def spill(self, rows: pa.Table) -> None:
        self.count, self.rows = self.count + 1, self.rows + len(rows)
        self._spool = self._spool or Spool(self._folder)
        self._runs.append(self._write([self._sorted(rows)], self._spool))

    def merged(self, last: pa.Table | None) -> Iterator[pa.Table]:
        """Yield the spilled rows and the `last` ones, in order, in slices."""
        if last is not None and not self.count:
            yield self._sorted(last)
        elif last is not None:
            self.spill(last)
        del last
        if not (spool := self._spool):
            return
        runs = self._runs
        largest = max(length for run in runs for _, length in run)  # a slice holds whole records
        fan_in = max(2, min(FAN_IN, self._budget // largest))
        while len(runs) > fan_in:
            with closing(spool) as shorter:
                spool = Spool(self._folder)
                groups = batched(runs, fan_in, strict=False)
                runs = [self._write(self._merge(group, shorter), spool) for group in groups]
        with closing(spool):
            yield from self._merge(runs, spool)

    def _merge(self, runs: Iterable[list[Place]], spool: Spool) -> Iterator[pa.Table]:
        return merge(list(map(spool.read, runs)), self._codec, self._by_value)

    def _write(self, tables: Iterable[pa.Table], spool: Spool) -> list[Place]:
        pieces = (piece for table in tables for piece in arrays.slices(table, self._slice_bytes))
        return list(map(spool.write, pieces))


@total_ordering
class _LargeText:
    """Compares as its bytes would, but copies only a piece of them at a time."""

    def __init__(self, text: memoryview) -> None:
        self._text = text

    def _first_difference(self, other: Any) -> tuple[bytes, bytes]:
        texts = (self._text, other._text if isinstance(other, _LargeText) else other)
        for at in range(0, len(self._text) + 1, step := arrays.CACHE_BYTES):
            own, theirs = (bytes(text[at : at + step]) for text in texts)
            if own != theirs:
                break
        return own, theirs

    def __eq__(self, other: object) -> bool:
        return bool(eq(*self._first_difference(other)))

    def __lt__(self, other: bytes | _LargeText) -> bool:
        return bool(lt(*self._first_difference(other)))


class _Cursor:
    """Holds the unmerged front of one run. It reads as a sequence of sort keys, for `bisect`."""

    def __init__(self, slices: Iterator[pa.Table], codec: Codec, by_value: bool) -> None:
        self._slices, self._codec = slices, codec
        self._names = ["key", "value"] if by_value else ["key"]
        self._low_water = 0
        self._rows = pa.table({})
        self._ends_large = False
        self.has_more = True

    def refill(self) -> None:
        """Read more rows before these run out, so that each round merges much of every run."""
        while self.has_more and len(self) <= self._low_water:
            piece = next(self._slices, None)
            if piece is None:
                self.has_more = False
            elif len(piece):
                self._low_water, self._ends_large = len(piece) // 2, arrays.is_large(piece)
                self._rows = self._codec.concat([self._rows, piece]) if len(self) else piece

    def take(self, rows: int) -> pa.Table:
        taken, self._rows = self._rows.slice(0, rows), self._rows.slice(rows)
        return taken

    def take_large(self) -> list[pa.Table]:
        """Take the last row if it is large. A large row is never followed by another here."""
        if not self._ends_large:
            return []
        self._ends_large = False
        last, self._rows = self._rows.slice(len(self) - 1), self._rows.slice(0, len(self) - 1)
        return [last]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, row: int) -> list[bytes | _LargeText]:
        if self._ends_large and row in (-1, len(self) - 1):  # indexing Arrow would copy it
            cells = [arrays.whole(self._rows[name].slice(len(self) - 1)) for name in self._names]
            return [_LargeText(arrays.joined(cell).data) for cell in cells]
        return [self._rows[name][row].as_py() or b"" for name in self._names]


def merge(runs: list[Iterator[pa.Table]], codec: Codec, by_value: bool) -> Iterator[pa.Table]:
    """Merge sorted runs. Where keys tie, the rows of an earlier run come first."""
    cursors = [_Cursor(run, codec, by_value) for run in runs]
    while True:
        for cursor in cursors:
            cursor.refill()
        cursors = [cursor for cursor in cursors if len(cursor)]
        if not cursors:
            return
        parts, large = _next_rows(cursors)
        if parts:
            yield parts[0] if len(parts) == 1 else sort_rows(codec.concat(parts), codec, by_value)
        yield from large
        del parts, large


def _next_rows(cursors: list[_Cursor]) -> tuple[list[pa.Table], list[pa.Table]]:
    """Take the rows that no unread row comes before. If the last is large, return it apart."""
    # Unread rows cannot come before the lowest of the last rows read, so up to it all is safe.
    fronts = ((cursor[-1], at) for at, cursor in enumerate(cursors) if cursor.has_more)
    bound, limiting = min(fronts, default=(None, 0))
    large = [] if bound is None else cursors[limiting].take_large()
    parts = []
    for at, cursor in enumerate(cursors):
        search: Callable[[Any, Any], int] = bisect_right if at <= limiting else bisect_left
        if safe := len(cursor) if bound is None else search(cursor, bound):
            parts.append(cursor.take(safe))
    return parts, large
