"""The suites that time each interface on many kinds of input, at three sizes."""

import argparse
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from . import varied_data
from .joins import join_command
from .measure import Contender, Result, compare, exact, in_any_order
from .suites import CORES, MRHASH, PEERS, java_word_count, on_cluster, warm_up

SIZES = {"1 KB": 1000, "100 MB": 10**8, "2 GB": 2 * 10**9}
POLARS_BYTES = 10**9  # it holds its input in memory
WORD_COUNT = [*MRHASH, "wordcount", "--no-conf"]
PACKINGS = {"gzip": varied_data.gzipped, "small-files": varied_data.small_files}
INPUTS = [*varied_data.TEXTS, *PACKINGS]
FLAGGED = [
    "prose --lower",
    "non-latin --lower",
    r"prose --pattern=\w+",
    r"prose --pattern=[A-Z]\w+,?",
]
JOIN = "quoted join"

API = """import sys
from streaming_jobs.wordcount import WordCount
with WordCount(["--no-conf", sys.argv[1]]).make_runner() as runner:
    runner.run()
    sys.stdout.buffer.writelines(runner.cat_output())"""
EXECUTABLE = f"{sys.executable} -m streaming_jobs.wordcount"
INTERFACES = {
    "inline": [*WORD_COUNT, "-r", "inline"],
    "stdin": ["sh", "-c", 'cat "$0" | ' + " ".join(WORD_COUNT)],
    "Python API": [sys.executable, "-c", API],
    "executables in a pipe": [
        "sh",
        "-c",
        f'{EXECUTABLE}_mapper < "$0" | sort | {EXECUTABLE}_reducer',
    ],
}

type CaseRunner = Callable[[str, int, str, argparse.Namespace], list[Result]]


def _summarise(cases: Iterable[str], run: CaseRunner, options: argparse.Namespace) -> None:
    """Run each case at each size, and end with a table of the best peer's time over mrhash's."""
    rows = []
    for case in cases:
        cells = []
        for name, size in SIZES.items():
            title, size = f"{case}, {name}", int(size * options.scale)
            is_possible = size > 10**6 or case not in ("long-lines", "small-files")
            if is_possible and options.wants(title):
                ours, *peers = (result.seconds for result in run(case, size, title, options))
                cells.append(f"{min(peers) / ours:.2f} ({ours:.1f} s)")
            else:
                cells.append("")
        rows += [f"| `{case}` | {' | '.join(cells)} |"] * any(cells)
    print(f"\n| | {' | '.join(SIZES)} |", "|---|--:|--:|--:|", *rows, sep="\n")


def _input(kind: str, size: int) -> str:
    plain = varied_data.text("prose" if kind in PACKINGS else kind, size)
    return str(PACKINGS.get(kind, Path)(plain))


def _locally(case: str, size: int, title: str, options: argparse.Namespace) -> list[Result]:
    if case == JOIN:
        left, right = map(str, varied_data.quoted_tables(size))
        contenders = [
            Contender("mrhash", join_command(left, right)),
            Contender("DuckDB", [*PEERS, "duckdb-join", left, right, "20", "{out}"]),
        ]
        return compare(title, contenders, in_any_order, options)
    kind, *flags = ["prose"] if case in INTERFACES else case.split()
    args = [_input(kind, size), *flags]
    peers = ["DuckDB", "Polars"] if size <= POLARS_BYTES else ["DuckDB"]
    contenders = [Contender("mrhash", [*INTERFACES.get(case, WORD_COUNT), *args])]
    contenders += [Contender(peer, [*PEERS, peer.lower(), *args]) for peer in peers]
    return compare(title, contenders, exact, options)


def _against_java(
    scheme: str, kind: str, size: int, title: str, options: argparse.Namespace
) -> list[Result]:
    path = _input(kind, size)
    uri = on_cluster(str(path), scheme)
    java = java_word_count(size // CORES + 1, many_files=kind == "small-files")
    contenders = [
        Contender("mrhash", [*WORD_COUNT, "-r", "hadoop", uri, "-o", "{out}"], out_prefix=scheme),
        Contender("Java", [*java, uri, "{out}"], out_prefix=scheme),
    ]
    return compare(title, contenders, in_any_order, options)


def variety(options: argparse.Namespace) -> None:
    """Many kinds of input, and each interface, locally, against DuckDB and Polars."""
    _summarise([*INPUTS, *FLAGGED, JOIN, *INTERFACES], _locally, options)


def variety_hadoop(options: argparse.Namespace) -> None:
    """Word counts of the same inputs under LocalJobRunner, against Java."""
    _summarise(INPUTS, partial(_against_java, "file://"), options)


def variety_yarn(options: argparse.Namespace) -> None:
    """Word counts of the same inputs on HDFS and YARN, against Java."""
    warm_up()
    _summarise(INPUTS, partial(_against_java, "hdfs://"), options)
