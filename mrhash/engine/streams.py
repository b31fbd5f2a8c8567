"""Replaces a job's standard streams while the engine is calling it."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..model.job import Job
from . import printed
from .collect import Collector, LineWriter, Sink
from .counters import batched_counters
from .stdin import UnreadableStdin


@contextmanager
def collecting(job: Job, sink: Sink) -> Iterator[Collector]:
    """Lend the job a collector for what it yields, writes to `self.stdout` or prints."""
    collector, lines = Collector(sink), printed.current
    assert lines
    read = lines.next_read if isinstance(sink, LineWriter) else sink.codec.read
    streams = (job.stdin, job.stdout, job.stderr)
    job.sandbox(UnreadableStdin(), collector, job.stderr)
    try:
        with batched_counters(job), lines.going_to(collector.write, read):
            yield collector
    except SystemExit as stop:  # as in mrjob, a plain `sys.exit()` keeps what has been yielded
        if stop.code:
            raise
    finally:
        job.sandbox(*streams)
    collector.finish()
