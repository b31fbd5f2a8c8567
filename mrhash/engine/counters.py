"""Adds up a job's counters in memory, where mrjob writes a line for each increment."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..model.stock import StockJob

# Counters are passed on after this many increments, so that a long task's stay current.
COUNTER_BATCH = 100_000


class CounterBatch:
    """The increments that a job has made since its counters were last passed on."""

    __slots__ = ("_job", "counts", "increments")

    def __init__(self, job: Any) -> None:
        self._job = job
        self.counts: defaultdict[tuple[str, str], int] = defaultdict(int)
        self.increments = 0

    def send(self) -> None:
        if self.counts:
            self._job.stderr.write(b"\n")  # in case the job has left a line unfinished
        for (group, counter), amount in self.counts.items():
            StockJob.increment_counter(self._job, group, counter, amount)
        self.counts.clear()
        self.increments = 0


_batching: list[Any] = []


def _stop_batching() -> None:
    """Have a fork write its counters at once, since nothing will send its batch."""
    for job in _batching:
        job._mrhash_counters = None


os.register_at_fork(after_in_child=_stop_batching)


@contextmanager
def batched_counters(job: Any) -> Iterator[None]:
    """Have the job's `increment_counter` add to a batch for as long as a block runs."""
    batch = job._mrhash_counters = CounterBatch(job)
    _batching.append(job)
    try:
        yield
    finally:
        _batching.pop()._mrhash_counters = None
        batch.send()
