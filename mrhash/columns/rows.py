"""Rows, the one shape that data has from the mapper to the reducer.

Rows are an Arrow table with these columns:

key    one key of the job
value  one of its values
count  how many times in a row that value occurs
state  in some tables: a pickled `Fold` that stands for earlier values; `value` is then null

A binary key or value column holds the text that the job's protocol wrote. Any other type is
*native*: it holds the values themselves, and is used only where it holds them exactly.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from . import arrays
from .keys import number

TEXT = pa.binary()
NUMBERS = (pa.int64(), pa.float64())
# Immutable, so a column may hold them as they are until it is encoded.
SCALARS = frozenset([str, int, float, bool, type(None)])


def make_rows(keys: pa.Array, values: pa.Array, counts: Any = None) -> pa.Table:
    """Return rows with these columns. Each count is 1 unless `counts` is given."""
    counts = np.ones(len(keys), np.int64) if counts is None else counts
    return pa.table({"key": keys, "value": values, "count": counts})


def one_per_key(keys: pa.Array, values: pa.Array, counts: Any = None) -> pa.Table:
    """Return rows that are marked as having distinct keys, which saves hashing them again."""
    return make_rows(keys, values, counts).replace_schema_metadata({"keys": "distinct"})


def are_distinct(rows: pa.Table) -> bool:
    """Return whether rows have the mark that `one_per_key` gives them."""
    return bool(rows.schema.metadata)


def number_keys(rows: pa.Table) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct keys, and each row's index among them."""
    keys = arrays.whole(rows["key"])
    if are_distinct(rows) or len(rows) == 1:
        return keys, np.arange(len(keys), dtype=np.int32)
    return number(keys)


def with_column(rows: pa.Table, name: str, column: Any) -> pa.Table:
    return rows.set_column(rows.schema.get_field_index(name), name, column)


def are_plain(floats: np.ndarray) -> bool:
    """Return whether no float is NaN or -0.0, which Arrow and Python compare differently."""
    return not (np.isnan(floats).any() or np.signbit(floats[floats == 0]).any())


def native_column(items: Sequence[Any], types: set[type]) -> pa.Array | None:
    """Return the items as a native column, or None unless Arrow holds their one type exactly."""
    try:
        if types == {str}:
            return pa.array(items, pa.string())
        if types == {int}:
            return pa.array(np.fromiter(items, np.int64, len(items)))
        if types == {float}:
            floats = np.fromiter(items, np.float64, len(items))
            return pa.array(floats) if are_plain(floats) else None
    except UnicodeEncodeError, OverflowError:  # a lone surrogate, or over 64 bits
        return None
    return pa.nulls(len(items)) if types == {type(None)} else None


def as_native(array: pa.Array) -> pa.Array | None:
    """Return an array from a `mapper_batch` as a native column, or None if none is exact."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if array.null_count:
        return None
    if array.type in (pa.string(), pa.large_string(), pa.string_view()):
        return array.cast(pa.string())
    if pa.types.is_integer(array.type):
        fits = array.type != pa.uint64() or array.to_numpy().max(initial=0) < 1 << 63
        return array.cast(pa.int64()) if fits else None
    if pa.types.is_floating(array.type) and are_plain(array.to_numpy()):
        return array.cast(pa.float64())
    return None


def line_bounds(block: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Return where each line of a block starts and ends, without its line feed."""
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
    if block and not block.endswith(b"\n"):
        ends = np.append(ends, len(block))
    return np.append(0, ends + 1)[:-1], ends


def split_lines(block: bytes) -> pa.Array:
    return arrays.cut(block, arrays.interleave(*line_bounds(block)))


def split_fields(block: bytes, last_tab: bool = False) -> tuple[pa.Array, pa.Array]:
    """Return each line's text before and after its first or last tab. With no tab, null is after.

    >>> [column.to_pylist() for column in split_fields(b"a\\tb\\tc\\nd\\n")]
    [[b'a', b'd'], [b'b\\tc', None]]
    """
    starts, key_ends, ends = field_bounds(block, last_tab)
    has_tab = key_ends < ends
    keys = arrays.cut(block, arrays.interleave(starts, key_ends))
    values = arrays.cut(block, arrays.interleave(key_ends + has_tab, ends))
    if not has_tab.all():
        values = values.take(pa.array(np.arange(len(values)), mask=~has_tab))
    return keys, values


def field_bounds(block: bytes, last_tab: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return where each line starts, where its key ends, and where the line ends."""
    starts, ends = line_bounds(block)
    tabs = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\t"))
    if len(tabs) == len(ends) and (starts <= tabs).all() and (tabs < ends).all():
        return starts, tabs, ends
    tabs = np.append(tabs, len(block))
    nearest = tabs[tabs.searchsorted(ends) - 1 if last_tab else tabs.searchsorted(starts)]
    return starts, np.where((starts <= nearest) & (nearest < ends), nearest, ends), ends
