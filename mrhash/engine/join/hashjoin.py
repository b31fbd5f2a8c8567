"""Joins two streams of rows by hash, in bounded memory.

The primary table is indexed and the other streams past it. If the primary does not fit, both are
scattered by hash into pieces on disk, and each pair of pieces is joined in the same way. A piece
that scattering cannot shrink, because it is mostly one key, is joined a memory-load at a time.

Rows have a `key`, a `value` and the key's `hash`. A null key matches nothing.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...columns import arrays, order
from ...columns.keys import hashes as key_hashes
from ...packs.format import Pack
from ..combine.spill import Place, Spool
from .indexed import OUTPUT_BYTES, IndexedTable, LoneRows, Matches

# Probing each pack's own index costs a probe per pack for every row. Above this many packs, one
# index is built over all of them.
MOST_PACKS_PROBED = 2
INDEXING_ROW_BYTES = 24  # the index itself, and the arrays that group a key's rows
PIECE_BITS = 5  # a scatter makes 32 pieces
DEEPEST_SCATTER = 4


class WantedRows(NamedTuple):
    """Which rows a join yields: the matching pairs, and which rows of each table on their own."""

    pairs: bool
    primary: LoneRows = None
    other: LoneRows = None


def peak_bytes(rows: pa.Table) -> int:
    """Return the most memory that it takes to hold and index these rows."""
    return 2 * int(rows.nbytes) + INDEXING_ROW_BYTES * len(rows)


class HashJoin:
    def __init__(self, wanted: WantedRows, budget: int, spill_dir: str | None) -> None:
        self.counters: Counter[str] = Counter()
        self._wanted, self._budget, self._spill_dir = wanted, budget, spill_dir

    def of_packs(self, primary: Iterator[Pack], other: Iterable[pa.Table]) -> Iterator[Matches]:
        first: list[Pack] = []
        for pack in primary:
            first.append(pack)
            if pack.key_index is None or len(first) > MOST_PACKS_PROBED:
                return self.of_rows(map(plain_rows, chain(first, primary)), other)
        self.counters["indexes probed in their packs"] += len(first)
        return self._probe([IndexedTable.of_pack(pack) for pack in first], other)

    def of_rows(
        self, primary: Iterable[pa.Table], other: Iterable[pa.Table], depth: int = 0
    ) -> Iterator[Matches]:
        """Yield the join of two tables. `other` is not read until `primary` has ended."""
        primary = iter(primary)
        held, is_all = self._load(primary)
        if is_all:
            yield from self._probe(self._index(held), other)
            return
        self.counters["spills"] += 1
        with closing(Spool(self._spill_dir)) as spool:
            primaries = self._scatter(chain(_popped(held), primary), depth, spool)
            others = self._scatter(other, depth, spool)
            total = sum(length for piece in primaries for _, length in piece)
            for ours, theirs in zip(primaries, others):
                if depth + 1 < DEEPEST_SCATTER and 2 * sum(size for _, size in ours) < total:
                    yield from self.of_rows(spool.read(ours), spool.read(theirs), depth + 1)
                else:
                    yield from self._in_passes(spool.read(ours), partial(spool.read, theirs))

    def _load(self, tables: Iterator[pa.Table]) -> tuple[list[pa.Table], bool]:
        """Return as many rows as fit in memory, and whether that was all of them."""
        held, held_bytes = [], 0
        for rows in tables:
            held.append(rows)
            held_bytes += peak_bytes(rows)
            if held_bytes > self._budget:
                return held, False
        return held, True

    def _index(self, held: list[pa.Table]) -> list[IndexedTable]:
        if not any(map(len, held)):
            return []
        self.counters["indexes built in the joining task"] += 1
        rows = arrays.concat(held)
        pa.default_memory_pool().release_unused()
        return [IndexedTable.build(rows)]

    def _scatter(self, tables: Iterable[pa.Table], depth: int, spool: Spool) -> list[list[Place]]:
        pieces: list[list[Place]] = [[] for _ in range(1 << PIECE_BITS)]
        for rows in arrays.in_batches(tables, self._budget // 32):
            # These bits are unrelated to those that chose the partition, or will choose the bucket.
            mixed = rows["hash"].to_numpy() * np.uint32(0x85EBCA6B)
            piece_of_row = (mixed >> (32 - PIECE_BITS * (depth + 1))) % (1 << PIECE_BITS)
            for number, piece in split_by(rows, piece_of_row):
                pieces[number].append(spool.write(piece))
        return pieces

    def _in_passes(
        self, primary: Iterator[pa.Table], read_other: Callable[[], Iterator[pa.Table]]
    ) -> Iterator[Matches]:
        earlier: dict[int, np.ndarray] = {}
        is_all = False
        while not is_all:
            held, is_all = self._load(primary)
            yield from self._probe(self._index(held), read_other(), earlier, is_last=is_all)

    def _probe(
        self,
        primary: list[IndexedTable],
        other: Iterable[pa.Table],
        earlier: dict[int, np.ndarray] | None = None,
        is_last: bool = True,
    ) -> Iterator[Matches]:
        """Look up the other table's rows in the indexes, and yield the wanted results.

        `earlier` has a bit for each row of `other` that an earlier pass has matched.
        """
        wanted, batch_bytes = self._wanted, min(OUTPUT_BYTES, self._budget // 32)
        for number, rows in enumerate(arrays.in_batches(other, batch_bytes)):
            hashes, keys = rows["hash"].to_numpy(), arrays.whole(rows["key"])
            values = arrays.whole(rows["value"])
            is_matched = np.zeros(len(rows), bool)
            for indexed in primary:
                matched, numbers = indexed.probe(hashes, keys)
                is_matched[matched] = True
                if wanted.pairs:
                    yield from indexed.pairs(keys, values, matched, numbers)
            if wanted.other and earlier is not None:
                if number in earlier:
                    is_matched |= np.unpackbits(earlier[number], count=len(rows)).view(bool)
                earlier[number] = np.packbits(is_matched)
            if wanted.other and is_last:
                kept = np.flatnonzero(is_matched == (wanted.other == "matched"))
                if len(kept):
                    yield Matches(keys.take(kept), None, values.take(kept))
        for indexed in primary if wanted.primary else ():
            yield from indexed.lone(wanted.primary)


def hashed_rows(keys: pa.Array, values: pa.Array) -> pa.Table:
    hashes = key_hashes(keys.fill_null(b"") if keys.null_count else keys)
    return pa.table({"key": keys, "value": values, "hash": hashes})


def plain_rows(pack: Pack) -> pa.Table:
    """Return a pack's rows with their hashes, which an indexed pack leaves out."""
    if pack.key_index is None:
        return pack.rows
    keys = arrays.whole(pack.rows["key"]).dictionary_decode()
    return hashed_rows(keys, arrays.whole(pack.rows["value"]))


def split_by(rows: pa.Table, numbers: np.ndarray) -> Iterator[tuple[int, pa.Table]]:
    return ((number, rows.take(chosen)) for number, chosen in order.groups(numbers))


def _popped(tables: list[pa.Table]) -> Iterator[pa.Table]:
    """Yield the tables and empty the list, so that each is freed once it has been used."""
    tables.reverse()
    while tables:
        yield tables.pop()
