"""Running tasks as process groups, so that no task or child of one outlives the launcher."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import Any, Protocol, Self

from ..errors import MRHashError
from . import watcher
from .signals import deferred_endings

GRACE_SECONDS = 5  # for a task to stop its own executables, once it has been asked to end
POLL_SECONDS = 0.005


class Process(Protocol):
    """The leader of a process group."""

    @property
    def pid(self) -> int: ...

    def poll(self) -> int | None:
        """Return its exit status, or None while it runs."""


def signal_group(leader: Process, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a zombie
        os.killpg(leader.pid, number)


class Processes:
    """Some running processes. Any that are left at the end of a `with` block are killed."""

    def __init__(self) -> None:
        self._orders: dict[Process, Callable[[], object]] = {}  # each withdraws the order to kill
        self._lock = threading.Lock()
        self._has_ended = False

    def __enter__(self) -> Self:
        return self

    def __iter__(self) -> Iterator[Process]:
        return iter(list(self._orders))

    def add[P: Process](self, start: Callable[[], P]) -> P:
        """Start a process with `start`, and have the watcher kill it if this one is killed."""
        with deferred_endings(), self._lock:
            if self._has_ended:
                raise MRHashError("the step has ended")
            process = start()
            self._orders[process] = watcher.order(self, watcher.group_kill(process.pid))
        return process

    def forget(self, process: Process) -> None:
        """Stop watching a process that has ended."""
        self._orders.pop(process, lambda: None)()

    def call(self, command: list[str], **kwargs: Any) -> int:
        """Run a command, and return its exit status."""
        process = self.add(lambda: subprocess.Popen(command, process_group=0, **kwargs))
        status = process.wait()
        if not (status or self._has_ended):  # what a failed one leaves is killed with the rest
            self.forget(process)
        return status

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._has_ended = True
        for number in (signal.SIGTERM, signal.SIGKILL):
            for process in self:
                signal_group(process, number)
            deadline = time.monotonic() + GRACE_SECONDS
            with suppress(MRHashError):  # the fork server that reports on them has ended
                while any(each.poll() is None for each in self) and time.monotonic() < deadline:
                    time.sleep(POLL_SECONDS)
        for process in self:
            self.forget(process)

    def run_all(self, works: Iterable[Callable[[], object]], slots: int) -> None:
        """Call functions that `call` commands, `slots` at a time, until one of them raises."""
        threads = ThreadPoolExecutor(slots)
        try:
            with self:
                for done in as_completed(list(map(threads.submit, works))):
                    done.result()
        finally:
            threads.shutdown(cancel_futures=True)
