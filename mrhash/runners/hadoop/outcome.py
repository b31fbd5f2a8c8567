"""Following what Hadoop's client prints about a job."""

import logging
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import BinaryIO

from ...report.record import TaskRecord
from ...shipping import node
from ...tasks.reporter import FAILURE_PREFIX, Failure

log = logging.getLogger(__name__)

LOG_LINE = re.compile(r"[\d/-]+ [\d:,]+ (TRACE|DEBUG|INFO|WARN|ERROR|FATAL) [^:]*: (.*)")
NEWS = re.compile(r" ?map \d+% reduce \d+%|Running job: |The url to track|Task Id : ")
MAPS_ENDED = re.compile(r" ?map 100%|map task executor complete")
JAVA_ERROR = re.compile(
    r"Error: |Job failed as|Exception in thread |java\.[\w.]+(Exception|Error)\b|\[.*\] ?Container "
    r"|org\.apache\.hadoop\.[\w.]+(Exception|Error): "
)
# The rest of a stack trace, and what Streaming says of its own state.
NOISE = (
    *("\t", "Caused by: ", "packageJobJar", "Streaming Comm", "minRecWrittenToEnableSkip_="),
    *("USER=null", "HADOOP_USER=null", "last tool output: "),
)


class WrongNodes(Exception):
    """A task has said, by its exit status, that its environment was built for other nodes."""

    def __init__(self, status: int) -> None:
        self.status = status


@dataclass
class Outcome:
    """What the client said about a job."""

    job_id: str | None = None
    counters: dict[str, dict[str, int]] = field(default_factory=dict)
    failure: Failure | None = None
    errors: list[str] = field(default_factory=list)
    tasks: list[TaskRecord] = field(default_factory=list)
    started: float | None = None
    maps_ended: float | None = None
    watches_nodes: bool = False
    has_ended_badly: bool = False

    @property
    def application_id(self) -> str | None:
        is_yarn = self.job_id and not self.job_id.startswith("job_local")
        return self.job_id.replace("job_", "application_") if is_yarn and self.job_id else None

    def read(self, lines: Iterable[str], stderr: BinaryIO) -> None:
        """Follow the client's log. Under LocalJobRunner it includes whatever the tasks print."""
        group: dict[str, int] | None = None
        in_counters = False
        for line in (line.rstrip("\r\n") for line in lines):
            log.debug("  %s", line)
            if in_counters and line.startswith("\t\t") and group is not None:
                name, _, amount = line[2:].rpartition("=")
                group[name] = int(amount)
            elif in_counters and line.startswith("\t"):
                group = self.counters.setdefault(line[1:], {})
            elif record := LOG_LINE.match(line):
                in_counters = record[2].startswith("Counters: ")
                self._read_record(*record.groups())
            elif FAILURE_PREFIX in line:
                self.failure = self.failure or Failure.from_line(line)
            elif task := TaskRecord.from_line(line):
                self.tasks.append(task)
            elif JAVA_ERROR.match(line):
                self.errors.append(line)
                self._check_nodes(line)
            elif line and not line.startswith(NOISE):
                stderr.write(f"{line}\n".encode())
                stderr.flush()

    def _check_nodes(self, line: str) -> None:
        """There is no use in waiting for the task's other attempts."""
        status = int(ended[1]) if (ended := re.search(r"failed with code (\d+)", line)) else 0
        if self.watches_nodes and status in node.STATUSES:
            self.watches_nodes = False
            raise WrongNodes(status)

    def _read_record(self, level: str, message: str) -> None:
        if started := re.match(
            r"(?:Running job: |Submitted application application_)(\S+)", message
        ):
            self.job_id = "job_" + started[1].removeprefix("job_")
            self.started = self.started or time.time()
        self.has_ended_badly |= "failed with state" in message
        if MAPS_ENDED.match(message):
            self.maps_ended = self.maps_ended or time.time()
        if NEWS.match(message):
            log.info("  %s", message.strip())
        elif level in ("ERROR", "FATAL") or "failed with state" in message:
            self.errors.append(message)
