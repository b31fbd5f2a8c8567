"""The `mrhash` command."""

import argparse
import importlib.util
import os
import runpy
import sys
lazy from importlib.metadata import version

import mrjob.job

from .dropin import loading
from .dropin.unchanged import UnchangedJob
from .model.record import ComparisonSide
from .shipping import entry
lazy from .commands.bundle import main as bundle
lazy from .commands.compare import main as compare
lazy from .commands.streaming import StreamingJob
lazy from .runners.local import forkserver

JOBS = {"wordcount": "WordCount", "join": "TableJoin", "pagerank": "PageRank"}
RUNS = [*JOBS, "run", "streaming"]

RUN_USAGE = "mrhash run (JOB.py | -m MODULE) [the job's own arguments]"
USAGE = f"""\
mrhash wordcount INPUT... [--lower] [--pattern REGEX] [--unsorted] [OPTIONS]
       mrhash join --left PATH... --right PATH... --on COLS [--how KIND] [OPTIONS]
       mrhash pagerank EDGES... [--damping D] [--tolerance T] [--iterations MAX] [OPTIONS]
       {RUN_USAGE}
       mrhash streaming [-r hadoop|local|emr] HADOOP-STREAMING-FLAGS
       mrhash compare [--json] COMMAND...
       mrhash bundle -o FILE [--python-version V] [--platform P]"""

COMMANDS = """\
commands:
  wordcount  count the words in text files
  join       join two tables
  pagerank   rank the nodes of a graph
  run        run an unchanged mrjob job on the hash engine
  streaming  run a hadoop-streaming command, with its own mapper and reducer
  compare    run one of those the stock way too, and compare the outputs and times
  bundle     write the tasks' environment as one archive

Add --help to a command for its options."""


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="mrhash",
        usage=USAGE,
        epilog=COMMANDS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    parser.add_argument(
        "command", nargs="?", choices=[*RUNS, "compare", "bundle"], help=argparse.SUPPRESS
    )
    options, args = parser.parse_args(sys.argv[1:2]), sys.argv[2:]

    if options.version:
        print(f"mrhash {version('mrhash')}")
    elif options.command in JOBS:
        is_stock = (side := ComparisonSide.current()) and side.name == "stock"
        package = "streaming_jobs.stock" if is_stock else "streaming_jobs"
        module = importlib.import_module(f"{package}.{options.command}")
        forkserver.fork_now()
        sys.argv = [f"mrhash {options.command}", *args]
        getattr(module, JOBS[options.command]).run()
    elif options.command == "run":
        _run(args)
    elif options.command == "streaming":
        for name in ("mrhash.commands.streaming", "mrhash.streaming.tasks"):  # once, for every task
            importlib.import_module(name)
        forkserver.fork_now()
        sys.argv = ["mrhash streaming", *args]
        StreamingJob.run()
    elif options.command == "compare":
        compare(args, RUNS)
    elif options.command == "bundle":
        bundle(args)
    else:
        parser.error("name a command")


def _run(args: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="mrhash run",
        usage=RUN_USAGE,
        description="Runs an unchanged mrjob job on the hash engine. For the job's options and "
        "mrhash's, put --help after the job.",
    )
    if args[:1] in (["-h"], ["--help"]):
        return parser.print_help()
    is_module = args[:1] == ["-m"] and len(args) > 1
    sys.argv = args[is_module:]
    if not is_module and (not args or args[0].startswith("-")):
        parser.error("run needs JOB.py or -m MODULE, before the job's own arguments")
    name = sys.argv[0]
    if not is_module and not os.path.isfile(name):
        parser.error(f"there is no job script at {name}")

    forkserver.fork_now()
    mrjob.job.MRJob = UnchangedJob
    loading.put_first_on_path(os.getcwd() if is_module else os.path.dirname(os.path.realpath(name)))
    if not is_module:
        runpy.run_path(os.path.abspath(name), run_name="__main__")
    elif importlib.util.find_spec(name.partition(".")[0]):
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        parser.error(f"there is no module named {name}")
    if not (entry.executions or UnchangedJob._mrhash_has_launched):
        sys.exit(f"mrhash: {name} ended without running a job: end it with `YourJob.run()`")
