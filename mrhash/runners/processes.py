"""Forked processes that take their own children with them, and never outlive the launcher."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.context import ForkProcess
from typing import Any

from .. import watcher
from ..errors import MRHashError
from ..signals import ENDINGS, deferred_endings, heeded_endings


class Forked(ForkProcess):
    """It starts at once, as the leader of a process group. Either `kill` or `close` it."""

    def __init__(self, work: Callable[[], object]) -> None:
        super().__init__()
        self._work = work
        self._withdraw: Callable[[], object] = lambda: None
        try:
            with deferred_endings():
                self._fork()
        except BaseException:
            if self.pid:
                self.kill()
            raise

    def _fork(self) -> None:
        # Until the fork has reset them, a signal would run the launcher's handlers and be lost.
        earlier = signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)
        try:
            self.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, earlier)
        assert self.pid
        with suppress(OSError):  # both sides do this, since either may run first
            os.setpgid(self.pid, 0)
        self._withdraw = watcher.order(self, watcher.group_kill(self.pid))

    def run(self) -> None:
        os.setpgid(0, 0)
        for ending in {signal.SIGTERM, *heeded_endings()}:
            signal.signal(ending, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)
        self._work()

    def terminate(self) -> None:
        signal_group(self, signal.SIGTERM)

    def kill(self) -> None:
        signal_group(self, signal.SIGKILL)
        self.join()
        self.close()

    def close(self) -> None:
        self._withdraw()
        super().close()


def signal_group(leader: Any, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a zombie
        os.killpg(leader.pid, number)


def run_all(works: Iterable[Callable[[], object]], slots: int) -> None:
    """Call each in a process of its own. The first exception ends them all, and is raised here."""
    waiting = deque(works)
    running: dict[Any, Forked] = {}  # by the pipe that its outcome comes through
    try:
        while waiting or running:
            while waiting and len(running) < slots:
                receiver, sender = multiprocessing.Pipe(duplex=False)
                with sender:
                    running[receiver] = Forked(partial(_report, waiting.popleft(), sender))
            ready: Any = wait(list(running))[0]
            try:
                error = ready.recv()
            except EOFError:
                error = MRHashError("a task was killed before its work was done")
            if error:
                raise error
            running[ready].join()
            running.pop(ready).close()
    finally:
        for process in running.values():
            process.kill()


def _report(work: Callable[[], object], sender: Any) -> None:
    try:
        work()
    except Exception as error:
        sender.send(error)
    else:
        sender.send(None)
