"""`mrhash streaming`: a hadoop-streaming command as a job of one step."""

import os
import sys
from dataclasses import asdict
from functools import cached_property
from typing import Any

import mrjob.step

from ..errors import MRHashError
from ..model.limits import CLUSTERS
from ..model.record import Side, title_of
from ..model.spec import Plan, TaskSpec
from ..plan.steps import Site
from ..runners.cluster.cluster import Cluster
from ..streaming.command_line import FLAGS, REDUCES, CommandLine
from ..streaming.config import COMPRESS, StreamingConfig, reason_for_stock
from ..streaming.input_files import plain_path, splits

# The names are absolute because tasks run this file as a script.
from .streaming_runners import StreamingBridge
lazy from ..streaming.tasks import StreamTask

USAGE = f"""\
usage: mrhash streaming [-r hadoop|local|emr] [OPTIONS] HADOOP-STREAMING-FLAGS

Runs a hadoop-streaming command with its own mapper and reducer, and without Hadoop's sort.

  mrhash streaming -files map.py,reduce.py -mapper map.py -reducer reduce.py -input in -output out

Hadoop's flags: {" ".join(f"-{name}" for name in FLAGS)}

OPTIONS are those of any job: -q, --num-cores N, --task-memory SIZE, --report FILE.html and so on.
With -r local it needs no Hadoop. Without -output, the results are printed."""


class StreamingJob(StreamingBridge):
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

    @property
    def runner_alias(self) -> str:
        return str(self.options.runner or self.DEFAULT_RUNNER)

    @cached_property
    def config(self) -> StreamingConfig:
        settings, home = self.command.settings(), None
        if self.runner_alias == "hadoop":
            cluster = Cluster(settings)
            probe = StreamingConfig.of(self.command, {}, None)
            inherited = (n for n in cluster.settings if probe.is_withheld(n) or n == COMPRESS)
            settings = {**{name: cluster.settings[name] for name in inherited}, **settings}
            home = os.getcwd() if cluster.is_local_runner else None
        elif self.runner_alias != "emr":
            settings, home = {REDUCES: "1", **settings}, os.getcwd()
            if Side.current() and settings[REDUCES].strip() != "0":  # as the pipe that is stock has
                settings[REDUCES] = "1"
        return StreamingConfig.of(self.command, settings, home)

    def jobconf(self) -> dict[str, str]:
        return self.command.settings() if self.runner_alias in CLUSTERS else self.config.settings

    def libjars(self) -> list[str]:
        return self.command.listed("libjars") if self.runner_alias in CLUSTERS else []

    def files(self) -> list[str]:
        shipped = self._shipped(["file", "files"], "cacheFile")
        return [path for path in shipped if not os.path.isdir(path.partition("#")[0])]

    def dirs(self) -> list[str]:
        return [
            path
            for path in self._shipped(["file", "files"], "cacheFile")
            if path not in self.files()
        ]

    def archives(self) -> list[str]:
        return self._shipped(["archives"], "cacheArchive")

    def _shipped(self, flags: list[str], cached_flag: str) -> list[str]:
        """Each as PATH#NAME. A plain path after -cacheFile or -cacheArchive is on the cluster."""
        cached = self.command.listed(cached_flag)
        if self.runner_alias == "hadoop" and (cluster := Cluster(self.jobconf())).has_hdfs:
            root = cluster.settings.get("fs.defaultFS", "hdfs://").removesuffix("/")
            cached = [root * path.startswith("/") + path for path in cached]
        paths = (plain_path(path) for path in [*self.command.listed(*flags), *cached])
        return [p if "#" in p else f"{p}#{os.path.basename(p.rstrip('/'))}" for p in paths]

    def steps(self) -> list[StreamStep]:
        return [StreamStep(self)]


class StreamStep(mrjob.step.MRStep):
    """A step that makes its own plan, cuts its own splits and runs its own tasks."""

    def __init__(self, job: StreamingJob) -> None:
        self._job = job
        shuffles = job.is_task() or job.config.shuffles
        super().__init__(mapper=self.run_task, reducer=self.run_task if shuffles else None)

    def plan(self, site: Site) -> Plan:
        config = self._job.config
        if reason := site.obstacle or reason_for_stock(self._job.command, config, site.is_hadoop):
            if not site.is_hadoop:
                raise MRHashError(f"this command needs -r hadoop, because {reason}")
            return Plan("stock", reason)
        if site.is_stock:
            return Plan(
                "stock", "for comparison" + ", as mapper | sort | reducer" * (not site.is_hadoop)
            )
        if not config.shuffles:
            return Plan("map", "it has no reducers", details=asdict(config))
        combines = config.combiner or config.reducer == "aggregate"
        why = "repeated lines are counted in the mappers"
        return Plan("group", why, combiner="call" if combines else "none", details=asdict(config))

    def splits(self, paths: list[str], slots: int) -> Any:
        return splits(paths, self._job.config)

    def run_task(self, role: str, spec: TaskSpec, port: Any) -> None:
        StreamTask(self._job, spec, port).run(role)


if __name__ == "__main__":
    StreamingJob.run()
