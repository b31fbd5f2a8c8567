"""Watches a task's progress between its records, and stops it there if it is to be split."""

import math
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, compress, repeat
from operator import length_hint
from typing import Any, Protocol

from ..engine.hooks import TaskProgress
from ..packs.format import Pack
from .policy import RunningTask

# The clock is read after this many records, or after each one while they are slower than this.
STRIDE, SLOW_SECONDS = 64, 1e-3
# A remainder is written out, and its results taken in, at about this speed. One that has to be
# decompressed first takes twice as long.
SCAN_BYTES_PER_SECOND = 100e6
# Speed is taken over at least this share of that time, so a slow moment cannot cost a long scan.
WINDOW_SHARE = 0.1
DISK_COPIES = 4  # room that is wanted for a remainder and its results


class PieceRunner(Protocol):
    """A task's link to whatever can run pieces for it."""

    folder: str  # for the remainder
    poll_seconds: float
    window_seconds: float  # the task's speed is taken over one or two of these

    def offer(self, estimate: RunningTask) -> list[float] | None:
        """Report an estimate. If the task should stop now, return the shares for its pieces."""

    def refuse(self, reason: str) -> None:
        """Say why the task stays whole, after `offer` has asked it to stop."""

    def share_out(
        self, frames: Iterator[Pack], shares: list[float], left: TaskProgress
    ) -> Iterator[Pack]:
        """Run pieces, and yield for each atom in turn its result, or else the atom itself."""


class SpeedGate:
    """A `Gate` that measures a task's speed, and stops it when its piece runner asks."""

    def __init__(
        self,
        pieces: PieceRunner | None,
        measure: Callable[[], TaskProgress],
        obstacle: Callable[[], str | None],
    ) -> None:
        self.pieces = pieces
        self.shares: list[float] | None = None  # set once the task has stopped
        self.progress = TaskProgress(0, 0)
        self._measure, self._obstacle = measure, obstacle
        self._next_poll = 0.0 if pieces else math.inf
        self._marks: list[tuple[float, float]] = []  # times, with the bytes that were done by then
        self._promised = 0
        self._stride: Iterator[bool] = iter(())
        self._selectors = chain.from_iterable(self._strides())

    def admit(self, records: Iterable[Any]) -> Iterable[Any]:
        """Return the records up to the stop. This adds no Python call to any of them."""
        return compress(records, self._selectors) if self.pieces else records

    @property
    def admitted(self) -> int:
        return self._promised - length_hint(self._stride)

    def _strides(self) -> Iterator[Iterator[bool]]:
        stride = 1
        while not self._should_stop_at(started := time.monotonic()):
            self._promised, self._stride = self._promised + stride, repeat(True, stride)
            yield self._stride
            stride = STRIDE if time.monotonic() - started < stride * SLOW_SECONDS else 1

    @property
    def has_stopped(self) -> bool:
        return self.shares is not None

    def should_stop(self) -> bool:
        return self._should_stop_at(time.monotonic())

    def _should_stop_at(self, now: float) -> bool:
        if now < self._next_poll or not self.pieces:
            return False
        self._next_poll, self.progress = now + self.pieces.poll_seconds, self._measure()
        if not (shares := self.pieces.offer(self._estimate(now, self.pieces.window_seconds))):
            return False
        has_room = shutil.disk_usage(self.pieces.folder).free > DISK_COPIES * self.progress.left
        if reason := self._obstacle() if has_room else "there is too little disk for its remainder":
            self.pieces.refuse(reason)
            self._next_poll = math.inf
            return False
        self.shares = shares
        return True

    def _estimate(self, now: float, window: float) -> RunningTask:
        """Estimate the time left from the recent speed, so that expensive records show soon."""
        done, left, is_divisible, is_compressed = self.progress
        scan_seconds = left * (1 + is_compressed) / SCAN_BYTES_PER_SECOND
        window = max(window, scan_seconds * WINDOW_SHARE)
        if not self._marks or now - self._marks[-1][0] >= window:
            self._marks = [*self._marks[-1:], (now, done)]
        then, done_then = self._marks[0]
        is_known = len(self._marks) > 1 and done > done_then
        seconds_left = left * (now - then) / (done - done_then) if is_known else None
        return RunningTask(None, seconds_left, scan_seconds, is_divisible)
