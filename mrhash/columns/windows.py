"""Keys as fixed-width *windows*, which NumPy can hash, compare and move like numbers.

A window is a row of 64-bit words that holds a 32-bit length, the key's bytes, and then zeros. Two
keys that fit are equal just when their windows are. The narrowest is Arrow's own string view.
"""

from functools import cache
from typing import Any

import numpy as np

LENGTH_BYTES = 4
WIDTHS = (16, 32, 64)  # in bytes
# Odd numbers with well-mixed bits: enough for the widest window, with several salts.
MULTIPLIERS = np.uint64(0x9E3779B97F4A7C15) ** np.arange(1, 17, dtype=np.uint64)


def room(width: int) -> int:
    return width - LENGTH_BYTES


def width_for(sizes: np.ndarray, share: float = 1) -> int | None:
    """The narrowest that holds that share of the keys."""
    fitting = ((np.count_nonzero(sizes <= room(width)), width) for width in WIDTHS)
    return next((width for count, width in fitting if count >= share * len(sizes)), None)


@cache
def _masks(width: int) -> np.ndarray:
    """For each length, the bytes that are kept. Of a key that does not fit, it is four."""
    kept = [bytes(LENGTH_BYTES) + b"\xff" * size for size in (*range(room(width) + 1), 4)]
    return np.array(kept, f"S{width}").view(np.uint64).reshape(len(kept), -1)


def cut(content: Any, starts: np.ndarray, sizes: np.ndarray, width: int) -> np.ndarray:
    """The windows of those pieces of `content`, which is bytes or an array of them."""
    padded = b"".join([bytes(LENGTH_BYTES), memoryview(content), bytes(room(width))])
    everywhere = np.ndarray(len(content) + 1, f"V{width}", padded, strides=(1,))
    words = everywhere[starts].view(np.uint64).reshape(-1, width // 8)
    words &= _masks(width).take(sizes, axis=0, mode="clip")
    lengths(words)[:] = sizes
    return words


def lengths(words: np.ndarray) -> np.ndarray:
    return words.view(np.int32)[:, 0]


def mixed(words: np.ndarray, salt: int = 0) -> np.ndarray:
    """A 64-bit hash of each, whose high bits are the best. It is the same at any width."""
    total = words[:, 0] * MULTIPLIERS[salt]
    for column in range(1, words.shape[1]):
        total += words[:, column] * MULTIPLIERS[salt + column]
    return total


def differ(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Row by row. Seen as one number, a row's comparisons are quicker to test than by `any`."""
    return (left != right).view(f"u{left.shape[1]}").ravel() != 0
