"""Adding up each key's floats in NumPy, without any rounding error.

A sum is kept as the nearest float and the smaller floats that rounding left out. So it can be added
to later, in another table or another task, and the result does not depend on where it was cut.
"""

import math

import numpy as np

# The number of values, times the largest of them, must be under this for nothing to overflow.
LARGEST_SUM = 2.0**1020


def exact_sums(
    values: np.ndarray, counts: np.ndarray, key_of_row: np.ndarray, keys: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each key's rounded sum, then the key numbers and the values of what that leaves out.

    Each pass rounds the values to a grid so coarse that they add up exactly, and leaves what was
    rounded off to the next. Ordinary data takes two or three passes.

    >>> found = exact_sums(np.array([1e16, 1.0]), np.array([1, 1]), np.array([0, 0]), 1)
    >>> [part.tolist() for part in found]
    [[1e+16], [0], [1.0]]
    """
    high, low, left_out = np.zeros(keys), np.zeros(keys), []
    key_of_row, total_count = key_of_row.astype(np.intp), int(counts.sum())
    has_repeats = total_count > len(values)
    while largest := max(values.max(initial=0), -values.min(initial=0)):
        shift = math.ldexp(2, math.frexp(largest * total_count)[1])
        coarse = values + shift
        coarse -= shift
        values = values - coarse
        if has_repeats:
            coarse *= counts
        high, error = _two_sum(high, np.bincount(key_of_row, coarse, keys))
        low, error = _two_sum(low, error)
        left_out.append(_nonzero(error))
        if 2 * np.count_nonzero(is_left := values != 0) < len(values):
            rows = np.flatnonzero(is_left)
            values, counts, key_of_row = values[rows], counts[rows], key_of_row[rows]
    high, low = _two_sum(high, low)
    numbers, remainders = map(np.concatenate, zip(_nonzero(low), *left_out))
    return high, numbers, remainders


def _two_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rounded sums, and exactly what each one lost (Knuth's TwoSum)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _nonzero(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.flatnonzero(values != 0)
    return places, values[places]
