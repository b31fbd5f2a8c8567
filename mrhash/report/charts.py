"""Working out the numbers behind the report's charts, which templates/charts.html draws."""

import heapq
import math

from ..model.record import StepRecord, TaskRecord

# In thousandths of the page's width. The right margin leaves room for the last tick's label.
LEFT_MARGIN, TIMELINE_WIDTH = 8, 960
TALLEST_LANE, TALLEST_TIMELINE = 24, 480


def size(amount: float) -> str:
    """Return a number of bytes in decimal units.

    >>> size(999), size(1_250_000)
    ('999 B', '1.2 MB')
    """
    power = min(int(math.log10(max(amount, 1))) // 3, 4)
    return f"{amount / 1000**power:.{1 if power else 0}f} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def kind_of(task: TaskRecord) -> str:
    """Return the CSS class that gives a task's bar its colour."""
    if task.stopped:
        return "stopped"
    return "piece" if task.origin is not None else task.role


def partition_sizes(step: StepRecord) -> dict[int, int]:
    """Return the bytes that each reducer read, by its number."""
    return {t.number: t.bytes_in for t in step.tasks if t.role == "reducer" and t.origin is None}


class Timeline:
    """Places a step's tasks. Those that do not overlap share a lane, much as they shared a slot."""

    def __init__(self, step: StepRecord) -> None:
        tasks = sorted(step.tasks, key=lambda task: task.started)
        self.started = min(step.started, tasks[0].started)  # a node's clock may be behind
        self._seconds = max(max(task.ended for task in tasks) - self.started, 1e-3)
        lanes = _lanes(tasks)
        self.lane_height = min(TALLEST_LANE, TALLEST_TIMELINE / (max(lanes) + 1))
        self.height = self.lane_height * (max(lanes) + 1)
        # Each task with the top of its lane, and the point at which each straggler was split.
        self.bars = [(task, lane * self.lane_height) for task, lane in zip(tasks, lanes)]
        self.splits = {
            (t.role, t.number): (self.x(t.stopped), top) for t, top in self.bars if t.stopped
        }

    def x(self, moment: float) -> float:
        """Return how far from the left a moment is."""
        return LEFT_MARGIN + (moment - self.started) / self._seconds * TIMELINE_WIDTH

    def ticks(self) -> list[float]:
        """Return the round numbers of seconds to mark on the axis."""
        unit = 10.0 ** math.floor(math.log10(self._seconds / 2))
        step = next(unit * by for by in (0.5, 1, 2, 5) if self._seconds / unit / by <= 8)
        return [round(step * number, 6) for number in range(int(self._seconds / step) + 1)]


def _lanes(tasks: list[TaskRecord]) -> list[int]:
    """Return the lowest free lane for each task. The tasks are in order of starting."""
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    lanes = []
    for task in tasks:
        while busy and busy[0][0] <= task.started:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lanes.append(heapq.heappop(free) if free else len(busy))
        heapq.heappush(busy, (task.ended, lanes[-1]))
    return lanes
