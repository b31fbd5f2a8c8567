"""Kernels: vectorised rewrites of rows into fewer rows that give the same result.

`total`, for example, replaces a key's values by their sum, which is the same to any reducer that
only sums them. A kernel returns None for rows that it cannot rewrite exactly.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..packs import arrays, order
from .rows import NUMBERS, make_rows, number_keys, one_per_key

type Kernel = Callable[[pa.Table], pa.Table | None]

# The types that Arrow orders as Python does. UTF-8 sorts as its code points do.
ORDERED = (*NUMBERS, pa.string())


def sums(rows: pa.Table, *columns: pa.ChunkedArray) -> list[pa.Array]:
    """The distinct keys, then each column's sums. Floats are added in the order of the rows."""
    keys, key_of_row = number_keys(rows)
    totals = []
    for numbers in (column.to_numpy() for column in columns):
        totals.append(np.zeros(len(keys), numbers.dtype))
        np.add.at(totals[-1], key_of_row, numbers)
    return [keys, *map(pa.array, totals)]


def count(rows: pa.Table) -> pa.Table:
    """For a reducer that never looks at a value."""
    keys, counts = sums(rows, rows["count"])
    return one_per_key(keys, pa.nulls(len(keys)), counts)


def repeats(rows: pa.Table) -> pa.Table | None:
    """For any reducer: where all the values are the same, keep their number."""
    values = rows["value"]
    first = values[0]
    if values.null_count != len(values):
        same = first == values[-1] and pc.all(pc.equal(values, first), skip_nulls=False).as_py()
        if not same:
            return None
    keys, counts = sums(rows, rows["count"])
    return one_per_key(keys, pa.repeat(first, len(keys)), counts)


def _row_totals(rows: pa.Table) -> pa.ChunkedArray | None:
    """Each value times its count, if no sum of those can wrap round or overflow."""
    if rows["value"].type not in NUMBERS:
        return None
    bounds = pc.min_max(rows["value"]).as_py()
    largest = max(-bounds["min"], bounds["max"])
    limit = 1 << 63 if rows["value"].type == pa.int64() else 1e308
    if largest * pc.sum(rows["count"]).as_py() >= limit:
        # That bound is loose where few values are large. Floats give a close one.
        sizes = pc.multiply(pc.abs(rows["value"].cast(pa.float64(), safe=False)), rows["count"])
        if not pc.sum(sizes).as_py() < limit / 2:
            return None
    return pc.multiply(rows["value"], rows["count"])


def total(rows: pa.Table) -> pa.Table | None:
    totals = _row_totals(rows)
    return None if totals is None else one_per_key(*sums(rows, totals))


def integer_total(rows: pa.Table) -> pa.Table | None:
    """Leaves floats alone, since their sum depends on the order of adding."""
    return total(rows) if rows["value"].type == pa.int64() else None


def mean(rows: pa.Table) -> pa.Table | None:
    """The sum once, and zero as often as keeps the count."""
    totals = _row_totals(rows)
    if totals is None:
        return None
    keys, totals, counts = sums(rows, totals, rows["count"])
    zeros = make_rows(keys, pa.repeat(pa.scalar(0, totals.type), len(keys)), counts.to_numpy() - 1)
    return pa.concat_tables([make_rows(keys, totals), zeros.filter(pc.greater(zeros["count"], 0))])


def extreme(rows: pa.Table, function: str) -> pa.Table | None:
    if rows["value"].type not in ORDERED:
        return None
    groups = rows.group_by("key", use_threads=False).aggregate([("value", function)])
    return one_per_key(*(arrays.whole(groups[name]) for name in ("key", f"value_{function}")))


def distinct(rows: pa.Table) -> pa.Table | None:
    """The first row of each key and value."""
    if rows["value"].type == pa.null():
        return make_rows(*count(rows).columns[:2])
    numbered = rows.append_column("row", pa.array(np.arange(len(rows))))
    groups = numbered.group_by(["key", "value"], use_threads=False).aggregate([("row", "min")])
    firsts = rows.take(np.sort(groups["row_min"].to_numpy()))
    return make_rows(firsts["key"], firsts["value"])


def top(rows: pa.Table, k: int) -> pa.Table | None:
    """The `k` rows of each key that have the largest values."""
    if rows["value"].type not in ORDERED:
        return None
    _, key_of_row = number_keys(rows)
    by_value = np.asarray(pc.array_sort_indices(arrays.whole(rows["value"]), order="descending"))
    ranked = by_value[order.by_number(key_of_row[by_value])]
    starts = order.run_starts(pa.array(key_of_row[ranked]))
    ranks = np.arange(len(rows)) - np.repeat(starts[:-1], np.diff(starts))
    kept = rows.take(ranked[ranks < k])
    return make_rows(kept["key"], kept["value"], pc.min_element_wise(kept["count"], k))


KERNELS: dict[str, Kernel] = {
    "repeats": repeats,
    "count": count,
    "sum": total,
    "integer sum": integer_total,
    "min": partial(extreme, function="min"),
    "max": partial(extreme, function="max"),
}


def takes(name: str, rows: pa.Table) -> bool:
    """Whether the kernel "sum", "min" or "max" accepts these rows."""
    return _row_totals(rows) is not None if name == "sum" else rows["value"].type in ORDERED
