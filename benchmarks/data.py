"""Input for the benchmarks. Each file is made once, and kept outside the checkout."""

import gzip
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mrhash/benchmark"
GCIDE = "usr/share/dictd/gcide.dict.dz"
ROWS_AT_A_TIME = 100_000


def cached(name: str, make: Callable[[], Iterable[bytes]], size: int | None = None) -> Path:
    """Return the file of that name, cut at the last line within `size` bytes."""
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".draft")
        with open(draft, "wb") as file:
            for piece in make():
                if size and file.tell() + len(piece) > size:
                    file.write(piece[: piece.rfind(b"\n", 0, size - file.tell()) + 1])
                    break
                file.write(piece)
        draft.rename(path)
    return path


def _dictionary() -> bytes:
    """Return the GNU Collaborative International Dictionary (40 MB), from Debian's dict-gcide.

    Its few bytes that are not UTF-8 are dropped, because DuckDB and Polars refuse them.
    """
    with tempfile.TemporaryDirectory() as scratch:
        root = Path("/")
        if not (root / GCIDE).exists():
            root = Path(scratch)
            subprocess.run(["apt-get", "download", "-qq", "dict-gcide"], cwd=root, check=True)
            subprocess.run(["dpkg-deb", "-x", *root.glob("*.deb"), root], check=True)
        return gzip.decompress((root / GCIDE).read_bytes()).decode(errors="ignore").encode() + b"\n"


def text(size: int) -> Path:
    """Return a file of the dictionary, repeated."""

    def repeated() -> Iterator[bytes]:
        dictionary = _dictionary()
        while True:
            yield dictionary

    return cached(f"text-{size}.txt", repeated, size)


def events(size: int) -> Path:
    """Return a web log of id, user, time, page and milliseconds. Only pages are skewed."""

    def lines() -> Iterator[bytes]:
        random = np.random.default_rng(0)
        for start in range(0, size, ROWS_AT_A_TIME):
            ids = np.arange(start, start + ROWS_AT_A_TIME) * 2_654_435_761 % 2**32
            users = random.integers(0, max(size // 1000, 10), ROWS_AT_A_TIME)
            times = random.integers(1_700_000_000, 1_700_086_400, ROWS_AT_A_TIME)
            pages = random.zipf(1.2, ROWS_AT_A_TIME) % 50_000
            delays = random.integers(1, 2000, ROWS_AT_A_TIME)
            columns = (column.tolist() for column in (ids, users, times, pages, delays))
            yield b"".join(b"%08x,u%d,%d,/page/%d,%d\n" % row for row in zip(*columns))

    return cached(f"events-{size}.csv", lines, size)


def numbers(count: int) -> Path:
    """Return a file of that many distinct numbers, one to a line, in no order."""

    def lines() -> Iterator[bytes]:
        for start in range(0, count, ROWS_AT_A_TIME):
            shuffled = np.arange(start, min(start + ROWS_AT_A_TIME, count)) * 2_654_435_761 % 2**32
            yield b"".join(b"%d\n" % number for number in shuffled.tolist())

    return cached(f"numbers-{count}.txt", lines)


def rankings_and_visits(size: int, pages: int) -> tuple[Path, Path]:
    """Return the thesis's tables: 15 bytes for each page, and 40-byte visits with Zipf keys."""

    def names(numbers: np.ndarray) -> list[int]:
        return (numbers * 2_654_435_761 % 2**32).tolist()

    def rankings() -> Iterator[bytes]:
        for start in range(0, pages, ROWS_AT_A_TIME):
            numbers = np.arange(start, min(start + ROWS_AT_A_TIME, pages))
            yield b"".join(b"p%08x,%04d\n" % (name, name % 9973) for name in names(numbers))

    def visits() -> Iterator[bytes]:
        random = np.random.default_rng(0)
        while True:
            # The inverse of the distribution function, for an exponent of 0.9.
            numbers = ((pages**0.1 - 1) * random.random(ROWS_AT_A_TIME) + 1) ** 10 - 1
            others = random.integers(0, 10**9, ROWS_AT_A_TIME).tolist()
            rows = zip(names(numbers.astype(np.int64)), others, others)
            yield b"".join(b"p%08x,10.%09d,2014-05,%08x\n" % row for row in rows)

    return (
        cached(f"rankings-{pages}.csv", rankings),
        cached(f"visits-{pages}-{size}.csv", visits, size - 15 * pages),
    )


def edges(count: int) -> Path:
    """Return a graph with ten edges to a node. Sources are uniform, and targets are skewed."""

    def lines() -> Iterator[bytes]:
        random, nodes = np.random.default_rng(0), count // 10
        for _ in range(0, count, ROWS_AT_A_TIME):
            sources = random.integers(0, nodes * 19 // 20, ROWS_AT_A_TIME).tolist()
            targets = (nodes * random.random(ROWS_AT_A_TIME) ** 3).astype(np.int64) * 7919 % nodes
            yield b"".join(b"%d\t%d\n" % edge for edge in zip(sources, targets.tolist()))

    return cached(f"edges-{count}.tsv", lines)


def hot_tables(rows: int) -> tuple[Path, Path]:
    """Return two tables. One key has half of the larger one, and 80 rows of the smaller."""

    def smaller() -> Iterator[bytes]:
        yield b"".join(b"%d,%d\n" % (0 if n % 100 == 0 else n, n) for n in range(8000))

    def larger() -> Iterator[bytes]:
        yield b"".join(b"%d,%d\n" % (n % 8000 * (n % 2), n) for n in range(rows))

    return cached("hot-smaller.csv", smaller), cached(f"hot-larger-{rows}.csv", larger)
