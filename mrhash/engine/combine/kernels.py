"""Kernels: vectorised rewrites of rows into fewer rows that give the same result.

`total`, for example, replaces a key's values by their sum, which is the same to any reducer that
only sums them. A kernel returns None for rows that it cannot rewrite exactly.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...columns import arrays, floatsums, order
from ...columns.rows import NUMBERS, make_rows, number_keys, one_per_key

type Kernel = Callable[[pa.Table], pa.Table | None]

# The types that Arrow orders as Python does. UTF-8 sorts as its code points do.
ORDERED = (*NUMBERS, pa.string())


def _sums(numbers: np.ndarray, key_of_row: np.ndarray, keys: int) -> np.ndarray:
    """Add up each key's integers."""
    totals = np.zeros(keys, np.int64)
    np.add.at(totals, key_of_row, numbers)
    return totals


def count(rows: pa.Table) -> pa.Table:
    """Replace each key's values by their number, for a reducer that never looks at a value."""
    keys, key_of_row = number_keys(rows)
    counts = _sums(rows["count"].to_numpy(), key_of_row, len(keys))
    return one_per_key(keys, pa.nulls(len(keys)), counts)


def repeats(rows: pa.Table) -> pa.Table | None:
    """Count each key's values if all the values are the same. This suits any reducer."""
    if arrays.is_large(rows):
        return None
    values = rows["value"]
    first = values[0]
    if values.null_count != len(values):
        same = first == values[-1] and pc.all(pc.equal(values, first), skip_nulls=False).as_py()
        if not same:
            return None
    keys, _, counts = count(rows).columns
    return one_per_key(keys, pa.repeat(first, len(keys)), counts)


def _can_sum(rows: pa.Table) -> bool:
    """Return whether the values are numbers, of which no sum can wrap round or overflow."""
    if rows["value"].type not in NUMBERS:
        return False
    bounds = pc.min_max(rows["value"]).as_py()
    bound = max(-bounds["min"], bounds["max"]) * pc.sum(rows["count"]).as_py()
    if rows["value"].type == pa.float64():
        return bool(bound < floatsums.LARGEST_SUM)
    if bound < 1 << 63:
        return True
    # That bound is loose where few values are large. Floats give a close one.
    sizes = pc.multiply(pc.abs(rows["value"].cast(pa.float64(), safe=False)), rows["count"])
    return bool(pc.sum(sizes).as_py() < 1 << 62)


def _totals(rows: pa.Table, keys: pa.Array, key_of_row: np.ndarray) -> tuple[pa.Table, np.ndarray]:
    """Return the rows of `total`, and the key number of each row that is not its key's first."""
    values, counts = rows["value"].to_numpy(), rows["count"].to_numpy()
    if rows["value"].type == pa.int64():
        return one_per_key(keys, _sums(values * counts, key_of_row, len(keys))), key_of_row[:0]
    rounded, numbers, remainders = floatsums.exact_sums(values, counts, key_of_row, len(keys))
    totals = one_per_key(keys, rounded)
    if len(numbers):
        totals = _together(totals, make_rows(keys.take(numbers), remainders))
    return totals, numbers


def _together(*parts: pa.Table) -> pa.Table:
    """Join tables, and drop the mark that says that their keys are distinct."""
    return pa.concat_tables(parts).replace_schema_metadata()


def total(rows: pa.Table) -> pa.Table | None:
    """Replace each key's values by their sum.

    Where a sum of floats was rounded, later rows for its key hold what was left out.
    """
    return _totals(rows, *number_keys(rows))[0] if _can_sum(rows) else None


def integer_total(rows: pa.Table) -> pa.Table | None:
    """Sum integers, but leave floats for the reducer to round exactly as it would in stock."""
    return total(rows) if rows["value"].type == pa.int64() else None


def mean(rows: pa.Table) -> pa.Table | None:
    """Replace each key's values by the rows of `total`, and as many zeros as keep their number."""
    if not _can_sum(rows):
        return None
    keys, key_of_row = number_keys(rows)
    totals, numbers = _totals(rows, keys, key_of_row)
    missing = _sums(rows["count"].to_numpy(), key_of_row, len(keys)) - 1
    missing -= np.bincount(numbers, minlength=len(keys))
    if missing.min() < 0:
        return None
    zeros = make_rows(keys, pa.repeat(pa.scalar(0, rows["value"].type), len(keys)), missing)
    return _together(totals, zeros.filter(missing > 0))


def extreme(rows: pa.Table, function: str) -> pa.Table | None:
    """Keep each key's least or greatest value, as `function` is "min" or "max"."""
    if rows["value"].type not in ORDERED:
        return None
    groups = rows.group_by("key", use_threads=False).aggregate([("value", function)])
    return one_per_key(*(arrays.whole(groups[name]) for name in ("key", f"value_{function}")))


def distinct(rows: pa.Table) -> pa.Table | None:
    """Keep the first row of each key and value."""
    if arrays.is_large(rows):
        return make_rows(rows["key"], rows["value"])
    if rows["value"].type == pa.null():
        return make_rows(*count(rows).columns[:2])
    numbered = rows.append_column("row", pa.array(np.arange(len(rows))))
    groups = numbered.group_by(["key", "value"], use_threads=False).aggregate([("row", "min")])
    firsts = rows.take(np.sort(groups["row_min"].to_numpy()))
    return make_rows(firsts["key"], firsts["value"])


def top(rows: pa.Table, k: int) -> pa.Table | None:
    """Keep the `k` rows of each key that have the largest values."""
    if rows["value"].type not in ORDERED:
        return None
    _, key_of_row = number_keys(rows)
    by_value = np.asarray(pc.array_sort_indices(arrays.whole(rows["value"]), order="descending"))
    ranked = by_value[order.by_number(key_of_row[by_value])]
    starts = order.run_starts(pa.array(key_of_row[ranked]))
    ranks = np.arange(len(rows)) - np.repeat(starts[:-1], np.diff(starts))
    kept = rows.take(ranked[ranks < k])
    return make_rows(kept["key"], kept["value"], pc.min_element_wise(kept["count"], k))


# A plan names one of these for a reducer, and a fold names one in its `KernelUse`.
KERNELS: dict[str, Callable[..., pa.Table | None]] = {
    "repeats": repeats,
    "count": count,
    "sum": total,
    "integer sum": integer_total,
    "min": partial(extreme, function="min"),
    "max": partial(extreme, function="max"),
    "mean": mean,
    "distinct": distinct,
    "top": top,
}


def takes(name: str, rows: pa.Table) -> bool:
    """Return whether the kernel "sum", "min" or "max" accepts these rows."""
    return _can_sum(rows) if name == "sum" else rows["value"].type in ORDERED
