"""`mrhash streaming` runs a hadoop-streaming command as a job of one step."""

import os
import pkgutil
import sys
from functools import cached_property
from typing import Any

from ..errors import MRHashError
from ..job import MRJob
from ..model.limits import CLUSTERS
from ..model.record import ComparisonSide, title_of
from ..streaming.command_line import FLAGS, REDUCES, CommandLine
from ..streaming.config import COMPRESS, StreamingConfig
from ..streaming.input_files import plain_path
from ..streaming.step import StreamStep
lazy from ..runners.cluster.cluster import Cluster

# Each is a subclass of the usual runner of that name, and is imported only when it is asked for.
STREAMING_RUNNERS = {
    "inline": "mrhash.commands.streaming_local:InlineStreamingRunner",
    "local": "mrhash.commands.streaming_local:LocalStreamingRunner",
    "hadoop": "mrhash.commands.streaming_hadoop:HadoopStreamingRunner",
    "emr": "mrhash.commands.streaming_emr:EMRStreamingRunner",
}
USAGE = f"""\
usage: mrhash streaming [-r hadoop|local|emr] [OPTIONS] HADOOP-STREAMING-FLAGS

Runs a hadoop-streaming command with its own mapper and reducer, and without Hadoop's sort.

  mrhash streaming -files map.py,reduce.py -mapper map.py -reducer reduce.py -input in -output out

Hadoop's flags: {" ".join(f"-{name}" for name in FLAGS)}

OPTIONS are those of any job: -q, --num-cores N, --task-memory SIZE, --report FILE.html and so on.
With -r local it needs no Hadoop. Without -output, the results are printed."""


class StreamingJob(MRJob):
    """A job that takes its input, output, settings and files from Hadoop's flags."""

    DEFAULT_RUNNER = "hadoop"

    def __init__(self, args: list[str] | None = None) -> None:
        args = sys.argv[1:] if args is None else args
        self.command = CommandLine()
        if "--step-num=0" not in args:  # a task finds all that it needs in its plan
            try:
                self.command, args = CommandLine.parse(args)
            except MRHashError as error:
                sys.exit(f"mrhash: {error}")
            sys.argv[1:] = args  # mrjob would take `--mapper` there for one of its own flags
        if {"help", "info"} & set(self.command.given) or "-h" in args:
            print(USAGE)
            sys.exit()
        super().__init__(args)

    def load_args(self, args: list[str]) -> None:
        super().load_args(args)
        if self.is_task():
            return
        if self.options.args:
            self.arg_parser.error(f"{self.options.args[0]} belongs to no flag: quote any command")
        self.options.args = self.command.listed("input")
        if not self.options.args:
            self.arg_parser.error("-input is required")
        self.options.output_dir = self.command.one("output") or self.options.output_dir
        self.options.verbose = self.options.verbose or "verbose" in self.command.given
        self._mrhash.run.title = title_of("mrhash streaming", self.options.args)

    def _runner_class(self) -> Any:
        if (alias := super()._runner_class().alias) not in STREAMING_RUNNERS:
            raise MRHashError(f"mrhash streaming has no -r {alias}")
        return pkgutil.resolve_name(STREAMING_RUNNERS[alias])

    @cached_property
    def config(self) -> StreamingConfig:
        """What the tasks need to know, with the site's defaults. Tasks read it from the plan."""
        settings, home = self.command.settings(), None
        if self._mrhash_runner == "hadoop" and not self.is_task():
            cluster = Cluster(settings)
            probe = StreamingConfig.of(self.command, {}, None)
            inherited = (n for n in cluster.settings if probe.is_withheld(n) or n == COMPRESS)
            settings = {**{name: cluster.settings[name] for name in inherited}, **settings}
            home = os.getcwd() if cluster.is_local_runner else None
        elif self._mrhash_runner not in CLUSTERS:
            settings, home = {REDUCES: "1", **settings}, os.getcwd()
            if (
                ComparisonSide.current() and settings[REDUCES].strip() != "0"
            ):  # the stock pipe has only one
                settings[REDUCES] = "1"
        return StreamingConfig.of(self.command, settings, home)

    def jobconf(self) -> dict[str, str]:
        return self.command.settings() if self._mrhash_runner in CLUSTERS else self.config.settings

    def libjars(self) -> list[str]:
        return self.command.listed("libjars") if self._mrhash_runner in CLUSTERS else []

    def files(self) -> list[str]:
        return [path for path in self._shipped("file", "files", "cacheFile") if not _is_dir(path)]

    def dirs(self) -> list[str]:
        return list(filter(_is_dir, self._shipped("file", "files", "cacheFile")))

    def archives(self) -> list[str]:
        return self._shipped("archives", "cacheArchive")

    def _shipped(self, *flags: str) -> list[str]:
        """Return the files of these flags as PATH#NAME.

        The last flag is -cacheFile or -cacheArchive, after which a plain path is on the cluster.
        """
        cached = self.command.listed(flags[-1])
        if self._mrhash_runner == "hadoop" and (cluster := Cluster(self.jobconf())).has_hdfs:
            root = cluster.settings.get("fs.defaultFS", "hdfs://").removesuffix("/")
            cached = [root * path.startswith("/") + path for path in cached]
        paths = (plain_path(path) for path in [*self.command.listed(*flags[:-1]), *cached])
        return [p if "#" in p else f"{p}#{os.path.basename(p.rstrip('/'))}" for p in paths]

    def steps(self) -> list[StreamStep]:
        return [StreamStep(self, self.command, self.config)]


def _is_dir(shipped: str) -> bool:
    return os.path.isdir(shipped.partition("#")[0])


if __name__ == "__main__":
    StreamingJob.run()
