"""The suites for stragglers: the same command with and without --no-rebalance."""

import argparse
import gzip
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import data
from .measure import Contender, compare, exact, in_any_order
from .suites import MRHASH, ROOT, SHAPES, WORD_COUNT_JOBS

JOB = [*MRHASH, "run", str(ROOT / "benchmarks/jobs/skewed.py"), "--no-conf"]
LINES, COSTLY_LINES, WAITING_SLOTS = 200_000, 10_000, 8
FIRST_COSTLY_LINE = 26_000  # the run then lies within one task, of two or of eight


def _cases(seconds: float, options: argparse.Namespace) -> Iterator[tuple[str, Path]]:
    """Return the paper's three cases, each with that many seconds of work for one task."""
    each = seconds * options.scale * 1000 / COSTLY_LINES
    run = range(FIRST_COSTLY_LINE, FIRST_COSTLY_LINE + COSTLY_LINES)
    cases = {
        "One oversized gzip file": (f"k{n % 999} {each} 0\n" for n in range(COSTLY_LINES)),
        "A run of expensive records": (f"k{n % 999} {each * (n in run)} 0\n" for n in range(LINES)),
        "One heavy reduce partition": (f"k{n:06d} 0 {each * (n in run)}\n" for n in range(LINES)),
    }
    with tempfile.TemporaryDirectory() as folder:
        for number, (title, lines) in enumerate(cases.items()):
            path, text = (
                Path(folder, f"{number}.gz" if "gzip" in title else str(number)),
                "".join(lines).encode(),
            )
            path.write_bytes(gzip.compress(text) if "gzip" in title else text)
            if options.wants(title):
                yield title, path


def _both(command: list[str], prefix: str = "") -> list[Contender]:
    command = [*command, "-o", "{out}"]
    return [
        Contender("rebalanced", command, out_prefix=prefix),
        Contender("--no-rebalance", [*command, "--no-rebalance"], out_prefix=prefix),
    ]


def skew(options: argparse.Namespace) -> None:
    """Stragglers and a hot join key on this machine's cores."""
    for title, path in _cases(20, options):
        compare(f"{title}, computing", _both([*JOB, "-r", "local", str(path)]), exact, options)
    left, right = data.hot_tables(int(2e6 * options.scale))
    join = [
        *MRHASH,
        "join",
        "--no-conf",
        "--on=1",
        "--strategy=shuffle",
        "--left",
        str(left),
        "--right",
        str(right),
    ]
    if options.wants(title := "A hot join key"):
        compare(title, _both(join), in_any_order, options)


def no_skew(options: argparse.Namespace) -> None:
    """What watching for stragglers costs."""
    words = [*WORD_COUNT_JOBS["with a combiner"], str(data.text(int(200e6 * options.scale)))]
    keys = [SHAPES, "--shape=unique-keys", str(data.events(int(200e6 * options.scale)))]
    for title, job in (("Word count", words), ("All keys unique", keys)):
        compare(
            f"{title}, with no skew",
            _both([*MRHASH, "run", *job, "--no-conf", "-r", "local"]),
            exact,
            options,
            2,
        )


def skew_waiting(options: argparse.Namespace) -> None:
    """Stragglers that wait in place of computing, on eight local slots."""
    for title, path in _cases(40, options):
        command = [*JOB, "-r", "local", f"--num-cores={WAITING_SLOTS}", "--wait", str(path)]
        compare(f"{title}, waiting, {WAITING_SLOTS} slots", _both(command), exact, options)


def skew_yarn(options: argparse.Namespace) -> None:
    """The same on eight slots of YARN."""
    for title, path in _cases(600, options):
        subprocess.run(["hadoop", "fs", "-put", path, "/"], check=True)
        command = [*JOB, "-r", "hadoop", "--wait", f"hdfs:///{path.name}"]
        compare(f"{title}, waiting, YARN", _both(command, "hdfs://"), exact, options)
