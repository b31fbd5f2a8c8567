"""Running a job's script, unchanged, with our `MRJob` in the place of mrjob's.

`python -m mrhash.script JOB.py ARGS...` is how every task process starts.
"""

import os
import runpy
import sys
from collections.abc import Callable

import mrjob.job

from .errors import NO_ROOM, SplitError
from .tasks.reporter import Failure, TaskStdout
from .tasks.spec import take_straggler_variables
from .unchanged import UnchangedJob

NO_ROOM_STATUS = 74  # a task's exit status if the disk has no room even for its log


def run_script(path: str, args: list[str]) -> None:
    mrjob.job.MRJob = UnchangedJob
    sys.argv = [path, *args]
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    runpy.run_path(os.path.abspath(path), run_name="__main__")


def run_module(name: str, args: list[str]) -> None:
    mrjob.job.MRJob = UnchangedJob
    sys.argv = [name, *args]
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def as_task(work: Callable[[], None]) -> int:
    """Run a task as the whole of a process, and return its exit status.

    Nothing that the job, a library or a child process prints can reach the real stdout.
    """
    sys.stdout = TaskStdout(open(os.dup(1), "wb"))  # noqa: SIM115
    os.dup2(2, 1)
    try:
        return _status_of(work)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        os._exit(NO_ROOM_STATUS)


def _status_of(work: Callable[[], None]) -> int:
    try:
        work()
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            failure = Failure.of(error)
            if "CONTAINER_ID" in os.environ:  # people read YARN's logs too
                print(failure, file=sys.stderr)
            sys.stderr.write(failure.to_line())
            return error.status if isinstance(error, SplitError) else 1
    finally:
        sys.stderr.flush()
    return 0


if __name__ == "__main__":
    take_straggler_variables()
    sys.exit(as_task(lambda: run_script(sys.argv[1], sys.argv[2:])))
