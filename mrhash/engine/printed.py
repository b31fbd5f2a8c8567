"""Captures what a task prints, which counts as the task's output, as it does in mrjob.

A task's real stdout carries packs or records. So `sys.stdout` and descriptor 1 lead here instead,
and only whole lines are passed on.
"""

import atexit
import ctypes
import gc
import io
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import IO, Any

from ..model.job import Job, Read

type Destination = Callable[[bytes], object]

SPOOL_READ_BYTES = 64 << 10
BUFFERED_STREAMS = {io.TextIOWrapper, io.BufferedWriter}
DEBUGGER_MODULES = ("pdb", "bdb", "cmd")


def to_stderr(lines: bytes) -> None:
    sys.stderr.write(lines.decode(errors="backslashreplace"))


class PrintBuffer(io.BufferedIOBase):
    """The buffer of a task's `sys.stdout`. It holds lines until it has somewhere to send them."""

    def __init__(self, spool: IO[bytes] | None = None) -> None:
        """`spool` is the file that descriptor 1 writes to, if that has been taken over."""
        self.next_read: Read | None = None  # how the next step reads this task's output
        self.destination: Destination | None = None
        self.text: Any = io.TextIOWrapper(
            self,
            getattr(sys.stdout, "encoding", None),
            getattr(sys.stdout, "errors", None),
            write_through=True,
        )
        self._held = bytearray()
        self._spool, self._spool_read = spool, 0
        self._owner = os.getpid(), threading.get_ident()
        self._from_threads: list[bytes] = []
        self.is_wrapped = bool(spool)  # whether a stream of the job's own may lead here

    def writable(self) -> bool:
        self.is_wrapped = True  # a stream asks this of what it wraps
        return True

    def is_owner(self) -> bool:
        """Return whether the caller is the task itself, and not a thread or a fork of the job's."""
        return self._owner == (os.getpid(), threading.get_ident())

    def fileno(self) -> int:
        return 1 if self._spool else 2

    def close(self) -> None:
        """Stay open: a job may wrap this buffer in a text stream of its own, and drop that."""

    def write(self, content: Any) -> int:
        if "pdb" in sys.modules and sys._getframe(1).f_globals.get("__name__") in DEBUGGER_MODULES:
            to_stderr(bytes(content))
            sys.stderr.flush()
        elif self.is_owner():
            self._take_from_others()
            self._add(bytes(content))
        elif self._spool:
            os.write(1, content)
        else:
            self._from_threads.append(bytes(content))
        return len(content)

    def _take_from_others(self) -> None:
        """Take in what threads, child processes and libraries have printed."""
        while self._spool and (
            chunk := os.pread(self._spool.fileno(), SPOOL_READ_BYTES, self._spool_read)
        ):
            self._spool_read += len(chunk)
            self._add(chunk)
        if count := len(self._from_threads):
            self._add(b"".join(self._from_threads[:count]))
            del self._from_threads[:count]

    def _add(self, content: bytes) -> None:
        self._held += content
        if self.destination and (last := content.rfind(b"\n") + 1):
            end = len(self._held) - len(content) + last
            lines, self._held = bytes(self._held[:end]), self._held[end:]
            self.destination(lines)

    def drain(self) -> None:
        """Pass on all that has been printed, by Python, a library or a child process."""
        if self.is_wrapped:
            self._flush_streams()
        if self._spool:
            ctypes.pythonapi.fflush(None)  # what C libraries have buffered
        self._take_from_others()
        held, self._held = bytes(self._held), bytearray()
        if held:
            self._add(held.removesuffix(b"\n") + b"\n")

    def _flush_streams(self) -> None:
        """Flush each stream that leads here, as the interpreter would only when it is too late."""
        here = os.fstat(self.fileno())
        for stream in [each for each in gc.get_objects() if type(each) in BUFFERED_STREAMS]:
            with suppress(OSError, ValueError):  # it has no descriptor, or is closed
                if os.path.samestat(here, os.fstat(stream.fileno())):
                    stream.flush()

    @contextmanager
    def going_to(self, output: Destination, read: Read | None) -> Iterator[None]:
        """Send lines to `output` if the protocol `read` decodes them, and otherwise to stderr."""

        def sort_out(lines: bytes) -> None:
            for line in io.BytesIO(lines):
                (output if _decodes(read, line) else to_stderr)(line)

        earlier, self.destination = self.destination, sort_out if read else output
        try:
            yield
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code:
                self.destination = to_stderr  # it may say why the task has failed
            raise
        finally:
            self.drain()
            self.destination = earlier


def _decodes(read: Any, line: bytes) -> bool:
    try:
        _key, _value = read(line.rstrip(b"\r\n"))
    except Exception:
        return False
    return True


current: PrintBuffer | None = None
_real_stdout: IO[bytes] | None = None


def capture_process() -> None:
    """Take over stdout for the life of a task's process, from before its job is imported."""
    global current, _real_stdout
    _real_stdout = open(os.dup(1), "wb")  # noqa: SIM115
    spool = tempfile.TemporaryFile(buffering=0, dir=os.curdir)  # noqa: SIM115
    os.dup2(spool.fileno(), 1)
    current = printed = PrintBuffer(spool)
    sys.stdout = sys.__stdout__ = printed.text  # type: ignore[misc]

    @atexit.register  # the first to be registered, so it runs after the job's own
    def finish() -> None:
        printed.destination = printed.destination or to_stderr
        printed.drain()
        os.dup2(2, 1)
        for file in (spool, _real_stdout):
            with suppress(OSError):  # a task that could not write has failed already
                file.close()


@contextmanager
def capturing(job: Job) -> Iterator[PrintBuffer]:
    """Keep what is printed away from `job.stdout`, which stays the task's real output."""
    global current
    job.sandbox(job.stdin, _real_stdout or job.stdout, job.stderr)
    if _real_stdout and current:
        yield current
        return
    earlier, printed = current, PrintBuffer()  # for a task that has no process of its own
    current = printed
    with redirect_stdout(printed.text):
        try:
            yield printed
        finally:
            current, printed.destination = earlier, to_stderr
            printed.drain()
