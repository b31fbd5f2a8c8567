"""Counting keys, which is all there is to combining while every value is the same.

Arrow's hash table cannot be kept from one batch to the next, and takes 50 to 150 ns a key. Most
keys in real text are short and few, so tables of windows count those in NumPy, at 20 ns.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ...columns import arrays, windows

VIEW_BYTES = windows.WIDTHS[0]
COUNT_BYTES = 8
# For each width, the bits of the tables that a key tries in turn. The first stays in the
# processor's cache. Each last one is for keys that collided, or that came before the large one.
TABLE_BITS = {16: (15, 20, 18), 32: (19, 16), 64: (17, 14)}
# A table is set up once it has been offered this many keys for each slot, so that an input with
# few keys of its kind does not pay for the memory.
OFFERS_PER_SLOT = 0.25
# A table that counts fewer than this share of the keys costs more than it saves. After a trial it
# is skipped, apart from a batch now and then in case the input changes.
LEAST_HIT_RATE, TRIAL_MISSES, RETRY_RARITY = 0.2, 100_000, 64
# A batch has a fixed cost, so smaller ones than this, as from small files, are put together.
LEAST_BATCH_BYTES, ARRAY_BYTES = 64 << 10, 1024
NO_KEYS = pa.array([], pa.binary())


class _Slots:
    """Counts keys in a hash table without probing: each slot keeps the first key to land in it."""

    def __init__(self, width: int, bits: int, salt: int) -> None:
        self._width, self._salt, self._shift = width, salt, np.uint64(64 - bits)
        self._size = 1 << bits
        self._offered = self._seen = self._missed = 0
        self._set_up(0)

    def _set_up(self, size: int) -> None:
        self._words = np.full((size, self._width // 8), -1, np.int64).view(np.uint64)  # no length
        self._counts = np.zeros(size, np.int64)

    def _takes(self, keys: int) -> bool:
        """Return whether a batch of that many keys is worth counting."""
        self._offered += keys
        if not keys or self._offered < OFFERS_PER_SLOT * self._size:
            return False
        if self._missed > (1 - LEAST_HIT_RATE) * self._seen + TRIAL_MISSES:
            self._seen += keys // RETRY_RARITY
            return False
        if not len(self._counts):
            self._set_up(self._size)
        return True

    def count(self, words: np.ndarray) -> np.ndarray:
        """Count the keys that have a slot, and return the others."""
        if not self._takes(len(words)):
            return words
        hashes = windows.mixed(words, self._salt)
        hashes >>= self._shift
        slots = hashes.view(np.int64)
        missed = np.flatnonzero(windows.differ(self._words.take(slots, axis=0), words))
        missed_slots, missed_words = slots.take(missed), words.take(missed, axis=0)
        np.add.at(self._counts, slots, 1)
        np.add.at(self._counts, missed_slots, -1)
        self._seen += len(words)
        self._missed += len(missed)
        return self._claim(missed_slots, missed_words)

    def _claim(self, slots: np.ndarray, words: np.ndarray) -> np.ndarray:
        """Give keys the slots that are free, and return those that are left without one."""
        claims = np.flatnonzero(windows.lengths(self._words)[slots] < 0)
        claims = claims[windows.lengths(words)[claims] <= windows.room(self._width)]
        if not len(claims):
            return words
        slots, claimants = slots.take(claims), words.take(claims, axis=0)
        whole = f"V{self._width}"
        self._words.view(whole).ravel()[slots] = claimants.view(whole).ravel()
        is_left = np.ones(len(words), bool)
        is_left[claims] = lost = windows.differ(self._words.take(slots, axis=0), claimants)
        np.add.at(self._counts, slots[~lost], 1)
        return words.compress(is_left, axis=0)

    def drain(self) -> tuple[pa.Array, np.ndarray]:
        used = np.flatnonzero(self._counts != 0)
        counts, self._counts[used] = self._counts.take(used), 0
        return _to_binary(self._words.take(used, axis=0)), counts


def _through(tables: list[_Slots], words: np.ndarray) -> np.ndarray:
    """Offer keys to each table in turn, and return those that none of them counted."""
    for table in tables:
        words = table.count(words)
    return words


def _to_binary(words: np.ndarray) -> pa.Array:
    """Return the keys in some windows as a binary array."""
    starts = np.arange(windows.LENGTH_BYTES, words.nbytes, 8 * words.shape[1], dtype=np.int32)
    edges = arrays.interleave(starts, starts + windows.lengths(words))
    return arrays.cut(words.view(np.uint8).ravel(), edges)


class Tally:
    """Counts string or binary keys, plain or as views. `budget` is that of the table it serves."""

    def __init__(self, budget: int) -> None:
        full_bytes = sum((w + COUNT_BYTES) << bits for w in TABLE_BITS for bits in TABLE_BITS[w])
        halvings = (full_bytes // max(budget, 1)).bit_length()
        self._tables = {
            width: [_Slots(width, max(bits - halvings, 1), salt) for salt, bits in enumerate(each)]
            for width, each in TABLE_BITS.items()
        }
        self._waiting: list[pa.Array] = []
        self._waiting_bytes = 0

    def count(self, keys: pa.Array) -> pa.Array:
        """Count the keys that it can, or hold them. Return the others as a binary array."""
        if (size := keys.get_total_buffer_size()) >= LEAST_BATCH_BYTES:
            return self._count(keys)
        self._waiting.append(keys.cast(pa.binary()))
        self._waiting_bytes += size + ARRAY_BYTES
        return self._count_waiting() if self._waiting_bytes > 16 * LEAST_BATCH_BYTES else NO_KEYS

    def _count_waiting(self) -> pa.Array:
        keys, self._waiting, self._waiting_bytes = pa.concat_arrays(self._waiting), [], 0
        return self._count(keys)

    def _count(self, keys: pa.Array) -> pa.Array:
        keys = keys.cast(pa.binary_view())
        _, inline, *texts = keys.buffers()
        views = np.frombuffer(inline or b"", np.uint64, 2 * len(keys), VIEW_BYTES * keys.offset)
        first, *later = self._tables[VIEW_BYTES]
        views = _through([first], views.reshape(-1, 2))
        is_short = windows.lengths(views) <= windows.room(VIEW_BYTES)
        short = _through(later, views.compress(is_short, axis=0))
        views, wide = views.compress(~is_short, axis=0), []
        for width in windows.WIDTHS[1:] if len(texts) == 1 else ():  # Arrow allows several texts
            fits = windows.lengths(views) <= windows.room(width)
            if fits.any():
                some, views = views.compress(fits, axis=0), views.compress(~fits, axis=0)
                starts = some.view(np.int32)[:, 3].astype(np.intp)
                low, high = int(starts.min()), min(int(starts.max()) + width, len(texts[0]))
                words = windows.cut(texts[0][low:high], starts - low, windows.lengths(some), width)
                wide.append(_to_binary(_through(self._tables[width], words)))
        views = np.concatenate([short, views])
        left = pa.Array.from_buffers(
            pa.binary_view(), len(views), [None, pa.py_buffer(views), *texts]
        )
        return pa.concat_arrays([left.cast(pa.binary()), *wide])

    def drain(self) -> Iterator[tuple[pa.Array, np.ndarray | None]]:
        """Yield binary keys with their counts since the last call. None means one of each."""
        if self._waiting:
            yield self._count_waiting(), None
        yield from (table.drain() for tables in self._tables.values() for table in tables)
