"""Chooses the model for a step: fold, group, join, broadcast, map, or the stock way."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import mrjob.step
from mrjob.compat import jobconf_from_dict, translate_jobconf_for_all_versions

from ..analysis import translate
from ..analysis.source import names_reached
from ..engine.encode.protocols import StepCodecs
from ..errors import MRHashError
from ..model.job import Job
from ..model.limits import MOST_REDUCERS
from ..model.plan import Plan
from ..model.stock import TASK_METHODS
from ..model.traits import traits
from ..step import extras, may_be_cut_anyhow
from . import state

# Settings that change what a key is, how keys sort, where they go, or how records are framed.
SHUFFLE_SETTINGS = re.compile(
    r"stream\.(num\.)?(map|reduce)\.(input|output)|stream\.io\.identifier|partitioner|\.partition\."
    r"|comparator|key\.?field|field\.sep|fields\.for|groupfn|combiner?\.class|(^|\.)skip\."
)
SHUFFLE_FLAGS = {"-partitioner", "-io", "-combiner", "-numReduceTasks", "-jobconf", "-conf"}


@dataclass(frozen=True)
class StepSite:
    """What the plan needs to know about where the step will run."""

    is_hadoop: bool
    jobconf: dict[str, Any] = field(default_factory=dict)  # the user's own settings for the step
    hadoop_extra_args: list[str] = field(default_factory=list)
    sort_bin: list[str] | None = None
    side: str | None = None  # of a comparison
    has_task_processes: bool = True
    rebalances: bool = False
    obstacle: str | None = None  # why no step can run on the engine there

    @property
    def is_stock(self) -> bool:
        return self.side == "stock"

    def __post_init__(self) -> None:
        if self.reducers_set() is None:
            for name in translate_jobconf_for_all_versions("mapreduce.job.reduces"):
                self.jobconf.pop(name, None)

    def reducers_set(self) -> int | None:
        """Return the number of reducers that the user has asked for, if any."""
        count = str(jobconf_from_dict(self.jobconf, "mapreduce.job.reduces", "-1")).strip()
        if not count.removeprefix("-").isdecimal() or int(count) > MOST_REDUCERS:
            raise MRHashError(f"mapreduce.job.reduces is {count!r}: use 0 to {MOST_REDUCERS}")
        return None if int(count) < 0 else int(count)  # -1 is a common way to say "any"


def plan_job_step(
    job: Job, step_num: int, site: StepSite, model: Callable[[Job, int, StepSite], Plan]
) -> Plan:
    """Plan a step of a job written in Python. `model` is asked only if the engine can run it."""
    step = job.steps()[step_num]
    reads_splits = bool(extras(step).mapper_split)
    is_exact = traits(job).EXACT_OUTPUT and step_num == len(job.steps()) - 1
    reason = _reason_for_stock(job, step, site)
    if site.has_task_processes and not (reason or reads_splits or is_exact):
        reason = state.why_own_process(job, step_num)
    if reason:
        if reads_splits or is_exact:
            raise MRHashError(f"step {step_num + 1} needs the hash engine, but {reason}")
        return Plan("stock", reason)
    plan = _with_safe_tasks(model(job, step_num, site), job, step_num, site)
    return replace(
        plan,
        exact_input=reads_splits,
        exact_output=is_exact and site.is_hadoop,
        spans_files=traits(job).BATCHES_SPAN_FILES and may_be_cut_anyhow(step) and not reads_splits,
        splittable=plan.splittable if site.rebalances else [],
    )


def _with_safe_tasks(plan: Plan, job: Job, step_num: int, site: StepSite) -> Plan:
    """Keep mrjob's way of dividing work among tasks, wherever the job could notice ours.

    Locally a mapper that takes records always has stock's splits. On Hadoop a reducer that takes
    groups always has stock's keys.
    """
    step, to_confirm = job.steps()[step_num], []
    if site.is_hadoop and not (may_be_cut_anyhow(step) or step["mapper_raw"]):
        plan = replace(plan, stock_splits=state.why_stock_splits(job, step_num))
        to_confirm += [] if plan.stock_splits else ["mapper"]
    if plan.partitioner == "range" and site.reducers_set() is None:
        if why := state.why_stock_ranges(job, step_num):
            plan = _with_stock_ranges(plan, why)
        else:
            to_confirm.append("reducer")
    return replace(plan, to_confirm=to_confirm + ["translation"] * (plan.map_kernel != "repeats"))


def _with_stock_ranges(plan: Plan, why: str) -> Plan:
    """Give each local reducer the keys that mrjob's would have.

    mrjob shares keys out by the size of their lines, so the packs must hold just those lines.
    """
    plan = replace(plan, stock_ranges=why, reduce_kernel="repeats")
    if plan.combiner != "none":
        return replace(plan, combiner="call")
    if plan.map_kernel == "repeats":
        return plan
    return replace(plan, map_kernel="repeats", why="its values all go to the reducers")


def join_model(job: Job, step_num: int, _site: StepSite) -> Plan:
    """Choose the model for a step that has a join."""
    join = job.steps()[step_num].join
    if join.broadcast:
        return Plan("broadcast", f"every mapper indexes the {join.primary} table")
    why = f"reducers index the {join.primary} table"
    return Plan("join", why, primary_bytes=join.primary_bytes, splittable=["hot keys"])


def job_model(job: Job, step_num: int, site: StepSite) -> Plan:
    """Choose the model for any other step, and the roles whose stragglers may be split.

    Whether the job's own code carries state is asked later, by a task that is about to be split.
    """
    step, plan = job.steps()[step_num], _shuffle_model(job, step_num, site)
    reads_records = not (step["mapper_raw"] or extras(step).mapper_split)
    reduces_keys = plan.model == "group" and site.reducers_set() is None
    return replace(plan, splittable=["mapper"] * reads_records + ["reducer"] * reduces_keys)


def _shuffle_model(job: Job, step_num: int, site: StepSite) -> Plan:
    step = job.steps()[step_num]
    if not step.has_explicit_reducer:
        return Plan("map", "it has no reducer")

    plan = Plan("group", "", sort_values=bool(job.sort_values()), hadoop_lines=site.is_hadoop)
    if extras(step).fold is not None and not plan.sort_values:
        name = getattr(step.fold, "__name__", type(step.fold).__name__)
        place = "mappers and reducers" if hasattr(step.fold, "merge") else "reducers (no merge)"
        return replace(
            plan, model="fold", why=f"{name} runs in {place}", sort_keys=traits(job).sort_keys()
        )

    on_hadoop = "hadoop-field" if plan.sort_values else "hadoop"
    plan = replace(plan, partitioner=on_hadoop if site.is_hadoop else "range")
    if not _is_columnar(job, step_num):
        combiner: Any = "call" if step.has_explicit_combiner else "none"
        return replace(plan, combiner=combiner, why="its protocol is called on every record")
    if step.has_explicit_combiner:
        return _with_combiner(plan, step)
    return _without_combiner(plan, job, step, site)


def describe(plan: Plan) -> str:
    """Describe a plan for the user. A step whose reducer became a kernel is called a fold."""
    line = f"{'fold' if plan.map_kernel != 'repeats' else plan.model}: {plan.why}"
    for what, why in (("splits", plan.stock_splits), ("reducer tasks", plan.stock_ranges)):
        line += f"; it keeps stock's {what}, because {why}" if why else ""
    return line


def _with_combiner(plan: Plan, step: Any) -> Plan:
    use = translate.use_of_values(step["combiner"])
    plan = replace(plan, map_kernel=use or "repeats", combiner="call")
    if use is None:
        return replace(plan, why="its combiner is called in the mappers")
    plan = replace(plan, why=f"its combiner needs only the {use} of its values")
    has_hooks = step["combiner_init"] or step["combiner_final"]
    if has_hooks or not translate.is_only_aggregate(step["combiner"]):
        return plan
    reducer_agrees = translate.use_of_values(step["reducer"]) == use and not plan.sort_values
    return replace(plan, combiner="kernel", reduce_kernel=use if reducer_agrees else "repeats")


def _without_combiner(plan: Plan, job: Job, step: Any, site: StepSite) -> Plan:
    use = translate.use_of_values(step["reducer"])
    if use is None:
        return replace(plan, why="its reducer may need each of its values")
    kernel = use
    if use == "sum":
        # Adding integers early could change how a float for the same key rounds. That matters
        # only where the order of values is fixed, and on Hadoop it is not.
        if not ((site.is_hadoop and not plan.sort_values) or _emits_only_integers(job, step)):
            return replace(plan, why="its reducer's sum may have floats, whose order is kept")
        kernel = "integer sum"
    why = f"its reducer needs only the {use} of its values"
    on_arrival = "repeats" if plan.sort_values else kernel
    return replace(plan, why=why, map_kernel=kernel, reduce_kernel=on_arrival)


def _emits_only_integers(job: Job, step: Any) -> bool:
    main = step["mapper_raw"] or step["mapper"]
    functions = filter(None, [step["mapper_init"], main, step["mapper_final"]])
    prints = _names_in(job) & {"stdout", "print"}  # a printed line may enter the shuffle
    return all(map(translate.yields_only_integers, functions)) and not prints


def _is_columnar(job: Job, step_num: int) -> bool:
    try:
        return StepCodecs(job, step_num).shuffle_kind.columnar
    except Exception:  # a protocol may need files or variables that only a task has
        return False


def _reason_for_stock(job: Job, step: Any, site: StepSite) -> str | None:
    if site.is_stock:
        return "it is the stock side of a comparison"
    if site.obstacle:
        return site.obstacle
    if not isinstance(step, mrjob.step.MRStep):
        return f"it is a {type(step).__name__}"
    for stage in ("mapper", "combiner", "reducer"):
        for name in filter(step.__getitem__, (f"{stage}_cmd", f"{stage}_pre_filter")):
            return f"it has a {name}"
    for name in TASK_METHODS:
        if getattr(type(job), name) is not getattr(state.base_class(job), name):
            return f"the job overrides {name}()"
    if "stdin" in _names_in(job):
        return "the job reads stdin itself"
    if step.has_explicit_combiner and not step.has_explicit_reducer:
        return "it has a combiner and no reducer"
    if step.has_explicit_reducer and site.reducers_set() == 0:
        return "its number of reducers is set to 0"
    if job.partitioner():
        return "the job sets a partitioner"
    if site.sort_bin:
        return "sort_bin is set"
    for name in filter(SHUFFLE_SETTINGS.search, [*site.jobconf, *site.hadoop_extra_args]):
        return f"{name} is set"
    for flag in SHUFFLE_FLAGS.intersection(site.hadoop_extra_args):
        return f"Hadoop is passed {flag}"
    return None


def _names_in(job: Job) -> set[str]:
    """Return the globals and attributes that the job's methods use, directly or through calls."""
    own_classes = [cls for cls in type(job).__mro__ if cls not in state.base_class(job).__mro__]
    return names_reached(member for cls in own_classes for member in vars(cls).values())
