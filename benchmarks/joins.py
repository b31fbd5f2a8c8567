"""The suites for joins."""

import argparse
import sys

from . import data
from .measure import Contender, compare, in_any_order, java_jar
from .suites import MRHASH, PEERS, STOCK, TUNING, on_cluster, warm_up

JOIN_SCRIPTS = [
    *("-D", "stream.num.map.output.key.fields=2"),
    *("-D", "mapreduce.partition.keypartitioner.options=-k1,1"),
    *("-D", "stream.reduce.output=keyonlytext"),
    *("-partitioner", "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"),
    *("-mapper", f"{sys.executable} {STOCK}/join_mapper.py"),
    *("-reducer", f"{sys.executable} {STOCK}/join_reducer.py"),
]


def tables(options: argparse.Namespace) -> list[tuple[str, str, str]]:
    """Return a title and the two paths, for a small and a large table of rankings."""
    size = int(1e9 * options.scale)
    return [
        (f"Join of {size / 1e6:,.0f} MB with {pages:,} rankings", *map(str, paths))  # type: ignore[misc]
        for pages in (size // 2000, size // 250)
        for paths in [data.rankings_and_visits(size, pages)]
    ]


def join_command(left: str, right: str) -> list[str]:
    return [*MRHASH, "join", "--no-conf", "--on=1", "--left", left, "--right", right, "-o", "{out}"]


def join(options: argparse.Namespace) -> None:
    """A join on this machine, file to file, against DuckDB."""
    for title, left, right in tables(options):
        duckdb = [*PEERS, "duckdb-join", left, right]
        contenders = [
            Contender("mrhash join", join_command(left, right)),
            Contender("DuckDB", [*duckdb, "4", "{out}"]),
        ]
        compare(f"{title}, locally", contenders, in_any_order, options)


def mappers(options: argparse.Namespace) -> None:
    """A shuffled join on this machine, from few mappers and from many."""
    title, left, right = tables(options)[-1]
    ours = [*join_command(left, right), "--strategy=shuffle"]
    contenders = [
        Contender("its own choice", ours),
        Contender("50 mappers", [*ours, "-D", "mapreduce.job.maps=50"]),
        Contender("500 mappers", [*ours, "-D", "mapreduce.job.maps=500"]),
        Contender("--task-memory 256M, 2 reducers", [*ours, "--task-memory=256M", "--reducers=2"]),
    ]
    compare(f"{title}, shuffled locally", contenders, in_any_order, options)


def yarn_join(options: argparse.Namespace) -> None:
    """A join on HDFS and YARN, against Java and stock scripts."""
    warm_up()
    _on_hadoop(options, "hdfs://", "YARN")


def hadoop_join(options: argparse.Namespace) -> None:
    """The same join under LocalJobRunner."""
    _on_hadoop(options, "file://", "LocalJobRunner")


def _on_hadoop(options: argparse.Namespace, scheme: str, where: str) -> None:
    tuning = [*TUNING, "-D", f"mapreduce.input.fileinputformat.split.minsize={128 << 20}"]
    tuning += ["-D", "mapreduce.task.io.sort.mb=256"]  # a split then fits, and is sorted once
    scripts = ["mapred", "streaming", *tuning, *JOIN_SCRIPTS]
    with java_jar("RepartitionJoin") as java:
        for title, *paths in tables(options):
            left, right = (on_cluster(path, scheme) for path in paths)
            ours = [*join_command(left, right), "-r", "hadoop", "--strategy=shuffle"]
            contenders = [
                Contender("mrhash join", ours),
                Contender("Java repartition join", [*java, *tuning, left, right, "{out}"]),
                Contender(
                    "stock scripts", [*scripts, "-input", f"{left},{right}", "-output", "{out}"]
                ),
            ]
            for contender in contenders:
                contender.out_prefix = scheme
            compare(f"{title}, {where}", contenders, in_any_order, options)
