"""Judges the job's code again in a running task, where its live objects can be seen."""

from ..analysis import translate
from ..model.job import Job
from ..model.plan import Plan, StockWayError
from ..plan.state import judge


def why_whole(job: Job, step_num: int, role: str) -> str | None:
    """Return why a task must be left whole. It asks only once it is about to be split."""
    return judge(job, step_num, role, has_run_init=True).state


def confirm(job: Job, step_num: int, role: str, plan: Plan) -> None:
    """Raise `StockWayError` if a short cut that the launcher took is not safe after all."""
    if role in plan.to_confirm and (why := judge(job, step_num, role, True).objection()):
        raise StockWayError(why)
    stage = "reducer" if plan.combiner == "none" else "combiner"
    if "translation" in plan.to_confirm and (role == "reducer") == (stage == "reducer"):
        use = translate.use_of_values(job.steps()[step_num][stage])
        if not use or not plan.map_kernel.endswith(use):
            raise StockWayError(f"its {stage} needs more than the {plan.map_kernel} of its values")
