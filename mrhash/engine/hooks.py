"""The interfaces through which a higher layer can stop a task early, and finish its work."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

from .collect import Collector


class TaskProgress(NamedTuple):
    """How many bytes of its input a task has done, and how many are left."""

    done: float
    left: float
    is_divisible: bool = True
    is_compressed: bool = False


class Gate(Protocol):
    """Lets a task's records through, until the task should stop."""

    @property
    def admitted(self) -> int:
        """The number of records that have been let through."""

    @property
    def has_stopped(self) -> bool: ...

    def admit(self, records: Iterable[Any]) -> Iterable[Any]:
        """Return the records up to the stop. It must add no Python call for each record."""

    def should_stop(self) -> bool:
        """Return whether to stop now. A task that takes batches asks this before each one."""


class Supervisor[Remainder](Protocol):
    """Watches a mapper or a reducer, and may take over the end of its input."""

    def watch(self, measure: Callable[[], TaskProgress]) -> Gate:
        """Return the gate for a task that has just run its `_init` hook."""

    def finish(self, remainder: Remainder, collector: Collector) -> None:
        """Give the collector the results for the input that a stopped task has left."""
