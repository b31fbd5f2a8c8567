"""The points at which a higher layer can stop a task early, or move a join's rows."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from .collect import Collector
lazy from .join.indexed import Matches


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


class Router(Protocol):
    """Chooses the reducers for a join's rows. It may send a primary row to several."""

    spread_keys: int  # the number of keys that go to more than one reducer

    def route(self, rows: pa.Table, is_primary: bool) -> Iterator[tuple[int, pa.Table]]:
        """Yield reducers' numbers, each with rows for that reducer."""

    def without_copies(self, results: Iterable[Matches], reducer: int) -> Iterator[Matches]:
        """Yield a reducer's results, but not those that another reducer writes too."""
