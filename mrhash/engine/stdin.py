"""Notices that a job reads standard input, which on the hash engine does not hold its records.

The launcher sees the plain cases in the source. For the rest, descriptor 0 becomes a pipe with one
byte in it. Every route leads to that pipe, `/dev/stdin` and child processes included. If the byte
is gone when the task ends, the task fails, and the step is run again the stock way.
"""

import io
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn

from ..model.job import Job
from ..model.plan import StockWayError
from ..model.spec import TaskSpec

REASON = "the job reads stdin itself"


class UnreadableStdin(io.RawIOBase):
    """Stands for `job.stdin` while the engine is calling the job."""

    was_read = False  # is set as well as raising, because the job may catch the error

    def readable(self) -> bool:
        return True

    def readinto(self, _buffer: Any = None) -> NoReturn:
        UnreadableStdin.was_read = True
        raise StockWayError(REASON)

    fileno = readinto


class _InlineStdin:
    """Stands for `sys.stdin` in an inline task, where only a debugger may read the real one."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
        if name.startswith(("read", "buffer", "fileno")) and "pdb" not in callers:
            UnreadableStdin().readinto()
        return getattr(self._real, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.readline, "")

    def __next__(self) -> str:
        return next(iter(self))


@contextmanager
def watching_descriptor() -> Iterator[None]:
    """Raise `StockWayError` at the end if anything in the block has read from descriptor 0."""
    original, (pipe, writer) = os.dup(0), os.pipe()
    os.write(writer, b"\n")
    os.close(writer)
    os.dup2(pipe, 0)
    # A forked task's `sys.stdin` may have another descriptor.
    stream, sys.stdin = sys.stdin, open(0, closefd=False)  # noqa: SIM115
    try:
        yield
    finally:
        was_read = not os.read(pipe, 1)
        sys.stdin = stream
        os.dup2(original, 0)
        os.close(original)
        os.close(pipe)
        if was_read:
            raise StockWayError(REASON)


@contextmanager
def guarding_stdin(job: Job, spec: TaskSpec) -> Iterator[None]:
    """Keep a task's real input for the engine, and fail the task if the job tries to read it."""
    # An inline task leaves the terminal alone, as in mrjob, so that pdb works.
    is_inline = spec.files and spec.files.launcher_pid == os.getpid()
    UnreadableStdin.was_read = False
    with ExitStack() as stack:
        if is_inline:
            stack.callback(setattr, sys, "stdin", sys.stdin)
            sys.stdin = _InlineStdin(sys.stdin)
        else:
            if not spec.files and job.stdin is getattr(sys.stdin, "buffer", None):
                stack.callback(job.sandbox, job.stdin, job.stdout, job.stderr)
                job.sandbox(stack.enter_context(_take_stdin()), job.stdout, job.stderr)
            stack.enter_context(watching_descriptor())
        try:
            yield
        finally:
            if UnreadableStdin.was_read:
                raise StockWayError(REASON)


@contextmanager
def _take_stdin() -> Iterator[io.BufferedReader]:
    """Move standard input to a new descriptor. Python must not hold any of it in a buffer."""
    with open(os.dup(0), "rb") as stream, open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
        try:
            if sys.stdin.buffer.read(1):  # the job began to read while it was being imported
                raise StockWayError(REASON)
            yield stream
        finally:
            os.dup2(stream.fileno(), 0)
