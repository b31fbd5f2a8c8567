"""Moving between Arrow arrays, NumPy arrays and Python lists, without a copy where possible."""

from collections.abc import Buffer, Iterable, Iterator
from itertools import chain, groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from . import windows

type Field = pa.Array | bytes

# Arrow's view types, each with the plain type that holds the same values.
VIEWED = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}
CACHE_BYTES = 2 << 20
# A row of more than this travels alone, and is spared the copies that speed up small ones.
LARGE_BYTES = 8 << 20


def is_bytes(array: pa.Array) -> bool:
    """Return whether an array holds strings or bytes, and not views of them."""
    return array.type in (pa.binary(), pa.string())


def is_large(rows: pa.Table | pa.Array) -> bool:
    """Return whether this is a single row that exceeds `LARGE_BYTES`."""
    return len(rows) == 1 and rows.nbytes > LARGE_BYTES


def offsets(array: pa.Array) -> np.ndarray:
    """Return where each string of an array starts in `data`, and where the last one ends."""
    if not len(array):
        return np.zeros(1, np.int32)
    return np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)


def data(array: pa.Array) -> np.ndarray:
    """Return the bytes that `offsets` points into."""
    return np.frombuffer(array.buffers()[2] or b"", np.uint8)


def joined(array: pa.Array) -> np.ndarray:
    """Return the bytes of all the elements, end to end."""
    bounds = offsets(array)
    return data(array)[bounds[0] : bounds[-1]]


def from_offsets(bounds: np.ndarray, content: Buffer) -> pa.Array:
    """Return a binary array of the pieces of `content` between `bounds`, without a copy."""
    buffers = [None, pa.py_buffer(bounds.astype(np.int32, copy=False)), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)


def cut(content: bytes | np.ndarray, edges: np.ndarray) -> pa.Array:
    """Return the pieces of `content` that `edges` marks with alternating starts and ends.

    >>> cut(b"to be", np.array([0, 2, 3, 5])).to_pylist()
    [b'to', b'be']
    """
    if not len(edges):
        return pa.array([], pa.binary())
    return from_offsets(edges, content).take(np.arange(0, len(edges), 2, dtype=np.int32))


def views(text: bytes, starts: np.ndarray, lengths: np.ndarray) -> pa.Array:
    """Return pieces of `text` as Arrow's binary views, which is the form that is counted fastest.

    A view is the narrowest window. For a piece that does not fit, its last 32 bits are the offset.

    >>> views(b"to be", np.array([3]), np.array([2])).to_pylist()
    [b'be']
    """
    fields = windows.cut(text, starts, lengths, windows.WIDTHS[0]).view(np.int32)
    long = np.flatnonzero(lengths > windows.room(windows.WIDTHS[0]))
    fields[:, 3][long] = starts[long]
    buffers = [None, pa.py_buffer(fields), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.binary_view(), len(starts), buffers)


def subset(array: pa.Array, rows: np.ndarray) -> pa.Array:
    """Return the elements at rising row numbers. If those have no gaps, nothing is copied."""
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
        return array.slice(int(rows[0]), len(rows))
    return array.take(rows)


def gather(array: pa.Array, rows: np.ndarray) -> pa.Array:
    """Return scattered elements of a binary array that may exceed the processor's cache.

    Arrow waits for memory row by row. NumPy fetches many at once, so it touches them first.
    """
    if array.nbytes > CACHE_BYTES and len(content := data(array)):
        content.take(offsets(array).take(rows), mode="clip")
    return array.take(rows)


def are_equal(left: pa.Array, right: pa.Array) -> np.ndarray:
    """Return whether two arrays are equal in each row. A null equals nothing."""
    equal = pc.equal(left, right)
    equal = equal.fill_null(False) if equal.null_count else equal
    bits = np.frombuffer(equal.buffers()[1] or b"", np.uint8)
    return np.unpackbits(bits, count=len(equal), bitorder="little").view(bool)


