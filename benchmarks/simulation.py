"""The rebalancing policy on a simulated cluster, at sizes that one machine cannot run."""

import argparse
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from mrhash.skew.policy import RunningTask, choose

OVERHEAD_SECONDS, USUAL_SECONDS, TICK_SECONDS = 20, 120, 1
ESTIMATE_ERROR = 0.25  # each task's estimates are off by up to this share


def _usual(count: int) -> list[float]:
    chance = random.Random(0)
    return [USUAL_SECONDS * chance.uniform(0.9, 1.1) for _ in range(count)]


# The seconds of work in each task, for a number of slots.
CASES: dict[str, Callable[[int], list[float]]] = {
    "no skew": _usual,
    "one task 20 times the others": lambda slots: [20 * USUAL_SECONDS, *_usual(slots - 1)],
    "one in twenty 10 times the others": lambda slots: [
        seconds * (10 if number % 20 == 0 else 1) for number, seconds in enumerate(_usual(slots))
    ],
}


@dataclass
class SimulatedTask:
    work: float
    error: float
    delay: float = 0  # before it starts, in which it cannot estimate
    depth: int = 0


class SimulatedJob(NamedTuple):
    seconds: float
    slot_seconds: float
    splits: int
    deepest: int  # how many times any work was split


def simulate(works: list[float], slots: int, rebalances: bool) -> SimulatedJob:
    chance = random.Random(1)

    def error() -> float:
        return 1 + chance.uniform(-ESTIMATE_ERROR, ESTIMATE_ERROR)

    waiting, running = deque(SimulatedTask(work, error()) for work in works), list[SimulatedTask]()
    seconds = slot_seconds = splits = deepest = 0
    while waiting or running:
        running += [waiting.popleft() for _ in range(min(slots - len(running), len(waiting)))]
        estimates = [
            RunningTask(n, None if task.delay > 0 else task.work * task.error)
            for n, task in enumerate(running)
        ]
        if rebalances and (
            decision := choose(estimates, slots - len(running), len(waiting), OVERHEAD_SECONDS)
        ):
            assert isinstance(decision.name, int)
            task = running.pop(decision.name)
            waiting += (
                SimulatedTask(task.work * share, error(), OVERHEAD_SECONDS, task.depth + 1)
                for share in decision.shares
            )
            splits, deepest = splits + 1, max(deepest, task.depth + 1)
        for task in running:
            task.work, task.delay = (
                task.work - TICK_SECONDS * (task.delay <= 0),
                task.delay - TICK_SECONDS,
            )
        seconds, slot_seconds = seconds + TICK_SECONDS, slot_seconds + TICK_SECONDS * len(running)
        running = [task for task in running if task.work > 0]
    return SimulatedJob(seconds, slot_seconds, splits, deepest)


def simulation(options: argparse.Namespace) -> None:
    """The rebalancing policy at 40 and 1,000 slots, simulated."""
    print("\n| simulated | slots | gain | extra slot time | splits | deepest |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, make in CASES.items():
        for slots in (40, 1000):
            plain, split = (
                simulate(make(slots), slots, rebalances) for rebalances in (False, True)
            )
            gain, extra = plain.seconds / split.seconds, split.slot_seconds / plain.slot_seconds - 1
            figures = f"{gain:.1f} | {extra:.0%} | {split.splits} | {split.deepest}"
            print(f"| {name} | {slots} | {figures} |")
