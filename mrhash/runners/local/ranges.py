"""Gives each local reducer a range of keys, so that the parts in name order are in key order."""

import heapq
import os
from collections.abc import Iterator
from itertools import chain, groupby
from operator import attrgetter, itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...columns import arrays, order
from ...engine.encode.codecs import Codec
from ...engine.encode.protocols import StepCodecs
from ...engine.file_port import PackEntry, read_index
from ...model.job import Job
from ...packs import cutting
from ...packs.format import Pack

type KeyRange = tuple[str | None, str | None]

# A reducer is worth starting for this many rows.
ROWS_PER_REDUCER = 20_000
KEYS_AT_ONCE = 256  # of each run, as Python objects


def choose_ranges(packs: list[PackEntry], slots: int, wanted: int | None) -> list[KeyRange]:
    """Return key ranges with about equal rows. Unless a number is `wanted`, none is empty.

    >>> pack = PackEntry(0, 0, 0, 0, 0, rows=40, samples=["61", "62", "63", "64"])
    >>> choose_ranges([pack], slots=8, wanted=None), choose_ranges([pack], slots=8, wanted=2)
    ([(None, None)], [(None, '63'), ('63', None)])
    """
    total = sum(pack.rows for pack in packs)
    count = wanted or max(1, min(slots, total // ROWS_PER_REDUCER))
    samples = sorted((key, pack.rows / len(pack.samples)) for pack in packs for key in pack.samples)
    bounds: list[str] = []
    seen, previous = 0.0, None
    for key, rows in samples:
        is_due = len(bounds) + 1 < count and seen >= total * (len(bounds) + 1) / count
        if is_due and key != previous:
            bounds.append(key)
        seen, previous = seen + rows, key
    ranges: list[KeyRange] = list(zip([None, *bounds], [*bounds, None]))
    nothing = ("", "")
    return ranges + [nothing] * ((wanted or 0) - len(ranges))


def stock_ranges(job: Job, step_num: int, folder: str, mappers: int, cores: int) -> list[KeyRange]:
    """Return the keys of each of mrjob's reducer tasks, from the packs in a shuffle's folder.

    mrjob divides the bytes of its sorted lines by twice the number of cores. It starts a new task
    at the first key after the last task has that many.
    """
    codec = StepCodecs(job, step_num).into("reducer")
    runs = [
        (os.path.join(folder, f"{mapper}.packs"), list(entries))
        for mapper in range(mappers)
        for _, entries in groupby(read_index(folder, mapper), attrgetter("run"))
    ]
    total = sum(int(_key_sizes(path, entry, codec)[1].sum()) for path, run in runs for entry in run)

    def pairs(path: str, run: list[PackEntry]) -> Iterator[tuple[bytes, int]]:
        for entry in run:
            keys, sizes = _key_sizes(path, entry, codec)
            slices = (slice(at, at + KEYS_AT_ONCE) for at in range(0, len(keys), KEYS_AT_ONCE))
            yield from chain.from_iterable(
                zip(keys[part].to_pylist(), sizes[part].tolist()) for part in slices
            )

    bounds: list[str] = []
    share, filled, previous = total // (2 * cores), 0, None
    for key, size in heapq.merge(*(pairs(*run) for run in runs), key=itemgetter(0)):
        if key != previous and filled and filled >= share:
            bounds.append(key.hex())
            filled = 0
        filled, previous = filled + size, key
    return list(zip([None, *bounds], [*bounds, None]))


def _key_sizes(path: str, entry: PackEntry, codec: Codec) -> tuple[pa.Array, np.ndarray]:
    """Return a pack's distinct keys, and the bytes that the lines of each would take."""
    with open(path, "rb") as file:
        content = os.pread(file.fileno(), entry.length, entry.offset)
    rows = cutting.expand_keys(Pack.from_bytes(content, f"a pack in {path}").rows)
    keys, values = arrays.whole(rows["key"]), arrays.whole(codec.encoded(rows, "value")["value"])
    # A line whose value is null has no tab.
    sizes = pc.binary_length(keys).to_numpy() + pc.binary_length(values).fill_null(-1).to_numpy()
    starts = order.run_starts(rows["key"])[:-1]
    return keys.take(starts), np.add.reduceat((sizes + 2) * rows["count"].to_numpy(), starts)
