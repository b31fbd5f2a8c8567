"""What is compared with what. mrhash comes first in each table."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from . import data
from .measure import Contender, compare, exact, in_any_order, run_once

ROOT = Path(__file__).resolve().parent.parent
STOCK = ROOT / "streaming_jobs/stock"
SHAPES = str(ROOT / "benchmarks/jobs/shapes.py")
MRHASH = [sys.executable, "-m", "mrhash"]
PEERS = [sys.executable, str(ROOT / "benchmarks/peers.py")]
CORES = len(os.sched_getaffinity(0))

WORD_COUNT_JOBS = {
    "with a combiner": [str(STOCK / "mr_wordcount.py")],
    "without a combiner": [SHAPES, "--shape=words"],
}
JOB_SHAPES = (
    *("tuple-keys", "list-values", "average", "inverted-index"),
    *("sessions", "tagged-join", "top-n", "unique-keys"),
)
# The baselines get every general setting that mrhash uses for itself, and a reducer for each core.
TUNING = [
    *("-D", "mapreduce.client.completion.pollinterval=100"),
    *("-D", "mapreduce.client.progressmonitor.pollinterval=100"),
    *("-D", "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms=250"),
    *("-D", "io.file.buffer.size=262144"),
    *("-D", "mapreduce.job.reduce.slowstart.completedmaps=1.0"),
    *("-D", "mapreduce.reduce.input.buffer.percent=0.7"),
    *("-D", f"mapreduce.job.reduces={CORES}"),
]


def _size(options: argparse.Namespace, megabytes: int) -> int:
    return int(megabytes * 1e6 * options.scale)


def text_input(options: argparse.Namespace, megabytes: int) -> tuple[str, str]:
    path = options.text.resolve() if options.text else data.text(_size(options, megabytes))
    return str(path), f"{path.stat().st_size / 1e6:,.0f} MB"


def _from_json(line: bytes) -> bytes:
    word, count = line.split(b"\t")
    return b"%s\t%s" % (json.loads(word).encode(), count)


def _unchanged_and_stock(job: list[str], *args: str) -> list[Contender]:
    args = (*job, "--no-conf", *args, "-o", "{out}")
    return [
        Contender("mrhash run", [*MRHASH, "run", *args]),
        Contender("stock mrjob", [sys.executable, *args]),
    ]


def java_word_count(per_core: int, many_files: bool = False) -> list[str]:
    """Return the command for Java's word count, with the settings that make it fastest.

    It has one split for each core, and a sort buffer that fits the cache. With `many_files` it is
    Hadoop's other example, which gives a mapper many files.
    """
    name, bound = ("multifilewc", "maxsize") if many_files else ("wordcount", "minsize")
    java = ["hadoop", "jar", os.environ["HADOOP_EXAMPLES_JAR"], name, *TUNING]
    java += ["-D", f"mapreduce.input.fileinputformat.split.{bound}={per_core}"]
    return [*java, "-D", "mapreduce.task.io.sort.mb=16"]


def local(options: argparse.Namespace) -> None:
    """Word count on this machine, against DuckDB and Polars."""
    path, size = text_input(options, 1000)
    contenders = [
        Contender("mrhash wordcount", [*MRHASH, "wordcount", "--no-conf", path]),
        Contender("DuckDB", [*PEERS, "duckdb", path]),
        Contender("Polars", [*PEERS, "polars", path]),
    ]
    compare(f"Word count of {size}, locally", contenders, exact, options)


def tiny(options: argparse.Namespace) -> None:
    """Start-up: 1 KB of text, against stock mrjob's inline runner."""
    args = [*WORD_COUNT_JOBS["with a combiner"], "--no-conf", str(data.text(1000))]
    contenders = [
        Contender("stock mrjob, inline", [sys.executable, *args], _from_json),
        Contender("mrhash wordcount", [*MRHASH, "wordcount", *args[1:]]),
        Contender("mrhash run, inline", [*MRHASH, "run", *args], _from_json),
        Contender("mrhash run, local", [*MRHASH, "run", *args, "-r", "local"], _from_json),
    ]
    compare("Word count of 1 KB", contenders, in_any_order, options, more_runs=5)


def unchanged(options: argparse.Namespace) -> None:
    """An unchanged mrjob word count, on the inline and local runners."""
    path, size = text_input(options, 200)
    for runner in ("inline", "local"):
        for name, job in WORD_COUNT_JOBS.items():
            contenders = _unchanged_and_stock(job, "-r", runner, path)
            if options.wants(title := f"Word count {name}, {size}, {runner}"):
                compare(title, contenders, exact, options)


def shapes(options: argparse.Namespace) -> None:
    """Eight shapes of unchanged mrjob job, on the local runner."""
    path = data.events(_size(options, 200))
    ratios = []
    for shape in JOB_SHAPES:
        contenders = _unchanged_and_stock([SHAPES, f"--shape={shape}"], "-r", "local", str(path))
        title = f"{shape}, {path.stat().st_size / 1e6:,.0f} MB, local"
        ours, stock = compare(title, contenders, exact, options)
        ratios.append(stock.seconds / ours.seconds)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, lowest {min(ratios):.2f}.")


