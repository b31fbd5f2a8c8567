"""The class that `mrhash run` puts in the place of mrjob's `MRJob`."""

import errno
import logging
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mrjob.util import log_to_stream
from yaml import YAMLError

from ..engine.counters import COUNTER_BATCH, CounterBatch
from ..engine.reporter import is_from_users_code
from ..errors import NO_ROOM, FoldError, MRHashError
from ..folds import is_fold
from ..model import job as job_model
from ..model import spec
from ..model.job import JobContext
from ..model.record import ComparisonSide, RunRecord, title_of
from ..model.stock import STEP_METHODS, StockJob
from ..shipping import entry
from ..step import MRStep, extras
from ..system.signals import ending_by_exit
from . import loading
from .mrjob_base import JobWithOurRunners
lazy from ..report import page
lazy from ..runners.emr.lifecycle import end_lease
lazy from ..task.main import run_task

log = logging.getLogger(__name__)


class UnchangedJob(JobWithOurRunners):
    """mrjob's `MRJob` on the hash engine, with no public name that mrjob's lacks.

    So a job that was written for mrjob may have any attribute or method of its own.
    """

    _mrhash_counters: CounterBatch | None = None
    _mrhash_has_launched = False  # whether any job in this process has made a runner

    @classmethod
    def run(cls) -> None:
        if not loading.waiting or loading.waiting.wants(cls):
            super().run()

    def execute(self) -> None:
        if loading.waiting:
            return loading.waiting.offer(self)
        entry.executions[type(self).__module__, type(self).__qualname__] += 1
        super().execute()

    def make_runner(self) -> Any:
        if loading.waiting:
            loading.waiting.refuse_to_launch()
        UnchangedJob._mrhash_has_launched = True
        return super().make_runner()

    def steps(self) -> list[Any]:
        fold = getattr(self, "FOLD", None)  # only a job that imports mrhash can have a real one
        return steps_with(self, fold if is_fold(fold) else None, None)

    def load_args(self, args: list[str]) -> None:
        super().load_args(args)
        title = title_of(os.path.basename(sys.argv[0]), self.options.args)
        report_path = getattr(self.options, "mrhash_report", None)
        lease = side.lease_path if (side := ComparisonSide.current()) else None
        if job_model.task_jobs is not None:
            job_model.task_jobs.append(self)
        self._mrhash = JobContext(list(args), RunRecord(title), lease, report_path)

    @classmethod
    def set_up_logging(cls, quiet: bool = False, verbose: bool = False, stream: Any = None) -> None:
        super().set_up_logging(quiet=quiet, verbose=verbose, stream=stream)
        if quiet:  # even a quiet job says why it failed
            for name in ("mrhash", "mrjob.job"):
                log_to_stream(name, stream, level=logging.ERROR)
        else:
            log_to_stream("mrhash", stream, debug=verbose)

    def run_job(self) -> None:
        """Run the job as mrjob does, and end any failure of ours with one line and a status."""
        if (side := ComparisonSide.current()) and side.name.startswith("end"):
            return end_lease_of(self, has_failed=side.name == "end after failure")
        try:
            with ending_by_exit(), _recorded(self):
                super().run_job()
        except MRHashError as error:
            log.error("mrhash: %s", error)
            sys.exit(error.status)
        except KeyboardInterrupt:
            log.error("mrhash: interrupted")
            sys.exit(128 + signal.SIGINT)
        except (OSError, YAMLError) as error:
            if is_from_users_code(error):
                raise
            if getattr(error, "errno", None) in (errno.EPIPE, *NO_ROOM):
                discard_stdout()
            if isinstance(error, BrokenPipeError):  # as with `| head`
                sys.exit(128 + signal.SIGPIPE)
            log.error("mrhash: %s", error)
            sys.exit(1)

    def run_mapper(self, step_num: int = 0) -> None:
        if not _run_on_engine(self, step_num, "mapper"):
            super().run_mapper(step_num)

    def run_reducer(self, step_num: int = 0) -> None:
        if not _run_on_engine(self, step_num, "reducer"):
            super().run_reducer(step_num)

    def increment_counter(self, group: Any, counter: Any, amount: int = 1) -> None:
        batch = self._mrhash_counters
        if batch is None or not (type(group) is type(counter) is str and type(amount) is int):
            super().increment_counter(group, counter, amount)
            return
        batch.counts[group, counter] += amount
        batch.increments += 1
        if batch.increments >= COUNTER_BATCH:
            batch.send()


def steps_with(job: UnchangedJob, fold: Any, mapper_batch: Any) -> list[Any]:
    """Return mrjob's default steps for a job, with its fold and its batch mapper added."""
    stock_steps = super(UnchangedJob, job).steps()
    if type(job).mapper is not StockJob.mapper:
        mapper_batch = None
    if fold is None and mapper_batch is None:
        return list(stock_steps)
    if fold is not None and not is_fold(fold):
        raise FoldError(
            f"{type(job).__name__}.FOLD is {fold!r}, which is not a fold: use one from "
            "mrhash.folds or a subclass of mrhash.Fold, or give the attribute another name"
        )
    kwargs = {
        name: stock[name]
        for stock in stock_steps[:1]
        for name in STEP_METHODS
        if getattr(type(job), name) is not getattr(StockJob, name)
    }
    return [MRStep(fold=fold, mapper_batch=mapper_batch, **kwargs)]


def _run_on_engine(job: UnchangedJob, step_num: int, role: str) -> bool:
    """Run a task on the hash engine. Return False if it is for mrjob to run."""
    if loading.waiting:  # the script has called it directly
        loading.waiting.has_run = True
    if path := os.environ.pop(spec.VARIABLE, None):  # popped, so that no child inherits it
        task = spec.TaskSpec.load(path)
    elif (
        role == "mapper"
        and not job.options.args
        and any(extras(step).mapper_batch for step in job.steps()[step_num:][:1])
    ):
        task = spec.TaskSpec(spec.Plan("map", "plain lines, from whole batches"))
    else:
        return False
    run_task(job, step_num, role, task)
    return True


@contextmanager
def _recorded(job: UnchangedJob) -> Iterator[None]:
    """Write the report, or the record that a comparison asks for, however the job ends."""
    side, started = ComparisonSide.current(), time.time()
    path, run = job._mrhash.report_path, job._mrhash.run
    if side:  # it compares what each side prints
        job.options.output_dir = job.options.step_output_dir = None
        job.options.cat_output = True
    if path:
        page.check_destination(path)
    run.has_failed = True
    try:
        yield
        run.has_failed = False
    finally:
        run.seconds = time.time() - started - run.reporting_seconds
        if side:
            run.save(side.record_path)
        if path:
            page.write(path, run)


def end_lease_of(job: UnchangedJob, has_failed: bool) -> None:
    """End the EMR cluster that a job has been sharing, if one was started."""
    lease, job._mrhash.lease = job._mrhash.lease, None
    if lease and lease.exists():
        end_lease(job, lease, has_failed)


def discard_stdout() -> None:
    """Point stdout at nothing, so that Python does not fail to flush it again on the way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
