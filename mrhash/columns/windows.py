"""Keys as fixed-width *windows*, which NumPy can hash, compare and move like numbers.

A window is a row of 64-bit words that holds a 32-bit length, the key's bytes, and then zeros. Two
keys that fit are equal just when their windows are. The narrowest is Arrow's own string view.
"""

from functools import cache

import numpy as np

LENGTH_BYTES = 4
WIDTHS = (16, 32, 64)  # in bytes
# Odd numbers with well-mixed bits: enough for the widest window, with several salts.
MULTIPLIERS = np.uint64(0x9E3779B97F4A7C15) ** np.arange(1, 17, dtype=np.uint64)


def room(width: int) -> int:
    """Return the length of the longest key that fits a window of this width."""
    return width - LENGTH_BYTES


def width_for(sizes: np.ndarray, share: float = 1) -> int | None:
    """Return the narrowest width that holds that share of the keys, or None if none does."""
    fitting = ((np.count_nonzero(sizes <= room(width)), width) for width in WIDTHS)
    return next((width for count, width in fitting if count >= share * len(sizes)), None)


@cache
def _masks(width: int) -> np.ndarray:
    """Return a mask of the bytes to keep, for each length. A key that does not fit keeps four."""
    kept = [bytes(LENGTH_BYTES) + b"\xff" * size for size in (*range(room(width) + 1), 4)]
    return np.array(kept, f"S{width}").view(np.uint64).reshape(len(kept), -1)


def cut(
    content: bytes | np.ndarray, starts: np.ndarray, sizes: np.ndarray, width: int
) -> np.ndarray:
    """Return the windows of the pieces of `content` that have these starts and sizes."""
    padded = b"".join([bytes(LENGTH_BYTES), memoryview(content), bytes(room(width))])
    everywhere = np.ndarray(len(content) + 1, f"V{width}", padded, strides=(1,))
    words = everywhere[starts].view(np.uint64).reshape(-1, width // 8)
    words &= _masks(width).take(sizes, axis=0, mode="clip")
    lengths(words)[:] = sizes
    return words


def lengths(words: np.ndarray) -> np.ndarray:
    """Return the length of each window's key, as a view that can be written to."""
    return words.view(np.int32)[:, 0]


def mixed(words: np.ndarray, salt: int = 0) -> np.ndarray:
    """Return a 64-bit hash of each window, best in its high bits. It is the same at any width."""
    total = words[:, 0] * MULTIPLIERS[salt]
    for column in range(1, words.shape[1]):
        total += words[:, column] * MULTIPLIERS[salt + column]
    return total


def differ(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return whether two sets of windows differ in each row.

    A row's comparisons are read as one number, which is quicker to test than with `any`.
    """
    return (left != right).view(f"u{left.shape[1]}").ravel() != 0
