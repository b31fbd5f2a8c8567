"""A partial-key cuckoo index over distinct keys, built and probed in NumPy batches.

A key has two candidate buckets of four slots. A slot holds a one-byte tag and the key's number, and
the tag alone leads from either bucket to the other, so moving a key never reads it. The keys are
kept apart from the index. docs/packs.md has the arithmetic and the bytes.
"""

import struct
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import arrays

SLOTS = 4
LOAD = 0.95  # about the most that buckets of four can reach in few displacements
MOST_DISPLACEMENTS = 250
# With no key placed in this many rounds, the rest never will be: they share a hash.
FRUITLESS_ROUNDS = 40
# Keys left over go in a stash. With more than this, the table grows and is built again.
LARGEST_STASH, GROWTH, MOST_GROWTHS = 64, 1.1, 2

SPREAD = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
TAG_SPREAD = 0x5BD1E995
EACH_BYTE = np.uint64(0x0101010101010101)
BYTE_NUMBERS = np.uint64(0x0001020304050607)  # times 256**n, this has n in its highest byte
# Keys join the build this many at a time, so that its arrays stay in the processor's cache.
BATCH_KEYS = 1 << 15
HEADER = struct.Struct("<III4x")


class CuckooIndex(NamedTuple):
    """Finds a key's number from its hash. The caller keeps the keys, and passes them to `probe`."""

    offset: int  # added to bucket numbers, so that one key's buckets differ between mappers
    numbers: np.ndarray  # uint32, for each slot
    tags: np.ndarray  # uint8, for each slot; 0 if it is empty
    stash: np.ndarray  # uint32 pairs: a key's number and its hash

    @classmethod
    def build(cls, hashes: np.ndarray, offset: int = 0) -> CuckooIndex:
        """Index keys by their 32-bit hashes. A key's number is its place among them."""
        buckets = len(hashes) / SLOTS / LOAD
        for growths in range(MOST_GROWTHS + 1):
            index = _place(hashes, int(buckets * GROWTH**growths) + 1, offset)
            if len(index.stash) <= LARGEST_STASH:
                break
        return index

    def probe(self, hashes: np.ndarray, keys: pa.Array, indexed: pa.Array) -> np.ndarray:
        """Return each key's number among the `indexed` keys, or -1 if it is not there.

        >>> hashes, words = np.array([7, 7], np.uint32), pa.array(["a", "b"])
        >>> CuckooIndex.build(hashes).probe(hashes, pa.array(["b", "c"]), words).tolist()
        [1, -1]
        """
        bucket_count = len(self.tags) // SLOTS
        first, tags = _address(hashes, bucket_count, self.offset)
        buckets = np.empty(2 * len(first), np.int64)
        buckets[0::2], buckets[1::2] = first, _other(first, tags, bucket_count)
        held_tags = self.tags.view(np.uint32).take(buckets).view(np.uint8)
        # A byte for each of a key's eight slots, which is 1 if the slot has the key's tag.
        candidates = (held_tags == (tags * EACH_BYTE).view(np.uint8)).view("<u8")

        found = np.full(len(keys), -1, np.int64)
        rows = np.flatnonzero(candidates)
        candidates = candidates.take(rows)
        while len(rows):  # nearly every key is settled by its first candidate
            lowest = candidates & -candidates
            slot = (lowest * BYTE_NUMBERS >> np.uint64(56)).view(np.int64)
            numbers = self.numbers.take(buckets.take(2 * rows + (slot >> 2)) * SLOTS + (slot & 3))
            is_same = arrays.are_equal(arrays.subset(keys, rows), arrays.gather(indexed, numbers))
            found[rows] = np.where(is_same, numbers.view(np.int32), -1)
            candidates ^= lowest
            unsettled = np.flatnonzero(~is_same & (candidates != 0))
            rows, candidates = rows.take(unsettled), candidates.take(unsettled)
        if len(self.stash):
            self._probe_stash(hashes, keys, indexed, found)
        return found

    def _probe_stash(
        self, hashes: np.ndarray, keys: pa.Array, indexed: pa.Array, found: np.ndarray
    ) -> None:
        """Fill in `found` for the keys that are in the stash."""
        rows = np.flatnonzero(found < 0)
        rows = rows[np.isin(hashes.take(rows), self.stash[:, 1])]
        if len(rows):
            numbers = np.ascontiguousarray(self.stash[:, 0])
            places = pc.index_in(keys.take(rows), indexed.take(numbers), skip_nulls=True)
            places = places.fill_null(-1).to_numpy()
            found[rows[places >= 0]] = numbers[places[places >= 0]]

    def to_bytes(self) -> bytes:
        header = HEADER.pack(len(self.tags) // SLOTS, self.offset, len(self.stash))
        content = b"".join([header, *(a.tobytes() for a in (self.numbers, self.stash, self.tags))])
        return content + bytes(-len(content) % 8)

    @classmethod
    def from_buffer(cls, buffer: memoryview) -> CuckooIndex:
        """Use an index where it lies, in memory or in a mapped file."""
        buckets, offset, stashed = HEADER.unpack_from(buffer)
        words = np.frombuffer(buffer, "<u4", buckets * SLOTS + 2 * stashed, HEADER.size)
        tags = np.frombuffer(buffer, np.uint8, buckets * SLOTS, HEADER.size + words.nbytes)
        return cls(offset, words[: len(tags)], tags, words[len(tags) :].reshape(-1, 2))


def _address(hashes: np.ndarray, buckets: int, offset: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each key's first bucket and tag. The hash is mixed, as it also chose the partition."""
    spread = hashes * SPREAD
    tags = np.maximum((spread >> np.uint64(24)).astype(np.uint8), 1)
    first = ((spread >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32)).view(np.int64)
    first += offset % buckets
    first -= buckets * (first >= buckets)
    return first, tags


def _other(bucket: np.ndarray, tags: np.ndarray, buckets: int) -> np.ndarray:
    """Return each key's other bucket. The sum of the two, modulo `buckets`, depends on the tag."""
    other = (np.arange(256) * TAG_SPREAD % buckets).take(tags) - bucket
    other += buckets * (other < 0)
    return other


def _place(hashes: np.ndarray, buckets: int, offset: int) -> CuckooIndex:
    """Build an index with this many buckets, and stash the keys that find no slot.

    In each round, every key without a slot claims one: a free one, or else another key's.
    """
    numbers, tags = np.zeros(buckets * SLOTS, np.uint32), np.zeros(buckets * SLOTS, np.uint8)
    filled = np.zeros(buckets, np.uint8)
    waiting: np.ndarray = np.zeros(0, np.uint32)
    bucket, tag = _address(waiting, buckets, offset)
    joined = last_progress = 0
    for turn in range(len(hashes) // BATCH_KEYS + MOST_DISPLACEMENTS):
        if joined < len(hashes):
            new = np.arange(joined, min(joined + BATCH_KEYS, len(hashes)), dtype=np.uint32)
            pairs = zip((waiting, bucket, tag), (new, *_address(hashes[new], buckets, offset)))
            waiting, bucket, tag = map(np.concatenate, pairs)
            joined, last_progress = joined + len(new), turn
        if not len(waiting) or turn - last_progress > FRUITLESS_ROUNDS:
            break
        full = np.flatnonzero(filled.take(bucket) == SLOTS)
        bucket[full] = _other(bucket.take(full), tag.take(full), buckets)
        taken = filled.take(bucket)
        victim = (waiting + np.uint32(turn)) * np.uint32(TAG_SPREAD) >> 30  # as good as random
        slot = bucket * SLOTS + np.where(taken < SLOTS, taken, victim)

        old_numbers, old_tags = numbers.take(slot), tags.take(slot)
        numbers[slot] = waiting  # where claims clash, one of them wins
        won = np.flatnonzero(numbers.take(slot) == waiting)
        tags[slot.take(won)] = tag.take(won)
        filled[bucket.take(won)] = np.minimum(taken.take(won) + 1, SLOTS)
        waiting[won], tag[won] = old_numbers.take(won), old_tags.take(won)

        still = np.flatnonzero(tag)  # a key that took an empty slot now has that slot's tag, 0
        last_progress = turn if len(still) < len(waiting) else last_progress
        waiting, bucket, tag = waiting.take(still), bucket.take(still), tag.take(still)
    return CuckooIndex(offset, numbers, tags, np.stack([waiting, hashes.take(waiting)], axis=1))
