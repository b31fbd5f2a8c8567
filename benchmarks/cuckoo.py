"""The join's index on its own, in one process."""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from mrhash.columns import arrays
from mrhash.engine.join.hashjoin import hashed_rows, plain_rows
from mrhash.engine.join.indexed import OUTPUT_BYTES, IndexedTable
from mrhash.packs.format import Pack

PACK_KEYS = 1 << 17  # about what a full pack holds


def _seconds(work: Callable[[], int], pairs: int, repeats: int) -> str:
    times = []
    for _ in range(2 * repeats - 1):
        started = time.perf_counter()
        if work() != pairs:
            raise SystemExit("A way of joining found the wrong number of pairs")
        times.append(time.perf_counter() - started)
    return f"{np.median(times):.3f}"


def _rows(numbers: np.ndarray) -> pa.Table:
    keys = pa.array(numbers * 2_654_435_761 % 2**32).cast(pa.string()).view(pa.binary())
    return hashed_rows(keys, keys)


def _packs(primary: pa.Table, count: int, has_offsets: bool) -> list[Pack]:
    built = [
        IndexedTable.build(primary.slice(number * PACK_KEYS, PACK_KEYS), number * has_offsets)
        for number in range(count)
    ]
    tables = (pa.table({"key": each.keys, "value": each.values}) for each in built)
    return [Pack(0, 0, 0, rows, 0, each.index) for rows, each in zip(tables, built)]


def _probe(indexes: list[IndexedTable], other: pa.Table) -> int:
    pairs = 0
    for rows in arrays.in_batches([other], OUTPUT_BYTES):
        keys, values = arrays.whole(rows["key"]), arrays.whole(rows["value"])
        for indexed in indexes:
            found = indexed.probe(rows["hash"].to_numpy(), keys)
            pairs += sum(len(matches.keys) for matches in indexed.pairs(keys, values, *found))
    return pairs


def _in_packs(packs: list[Pack], other: pa.Table) -> int:
    return _probe(list(map(IndexedTable.of_pack, packs)), other)


def _in_one_index(packs: list[Pack], other: pa.Table) -> int:
    return _probe([IndexedTable.build(arrays.concat(list(map(plain_rows, packs))))], other)


def _by_arrow(primary: pa.Table, other: pa.Table) -> int:
    left, right = (rows.drop_columns("hash") for rows in (other, primary))
    return len(left.join(right, "key", join_type="inner", right_suffix="2", use_threads=False))


def cuckoo(options: argparse.Namespace) -> None:
    """Both ways of probing, the mapper-id offset, and Arrow's own join."""
    probes = int(2e6 * options.scale)
    print(f"\n### Seconds to join {probes:,} rows with packs of {PACK_KEYS:,} keys\n")
    print("| packs | each pack's index | without the offset | one new index | Arrow |")
    print("|--:|--:|--:|--:|--:|")
    for count in (1, 2, 3, 4, 8, 16):
        primary = _rows(np.arange(count * PACK_KEYS))
        other = _rows(np.random.default_rng(0).integers(0, len(primary), probes))
        packs = _packs(primary, count, has_offsets=True)
        ways = [
            partial(_in_packs, packs, other),
            partial(_in_packs, _packs(primary, count, has_offsets=False), other),
            partial(_in_one_index, packs, other),
            partial(_by_arrow, primary, other),
        ]
        print(f"| {count} | {' | '.join(_seconds(way, probes, options.repeats) for way in ways)} |")
