"""Partitioners: each gives every encoded key the number of its reducer."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from ..columns import arrays
from ..columns.keys import hashes

type Partitioner = Callable[[pa.Array, int], np.ndarray]

# Keys are hashed this many bytes at a time, since hashing takes up to 30 times their size.
SLICE_BYTES = 256 << 10


def by_hash(keys: pa.Array, partitions: int) -> np.ndarray:
    return hashes(keys) % partitions


def java_hash(keys: pa.Array, seed: int) -> np.ndarray:
    """Return Hadoop's hash of each key: `h = 31 * h + signed byte` over its bytes, in 31 bits.

    >>> java_hash(pa.array([b"", b"a", b"\\xff\\x01"]), seed=1).tolist()
    [1, 128, 931]
    """
    if len(keys) == 1 and len(key := arrays.joined(keys)) > SLICE_BYTES:
        for piece in np.split(key, range(SLICE_BYTES, len(key), SLICE_BYTES)):
            seed = int(java_hash(arrays.from_offsets(np.array([0, len(piece)]), piece), seed)[0])
        return np.array([seed], np.uint32)
    bounds = arrays.offsets(keys)
    bounds = bounds - bounds[0]
    lengths = np.diff(bounds)
    powers = np.full(lengths.max(initial=0) + 1, 31, np.uint32)
    powers[0] = 1
    powers = np.cumprod(powers, dtype=np.uint32)

    bytes_after = np.repeat(bounds[1:], lengths) - np.arange(1, bounds[-1] + 1, dtype=np.int32)
    terms = arrays.joined(keys).view(np.int8).astype(np.uint32) * powers[bytes_after]
    running = np.zeros(len(terms) + 1, np.uint32)
    np.cumsum(terms, dtype=np.uint32, out=running[1:])
    return (np.diff(running[bounds]) + np.uint32(seed) * powers[lengths]) & 0x7FFFFFFF


def java(keys: pa.Array, partitions: int, seed: int) -> np.ndarray:
    return java_hash(keys, seed) % partitions


PARTITIONERS: dict[str, Partitioner] = {
    "hash": by_hash,
    "hadoop": partial(java, seed=1),  # HashPartitioner
    "hadoop-field": partial(java, seed=0),  # KeyFieldBasedPartitioner, which SORT_VALUES selects
}


def assign(keys: pa.Array, partitions: int, partitioner: Partitioner) -> np.ndarray:
    """Return the partition of each key."""
    assigned = np.zeros(len(keys), np.int32)
    if partitions > 1:
        for start, end in arrays.spans(np.diff(arrays.offsets(keys)) + 1, SLICE_BYTES):
            assigned[start:end] = partitioner(keys[start:end], partitions)
    return assigned
