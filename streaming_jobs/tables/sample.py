"""Guesses which keys are most of a join's work, from a sample of each table."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from mrhash.inputs import is_compressed

from .layout import JoinInput
from .records import BadRow
from .row_format import RowFormat

PLACES, PLACE_BYTES, MOST_FILES = 16, 32 << 10, 16
# A key seen fewer times than this may have been seen by chance.
LEAST_SIGHTINGS, MOST_KEYS = 8, 50


class KeySample(NamedTuple):
    """How often each key occurs in a sample of a table."""

    counts: Counter[bytes]
    scale: float  # how many of the table's rows each of the sample's stands for


def _blocks(paths: list[str], head: bytes) -> Iterator[bytes]:
    """Yield text from all over the files or, if they must be read in order, from the top."""
    local = (path.removeprefix("file://") for path in paths[:: len(paths) // MOST_FILES + 1])
    plain = [path for path in local if os.path.isfile(path) and not is_compressed(path)]
    if not plain:
        yield from (head[at : at + PLACE_BYTES] for at in range(0, len(head), 2 * PLACE_BYTES))
    for path in plain:
        with open(path, "rb") as file:
            size = os.path.getsize(path)
            for at in range(0, size, max(size * len(plain) // PLACES, PLACE_BYTES)):
                yield os.pread(file.fileno(), PLACE_BYTES, at)


def take(table: JoinInput, head: bytes, form: RowFormat) -> KeySample:
    """Count the keys in a sample of a table, whose first file starts with `head`.

    A block that is misread does no harm, because any key may be treated as hot.
    """
    counts: Counter[bytes] = Counter()
    read = 1
    for block in _blocks(table.paths, head):
        lines = block[block.find(b"\n") + 1 : block.rfind(b"\n") + 1]
        with suppress(BadRow):
            for keys, _ in form.read(lines, "", table.layout, "left"):
                counts.update(keys.drop_null().to_pylist())
                read += len(lines)
    return KeySample(counts, max(table.text_bytes / read, 1))


def hot_keys(primary: KeySample, other: KeySample) -> dict[bytes, float]:
    """Return the keys that make the most pairs, each with its estimated share of all pairs."""

    def matches(key: bytes) -> float:
        return primary.counts[key] * primary.scale if primary.counts[key] >= LEAST_SIGHTINGS else 1

    pairs = Counter({key: count * matches(key) for key, count in other.counts.items()})
    total = sum(pairs.values())
    return {
        key: n / total
        for key, n in pairs.most_common(MOST_KEYS)
        if other.counts[key] >= LEAST_SIGHTINGS
    }
