"""The private parts of mrjob's `MRJob`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mrjob.job
from mrjob.step import _JOB_STEP_FUNC_PARAMS

from .. import options
from ..report.record import Run
from ..traits import traits
lazy from ..runners import forkserver
lazy from .emr import EMRRunner
lazy from .hadoop import HadoopRunner
lazy from .sim import InlineRunner, LocalRunner

# Held here because `mrhash run` puts our class in its place.
StockJob: Any = mrjob.job.MRJob

# The methods, such as `mapper_init`, that make up a one-step job. mrjob has no public list.
STEP_METHODS: tuple[str, ...] = _JOB_STEP_FUNC_PARAMS
# A job that replaces one of these expects calls that the engine does not make.
TASK_METHODS = (
    *("run_mapper", "run_combiner", "run_reducer", "map_pairs", "combine_pairs", "reduce_pairs"),
    *("_combine_or_reduce_pairs", "_wrap_protocols", "_read_input"),
)

# Each of our names in mrjob.conf, with that of its option.
OUR_OPTS = {
    **{
        name: name
        for name in ("reducers", "task_memory", "environment", "python_version", "platform")
    },
    "no_rebalance": "no_rebalance",
    "requirements": "requirement",
}
OUR_OPT_NAMES: set[str] = set(OUR_OPTS)


@dataclass(slots=True)
class JobContext:
    """What mrhash keeps about a job. It is one private attribute, so it shadows nothing."""

    args: list[str]
    run: Run  # the record for a report or a comparison
    lease: Path | None  # the file that names a shared EMR cluster


class JobBridge(StockJob):
    """Makes `make_runner()` return our runners. mrjob's public API cannot substitute one."""

    _mrhash: JobContext
    _cl_args: list[str]

    def load_args(self, args: list[str]) -> None:
        """Add our options. mrjob parses `_cl_args` again, to pass options on to tasks."""
        options.add_to(self.arg_parser)
        self._cl_args = options.spelt_out(self._cl_args, self.arg_parser)
        super().load_args(options.spelt_out(list(args), self.arg_parser))

    def _usage(self) -> str:
        return "%(prog)s [options] [input files]"

    def _runner_class(self) -> Any:
        alias = self.options.runner or traits(self).DEFAULT_RUNNER
        if alias == "inline":
            return InlineRunner
        if alias == "local":
            forkserver.prepare()  # before the launcher itself imports the engine
            return LocalRunner
        if alias == "hadoop":
            return HadoopRunner
        if alias == "emr":
            return EMRRunner
        return super()._runner_class()

    def _runner_opt_names_for_help(self) -> set[str]:
        return set(super()._runner_opt_names_for_help()) - OUR_OPT_NAMES  # the basic help has them

    def _runner_kwargs(self) -> dict[str, Any]:
        kwargs: dict[str, Any] = super()._runner_kwargs()
        if OUR_OPT_NAMES.issubset(self._runner_class().OPT_NAMES):
            given = {
                name: getattr(self.options, f"mrhash_{OUR_OPTS[name]}", None) for name in OUR_OPTS
            }
            kwargs.update(given, job=self)
        return kwargs


def combiner_instance(job: Any) -> Any:
    """A new instance of a mapper's job, as for its combiner. A job's arguments are private."""
    args = ["--combiner" if arg == "--mapper" else arg for arg in job._cl_args]
    given = sys.argv[1:]
    if job._cl_args != options.spelt_out(given, job.arg_parser):
        return type(job)(args).sandbox(stderr=job.stderr)
    try:  # a job that is only ever run as a script may not take arguments
        sys.argv[1:] = args
        return type(job)().sandbox(stderr=job.stderr)
    finally:
        sys.argv[1:] = given
