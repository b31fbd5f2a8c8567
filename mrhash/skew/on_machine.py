"""A local task's side of being split. runners/local/rebalancer.py is the launcher's.

They talk through small files, named for the task and one of these:

estimate  from the task, again and again: a `RunningTask`, and when it was made
stop      from the launcher: the shares
dealt     from the task: its pieces' files, or why it stays whole
helped    from the launcher, once every piece has ended: their results' files
"""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..engine.hooks import TaskProgress
from ..model.spec import TaskFiles
from ..packs.format import Pack
from . import atoms
from .pace import PieceRunner
from .policy import RunningTask

WAIT_SECONDS = 0.01


class Mailbox:
    def __init__(self, folder: str, role: str, number: int) -> None:
        self.stem = os.path.join(folder, f"{role}-{number}")

    def send(self, name: str, message: Any) -> None:
        path, draft = Path(f"{self.stem}.{name}"), Path(f"{self.stem}.{name}-draft")
        draft.write_text(json.dumps(message))
        path.unlink(missing_ok=True)  # ext4 waits for the disk if a rename replaces a file
        draft.rename(path)

    def read(self, name: str) -> Any:
        try:
            return json.loads(Path(f"{self.stem}.{name}").read_bytes())
        except FileNotFoundError:
            return None


class LocalPieceRunner(PieceRunner):
    """Has the launcher run a task's pieces on this machine."""

    poll_seconds, window_seconds = 0.1, 0.2

    def __init__(self, files: TaskFiles, role: str) -> None:
        self.folder, self._launcher = files.shuffle_dir, files.launcher_pid
        self._mailbox = Mailbox(files.shuffle_dir, role, files.number)

    def offer(self, estimate: RunningTask) -> list[float] | None:
        if estimate.seconds_left is None:
            return None
        self._mailbox.send("estimate", [time.time(), *estimate[1:]])
        return self._mailbox.read("stop") if estimate.can_stop else None

    def refuse(self, reason: str) -> None:
        self._mailbox.send("dealt", {"reason": reason})

    def deal(self, frames: Iterator[Pack], shares: list[float]) -> None:
        paths = [f"{self._mailbox.stem}.piece-{number}" for number in range(len(shares))]
        self._mailbox.send("dealt", {"pieces": atoms.deal(frames, paths, shares, as_lines=False)})

    def share_out(
        self, frames: Iterator[Pack], shares: list[float], left: TaskProgress
    ) -> Iterator[Pack]:
        self.deal(frames, shares)
        while (results := self._mailbox.read("helped")) is None:
            os.kill(self._launcher, 0)  # raises if it has gone
            time.sleep(WAIT_SECONDS)
        return atoms.merged(results, as_lines=False)
