"""Decides whether to split a task, which one, and into what, after Malikwade and Jadhav."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple


class RunningTask(NamedTuple):
    """A task that holds a slot."""

    name: Hashable
    seconds_left: float | None  # None if it has not said
    scan_seconds: float = 0  # what handing over its remainder would add to the overhead
    can_stop: bool = True


class SplitDecision(NamedTuple):
    name: Hashable
    shares: list[float]  # of its remainder, for its own slot first. They add up to 1


def choose(
    running: Sequence[RunningTask], idle: int, waiting: int, overhead: float
) -> SplitDecision | None:
    """Return the task to split and its shares, or None. Pieces take `overhead` seconds to start.

    >>> choose([RunningTask("a", 100), RunningTask("b", 90)], idle=1, waiting=0, overhead=1)
    SplitDecision(name='a', shares=[0.5, 0.5])
    >>> choose([RunningTask("a", 39)], idle=9, waiting=0, overhead=20) is None
    True
    """
    if idle < 1 or waiting:
        return None
    candidates = [
        (task.seconds_left, task) for task in running if task.can_stop and task.seconds_left
    ]
    if not candidates:
        return None
    work, task = max(candidates, key=lambda pair: pair[0])
    delay = overhead + task.scan_seconds
    if work <= 2 * delay:
        return None
    others = (each.seconds_left for each in running if each is not task)
    later = sorted(max(left - delay, 0) for left in others if left is not None)
    return SplitDecision(task.name, _shares(work, [0.0] * (idle + 1) + later, least=overhead))


def _shares(work: float, free_at: list[float], least: float) -> list[float]:
    """Share work among slots that become free at these rising times, so that all end together.

    A slot is left out if it would get less than `least`, since starting its piece costs that much.
    """
    count, total = 2, work + sum(free_at[:2])
    for moment in free_at[2:]:
        if (total + moment) / (count + 1) - moment < least:
            break
        count, total = count + 1, total + moment
    return [round((total / count - moment) / work, 9) for moment in free_at[:count]]
