"""Our overrides of the private methods of mrjob's `MRJob`."""

import sys
from typing import Any

from ..model.job import JobContext
from ..model.limits import OUR_OPT_NAMES, OUR_OPTS
from ..model.stock import StockJob
from ..model.traits import traits
from ..runners import RUNNERS, runner_class
from . import options
lazy from ..runners.local import forkserver


class JobWithOurRunners(StockJob):
    """Makes `make_runner()` return our runners. mrjob's public API cannot substitute one."""

    _mrhash: JobContext
    _cl_args: list[str]

    def load_args(self, args: list[str]) -> None:
        """Add our options. mrjob parses `_cl_args` again, to pass options on to tasks."""
        options.add_to(self.arg_parser)
        if runner := self.arg_parser._option_string_actions.get("--runner"):
            runner.choices = sorted({*runner.choices, *RUNNERS})
        self._mrhash_has_argv = self._cl_args == sys.argv[1:]
        self._cl_args = options.spelt_out(self._cl_args, self.arg_parser)
        super().load_args(options.spelt_out(list(args), self.arg_parser))

    def _usage(self) -> str:
        return "%(prog)s [options] [input files]"

    @property
    def _mrhash_runner(self) -> str:
        return str(self.options.runner or traits(self).DEFAULT_RUNNER)

    def _runner_class(self) -> Any:
        if (alias := self._mrhash_runner) == "local":
            forkserver.prepare()  # so that it loads while the launcher imports the engine
        return runner_class(alias) if alias in RUNNERS else super()._runner_class()

    def _runner_opt_names_for_help(self) -> set[str]:
        return set(super()._runner_opt_names_for_help()) - OUR_OPT_NAMES  # the basic help has them

    def _runner_kwargs(self) -> dict[str, Any]:
        kwargs: dict[str, Any] = super()._runner_kwargs()
        if self._mrhash_runner in RUNNERS:
            given = {
                name: getattr(self.options, f"mrhash_{OUR_OPTS[name]}", None) for name in OUR_OPTS
            }
            kwargs.update(given, job=self)
        return kwargs
