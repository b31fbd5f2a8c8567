"""Runs a job's mapper or reducer as a program, in the user's own streaming command or shell pipe.

The programs take the job's own options, and exchange packs as lines of text.
"""

import errno
import sys
from dataclasses import replace

from .dropin.unchanged import discard_stdout
from .engine.ports import LinePort
from .errors import NO_ROOM, MRHashError
from .job import MRJob
from .model.spec import TaskSpec
from .packs.framing import FAILURE_LINE
from .plan.sizing import memory_beside_jvm
from .plan.steps import StepSite
from .system.signals import ending_by_exit
from .task.main import run_task
from .task.steps import plan_step


def run_mapper(job_class: type[MRJob]) -> None:
    """Run the job's mapper from standard input to standard output."""
    _run(job_class(), "mapper")


def run_reducer(job_class: type[MRJob]) -> None:
    """Run the job's reducer from standard input to standard output."""
    _run(job_class(), "reducer")


def _run(job: MRJob, role: str) -> None:
    port = LinePort(job.stdin, job.stdout, job.pick_protocols(0, "reducer")[0])
    try:
        if job.options.args:
            raise MRHashError(f"the {role} reads standard input, and takes no file names")
        plan = plan_step(job, 0, StepSite(is_hadoop=True))
        if plan.model not in ("fold", "join") or len(job.steps()) != 1:
            raise MRHashError(
                "only a job of one step, with a fold or a join, can run as executables"
            )
        memory = memory_beside_jvm(role, job.options.mrhash_task_memory)
        with ending_by_exit():  # so that a mapper says that it has failed
            run_task(job, 0, role, TaskSpec(replace(plan, exact_output=False), memory), port)
    except BaseException as error:
        if getattr(error, "errno", None) in (errno.EPIPE, *NO_ROOM):
            discard_stdout()
            sys.exit(1 if isinstance(error, BrokenPipeError) else f"mrhash: {error}")
        if role == "mapper":
            port.output.write(FAILURE_LINE)
        if isinstance(error, MRHashError):
            sys.exit(f"mrhash: {error}")
        raise
