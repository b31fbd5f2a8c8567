"""Which tasks must be left whole. A task asks only once it is about to be split."""

from typing import Any

from ..step import may_be_cut_anyhow
from ..tasks.spec import Plan
from .purity import state_in

KNOWN_PROTOCOLS = ("mrjob.protocol", "mrhash.protocol")


def reason(job: Any, step_num: int, role: str, plan: Plan) -> str | None:
    if getattr(job, "STATELESS", None) is True:
        return _hooks(job.steps()[step_num], role, ["final"])
    found = _state(job, step_num, role)
    if found or role == "reducer" or plan.partitioner != "range" or plan.reducers == 1:
        return found
    # The reducers' ranges come from the mappers' packs, which a split may cut in other places.
    later = [(step_num, "reducer")]
    later += [
        (n, each) for n in range(step_num + 1, len(job.steps())) for each in ("mapper", "reducer")
    ]
    found = next(filter(None, (_state(job, *stage, is_running=False) for stage in later)), None)
    return found and f"it would move the reducers' ranges, and {found}"


def _hooks(step: Any, role: str, names: list[str]) -> str | None:
    return next((f"it has a {role}_{name}" for name in names if step[f"{role}_{name}"]), None)


def _state(job: Any, step_num: int, role: str, is_running: bool = True) -> str | None:
    """What an `_init` hook leaves can be seen only in the task that has run it."""
    step = job.steps()[step_num]
    if not hasattr(step, "has_explicit_reducer"):
        return "a later step is not Python's"
    hooks = [
        "final",
        "cmd",
        "pre_filter",
        *["raw"] * (role == "mapper"),
        *["init"] * (not is_running),
    ]
    if found := _hooks(step, role, hooks):
        return found
    if role not in step.description(step_num):
        return None
    for function in job.pick_protocols(step_num, role):
        if type(getattr(function, "__self__", None)).__module__ not in KNOWN_PROTOCOLS:
            return "it has a protocol of its own"
    if (role == "mapper" and may_be_cut_anyhow(step)) or (
        role == "reducer" and getattr(step, "fold", None)
    ):
        return None
    main = (role == "mapper" and getattr(step, "mapper_batch", None)) or step[role]
    return state_in(job, [main], step[f"{role}_init"])
