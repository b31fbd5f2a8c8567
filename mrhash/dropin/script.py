"""The life of a task's process: `python -m mrhash.dropin.script ENTRY JOB.py ARGS...`."""

import atexit
import gc
import os
import sys
from contextlib import ExitStack, nullcontext

import mrjob.job

from ..engine import printed
from ..engine.reporter import TaskFailure
from ..engine.stdin import watching_descriptor
from ..errors import NO_ROOM, SplitError
from ..model.job import releasing_jobs
from ..model.spec import VARIABLE, TaskSpec, take_straggler_variables
from ..shipping.entry import NO_ROOM_STATUS, JobEntry
from .loading import JobLoader
from .unchanged import UnchangedJob


def run_task(entry: JobEntry, script: str, args: list[str]) -> int:
    """Run a task as the whole of this process, and return its exit status."""
    mrjob.job.MRJob = UnchangedJob
    if VARIABLE not in os.environ:  # its step runs the stock way
        JobLoader(entry).run_script(script, args)
        return 0
    try:
        try:
            printed.capture_process()
            atexit.register(gc.collect)  # so that the job's finalizers can still print
            atexit.register((until_exit := ExitStack()).close)  # runs after the job's own handlers
            until_exit.enter_context(releasing_jobs())
            reads_files = TaskSpec.load(os.environ[VARIABLE]).files  # and so nothing from stdin
            with watching_descriptor() if reads_files else nullcontext():
                JobLoader(entry).run_script(script, args)
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code:
                return _report(error)
        sys.stderr.flush()
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        os._exit(NO_ROOM_STATUS)
    return 0


def _report(error: BaseException) -> int:
    """Tell the launcher why the task has failed, and return the task's exit status."""
    sys.unraisablehook = lambda _: None  # an output that could not be written cannot be closed
    failure = TaskFailure.of(error)
    if "CONTAINER_ID" in os.environ:  # people read YARN's logs too
        print(failure, file=sys.stderr)
    print(failure.to_line(), end="", file=sys.stderr, flush=True)
    return error.status if isinstance(error, SplitError) else 1


if __name__ == "__main__":
    take_straggler_variables()
    argument, script, *args = sys.argv[1:]
    if VARIABLE in os.environ:
        __import__("mrhash.task.main")
        gc.freeze()  # batches set off many full collections, so keep the libraries out of them
    sys.exit(run_task(JobEntry.from_argument(argument), script, args))
