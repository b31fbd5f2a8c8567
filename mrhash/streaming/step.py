"""Makes a streaming command into a step, which any runner can plan and run."""

from dataclasses import asdict

import mrjob.step

from ..errors import MRHashError
from ..model.job import Job
from ..model.plan import Plan
from ..model.spec import TaskSpec
from ..model.split import Split
from ..plan.steps import StepSite
from ..task.steps import SplitGoal, Step
from . import input_files
from .command_line import CommandLine
from .config import StreamingConfig, reason_for_stock
lazy from ..engine.ports import Port
lazy from .tasks import StreamTask


class StreamStep(mrjob.step.MRStep, Step):
    """A step whose mapper, combiner and reducer are the user's own programs."""

    is_command = True

    def __init__(self, job: Job, command: CommandLine, config: StreamingConfig) -> None:
        self._job, self._command, self._config = job, command, config
        super().__init__(mapper=self.run_task, reducer=self.run_task if config.shuffles else None)

    def plan(self, site: StepSite) -> Plan:
        config = self._config
        if reason := site.obstacle or reason_for_stock(self._command, config, site.is_hadoop):
            if not site.is_hadoop:
                raise MRHashError(f"this command needs -r hadoop, because {reason}")
            return Plan("stock", reason)
        if site.is_stock:
            how = "" if site.is_hadoop else ", as mapper | sort | reducer"
            return Plan("stock", f"for comparison{how}")
        if not config.shuffles:  # only on this machine, since Hadoop runs such a command itself
            return Plan("map", "it has no reducers", details=asdict(config))
        return Plan(
            "group",
            "repeated lines are counted in the mappers",
            combiner="call" if config.combiner or config.reducer == "aggregate" else "none",
            stock_splits="a command's scripts may keep state" if site.is_hadoop else None,
            details=asdict(config),
        )

    def splits(self, paths: list[str], goal: SplitGoal, /) -> list[list[Split]]:
        return input_files.splits(paths, self._config)

    def run_task(self, role: str, spec: TaskSpec, port: Port) -> None:
        StreamTask(self._job.stderr, spec, port).run(role)
