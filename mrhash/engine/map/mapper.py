"""The map side: lines -> the job's mapper -> columns -> a table that combines -> packs."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import pyarrow as pa

from ...io import reading
from ...io.formats.base import format_for
from ...io.formats.lines import ByteLines
from ...model.job import Job
from ...model.spec import TaskSpec
from ...model.stock import combiner_instance
from ...step import InputSplit, extras
from .. import reporter
from ..collect import Collector, LineWriter, Sink
from ..combine import kernels, spill
from ..combine.folding import FoldRunner
from ..combine.groups import call_for_each_key, pairs_from
from ..combine.table import CombiningTable, plain_kernel
from ..encode.codecs import Codec, protocol_of
from ..encode.protocols import StepCodecs
from ..hooks import Supervisor
from ..ports import InputSource, Port
from ..streams import collecting
from .feed import BlockFeed
from .sender import PackSender

type NamedBlocks = Iterator[tuple[bytes, str]]
type Emit = Callable[[pa.Table], None]


class MapTask:
    """One mapper of a job's step."""

    def __init__(self, job: Job, step_num: int, spec: TaskSpec, port: Port) -> None:
        self.job, self.step_num, self.spec, self.port = job, step_num, spec, port
        self.step = job.steps()[step_num]
        self.codecs = StepCodecs(job, step_num, spec.plan.hadoop_lines)
        self._mapper_batch = extras(self.step).mapper_batch
        self._format = format_for(protocol_of(self.codecs.input.read))

    def run(self, supervisor: Supervisor[NamedBlocks]) -> None:
        job, step = self.job, self.step
        with self._sink() as sink, collecting(job, sink) as collector:
            collector.add_from(step["mapper_init"])
            if step["mapper_raw"]:
                with reporter.located(f"reading {job.options.args[-1]}"):
                    collector.add_pairs(step["mapper_raw"](*job.options.args) or ())
            elif extras(step).mapper_split:
                for source in self.port.sources():
                    with reporter.located(f"reading {source.name}"):
                        collector.add_batches(call_mapper_split(step, source, self.spec))
            else:
                self._map_blocks(supervisor, collector)
            collector.add_from(step["mapper_final"])

    def _map_blocks(self, supervisor: Supervisor[NamedBlocks], collector: Collector) -> None:
        """Map all the input. If the task is stopped, its supervisor sees to the rest."""
        feed, before = BlockFeed(self.port, self._blocks, self.spec.plan.spans_files), 0
        gate = supervisor.watch(lambda: feed.progress(gate.admitted - before))
        with reporter.located(feed):
            for block in feed:
                before = gate.admitted
                if not (self._mapper_batch and gate.should_stop()):
                    self.map_block(block, collector, gate.admit)
                if gate.has_stopped:
                    break
        if gate.has_stopped:
            supervisor.finish(feed.remainder(gate.admitted - before), collector)

    def _blocks(self, source: InputSource) -> Iterator[bytes]:
        if self._mapper_batch:
            return self._format.blocks(source.chunks, source.name, source.starts_file)
        return reading.blocks(source.chunks, source.name)

    def map_block(
        self, block: bytes, collector: Collector, admit: Callable[[Any], Any] = iter
    ) -> None:
        """Call the job's mapper on one block of input, and collect what it yields."""
        if self._mapper_batch:
            collector.add_batches(self._mapper_batch(self._format.batch(block)) or ())
        elif "mapper" in self.codecs.stages:
            records = admit(self.codecs.input.read_block(block))
            collector.add_pairs(pairs_from(self.step["mapper"], records))
        else:  # a later step with no mapper: its input is ready to shuffle
            collector.add_lines(block)

    @contextmanager
    def _sink(self) -> Iterator[Sink]:
        """Open the sink for the mapper's pairs, and empty it at the end unless the task fails."""
        plan = self.spec.plan
        if not (plan.shuffles and self.port.partitions):
            yield LineWriter(self.codecs.output("mapper"), self.port.output)
            return
        sender = PackSender(self.spec, self.port, self.codecs.into("reducer"))
        opened = self.table if plan.combiner == "none" else self._table_with_combiner
        with opened(sender.send) as table:
            yield table
        if plan.model == "fold":
            sender.reach_every_reducer()
        sender.report(self.job.stderr)

    def table(self, emit: Emit) -> AbstractContextManager[CombiningTable]:
        """Open a table for the mapper's pairs. It passes its rows to `emit` whenever it is full."""
        plan = self.spec.plan
        codec = self.codecs.into("reducer" if plan.combiner == "none" else "combiner")
        if plan.model == "fold":
            fold_runner = FoldRunner(self.step.fold, codec)
            fold_runner.keeps_states = fold_runner.can_merge and self.port.carries_states
            return _table(self.job, codec, fold_runner.combine, self.spec.table_bytes, emit)
        kernel = plain_kernel(plan.map_kernel, codec)
        return _table(self.job, codec, kernel, self.spec.table_bytes, emit)

    @contextmanager
    def _table_with_combiner(self, emit: Emit) -> Iterator[CombiningTable]:
        """Open a table that empties through the job's combiner, whose keys go into a second one.

        As in mrjob, the combiner has its own instance of the job, and is called once for each key
        after the mapper ends. So a full table is spilled, unless the kernel has combined it.
        """
        job, spec = self.job, self.spec
        plan, budget = spec.plan, spec.table_bytes // 2
        before, after = self.codecs.into("combiner"), self.codecs.into("reducer")
        runs = spill.SpilledRuns(
            before, plan.sort_values, budget, self.port.spill_dir, plan.reverses_values
        )

        def is_combined(rows: pa.Table) -> bool:
            # A sum of floats may take several rows, so the reducer has to be one that adds them.
            if (
                plan.map_kernel == "sum" != plan.reduce_kernel
                and rows["value"].type == pa.float64()
            ):
                return False
            return (
                plan.combiner == "kernel"
                and not runs.count
                and kernels.takes(plan.map_kernel, rows)
            )

        def overflow(rows: pa.Table) -> None:
            (emit if is_combined(rows) else runs.spill)(rows)

        budget_before = spec.table_bytes if plan.combiner == "kernel" else budget
        table = CombiningTable(
            before, plain_kernel(plan.map_kernel, before), budget_before, overflow
        )
        yield table
        table.settle()
        reporter.count(job.stderr, "pauses in combining", table.pauses)
        last = table.drain()
        if last is not None and is_combined(last):
            pa.default_memory_pool().release_unused()
            emit(last)
            return

        ordered, last = runs.merged(last), None
        combiner_job = combiner_instance(job)
        step = combiner_job.steps()[self.step_num]
        with (
            reporter.located("in its combiner"),
            _table(job, after, plain_kernel("repeats", after), budget, emit) as combined,
            collecting(combiner_job, combined) as collector,
        ):
            collector.add_from(step["combiner_init"])
            collector.add_pairs(call_for_each_key(step["combiner"], ordered, before))
            collector.add_from(step["combiner_final"])


def call_mapper_split(step: Any, source: InputSource, spec: TaskSpec) -> Iterator[Any]:
    """Yield what a step's `mapper_split` yields for one source."""
    is_whole = source.starts_file and (source.ends_file or spec.plan.whole_files)
    split = InputSplit(source.name, source.starts_file, is_whole)
    blocks = ByteLines().blocks(source.chunks, source.name, source.starts_file)
    yield from step.mapper_split(split, blocks) or ()
    for _ in blocks:  # Hadoop fails a task that leaves input unread
        pass


@contextmanager
def _table(
    job: Job, codec: Codec, kernel: kernels.Kernel, budget: int, emit: Emit
) -> Iterator[CombiningTable]:
    table = CombiningTable(codec, kernel, budget, emit)
    yield table
    table.flush()
    reporter.count(job.stderr, "pauses in combining", table.pauses)
