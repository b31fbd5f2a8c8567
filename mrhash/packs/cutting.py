"""Cutting a mapper's table into the rows of its packs."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..columns import arrays, order

# The JVM holds several copies of a record, so packs stay at a few MB.
PACK_BYTES = 4 << 20


def cut_packs(
    distinct: pa.Array,
    partition_of_key: np.ndarray,
    key_of_row: np.ndarray,
    columns: pa.Table,
    pack_bytes: int,
) -> Iterator[tuple[int, pa.Table]]:
    """Yield (partition, rows). A pack stores each key once. Keys and values keep their order."""
    if len(columns) == 1:  # it may be too large to copy
        yield int(partition_of_key[0]), columns.add_column(0, "key", distinct)
        return
    key_order = order.by_number(partition_of_key)
    place_of_row = order.inverse(key_order).take(key_of_row)
    row_order = order.by_number(place_of_row)
    key_sizes = np.diff(arrays.offsets(distinct)).take(key_of_row)
    sizes = (arrays.row_sizes(columns) + key_sizes).take(row_order)
    partition_ends = np.cumsum(np.bincount(partition_of_key.take(key_of_row)))

    columns = columns.combine_chunks()
    first = 0
    for number, last in enumerate(partition_ends.tolist()):
        for start, end in arrays.spans(sizes[first:last], pack_bytes):
            chosen = row_order[first + start : first + end]
            places = place_of_row.take(chosen)
            keys = distinct.take(key_order[places[0] : places[-1] + 1])
            if len(keys) < len(chosen):
                keys = pa.DictionaryArray.from_arrays(places - places[0], keys, safe=False)
            yield number, columns.take(chosen).add_column(0, "key", keys)
        first = last


def expand_keys(rows: pa.Table) -> pa.Table:
    """Return a pack's rows with the key written out on each."""
    keys = arrays.whole(rows["key"])
    if isinstance(keys, pa.DictionaryArray):
        return rows.set_column(0, "key", keys.dictionary_decode())
    return rows
