"""What is known about a run once it has ended: the data of a report and of a comparison."""

import json
import os
import re
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

TASK_PREFIX = "mrhash task: "
TITLE_PATHS = 5
SIDE_VARIABLE = "MRHASH_COMPARE"


@dataclass
class TaskRecord:
    """Describes a task that succeeded. The task prints it as its last line on stderr."""

    role: str
    number: int
    started: float
    ended: float
    bytes_in: int = 0
    bytes_out: int = 0  # of packs
    stopped: float | None = None  # when it was split
    origin: int | None = None  # the task whose remainder this is a piece of

    def to_line(self) -> str:
        return f"{TASK_PREFIX}{json.dumps(asdict(self))}\n"

    @classmethod
    def from_line(cls, line: str) -> TaskRecord | None:
        try:
            return cls(**json.loads(line.partition(TASK_PREFIX)[2]))
        except ValueError, TypeError:
            return None

    @classmethod
    def all_in(cls, lines: Iterable[str]) -> list[TaskRecord]:
        """Return the records in some lines. If a task reported again, its last record counts."""
        found = filter(None, map(cls.from_line, lines))
        return list(
            {(task.role, task.number, task.origin, task.started): task for task in found}.values()
        )


@dataclass
class StepRecord:
    """Holds one step's figures and tasks. A figure that the runner cannot find out is None."""

    model: str
    started: float = field(default_factory=time.time)
    map_seconds: float | None = None  # until the last mapper ended
    reduce_seconds: float | None = None  # from then on
    records_shuffled: int | None = None
    bytes_shuffled: int | None = None
    records_spilled: int | None = None  # by Hadoop's sort
    spills: int | None = None  # by the engine's tasks
    tasks: list[TaskRecord] = field(default_factory=list)

    def time_phases(self, maps_ended: float) -> None:
        """Record how long the map and reduce phases took. Call this as the step ends."""
        self.map_seconds, self.reduce_seconds = maps_ended - self.started, time.time() - maps_ended

    def take_figures(self, hadoop_counters: dict[str, dict[str, int]], engine_group: str) -> None:
        """Fill in the figures that Hadoop's counters give."""
        framework = hadoop_counters.get("Map-Reduce Framework")
        if framework:
            self.records_shuffled = framework.get("Reduce input records", 0)
            self.bytes_shuffled = framework.get("Reduce shuffle bytes", 0)
            self.records_spilled = framework.get("Spilled Records", 0)
            self.spills = hadoop_counters.get(engine_group, {}).get("spills", 0)


FIGURES = {
    "map_seconds": "map seconds",
    "reduce_seconds": "reduce seconds",
    "records_shuffled": "records shuffled",
    "bytes_shuffled": "bytes shuffled",
    "records_spilled": "records spilled by Hadoop",
    "spills": "spills by mrhash",
}


@dataclass
class RunRecord:
    """Holds the record of a whole job, from its launch to its end."""

    title: str
    seconds: float = 0
    steps: list[StepRecord] = field(default_factory=list)
    has_failed: bool = False
    reporting_seconds: float = 0  # spent on fetching the tasks' records, and not part of the job

    def figures(self) -> dict[str, float | None]:
        """Return each figure's total over the steps, or None if any step lacks it."""
        totals: dict[str, float | None] = {"seconds": self.seconds}
        for name in FIGURES:
            amounts = [getattr(step, name) for step in self.steps]
            totals[name] = None if None in amounts or not amounts else sum(amounts)
        return totals

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> RunRecord:
        run = cls(**json.loads(path.read_text()))
        run.steps = [StepRecord(**step) for step in run.steps]  # type: ignore[arg-type]
        for step in run.steps:
            step.tasks = [TaskRecord(**task) for task in step.tasks]  # type: ignore[arg-type]
        return run


class ComparisonSide(NamedTuple):
    """Tells a job that `mrhash compare` has started which side of the comparison it is."""

    # "mrhash", "stock", "reversed" for mrhash with each key's values in another order, or "end" or
    # "end after failure" for only ending the cluster that they shared.
    name: str
    folder: str  # where the sides keep their records, and share copies of pipes
    wants_tasks: bool = False

    @classmethod
    def current(cls) -> ComparisonSide | None:
        """Return the side that this process runs, or None outside a comparison."""
        text = os.environ.get(SIDE_VARIABLE)
        return cls(*json.loads(text)) if text else None

    @property
    def lease_path(self) -> Path:
        return Path(self.folder, "cluster")

    @property
    def record_path(self) -> Path:
        return Path(self.folder, f"{self.name}.json")


def title_of(program: str, paths: list[str]) -> str:
    """Return a run's title. It leaves out options, commands and passwords, which may be secret.

    >>> title_of("job.py", ["ftp://me:se/cret@host/logs", "a@b"])
    'job.py ftp://host/logs a@b'
    """
    return " ".join([program, *(re.sub("://[^/]*:.*@", "://", p) for p in paths[:TITLE_PATHS])])
