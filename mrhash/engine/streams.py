"""Replaces a job's standard streams while the engine is calling it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..model.job import Job
from . import printed
from .collect import Collector, LineWriter, Sink
from .counters import batched_counters
from .stdin import UnreadableStdin


class JobStdout(io.RawIOBase):
    """Stands for `job.stdout`. Only the task's own thread writes straight to the collector."""

    def __init__(self, collector: Collector, lines: printed.PrintBuffer) -> None:
        self._collector, self._lines = collector, lines

    def writable(self) -> bool:
        return self._lines.writable()

    def fileno(self) -> int:
        return self._lines.fileno()

    def close(self) -> None:
        """Stay open, whatever becomes of a stream that the job has put on top."""

    def write(self, content: Any) -> int:
        return (self._collector if self._lines.is_owner() else self._lines).write(content)


@contextmanager
def collecting(job: Job, sink: Sink) -> Iterator[Collector]:
    """Lend the job a collector for what it yields, writes to `self.stdout` or prints."""
    collector, lines = Collector(sink), printed.current
    assert lines
    read = lines.next_read if isinstance(sink, LineWriter) else sink.codec.read
    streams = (job.stdin, job.stdout, job.stderr)
    job.sandbox(UnreadableStdin(), JobStdout(collector, lines), job.stderr)
    try:
        with batched_counters(job), lines.going_to(collector.write, read):
            yield collector
    except SystemExit as stop:  # as in mrjob, a plain `sys.exit()` keeps what has been yielded
        if stop.code:
            raise
    finally:
        job.sandbox(*streams)
    collector.finish()
