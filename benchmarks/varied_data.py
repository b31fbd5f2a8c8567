"""Inputs of many kinds, so that speed is not measured on one text alone. All are generated."""

import gzip
import shutil
import string
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from mrhash.columns import arrays

from .data import FOLDER, ROWS_AT_A_TIME, cached

VOCABULARY = 500_000
LATIN = [string.ascii_lowercase]
# Cyrillic, Greek, Devanagari, Hiragana and Hangul: two or three bytes to a letter.
NON_LATIN = [
    "".join(map(chr, range(first, first + 24))) for first in (0x430, 0x3B1, 0x915, 0x3042, 0xAC00)
]
SMALL_FILES = 10_000
type Pieces = Iterator[bytes]


def _zipf(random: np.random.Generator, count: int, size: int) -> np.ndarray:
    """Return ranks from 0 to `count` - 1, each about as likely as one over its rank."""
    return ((count + 1) ** random.random(size)).astype(np.int64) - 1


def _vocabulary(random: np.random.Generator, alphabets: Sequence[str]) -> pa.Array:
    """Return made-up words. Rarer ones are longer. Some have a capital, and some a comma."""
    lengths = np.log2(np.arange(VOCABULARY) + 2) * (0.2 + random.random(VOCABULARY) / 2) + 1
    letters, words = random.integers(0, 24, (VOCABULARY, 16)).tolist(), []
    for rank, length in enumerate(lengths.astype(int).tolist()):
        word = "".join(map(alphabets[rank % len(alphabets)].__getitem__, letters[rank][:length]))
        words.append((word.title() if rank % 7 == 3 else word) + "," * (rank % 11 == 5))
    return pa.array(words).cast(pa.binary())


def prose(alphabets: Sequence[str] = LATIN, words_per_line: int = 12) -> Pieces:
    random = np.random.default_rng(1)
    words = _vocabulary(random, alphabets)
    count = words_per_line * max(ROWS_AT_A_TIME // words_per_line, 1)
    ends = pa.array([b" "] * (words_per_line - 1) + [b"\n"]).take(np.arange(count) % words_per_line)
    while True:
        chosen = words.take(_zipf(random, VOCABULARY, count))
        yield arrays.joined(arrays.join_fields(chosen, ends)).tobytes()


def _text(numbers: np.ndarray) -> pa.Array:
    return pa.array(numbers).cast(pa.string()).cast(pa.binary())


def _rows(fields_of: Callable[[np.random.Generator, np.ndarray], list[arrays.Field]]) -> Pieces:
    random = np.random.default_rng(2)
    for start in range(0, 1 << 62, ROWS_AT_A_TIME):
        fields = fields_of(random, np.arange(start, start + ROWS_AT_A_TIME))
        yield arrays.joined(arrays.join_fields(*fields, b"\n")).tobytes()


def _log(random: np.random.Generator, rows: np.ndarray) -> list[arrays.Field]:
    """Return the fields of log lines in Apache's combined format."""
    client, page, size = (_zipf(random, count, len(rows)) for count in (60_000, 200_000, 90_000))
    agents = [b'"Mozilla/5.0 (X11; Linux x86_64) Firefox/%d.0"' % n for n in range(90, 130)]
    return [
        *(b"10.20.", _text(client // 250), b".", _text(client % 250), b" - - [02/Jan/2024:"),
        *(_text(rows // 180_000), b":", _text(rows // 3000 % 60), b":", _text(rows // 50 % 60)),
        *(b' +0000] "GET /catalogue/items/', _text(page), b' HTTP/1.1" 200 ', _text(size)),
        *(b' "-" ', pa.array(agents).take(_zipf(random, len(agents), len(rows)))),
    ]


def _unique(_: np.random.Generator, rows: np.ndarray) -> list[arrays.Field]:
    return [b"order-", _text(rows * 2_654_435_761 % 2**32), b"-", _text(rows * 7919 % 100_003)]


def _quoted(keys: int, random: np.random.Generator, rows: np.ndarray) -> list[arrays.Field]:
    """Return twenty quoted columns, as many programs export. Some hold commas and quotes."""
    notes = pa.array([b"plain", b"Lisbon, Portugal", b'the ""best"" one', b"n/a"])
    fields: list[arrays.Field] = [b'"c', _text(random.integers(0, keys, len(rows)))]
    for column in range(19):
        numbers = random.integers(0, 10 ** (column % 6 + 1), len(rows))
        fields += [b'","', notes.take(numbers % 4) if column % 5 == 0 else _text(numbers)]
    return [*fields, b'"']


TEXTS: dict[str, Callable[[], Pieces]] = {
    "prose": prose,
    "non-latin": partial(prose, NON_LATIN),
    "short-lines": partial(prose, words_per_line=1),
    "long-lines": partial(prose, words_per_line=200_000),
    "log": partial(_rows, _log),
    "unique": partial(_rows, _unique),
}


def text(kind: str, size: int) -> Path:
    return cached(f"{kind}-{size}.txt", TEXTS[kind], size)


def quoted_tables(size: int) -> tuple[Path, Path]:
    """Return a narrow table with a row for each key, and a wide quoted one."""
    keys = max(size // 2000, 2)
    narrow = cached(
        f"customers-{keys}.csv",
        lambda: (b'"c%d","name %d"\n' % (key, key) for key in range(keys)),
    )
    return narrow, cached(f"quoted-{size}.csv", partial(_rows, partial(_quoted, keys)), size)


def gzipped(path: Path) -> Path:
    def members() -> Pieces:
        with open(path, "rb") as file:
            while piece := file.read(64 << 20):
                yield gzip.compress(piece, compresslevel=1)

    return cached(f"{path.name}.gz", members)


def small_files(path: Path) -> Path:
    folder, draft = FOLDER / f"{path.stem}-in-files", FOLDER / "draft"
    if not folder.exists():
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        with open(path, "rb") as file:
            for number in range(SMALL_FILES):
                if lines := file.readlines(path.stat().st_size // SMALL_FILES + 1):
                    (draft / f"{number:05d}.txt").write_bytes(b"".join(lines))
        draft.rename(folder)
    return folder
