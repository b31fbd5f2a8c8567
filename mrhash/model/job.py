"""All that the layers below `job` may know about a user's job."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from .record import RunRecord

type Read = Callable[[bytes], tuple[Any, Any]]
type Write = Callable[[Any, Any], bytes]


@dataclass(slots=True)
class JobContext:
    """What mrhash keeps about a job. It is one private attribute, so it shadows nothing."""

    args: list[str]
    run: RunRecord  # the record for a report or a comparison
    lease: Path | None  # the file that names a shared EMR cluster
    report_path: str | None


class Job(Protocol):
    """An mrjob job. Apart from `_mrhash`, these names mean what they do in mrjob's manual."""

    _mrhash: JobContext
    options: Namespace
    stdin: BinaryIO
    stdout: BinaryIO
    stderr: BinaryIO

    def steps(self) -> list[Any]: ...

    def pick_protocols(self, step_num: int, step_type: str) -> tuple[Read, Write]: ...

    def output_protocol(self) -> Any: ...

    def partitioner(self) -> str | None: ...

    def sort_values(self) -> bool | None: ...

    def sandbox(self, stdin: Any = None, stdout: Any = None, stderr: Any = None) -> Any: ...


task_jobs: list[Any] | None = None  # the jobs that the running task has made


@contextmanager
def releasing_jobs() -> Iterator[None]:
    """Drop the attributes of every job that a task has made, once the task has ended.

    That closes the files which the job has left open, and frees its memory. The engine ties a job
    into cycles of objects, and Python does not flush a file that it finds in one.
    """
    global task_jobs
    earlier, task_jobs = task_jobs, (jobs := list[Any]())
    try:
        yield
    finally:
        task_jobs = earlier
    while jobs:
        if not hasattr(job := jobs.pop(), "__del__"):  # which needs them
            vars(job).clear()
