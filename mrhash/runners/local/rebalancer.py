"""The launcher's side of splitting local stragglers. skew/on_machine.py is the task's."""

import logging
import time
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from ...skew import policy
from ...skew.on_machine import Mailbox
from ...skew.policy import RunningTask

log = logging.getLogger(__name__)

# For noticing a stop, and cutting and dealing a small remainder. Starting a task is measured.
LEAST_OVERHEAD_SECONDS = 0.25
# A task that is silent for this long is inside one record, or is past its input.
SILENT_SECONDS = 1


class Piece(NamedTuple):
    path: str
    origin: int  # the task or piece that dealt it
    straggler: int  # the task that will take in its results

    @property
    def results_path(self) -> str:
        return f"{self.path}.results"


class Rebalancer:
    """Decides which mapper, or which reducer, to split, and keeps track of its pieces."""

    def __init__(
        self, folder: str, role: str, tasks: int, slots: int, say: Callable[[str], None]
    ) -> None:
        self.pieces: dict[int, Piece] = {}
        self.stopped: set[int] = set()  # these hold no slot
        self.overhead = LEAST_OVERHEAD_SECONDS
        self._folder, self._role, self._slots, self._say = folder, role, slots, say
        self._numbers = count(tasks)
        self._unfinished: set[int] = set()
        self._answered: set[int] = set()
        self._asked: dict[int, float] = {}
        self._started = time.monotonic()

    def _mailbox(self, number: int) -> Mailbox:
        return Mailbox(self._folder, self._role, number)

    @property
    def is_asking(self) -> bool:
        """Whether a task has been asked to stop and may yet answer. A silent one is skipped."""
        waits = (
            time.monotonic() - at
            for number, at in self._asked.items()
            if number not in self._answered
        )
        return any(wait < SILENT_SECONDS for wait in waits)

    def note_start_up(self, seconds: float) -> None:
        self.overhead = max(self.overhead, LEAST_OVERHEAD_SECONDS + seconds)

    def collect(self, running: list[int]) -> list[int]:
        """Return the numbers of the new pieces from any of these tasks that have stopped."""
        new: list[int] = []
        for number in set(running) - self._answered:
            if (dealt := self._mailbox(number).read("dealt")) is None:
                continue
            self._answered.add(number)
            if "reason" in dealt:
                self._say(
                    f"{self._role} {number} is slow but stays whole, because {dealt['reason']}"
                )
                continue
            straggler = self.pieces[number].straggler if number in self.pieces else number
            own = {next(self._numbers): Piece(path, number, straggler) for path in dealt["pieces"]}
            self.pieces.update(own)
            self.stopped.add(number)
            self._unfinished.update(own)
            new += own
            seconds, names = time.monotonic() - self._started, ", ".join(map(str, own))
            self._say(f"{self._role} {number} was split after {seconds:.1f} s, into {names}")
            self._hand_back(straggler)
        return new

    def finish(self, number: int) -> None:
        self._answered.add(number)
        if number in self.pieces:
            self._unfinished.remove(number)
            self._hand_back(self.pieces[number].straggler)

    def _hand_back(self, straggler: int) -> None:
        own = {
            number: piece for number, piece in self.pieces.items() if piece.straggler == straggler
        }
        if self._unfinished.isdisjoint(own):
            self._mailbox(straggler).send("helped", [piece.results_path for piece in own.values()])

    def consider(self, running: list[int], waiting: int) -> None:
        active = [number for number in running if number not in self.stopped]
        if waiting or len(active) >= self._slots or self.is_asking:
            return
        tasks = list(map(self._estimate, active))
        if decision := policy.choose(tasks, self._slots - len(active), waiting, self.overhead):
            assert isinstance(decision.name, int)
            self._asked[decision.name] = time.monotonic()
            self._mailbox(decision.name).send("stop", decision.shares)

    def _estimate(self, number: int) -> RunningTask:
        if not (message := self._mailbox(number).read("estimate")):
            return RunningTask(number, None)
        made, seconds_left, scan_seconds, can_stop = message
        if time.time() - made > SILENT_SECONDS + seconds_left:
            return RunningTask(number, None)
        is_free = number not in self._asked and number not in self._answered
        return RunningTask(
            number, max(seconds_left - (time.time() - made), 0), scan_seconds, can_stop and is_free
        )
