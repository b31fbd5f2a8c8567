"""Guessing which keys are most of a join's work, from a sample of each table."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa

from mrhash.inputs import is_compressed

from .layout import Layout
from .output import RowFormat
from .records import BadRow

PLACES, PLACE_BYTES, MOST_FILES = 16, 32 << 10, 16
# A key seen fewer times than this may have been seen by chance.
LEAST_SIGHTINGS, MOST_KEYS = 8, 50


class Sample(NamedTuple):
    counts: Counter[bytes]
    scale: float  # how many of the table's rows each of the sample's stands for


def blocks(paths: list[str], head: bytes) -> Iterator[bytes]:
    """Whole lines from all over the files or, if they must be read in order, from the top."""
    local = (path.removeprefix("file://") for path in paths[:: len(paths) // MOST_FILES + 1])
    plain = [path for path in local if os.path.isfile(path) and not is_compressed(path)]
    texts = (
        []
        if plain
        else [head[at : at + PLACE_BYTES] for at in range(0, len(head), 2 * PLACE_BYTES)]
    )
    for path in plain:
        with open(path, "rb") as file:
            step = max(os.path.getsize(path) * len(plain) // PLACES, PLACE_BYTES)
            texts += [
                os.pread(file.fileno(), PLACE_BYTES, at)
                for at in range(0, os.path.getsize(path), step)
            ]
    return (text[text.find(b"\n") + 1 : text.rfind(b"\n") + 1] for text in texts)


def take(texts: Iterator[bytes], layout: Layout, form: RowFormat, total_bytes: int) -> Sample:
    """A block that is misread does no harm: any key may be treated as hot."""
    counts: Counter[bytes] = Counter()
    read = 1
    for text in texts:
        with suppress(BadRow):
            for cells in layout.reader("").cells([text], form.delimiter):
                keys: pa.Array = form.split(cells, list(range(layout.width)), layout.keys, "left")[
                    0
                ]
                counts.update(keys.drop_null().to_pylist())
                read += len(text)
    return Sample(counts, max(total_bytes / read, 1))


def hot_keys(primary: Sample, other: Sample) -> dict[bytes, float]:
    """Each with its share of the pairs."""

    def matches(key: bytes) -> float:
        return primary.counts[key] * primary.scale if primary.counts[key] >= LEAST_SIGHTINGS else 1

    pairs = Counter({key: count * matches(key) for key, count in other.counts.items()})
    total = sum(pairs.values())
    return {
        key: n / total
        for key, n in pairs.most_common(MOST_KEYS)
        if other.counts[key] >= LEAST_SIGHTINGS
    }
