"""Runs mrhash and each peer in turn, checks that their outputs are equal, and prints tables."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from .cuckoo import cuckoo
from .joins import hadoop_join, join, mappers, yarn_join
from .pagerank import pagerank
from .simulation import simulation
from .skew import WAITING_SLOTS, no_skew, skew, skew_waiting, skew_yarn
from .streaming import streaming
from .suites import ROOT, hadoop, local, memory, shapes, text_input, tiny, unchanged, yarn
from .variety import variety, variety_hadoop, variety_yarn

WITHOUT_HADOOP = (
    local,
    tiny,
    variety,
    unchanged,
    shapes,
    memory,
    join,
    mappers,
    cuckoo,
    skew,
    no_skew,
    skew_waiting,
    simulation,
)
ON_YARN = (yarn, variety_yarn, yarn_join, skew_yarn)
ON_LOCAL_RUNNER = (hadoop, variety_hadoop, hadoop_join, pagerank, streaming)
SUITES = {
    run.__name__.replace("_", "-"): run for run in (*WITHOUT_HADOOP, *ON_YARN, *ON_LOCAL_RUNNER)
}
CLUSTER_FLAGS = {
    name: ["--local-runner"] * (run in ON_LOCAL_RUNNER)
    for name, run in SUITES.items()
    if run not in WITHOUT_HADOOP
}
CLUSTER_FLAGS["skew-yarn"] += [f"--slots={WAITING_SLOTS}", "--quick-jvms"]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        description=__doc__,
        epilog="suites:\n"
        + "\n".join(f"  {name:14} {run.__doc__}" for name, run in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="the default is all of them")
    parser.add_argument("--scale", type=float, default=1, help="multiply the sizes of the inputs")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each quick command")
    parser.add_argument("--text", type=Path, help="count the words of this file instead")
    parser.add_argument("--skip", metavar="REGEX", help="leave out the contenders that match")
    parser.add_argument(
        "--only", metavar="REGEX", default="", help="of a suite's cases, only those that match"
    )
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.wants = re.compile(options.only).search
    for name in set(options.suites) - set(SUITES):
        parser.error(f"there is no suite called {name}")

    for name in [options.inside] if options.inside else options.suites or SUITES:
        if name in CLUSTER_FLAGS and not options.inside:
            text_input(options, 1000)  # the cluster has no network to fetch it over
            again = [sys.executable, "-m", "benchmarks", *sys.argv[1:], f"--inside={name}"]
            if subprocess.call([ROOT / "scripts/with-cluster", *CLUSTER_FLAGS[name], *again]):
                sys.exit(1)
        else:
            SUITES[name](options)


if __name__ == "__main__":
    main()
