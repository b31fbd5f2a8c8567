"""Tells a task's runner, on stderr, its counters, that it is alive, and why it failed."""

import json
import os
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

import mrjob

from ..errors import MRHashError
from ..model.spec import jobconf

COUNTER_GROUP = "mrhash"
FAILURE_PREFIX = "mrhash task failure: "
PLACES = "mrhash_places"  # the attribute of an exception that `located` adds to
PACKAGE_DIR = os.path.dirname(os.path.dirname(__file__))
# Where mrhash's, mrjob's and Python's own code is. Other libraries are called by one of them.
NOT_USERS = (
    *(f"{os.path.dirname(PACKAGE_DIR)}/{name}/" for name in ("mrhash", "streaming_jobs")),
    *(os.path.dirname(os.__file__), os.path.dirname(os.path.dirname(mrjob.__file__)), "<frozen "),
)

LONGEST_BEAT_SECONDS = 30
# A task that uses no processor time for this many timeouts (an hour by default) is hung, so the
# heartbeats stop and Hadoop ends it.
IDLE_TIMEOUTS = 6


def say(stderr: BinaryIO, line: str) -> None:
    if jobconf("mapreduce.task.id", ""):  # in a shell pipe it would only be noise
        stderr.write(f"\n{line}".encode())
        stderr.flush()


def count(stderr: BinaryIO, name: str, amount: int = 1) -> None:
    if amount:
        say(stderr, f"reporter:counter:{COUNTER_GROUP},{name},{amount}\n")


@contextmanager
def heartbeats(stderr: BinaryIO) -> Iterator[None]:
    """Keep Hadoop from timing out a task that holds its output back, or takes long to finish."""
    timeout = int(jobconf("mapreduce.task.timeout", "0")) / 1000
    stopped = threading.Event()

    def beat() -> None:
        last_work, worked_at = 0.0, time.monotonic()
        while not stopped.wait(min(timeout / 5, LONGEST_BEAT_SECONDS)):
            work = time.process_time() - time.thread_time()
            if work > last_work + 0.01:
                last_work, worked_at = work, time.monotonic()
            if time.monotonic() - worked_at < IDLE_TIMEOUTS * timeout:
                count(stderr, "heartbeats")

    if timeout > 0:
        threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


@contextmanager
def located(place: object) -> Iterator[None]:
    """Note on any exception what the task was doing."""
    try:
        yield
    except BaseException as error:
        vars(error).setdefault(PLACES, []).insert(0, str(place))
        raise


def is_from_users_code(error: BaseException) -> bool:
    """Return whether an error has passed through an inline task, or any function of the user's."""
    paths = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
    return PLACES in vars(error) or any(not path.startswith(NOT_USERS) for path in paths)


class TaskFailure(NamedTuple):
    """Why a task failed. It travels as one line, since tasks may share a log."""

    where: str
    what: str

    def __str__(self) -> str:
        return f"{self.where}:\n{self.what}" if "\n" in self.what else f"{self.what} ({self.where})"

    @classmethod
    def of(cls, error: BaseException) -> TaskFailure:
        where = ", ".join(vars(error).get(PLACES, ["while starting a task"]))
        if isinstance(error, MRHashError):
            return cls(where, str(error))
        report = traceback.TracebackException.from_exception(error)
        users = [frame for frame in report.stack if not _is_plumbing(frame.filename)]
        report.stack[:] = users or report.stack
        return cls(where, "".join(report.format()).rstrip())

    def to_line(self) -> str:
        return f"{FAILURE_PREFIX}{json.dumps(self)}\n"

    @classmethod
    def from_line(cls, line: str) -> TaskFailure | None:
        try:
            return cls(*json.loads(line.partition(FAILURE_PREFIX)[2]))
        except ValueError, TypeError:
            return None


def _is_plumbing(path: str) -> bool:
    return path.startswith(PACKAGE_DIR + os.sep) or path.endswith(
        ("runpy.py", "runpy>", "contextlib.py", f"mrjob{os.sep}job.py")
    )
