"""Working out why a Hadoop job failed."""

import logging
import re
import signal
from collections.abc import Callable, Iterable

from ...engine.reporter import FAILURE_PREFIX, TaskFailure
from ...errors import FileError, SplitError
from ...io.compression import is_compressed
from ...io.reading import read_split
from ...model.plan import StockWayError
from ...model.split import Split
from ...system.signals import ENDINGS
from .outcome import JobOutcome, task_statuses

log = logging.getLogger(__name__)

# Hadoop decompresses files itself, and reports a damaged one without its name.
BAD_COMPRESSION = re.compile(
    r"unexpected end of|not a gzip|ZipException|DataFormatException|gzip stream|BZip2"
    r"|crc error|stream corrupted|bad block header|incorrect (header|data) check"
    r"|invalid (distance|code)",
    re.IGNORECASE,
)
NO_ROOM = re.compile(r"No space left on device|[Qq]uota.*exceeded|any valid local directory")
FATAL_SIGNALS = (*ENDINGS, signal.SIGKILL, signal.SIGABRT, signal.SIGSEGV)


def explain(
    outcome: JobOutcome, local_inputs: list[str], fetch_logs: Callable[[str], str] | None
) -> str | None:
    """Return why a job failed, or None if only the logs on the nodes could say.

    `fetch_logs` returns an application's logs. It is None if the cluster does not gather them.
    """
    if full := next(filter(NO_ROOM.search, outcome.errors), None):
        return full  # the JVM ran out of room, and its task saw only a broken pipe
    if outcome.failure:
        return str(outcome.failure)
    if any(map(BAD_COMPRESSION.search, outcome.errors)) and (damage := _find_damage(local_inputs)):
        return damage

    reported, killing = next(iter(outcome.errors), None), _killing(outcome.errors)
    if not (outcome.application_id and any("Task failed" in error for error in outcome.errors)):
        return killing or reported
    if fetch_logs:
        log.info("Fetching the logs of %s...", outcome.application_id)
        logs = fetch_logs(outcome.application_id)
        outcome.statuses |= task_statuses(logs)  # the client does not show a task's last attempt
        if cause := cause_in(logs.split("End of LogType:")):
            return cause
    # YARN's own reasons, such as a container out of memory, say enough.
    return reported if reported and "Container " in reported else killing


def _killing(errors: list[str]) -> str | None:
    for error in errors:
        status = re.search(r"subprocess failed with code (\d+)", error)
        if status and (number := int(status[1]) - 128) in FATAL_SIGNALS:
            return f"a task was killed by {signal.Signals(number).name}"
    return None


def cause_in(logs: Iterable[str]) -> str | None:
    """Return the clearest cause of failure in the tasks' logs."""
    broken = lesser = killing = None
    for text in logs:
        jvms = _line_with("Exception running child", text).rpartition(" : ")[2]
        if NO_ROOM.search(jvms):
            return jvms
        if cause := _reported_failure(text) or _line_with("mrhash: the bundle is for", text):
            if "BrokenPipeError" not in cause:  # or else the JVM may have failed first
                return cause
            broken = cause
        lesser = lesser or _damaged_split(text, jvms) or _python_traceback(text)
        killing = killing or _killing([jvms])
    return broken or lesser or killing


def reason_to_repeat(statuses: set[int], cause: str | None) -> str | None:
    """Return why a step should run again, if one of its tasks asked for that by its exit status."""
    for error in (StockWayError, SplitError):
        if error.status in statuses:
            is_told = cause and error.ENDING in cause
            return cause if is_told else f"a task exited with status {error.status}{error.ENDING}"
    return None


def _reported_failure(text: str) -> str | None:
    failure = TaskFailure.from_line(_line_with(FAILURE_PREFIX, text))
    return str(failure) if failure else None


def _damaged_split(text: str, error: str) -> str | None:
    split = re.search(r"Processing split: (.*):\d+\+\d+", text)
    if split and BAD_COMPRESSION.search(error):
        return f"cannot read {split[1]}: it is truncated or damaged ({error})"
    return None


def _python_traceback(text: str) -> str | None:
    """Return the traceback in the log of a task that ran the stock way."""
    _, heading, rest = text.partition("Traceback (most recent call last)")
    return f"a task failed:\n{heading}{rest.rstrip()}" if heading else None


def _line_with(marker: str, text: str) -> str:
    return next((line for line in text.splitlines() if marker in line), "")


def _find_damage(paths: list[str]) -> str | None:
    try:
        for path in filter(is_compressed, paths):
            for _ in read_split(Split(path)):
                pass
    except FileError as error:
        return str(error)
    return None
