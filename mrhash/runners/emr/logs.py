"""Reading the logs that EMR copies to S3."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ...io import compression
from ...io.s3 import S3Storage
from ...model.record import TaskRecord
from ..cluster import failures
from ..cluster.outcome import task_statuses

LOG_WAIT_SECONDS = 600  # EMR copies logs to S3 every five minutes
MOST_TASK_LOGS = 5000  # each is a request to S3


@dataclass(frozen=True, slots=True)
class StepLogs:
    """The logs of one step and of its tasks."""

    storage: S3Storage
    folder: str | None  # None if the cluster keeps no logs
    step_id: str
    application_id: str | None

    def wait(self, poll_seconds: float) -> None:
        """Wait until the step's own log shows that it has ended, or until that is overdue."""
        deadline = time.monotonic() + LOG_WAIT_SECONDS
        while time.monotonic() < deadline:
            if any("exitCode" in text for text in self._read(f"steps/{self.step_id}/controller*")):
                return
            time.sleep(poll_seconds)

    def exit_statuses(self) -> set[int]:
        """Return the statuses with which the step's tasks have failed."""
        own = "".join(self._read(f"steps/{self.step_id}/s*"))  # syslog and stderr
        # The step's own log does not show a task's last attempt, which may be its only one.
        return task_statuses(own) or set().union(*map(task_statuses, self._of_tasks("syslog")))

    def cause_of_failure(self) -> str | None:
        return failures.cause_in(self._of_tasks("stderr"))

    def task_records(self) -> list[TaskRecord]:
        texts = self._of_tasks("stderr")
        return TaskRecord.all_in(line for text in texts for line in text.splitlines())

    def _of_tasks(self, name: str) -> Iterator[str]:
        if self.application_id:
            yield from self._read(f"containers/{self.application_id}/*/{name}*")

    def _read(self, pattern: str) -> Iterator[str]:
        found = self.storage.find(self.folder + pattern) if self.folder else ()
        for uri, _ in islice(found, MOST_TASK_LOGS):
            with self.storage.open(uri) as stream:
                content = b"".join(compression.decode(stream, uri))
            yield content.decode(errors="replace")
