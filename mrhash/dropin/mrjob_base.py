"""The private parts of mrjob's `MRJob`."""

import sys
from typing import Any

from ..model.job import JobContext
from ..model.limits import OUR_OPT_NAMES, OUR_OPTS
from ..model.stock import StockJob
from ..model.traits import traits
from . import options
lazy from ..runners.emr.runner import EMRRunner
lazy from ..runners.hadoop.runner import HadoopRunner
lazy from ..runners.local import forkserver
lazy from ..runners.local.runner import InlineRunner, LocalRunner


class JobBridge(StockJob):
    """Makes `make_runner()` return our runners. mrjob's public API cannot substitute one."""

    _mrhash: JobContext
    _cl_args: list[str]

    def load_args(self, args: list[str]) -> None:
        """Add our options. mrjob parses `_cl_args` again, to pass options on to tasks."""
        options.add_to(self.arg_parser)
        self._mrhash_has_argv = self._cl_args == sys.argv[1:]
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