def interleave(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return starts and ends alternately, as `cut` takes them."""
    edges = np.empty(2 * len(starts), np.int32)
    edges[0::2], edges[1::2] = starts, ends
    return edges


def join_fields(*fields: Field) -> pa.Array:
    """Join each row's fields end to end. A field is a binary array, or bytes that every row has.

    One `take` does this in half the time of Arrow's own joining kernel. Nulls count as empty.

    >>> join_fields(b"<", pa.array([b"a", None]), b">", b"!").to_pylist()
    [b'<a>!', b'<>!']
    """
    merged: list[Field] = []
    for is_constant, group in groupby(fields, lambda field: isinstance(field, bytes)):
        same = list(group)
        merged += [b"".join(same)] if is_constant else same
    if len(merged) == 1:
        return merged[0]
    rows = np.arange(next(len(f) for f in merged if not isinstance(f, bytes)), dtype=np.int32)
    picks = np.empty((len(rows), len(merged)), np.int32)
    pieces, start = [], 0
    for column, field in enumerate(merged):
        is_constant = isinstance(field, bytes)
        pieces.append(pa.array([field], pa.binary()) if is_constant else field)
        picks[:, column] = start if is_constant else rows + start
        start += len(pieces[-1])
    picked = pa.concat_arrays(pieces).take(picks.ravel())
    return from_offsets(offsets(picked)[:: len(merged)].copy(), data(picked))


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return a column as one array. It is copied only if it has several chunks."""
    if isinstance(column, pa.Array):
        return column
    filled = [chunk for chunk in column.chunks if len(chunk)]
    return filled[0] if len(filled) == 1 else column.combine_chunks()


def to_list(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Return a column's values as a list. NumPy is quicker than `to_pylist` for numbers."""
    array = whole(column)
    if array.type == pa.binary() and is_large(array):
        return [joined(array).tobytes()]
    if array.type in (pa.int64(), pa.float64()) and not array.null_count:
        return array.to_numpy().tolist()
    return [None] * len(array) if array.type == pa.null() else array.to_pylist()


def row_sizes(table: pa.Table) -> np.ndarray:
    """Return about how many bytes each row takes."""
    sizes = np.full(len(table), 8 * table.num_columns, np.int64)
    for column in filter(is_bytes, table.columns):
        if len(column):
            sizes += np.concatenate([np.diff(offsets(chunk)) for chunk in column.chunks])
    return sizes


def spans(sizes: np.ndarray, limit: int) -> Iterator[tuple[int, int]]:
    """Yield (start, end) spans whose sizes add up to at most `limit`. A larger item is alone.

    >>> list(spans(np.array([2, 2, 9, 1, 1]), 4))
    [(0, 2), (2, 3), (3, 5)]
    """
    ends = np.cumsum(sizes)
    start = 0
    while start < len(sizes):
        reach = ends[start] - sizes[start] + limit
        end = max(int(ends.searchsorted(reach, "right")), start + 1)
        yield start, end
        start = end


def slices(table: pa.Table, limit: int) -> Iterator[pa.Table]:
    """Return the table in pieces of about `limit` bytes."""
    if table.nbytes + 8 * table.num_columns * len(table) <= limit:
        return iter([table] if len(table) else [])
    return (table.slice(start, end - start) for start, end in spans(row_sizes(table), limit))


def in_batches(tables: Iterable[pa.Table], batch_bytes: int) -> Iterator[pa.Table]:
    """Yield the same rows in tables of about one size, whatever sizes they came in."""
    held: list[pa.Table] = []
    held_bytes = 0
    for rows in chain.from_iterable(slices(table, batch_bytes) for table in tables):
        held.append(rows)
        held_bytes += rows.nbytes
        if 3 * held_bytes >= batch_bytes:
            yield concat(held)
            held_bytes = 0
    if held:
        yield concat(held)


def concat(tables: list[pa.Table]) -> pa.Table:
    """Join tables into one chunk. The list is emptied, and each column is freed once copied."""
    chunked = pa.concat_tables(tables)
    tables.clear()
    columns = {}
    for name in chunked.column_names:
        columns[name], chunked = whole(chunked[name]), chunked.drop_columns(name)
    return pa.table(columns)
