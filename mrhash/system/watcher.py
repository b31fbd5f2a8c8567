"""Tidying up after a process that is killed outright, and so cannot do it itself.

The watcher is a shell that reads its script from a pipe. All that it is ever sent is a new `trap`
for its own exit, and it exits when the pipe closes, however this process has ended. It runs only
while it has orders, and a process that exits in the usual way withdraws them all.
"""

import os
import shlex
import subprocess
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol


class Named(Protocol):
    @property
    def name(self) -> str: ...


class _Watcher:
    def __init__(self) -> None:
        self._orders: dict[object, str] = {}
        self._lock = threading.RLock()
        self._shell: subprocess.Popen[bytes] | None = None

    def add(self, key: object, script: str) -> None:
        with self._lock:
            self._orders[key] = script
            self._shell = self._shell or subprocess.Popen(
                ["/bin/sh", "-s"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # so that it outlives a signal to the whole group
            )
            self._send()

    def withdraw(self, key: object) -> None:
        with self._lock:
            if self._orders.pop(key, None):
                self._send()
                if not self._orders and (shell := self._shell):
                    self._shell = None
                    shell.communicate()

    def _send(self) -> None:
        script = "\n".join([*reversed(list(self._orders.values())), ":"])
        unsent = os.fsencode(f"trap {shlex.quote(script)} EXIT\n")
        with suppress(BrokenPipeError):  # a job can do without its watcher
            while unsent and self._shell and self._shell.stdin:
                unsent = unsent[self._shell.stdin.write(unsent) :]

    def disown(self) -> None:
        """Forget the parent's shell after a fork, since the child must not hold its pipe open."""
        if self._shell and self._shell.stdin:
            self._shell.stdin.close()
            self._shell.poll()  # finds that it is no child of this process
        _Watcher.__init__(self)


_watcher = _Watcher()
os.register_at_fork(after_in_child=_watcher.disown)


def order(owner: object, *commands: list[str]) -> Callable[[], object]:
    """Have these commands run if this process is killed. Later orders run first.

    The order stands until the function that this returns is called, or `owner` is collected.
    """
    key = object()
    withdraw = weakref.finalize(owner, _watcher.withdraw, key)
    _watcher.add(key, "\n".join(map(shlex.join, commands)))
    return withdraw


@contextmanager
def if_killed(*commands: list[str]) -> Iterator[None]:
    """Have these commands run if this process is killed during the block."""
    withdraw = order(_watcher, *commands)
    try:
        yield
    finally:
        withdraw()


def removal(path: str) -> list[str]:
    """Return the command that removes a file or a folder."""
    return ["rm", "-rf", os.path.abspath(path)]


def group_kill(leader: int, signal: str = "KILL") -> list[str]:
    """Return the command that sends a signal to a process group."""
    return ["kill", "-s", signal, "--", f"-{leader}"]


def temporary[T: Named](made: T) -> T:
    """Have a file or folder from `tempfile` removed even if this process is killed. Return it."""
    order(made, removal(made.name))
    return made
