"""The suite for PageRank."""

import argparse
import json
from collections.abc import Iterable

from mrhash.model.record import SIDE_VARIABLE, ComparisonSide

from . import data
from .measure import Contender, compare, java_jar, run_once
from .suites import CORES, MRHASH, TUNING

ITERATIONS = 2
MANY_ITERATIONS = 102


def _weighted_sum(lines: Iterable[bytes]) -> str:
    """Return a digest that changes if rank moves between nodes, but not with rounding."""
    rows = (line.split() for line in lines)
    return f"{sum(float(rank) * (int(node) * 7919 % 1009) for node, rank in rows):.7f}"


def pagerank(options: argparse.Namespace) -> None:
    """PageRank under LocalJobRunner, against Java and stock mrjob."""
    edges = int(1e7 * options.scale)
    path = str(data.edges(edges))
    args = ["--no-conf", "--iterations", str(ITERATIONS), path, "-o", "{out}"]
    # As the stock side of a comparison, it runs mrjob's own tasks, and prints its output.
    stock = [
        "env",
        f"{SIDE_VARIABLE}={json.dumps(ComparisonSide('stock', '.'))}",
        *MRHASH,
        "pagerank",
        *args[:-2],
    ]
    with java_jar("PageRank") as java:
        tuning = [*TUNING, "-D", "mapreduce.task.io.sort.mb=256"]  # a split is then sorted once
        tuning += ["-D", f"mapreduce.input.fileinputformat.split.minsize={64 << 20}"]
        contenders = [
            Contender("mrhash pagerank", [*MRHASH, "pagerank", "-r", "hadoop", *args]),
            Contender(
                "the same, with a job for each iteration",
                [*MRHASH, "pagerank", "-r", "hadoop", *args, f"--partitions={CORES}"],
            ),
            Contender("Java", [*java, *tuning, path, "{out}", str(ITERATIONS)]),
            Contender("stock mrjob", [*stock, "-r", "hadoop", f"--partitions={CORES}"]),
            Contender("mrhash pagerank, without Hadoop", [*MRHASH, "pagerank", *args]),
        ]
        title = f"{ITERATIONS} iterations of PageRank on {edges:,} edges, LocalJobRunner"
        results = compare(title, contenders, _weighted_sum, options)

    # A graph that fits one task has no job for each iteration, so its cost is found by difference.
    more = [*contenders[0].command, "--tolerance=0", f"--iterations={MANY_ITERATIONS}"]
    extra = run_once(Contender("many iterations", more), _weighted_sum).seconds - results[0].seconds
    print(f"\nEach further iteration in one task: {extra / (MANY_ITERATIONS - ITERATIONS):.3f} s")
