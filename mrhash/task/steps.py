"""The `Step` interface, and the kinds of step that a job written in Python can have."""

from dataclasses import replace
from typing import NamedTuple, Protocol

from ..model.job import Job
from ..model.plan import Plan
from ..model.spec import TaskSpec
from ..model.split import Split
from ..plan import steps as planning
from ..plan.steps import StepSite
from ..step import extras, may_be_cut_anyhow
lazy from ..engine.join import joining
lazy from ..engine.map.mapper import MapTask
lazy from ..engine.ports import Port
lazy from ..engine.reducer import ReduceTask
lazy from ..io.splits import even_splits, line_splits, stock_splits
lazy from ..skew.hot_keys import HotKeyRouter
lazy from ..skew.stragglers import MapSplitter, ReduceSplitter


class SplitGoal(NamedTuple):
    """How a local runner would like a step's input to be cut."""

    cores: int  # mrjob's own splits depend on this
    mappers: int  # the best number, for a step that may be cut anyhow
    whole_files: bool


class Step(Protocol):
    """One step of a job, as runners and tasks see it. Subclass it to get the defaults."""

    takes_batches: bool = False  # whether its mapper takes many lines at once
    may_be_cut_anyhow: bool = False  # whether its output is the same for any splits
    is_command: bool = False  # whether it runs executables, which Hadoop can do without mrhash
    keeps_prints: bool = False  # whether what the job prints in a task is part of its output

    def plan(self, site: StepSite) -> Plan:
        """Choose how the step will run at a site."""

    def splits(self, paths: list[str], goal: SplitGoal, /) -> list[list[Split]]:
        """Cut files on this machine, and return the splits of each mapper."""

    def run_task(self, role: str, spec: TaskSpec, port: Port) -> None:
        """Run one "mapper" or "reducer", from the port's input to its output."""


class JobStep(Step):
    """A step that calls the job's own mapper, and its combiner and reducer or its fold."""

    keeps_prints = True

    def __init__(self, job: Job, step_num: int) -> None:
        self._job, self._step_num, self._declared = job, step_num, job.steps()[step_num]
        self.takes_batches = extras(self._declared).takes_batches
        self.may_be_cut_anyhow = may_be_cut_anyhow(self._declared)

    def plan(self, site: StepSite) -> Plan:
        return planning.plan_job_step(self._job, self._step_num, site, planning.job_model)

    def splits(self, paths: list[str], goal: SplitGoal, /) -> list[list[Split]]:
        if self._declared["mapper_raw"]:
            return line_splits(paths[0])
        if self.may_be_cut_anyhow:
            return even_splits(paths, goal.mappers, goal.whole_files)
        return stock_splits(paths, goal.cores)

    def run_task(self, role: str, spec: TaskSpec, port: Port) -> None:
        if role == "mapper":
            mapper = MapSplitter(MapTask(self._job, self._step_num, spec, port))
            return mapper.run_piece() if spec.is_piece else mapper.task.run(mapper)
        reducer = ReduceSplitter(ReduceTask(self._job, self._step_num, spec, port))
        return reducer.run_piece() if spec.is_piece else reducer.task.run(reducer)


class JoinStep(JobStep):
    """A step that joins the rows of two tables, which the job's `mapper_split` yields."""

    keeps_prints = False

    def plan(self, site: StepSite) -> Plan:
        return planning.plan_job_step(self._job, self._step_num, site, planning.join_model)

    def run_task(self, role: str, spec: TaskSpec, port: Port) -> None:
        shares = self._declared.join.hot_keys if spec.plan.splittable else {}
        router = HotKeyRouter(shares, port.partitions)
        joining.run(self._job, self._step_num, role, spec, port, router)


def step_of(job: Job, step_num: int) -> Step:
    """Return the `Step` for one of a job's steps. A job may also list a `Step` of its own."""
    declared: Step = job.steps()[step_num]
    if Step in type(declared).__mro__:
        return declared
    return (JoinStep if extras(declared).join else JobStep)(job, step_num)


def plan_step(job: Job, step_num: int, site: StepSite) -> Plan:
    """Return a step's own plan, with the site's settings that apply to every kind of step."""
    plan = step_of(job, step_num).plan(site)
    return replace(plan, reducers=site.reducers_set(), reverses_values=site.side == "reversed")
