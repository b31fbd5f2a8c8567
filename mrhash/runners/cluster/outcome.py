"""Following what Hadoop's client prints about a job."""

import logging
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import BinaryIO

from ...engine.reporter import FAILURE_PREFIX, TaskFailure
from ...model.record import TaskRecord
from ...shipping import node
from ...system.hadoop_command import JVM_WARNING, LOG_LINE

log = logging.getLogger(__name__)

# The launcher asks for this log, whatever level and layout the site's own file has.
LOG4J_PROPERTIES = """\
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
"""
# The messages that a job cannot do without are recognised at the end of any line.
VITAL = re.compile(
    r"(?:Running job: job_\w+|Submitted application application_\w+|Counters: \d+"
    r"|Job job_\w+ failed with state .*| map \d+% reduce \d+%)$"
)
COUNTER = re.compile(r"\t\t(.*)=(-?\d+)")
TASK_STATUS = re.compile(r"PipeMapRed\.waitOutputThreads\(\): subprocess failed with code (\d+)")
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


def task_statuses(text: str) -> set[int]:
    """Return the exit statuses that Hadoop Streaming reports in this text for failed tasks."""
    return set(map(int, TASK_STATUS.findall(text)))


def _log_record(line: str) -> tuple[str, str] | None:
    """Return the level and the message of a line of Hadoop's log."""
    if vital := VITAL.search(line):
        return "INFO", vital[0]
    record = LOG_LINE.match(line)
    return (record[1], record[2]) if record else None


@dataclass(slots=True)
class JobOutcome:
    """What the client said about a job."""

    job_id: str | None = None
    counters: dict[str, dict[str, int]] = field(default_factory=dict)  # all of them, or none
    statuses: set[int] = field(default_factory=set)  # with which tasks have failed
    failure: TaskFailure | None = None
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
        counters: dict[str, dict[str, int]] = {}
        group: dict[str, int] = {}
        unread = 0  # of the counters that Hadoop has announced
        for line in (line.rstrip("\r\n") for line in lines):
            log.debug("  %s", line)
            if unread and (counter := COUNTER.fullmatch(line)):
                group[counter[1]] = int(counter[2])
                if not (unread := unread - 1):
                    self.counters = counters
            elif unread and line.startswith("\t"):
                group = counters.setdefault(line[1:], {})
            elif FAILURE_PREFIX in line:
                self.failure = self.failure or TaskFailure.from_line(line)
            elif record := _log_record(line):
                if announced := re.fullmatch(r"Counters: (\d+)", record[1]):
                    counters, unread = {}, int(announced[1])
                self._read_record(*record)
            elif task := TaskRecord.from_line(line):
                self.tasks.append(task)
            elif JAVA_ERROR.match(line):
                self.errors.append(line)
                self._check_status(line)
            elif line and not (line.startswith(NOISE) or JVM_WARNING.match(line)):
                stderr.write(f"{line}\n".encode())
                stderr.flush()

    def _check_status(self, line: str) -> None:
        """Note a task's exit status. On the wrong nodes, do not wait for its other attempts."""
        for status in task_statuses(line):
            self.statuses.add(status)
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
