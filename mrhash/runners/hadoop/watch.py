"""Telling the user when a task on YARN is split. It shows as a job of pieces, tagged with ours."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ...skew.job_state import ask
from ..cluster.outcome import JobOutcome

log = logging.getLogger(__name__)

POLL_SECONDS = 5


@contextmanager
def showing_splits(addresses: list[str], outcome: JobOutcome) -> Iterator[None]:
    """Log each new job of pieces that the resource managers report while the block runs."""
    has_ended, shown = threading.Event(), set()

    def watch() -> None:
        while not has_ended.wait(POLL_SECONDS):
            path = f"/ws/v1/cluster/apps?applicationTags={outcome.job_id}"
            answer: Any = ask(addresses, path) if outcome.application_id else None
            with suppress(TypeError, LookupError):
                for each in (each for each in answer["apps"]["app"] if each["id"] not in shown):
                    shown.add(each["id"])
                    log.info("  %s, as %s", each["name"].partition(": ")[2], each["id"])

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()
