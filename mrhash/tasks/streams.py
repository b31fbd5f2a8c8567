"""A job's standard streams while the engine is calling it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from .collect import Collector, Sink
from .counters import batched_counters
from .reporter import TaskStdout


@contextmanager
def collecting(job: Any, sink: Sink) -> Iterator[Collector]:
    """Lend the job a collector for its output."""
    collector = Collector(sink)
    spent_stdin = io.BytesIO()
    spent_stdin.close()  # input is read ahead, so reading more must fail rather than mislead
    streams = (job.stdin, job.stdout, job.stderr)
    job.sandbox(spent_stdin, collector, job.stderr)
    try:
        with batched_counters(job), redirect_stdout(TaskStdout(collector)):
            yield collector
    except SystemExit as stop:  # as in mrjob, a plain `sys.exit()` keeps what has been yielded
        if stop.code:
            raise
    finally:
        job.sandbox(*streams)
    collector.finish()
