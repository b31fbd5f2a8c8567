"""Putting rows in order: by group, or by the bytes of their keys. Every order here is stable."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from . import arrays, windows

# Arrow sorts the keys that are too few, or alike for too long, to gain from integer passes.
FEWEST_FOR_INTEGERS = 4096
DEEPEST_BYTE = 70
# Keys that come in up to this many sorted runs are merged, if the first few suggest that they do.
MOST_RUNS, GLANCE_KEYS = 256, 256
LEADING_BYTES = np.array([(1 << 64) - (1 << 64 - 8 * min(size, 7)) for size in range(9)], np.uint64)


def by_number(*columns: np.ndarray) -> np.ndarray:
    """Return the order that sorts rows by these columns in turn. They hold integers from 0 up.

    NumPy's stable sort is a radix sort only for 16-bit numbers, so this takes 16 bits at a time.

    >>> by_number(np.array([70000, 0, 70000, 1])).tolist()
    [1, 3, 0, 2]
    """
    order = None
    for numbers in reversed(columns):
        varying = int(np.bitwise_or.reduce(numbers) ^ np.bitwise_and.reduce(numbers))
        for shift in range(0, 8 * numbers.itemsize, 16):
            if len(numbers) and varying >> shift & 0xFFFF:
                digits = (numbers >> numbers.dtype.type(shift)).astype(np.uint16)
                moves = np.argsort(digits if order is None else digits.take(order), kind="stable")
                order = moves if order is None else order.take(moves)
    return np.arange(len(columns[0])) if order is None else order


def groups(numbers: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each number that occurs, with the rows that have it.

    >>> [(number, rows.tolist()) for number, rows in groups(np.array([2, 0, 2]))]
    [(0, [1]), (2, [0, 2])]
    """
    grouped, start = by_number(numbers), 0
    for number, end in enumerate(np.cumsum(np.bincount(numbers)).tolist()):
        if end > start:
            yield number, grouped[start:end]
        start = end


def by_bytes(keys: pa.Array | pa.ChunkedArray, within: np.ndarray | None = None) -> np.ndarray:
    """Return the order that sorts keys as unsigned bytes, as Hadoop and `LC_ALL=C sort` do.

    With `within`, rows are ordered by those numbers first. A null is the same as an empty key.

    Comparing strings takes 300 ns a key, so this sorts on seven bytes at a time, as integers, and
    goes further only into the keys that are still tied.

    >>> by_bytes(pa.array([b"b", b"a\\0", b"a", b"b"])).tolist()
    [2, 1, 0, 3]
    """
    keys = arrays.whole(keys)
    keys = keys.fill_null(b"") if keys.null_count else keys
    if within is None and (merged := _merged(keys)) is not None:
        return merged
    bounds = arrays.offsets(keys) - arrays.offsets(keys)[0]
    padded = np.concatenate([arrays.joined(keys), np.zeros(8, np.uint8)])
    eights = np.ndarray(len(padded) - 7, ">u8", padded, strides=(1,))

    order = np.arange(len(keys))
    places = order.copy()  # the places in `order` that are still tied
    ties = np.zeros(len(keys), np.int32) if within is None else within  # the tie of each of those
    for depth in range(0, DEEPEST_BYTE, 7):
        if len(places) < FEWEST_FOR_INTEGERS:
            break
        rows = order.take(places)
        starts = bounds.take(rows) + depth
        digits = _digits(eights[starts], bounds[1:].take(rows) - starts)
        moves = by_number(ties, digits)
        order[places], digits, ties = rows.take(moves), digits.take(moves), ties.take(moves)
        goes_on = digits.astype(np.uint8) == 8
        follows = np.append(False, (digits[1:] == digits[:-1]) & (ties[1:] == ties[:-1]))
        is_tied = goes_on & (follows | np.append(follows[1:], False))
        places, ties = places[is_tied], np.cumsum(~follows[is_tied], dtype=np.int32)
    rows = order.take(places)
    moves = np.asarray(pc.sort_indices(keys.take(rows))).view(np.int64)
    order[places] = rows.take(moves.take(by_number(ties.take(moves))))
    return order


def descents(keys: pa.Array) -> int:
    """Return how many keys are less than the key just before them."""
    return int(pc.less(keys[1:], keys[:-1]).true_count) if len(keys) else 0


def _merged(keys: pa.Array) -> np.ndarray | None:
    """Return the order that sorts short keys which come in a few sorted runs, or else None.

    NumPy's stable sort of fixed-width text finds the runs, and takes 20 ns a key to merge two.
    """
    if descents(keys[:GLANCE_KEYS]) > GLANCE_KEYS // 8 or (runs := descents(keys) + 1) > MOST_RUNS:
        return None
    if runs == 1:
        return np.arange(len(keys))
    bounds, content = arrays.offsets(keys), arrays.joined(keys)
    width = windows.width_for(sizes := np.diff(bounds))
    if not width or not content.all():  # a zero byte could not be told from the padding
        return None
    words = windows.cut(content, bounds[:-1] - bounds[0], sizes, width)
    windows.lengths(words)[:] = 0
    return np.argsort(words.view(f"S{width}").ravel(), kind="stable")


def _digits(eights: np.ndarray, bytes_left: np.ndarray) -> np.ndarray:
    """Return an integer for each key: its next seven bytes, then how many are left, up to 8."""
    bytes_left = np.minimum(bytes_left, 8)
    return eights.astype(np.uint64) & LEADING_BYTES.take(bytes_left) | bytes_left.astype(np.uint8)


def inverse(order: np.ndarray) -> np.ndarray:
    """Return the place that `order` gives each row."""
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


def run_starts(keys: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Return where each run of equal keys starts, and where the last one ends.

    >>> run_starts(pa.array(["a", "a", "b"])).tolist()
    [0, 2, 3]
    """
    keys = arrays.whole(keys)
    starts = np.ones(len(keys) + 1, bool)
    if len(keys) > 1:
        starts[1:-1] = pc.not_equal(keys[1:], keys[:-1]).to_numpy(zero_copy_only=False)
    return np.flatnonzero(starts)
