"""Judges whether a step's mapper or reducer could tell how its input is shared among tasks."""

from typing import Any, NamedTuple

import mrjob.protocol
import mrjob.step

from .. import protocol
from ..analysis import translate
from ..analysis.purity import PurityChecker
from ..analysis.shared import StateFound
from ..model.job import Job
from ..model.stock import StockJob
from ..step import extras, may_be_cut_anyhow

REPORTING = (StockJob.increment_counter, StockJob.set_status, StockJob.stderr.fget)
PROTOCOLS = [
    member
    for module in (mrjob.protocol, protocol)
    for name, member in vars(module).items()
    if name.endswith("Protocol")
]
PICKLES = (mrjob.protocol.PickleProtocol, mrjob.protocol.PickleValueProtocol)


class StateVerdict(NamedTuple):
    """The reasons, if any, why a mapper, combiner or reducer needs the same tasks as in mrjob."""

    state: str | None = None  # what may carry something from one record to the next
    task_variable: str | None = None  # the pieces of a task share these, so it can still be cut
    is_presumed: bool = False  # whether it depends on what the `_init` hook will leave
    reads_variables: bool = False  # of its module, its class or its job

    def objection(self, is_final: bool = False) -> str | None:
        """Return why it needs stock's tasks. No task will confirm a verdict that `is_final`."""
        presumed = "a later step uses what its _init hook leaves" * (is_final and self.is_presumed)
        return self.state or self.task_variable or presumed or None


def base_class(job: Job) -> Any:
    """Return the class of mrhash's own that a job extends."""
    ours = (cls for cls in type(job).__mro__ if cls.__module__.startswith("mrhash."))
    return next(ours, StockJob)


def judge(job: Job, step_num: int, role: str, has_run_init: bool = False) -> StateVerdict:
    """Judge whether the "mapper", "combiner" or "reducer" of a step carries any state."""
    step = job.steps()[step_num]
    if not isinstance(step, mrjob.step.MRStep):
        return StateVerdict("a later step is not Python's")
    for hook in ("final", "cmd", "pre_filter", *["raw"] * (role == "mapper")):
        if step[f"{role}_{hook}"]:
            return StateVerdict(f"it has a {role}_{hook}")
    if getattr(job, "STATELESS", None) is True or role not in step.description(step_num):
        return StateVerdict()
    if role == "mapper" and extras(step).mapper_split:
        return StateVerdict(None if may_be_cut_anyhow(step) else "it has a mapper_init")
    analysis = PurityChecker(job, (*REPORTING, base_class(job).increment_counter), has_run_init)
    try:
        if init := step[f"{role}_init"]:
            analysis.check_init(init)
        main = (role == "mapper" and extras(step).mapper_batch) or step[role]
        if main and not (role == "mapper" and may_be_cut_anyhow(step)):
            analysis.check(main, is_entry=True)
        _check_protocols(analysis, *job.pick_protocols(step_num, role))
    except StateFound as state:
        return StateVerdict(str(state))
    except Exception as error:  # whatever a job does, being read must not make it fail
        return StateVerdict(f"its code cannot be read ({type(error).__name__})")
    return StateVerdict(
        None, analysis.task_variable, analysis.has_presumed, analysis.reads_variables
    )


def _check_protocols(analysis: PurityChecker, read: Any, write: Any) -> None:
    if type(getattr(read, "__self__", None)) in PICKLES:
        raise StateFound("it reads pickles, which may hold any object")
    for function in (read, write):
        if type(getattr(function, "__self__", None)) not in PROTOCOLS:
            analysis.check(function)


def why_own_process(job: Job, step_num: int) -> str | None:
    """Return why a step's combiner cannot run in its mapper's process, or None if it can."""
    if not job.steps()[step_num].has_explicit_combiner:
        return None
    combiner = judge(job, step_num, "combiner")
    if (combiner.state or combiner.reads_variables) and judge(job, step_num, "mapper").state:
        return "its mapper and its combiner may share state"
    return None


def why_stock_splits(job: Job, step_num: int, is_final: bool = False) -> str | None:
    """Return why a step's mappers must have stock's splits, or None if any will do."""
    why = judge(job, step_num, "mapper").objection(is_final)
    if why or not job.steps()[step_num].has_explicit_combiner:
        return why
    return judge(job, step_num, "combiner").objection(is_final=True)


def why_stock_ranges(job: Job, step_num: int, is_final: bool = False) -> str | None:
    """Return why a step's local reducers must each have the keys that mrjob's would."""
    return judge(job, step_num, "reducer").objection(is_final) or _why_stock_parts(
        job, step_num + 1
    )


def _why_stock_parts(job: Job, step_num: int) -> str | None:
    """Return why a step must get the same files as under mrjob, which cuts its splits from them."""
    if step_num == len(job.steps()) or may_be_cut_anyhow(step := job.steps()[step_num]):
        return None
    if why := why_stock_splits(job, step_num, is_final=True):
        return f"in step {step_num + 1}, {why}"
    if not step.has_explicit_combiner:
        return None if step.has_explicit_reducer else _why_stock_parts(job, step_num + 1)
    uses = {translate.use_of_values(step[stage]) for stage in ("combiner", "reducer")}
    if not translate.is_only_aggregate(step["combiner"]) or len(uses) > 1:
        return f"step {step_num + 1} calls its combiner once for each split"
    return why_stock_ranges(job, step_num, is_final=True)
