"""The `mrhash` command."""

import argparse
import gc
import importlib.util
import os
import sys

from . import script
from .report.record import Side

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
        from importlib.metadata import version

        print(f"mrhash {version('mrhash')}")
    elif options.command in JOBS:
        is_stock = (side := Side.current()) and side.name == "stock"
        package = "streaming_jobs.stock" if is_stock else "streaming_jobs"
        module = importlib.import_module(f"{package}.{options.command}")
        gc.freeze()  # which spares the exit a search of every module for garbage
        sys.argv = [f"mrhash {options.command}", *args]
        getattr(module, JOBS[options.command]).run()
    elif options.command == "run":
        _run(args)
    elif options.command == "streaming":
        from .streaming.job import StreamingJob

        sys.argv = ["mrhash streaming", *args]
        StreamingJob.run()
    elif options.command == "compare":
        from .compare.command import main as compare

        compare(args, RUNS)
    elif options.command == "bundle":
        from .shipping.command import main as bundle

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
        parser.print_help()
    elif args[:1] == ["-m"] and len(args) > 1:
        sys.path.insert(0, os.getcwd())
        if not importlib.util.find_spec(args[1].partition(".")[0]):
            parser.error(f"there is no module named {args[1]}")
        script.run_module(args[1], args[2:])
    elif not args or args[0].startswith("-"):
        parser.error("run needs JOB.py or -m MODULE, before the job's own arguments")
    elif not os.path.isfile(args[0]):
        parser.error(f"there is no job script at {args[0]}")
    else:
        script.run_script(args[0], args[1:])