def memory(options: argparse.Namespace) -> None:
    """Jobs that do not fit in --task-memory 256M, at two sizes."""
    print("\n### With --task-memory 256M\n\n| | records | seconds | peak MB |\n|---|--:|--:|--:|")
    for shape in ("distinct-numbers", "one-key"):
        for count in (_size(options, 3), _size(options, 30)):
            path = data.numbers(count)
            args = [SHAPES, f"--shape={shape}", "--no-conf", "-r", "local", "--task-memory=256M"]
            result = run_once(Contender(shape, [*MRHASH, "run", *args, str(path)]), exact)
            print(
                f"| {shape} | {count:,} | {result.seconds:.1f} | {result.peak_mb:.0f} |", flush=True
            )
            if result.digest != _expected(shape, path):
                sys.exit(f"The output of {shape} is wrong")


def _expected(shape: str, path: Path) -> str:
    if shape == "distinct-numbers":
        script = """sed 's/.*/"&"\t1/' "$0" | LC_ALL=C sort"""
        return exact([subprocess.check_output(["sh", "-c", script, path])])
    checksum = 0
    with open(path) as numbers:
        for line in numbers:
            checksum = (checksum * 31 + int(line)) % 1_000_000_007
    return exact([b'"all"\t%d\n' % checksum])


def yarn(options: argparse.Namespace) -> None:
    """Word count on HDFS and YARN, against Java, stock scripts and stock mrjob."""
    warm_up()
    _on_hadoop(options, "hdfs://", "YARN", ["with a combiner"])


def hadoop(options: argparse.Namespace) -> None:
    """The same word count under LocalJobRunner."""
    _on_hadoop(options, "file://", "LocalJobRunner", list(WORD_COUNT_JOBS))


def on_cluster(path: str, scheme: str) -> str:
    """Return the URI of a local file for Hadoop. For "hdfs://", upload it under the same name."""
    if scheme == "file://":
        return scheme + path
    uri = f"{scheme}/{Path(path).name}"
    subprocess.run(["hadoop", "fs", "-put", "-f", "-d", path, uri], check=True)
    return uri


def warm_up() -> None:
    """Run a tiny job of each kind, untimed, since a new cluster is slower for the first."""
    uri = on_cluster(str(data.text(1000)), "hdfs://")
    java = Contender("a first job", [*java_word_count(1000), uri, "{out}"], out_prefix="hdfs://")
    ours = [*MRHASH, "wordcount", "--no-conf", "-r", "hadoop", uri, "-o", "{out}"]
    for first in (java, Contender("one that uploads the bundle", ours, out_prefix="hdfs://")):
        run_once(first, in_any_order)


def _on_hadoop(options: argparse.Namespace, scheme: str, where: str, jobs: list[str]) -> None:
    path, size = text_input(options, 1000)
    uri = on_cluster(path, scheme)

    def streaming(mapper: str, reducer: str, *more: str, splits: int = 128 << 20) -> list[str]:
        split_size = ("-D", f"mapreduce.input.fileinputformat.split.minsize={splits}")
        commands = (
            "-mapper",
            f"{sys.executable} {mapper}",
            "-reducer",
            f"{sys.executable} {reducer}",
        )
        return [
            "mapred",
            "streaming",
            *TUNING,
            *split_size,
            "-input",
            uri,
            "-output",
            "{out}",
            *commands,
            *more,
        ]

    reducer = str(STOCK / "wordcount_reducer.py")
    ours = ("-m streaming_jobs.wordcount_mapper", "-m streaming_jobs.wordcount_reducer")
    per_core = os.path.getsize(path) // CORES + 1
    job_args = ["--no-conf", "-r", "hadoop", uri, "-o", "{out}"]
    stock_args = [*TUNING, "--python-bin", sys.executable, "--no-bootstrap-mrjob"]
    stock_args += ["--hadoop-tmp-dir", f"{scheme}{data.FOLDER}/tmp"]
    stock_args += ["--cmdenv", "SETUPTOOLS_USE_DISTUTILS=stdlib"]
    stock_args += ["-D", f"mapreduce.input.fileinputformat.split.minsize={128 << 20}"]
    contenders = [
        Contender("mrhash wordcount", [*MRHASH, "wordcount", *job_args]),
        Contender("mrhash's two executables", streaming(*ours, splits=per_core)),
        Contender("Java WordCount", [*java_word_count(per_core), uri, "{out}"]),
        Contender(
            "stock scripts with a combiner",
            streaming(
                str(STOCK / "wordcount_mapper.py"),
                reducer,
                "-combiner",
                f"{sys.executable} {reducer}",
            ),
        ),
        Contender(
            "a script that combines in a dict",
            streaming(str(STOCK / "wordcount_dict_mapper.py"), reducer, splits=per_core),
        ),
    ]
    for name in jobs:
        args = [*WORD_COUNT_JOBS[name], *job_args]
        contenders.append(Contender(f"mrhash run, {name}", [*MRHASH, "run", *args], _from_json))
        stock = [sys.executable, *args, *stock_args]
        contenders.append(Contender(f"stock mrjob, {name}", stock, _from_json))
    for contender in contenders:
        contender.out_prefix = scheme
    compare(f"Word count of {size}, {where}", contenders, in_any_order, options)
