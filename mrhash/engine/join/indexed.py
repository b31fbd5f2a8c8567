"""A join's primary table in memory, with a cuckoo index over its keys."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from ...columns import arrays, order
from ...columns.keys import MIXERS, leaders, numbered_by
from ...packs.cuckoo import CuckooIndex
from ...packs.format import Pack

OUTPUT_BYTES = 1 << 20  # matches are yielded in batches of about this size
BATCH_ROWS = 1 << 16  # a large table is worked on in slices, which bounds the arrays made from it

type LoneRows = Literal["matched", "unmatched"] | None


class Matches(NamedTuple):
    """Rows of the result. A table that has no row in them is None."""

    keys: pa.Array
    primary: pa.Array | None
    other: pa.Array | None


class IndexedTable:
    """Rows of the primary table, with each key once and an index over the keys."""

    def __init__(self, keys: pa.DictionaryArray, values: pa.Array, index: CuckooIndex) -> None:
        """Take rows that are grouped by key, with the keys numbered in that order."""
        self.keys, self.values, self.index = keys, values, index
        self._distinct = keys.dictionary
        self._is_unique = len(keys) == len(keys.dictionary)
        self._starts = None if self._is_unique else order.run_starts(keys.indices)
        self._widest = int(np.diff(arrays.offsets(values)).max(initial=0))
        self._is_matched = np.zeros(len(keys.dictionary), bool)

    @classmethod
    def build(cls, rows: pa.Table, offset: int = 0) -> IndexedTable:
        values, hashes = arrays.whole(rows["value"]), rows["hash"].to_numpy()
        distinct, key_of_row = _number(arrays.whole(rows["key"]), hashes)
        if len(distinct) < len(rows):
            hashes, of_rows = np.empty(len(distinct), np.uint32), hashes
            hashes[key_of_row] = of_rows
            grouped = order.by_number(key_of_row)
            key_of_row, values = key_of_row.take(grouped), values.take(grouped)
        if distinct.null_count:  # they all have one hash, which would fill the stash
            hashes = np.where(distinct.is_valid().to_numpy(False), hashes, _noise(len(hashes)))
        keys = pa.DictionaryArray.from_arrays(key_of_row, distinct, safe=False)
        return cls(keys, values, CuckooIndex.build(hashes, offset))

    @classmethod
    def of_pack(cls, pack: Pack) -> IndexedTable:
        assert pack.key_index
        return cls(arrays.whole(pack.rows["key"]), arrays.whole(pack.rows["value"]), pack.key_index)

    def probe(self, hashes: np.ndarray, keys: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that have a match, and the numbers of their keys."""
        found = self.index.probe(hashes, keys, self._distinct)
        rows = np.flatnonzero(found >= 0)
        numbers = found.take(rows)
        self._is_matched[numbers] = True
        return rows, numbers

    def pairs(
        self, keys: pa.Array, values: pa.Array, rows: np.ndarray, numbers: np.ndarray
    ) -> Iterator[Matches]:
        """Yield every pair of a matched row and one of ours, in batches of bounded size."""
        widest = self._widest + int(np.diff(arrays.offsets(values)).max())
        widest += int(np.diff(arrays.offsets(keys)).max())
        step = max(OUTPUT_BYTES // (widest + 16), 1)
        if self._starts is None:
            for at in range(0, len(rows), step):
                some = rows[at : at + step]
                ours = arrays.gather(self.values, numbers[at : at + step])
                yield Matches(arrays.subset(keys, some), ours, arrays.subset(values, some))
            return
        firsts = self._starts.take(numbers)
        counts = self._starts[1:].take(numbers) - firsts
        ends = np.cumsum(counts)
        shifts = firsts - (ends - counts)  # from a pair's place in the result to its row of ours
        for at in range(0, int(counts.sum()), step):
            places = np.arange(at, min(at + step, ends[-1]))
            owners = ends.searchsorted(places, "right")
            some = rows.take(owners)
            ours = arrays.gather(self.values, places + shifts.take(owners))
            yield Matches(keys.take(some), ours, values.take(some))

    def lone(self, which: LoneRows) -> Iterator[Matches]:
        for at in range(0, len(self.keys), BATCH_ROWS):
            keys, values = self.keys[at : at + BATCH_ROWS], self.values[at : at + BATCH_ROWS]
            numbers = keys.indices.to_numpy()
            kept = np.flatnonzero(self._is_matched.take(numbers) == (which == "matched"))
            bounds = arrays.offsets(self._distinct)
            key_sizes = bounds.take(numbers + 1) - bounds.take(numbers)
            sizes = (np.diff(arrays.offsets(values)) + key_sizes + 16).take(kept)
            for start, end in arrays.spans(sizes, OUTPUT_BYTES):
                some = kept[start:end]
                yield Matches(keys.take(some).dictionary_decode(), values.take(some), None)


def _number(keys: pa.Array, hashes: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct keys and each row's key number. Using the rows' hashes saves memory.

    >>> _number(pa.array(["a", "b", "a", None, None]), np.full(5, 7, np.uint32))[1].tolist()
    [1, 0, 1, 2, 3]
    """

    def differ(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        is_same = hashes.take(rows) == hashes.take(others)
        is_same[is_same] = arrays.are_equal(keys.take(rows[is_same]), keys.take(others[is_same]))
        return ~is_same

    has_key = keys.is_valid().to_numpy(zero_copy_only=False)
    return numbered_by(keys, leaders(keys, hashes, differ, has_key))


def _noise(count: int) -> np.ndarray:
    return np.arange(count, dtype=np.uint32) * MIXERS[1]
