"""Hashing and numbering whole arrays of keys.

Most keys are short, and NumPy handles those as windows. It hashes one in 15 ns, where mmh3 takes
150, and numbers them twice as fast as Arrow's hash table if many are distinct.
Long keys go to mmh3 and Arrow.
"""

from collections.abc import Callable, Iterator

import mmh3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from . import arrays, windows

BATCH_ROWS = 1 << 15  # a slice's arrays then stay in the processor's cache
# Below this many keys, or where fewer than this share fit a window, Arrow numbers them sooner.
FEWEST_FOR_WINDOWS, LEAST_FITTING_SHARE = 20_000, 0.85
# Odd numbers with well-mixed bits: one for each round of `leaders`.
MIXERS = np.array([0x9E3779B1, 0xC2B2AE35, 0x27D4EB2F], np.uint32)
HALF = np.uint64(32)


def murmur_hashes(keys: pa.Array) -> np.ndarray:
    """Return the 32-bit MurmurHash3 of each key."""
    return np.frombuffer(b"".join(map(mmh3.mmh3_32_digest, arrays.to_list(keys))), "<u4")


def hashes(keys: pa.Array) -> np.ndarray:
    """Return a 32-bit hash of each key's bytes. docs/packs.md has the arithmetic."""
    keys = keys.cast(pa.binary())
    sizes, found = np.diff(arrays.offsets(keys)), np.empty(len(keys), np.uint32)
    width = windows.width_for(sizes) or windows.WIDTHS[-1]
    for rows, words in _windows(keys, width):
        found[rows] = _stirred(windows.mixed(_stirred(words))).astype(np.uint32)
    if len(long := np.flatnonzero(sizes > windows.room(width))):
        found[long] = murmur_hashes(arrays.subset(keys, long))
    return found


def _stirred(words: np.ndarray) -> np.ndarray:
    """Mix each word in place. Multiplying carries bits upwards, and the shift brings them down."""
    words *= windows.MULTIPLIERS[0]
    words ^= words >> HALF
    return words


def number(keys: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct keys, and each row's index among them."""
    is_plain = arrays.is_bytes(keys) and not keys.null_count and len(keys) >= FEWEST_FOR_WINDOWS
    width = is_plain and windows.width_for(np.diff(arrays.offsets(keys)), LEAST_FITTING_SHARE)
    if not width:
        numbered = pc.dictionary_encode(keys, null_encoding="encode")
        return numbered.dictionary, numbered.indices.to_numpy()
    words, found = np.empty((len(keys), width // 8), np.uint64), np.empty(len(keys), np.uint32)
    for rows, some in _windows(keys, width):
        words[rows], found[rows] = some, windows.mixed(some) >> HALF

    def differ(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        return windows.differ(words.take(rows, axis=0), words.take(others, axis=0))

    fits = windows.lengths(words) <= windows.room(width)
    return numbered_by(keys, leaders(keys, found, differ, fits))


def numbered_by(keys: pa.Array, leader_of_row: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct keys and each row's index among them, given the result of `leaders`."""
    leads = leader_of_row == np.arange(len(keys), dtype=np.int32)
    if leads.all():
        return keys, leader_of_row
    return keys.filter(leads), (np.cumsum(leads, dtype=np.int32) - 1)[leader_of_row]


def leaders(
    keys: pa.Array,
    key_hashes: np.ndarray,
    differ: Callable[[np.ndarray, np.ndarray], np.ndarray],
    may_race: np.ndarray,
) -> np.ndarray:
    """Return each row's leader: one row that stands for all with its key. A null leads itself.

    Rows race for a slot chosen by their hash, and those whose key does not `differ` from the
    winner's are settled. Arrow takes the few that are left, and any others.
    """
    found = np.arange(len(keys), dtype=np.int32)
    waiting = found[may_race]
    for mixer in MIXERS:
        bits = min(len(waiting).bit_length() + 1, 31)
        winners = np.empty(1 << bits, np.int32)
        pieces = np.split(waiting, range(BATCH_ROWS, len(waiting), BATCH_ROWS))
        slots = [key_hashes.take(rows) * mixer >> 32 - bits for rows in pieces]
        for rows, own in zip(pieces, slots):
            winners[own.astype(np.intp)] = rows
        for at, rows in enumerate(pieces):
            found[rows] = theirs = winners.take(slots[at])
            lost = np.flatnonzero(theirs != rows)
            rows = rows.take(lost)
            pieces[at] = rows.compress(differ(rows, theirs.take(lost)))
        waiting = np.concatenate(pieces)
    if not may_race.all():
        others = np.flatnonzero(~may_race & keys.is_valid().to_numpy(zero_copy_only=False))
        waiting = np.concatenate([waiting, others])
    rest = keys.take(waiting)
    found[waiting] = waiting.take(pc.index_in(rest, rest).to_numpy())
    return found


def _windows(keys: pa.Array, width: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield each batch of row numbers, with the windows of those keys."""
    bounds, content = arrays.offsets(keys), arrays.data(keys)
    for at in range(0, len(keys), BATCH_ROWS):
        edges = bounds[at : at + BATCH_ROWS + 1]
        text = content[edges[0] : edges[-1]]
        starts = np.subtract(edges[:-1], edges[0], dtype=np.intp)
        yield slice(at, at + BATCH_ROWS), windows.cut(text, starts, np.diff(edges), width)
