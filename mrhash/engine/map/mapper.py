"""The map side: lines -> the job's mapper -> columns -> a table that combines -> packs."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from mrjob.protocol import BytesValueProtocol
from mrjob.py2 import to_unicode

from ...columns import arrays
from ...columns.rows import split_lines
from ...io import reading
from ...model.spec import TaskSpec
from ...model.stock import combiner_instance
from ...packs.format import Pack
from ...protocol import WordBlockProtocol
from ...skew import atoms, stragglers
from ...skew.stragglers import Work
from ...step import InputSplit
from .. import reporter
from ..collect import Collector, LineWriter, Sink
from ..combine import kernels, spill
from ..combine.folding import Folder
from ..combine.groups import call_for_each_key, pairs_from
from ..combine.table import Table, plain_kernel
from ..encode.codecs import Codec, protocol_of
from ..encode.protocols import StepCodecs
from ..ports import Port, Source
from ..streams import collecting
from .feed import NAME, Feed
from .sender import Sender


def run(job: Any, step_num: int, spec: TaskSpec, port: Port) -> None:
    step = job.steps()[step_num]
    codecs = StepCodecs(job, step_num, spec.plan.hadoop_lines)
    work = _work(job, step_num, spec, codecs, port)
    if stragglers.is_piece(spec):
        return stragglers.run_piece(job, work, spec, port)
    with _sink(job, step_num, spec, port, codecs) as sink, collecting(job, sink) as collector:
        collector.add_from(step["mapper_init"])
        if step["mapper_raw"]:
            with reporter.located(f"reading {job.options.args[-1]}"):
                collector.add_pairs(step["mapper_raw"](*job.options.args) or ())
        elif getattr(step, "mapper_split", None):
            for source in port.sources():
                with reporter.located(f"reading {source.name}"):
                    collector.add_batches(call_mapper_split(step, source, spec.plan.whole_files))
        else:
            _map_blocks(job, work, spec, port, codecs, collector)
        collector.add_from(step["mapper_final"])


def _map_blocks(
    job: Any, work: Work, spec: TaskSpec, port: Port, codecs: StepCodecs, collector: Collector
) -> None:
    """All the input, or as much as comes before a stop and then the remainder's results."""
    step, before = job.steps()[work.step_num], 0
    is_batched, protocol = getattr(step, "mapper_batch", None), protocol_of(codecs.input.read)
    blocks_of = partial(_blocks, protocol=protocol) if is_batched else _line_blocks
    feed = Feed(port, blocks_of, spec.plan.spans_files)
    pace = stragglers.pace_for(job, work, spec, port, lambda: feed.progress(pace.admitted - before))
    with reporter.located(feed):
        for block in feed:
            before = pace.admitted
            if not (is_batched and pace.should_stop(time.monotonic())):
                _map_block(step, codecs, block, collector, pace.admit)
            if pace.shares:
                break
    if pace.shares:
        remainder = feed.remainder(pace.admitted - before)
        stragglers.finish(job, work, pace, port, collector, lambda cutter: cutter.lines(remainder))


def _map_block(
    step: Any,
    codecs: StepCodecs,
    block: bytes,
    collector: Collector,
    admit: Callable[[Any], Any] = iter,
) -> None:
    codec = codecs.input
    if getattr(step, "mapper_batch", None):
        collector.add_batches(step.mapper_batch(_batch(block, protocol_of(codec.read))) or ())
    elif "mapper" in codecs.stages:
        collector.add_pairs(pairs_from(step["mapper"], admit(codec.read_block(block))))
    else:  # a later step with no mapper: its input is ready to shuffle
        collector.add_lines(block)


def _work(job: Any, step_num: int, spec: TaskSpec, codecs: StepCodecs, port: Port) -> Work:
    step = job.steps()[step_num]

    def process(atom: Iterator[Pack], collector: Collector) -> None:
        for pack in atom:
            variables = atoms.about_of(pack)
            with reporter.located(f"reading {variables.pop(NAME)}"):
                os.environ.update(variables)
                _map_block(step, codecs, atoms.text_of(pack), collector)

    if not spec.plan.shuffles:
        return Work("mapper", step_num, process, codecs.output("mapper"))
    return Work(
        "mapper",
        step_num,
        process,
        lambda emit: _table(job, *_first_kernel(step, spec, codecs, port), spec.table_bytes, emit),
    )


def _first_kernel(
    step: Any, spec: TaskSpec, codecs: StepCodecs, port: Port
) -> tuple[Codec, kernels.Kernel]:
    """For the table that the mapper's pairs go into."""
    codec = codecs.into("reducer" if spec.plan.combiner == "none" else "combiner")
    if spec.plan.model != "fold":
        return codec, plain_kernel(spec.plan.map_kernel, codec)
    folder = Folder(step.fold, codec)
    folder.keeps_states = folder.can_merge and port.carries_states
    return codec, folder.combine


def _line_blocks(source: Source) -> Iterator[bytes]:
    return reading.blocks(source.chunks, source.name)


def _text_chunks(source: Source) -> Iterator[bytes]:
    return reading.as_utf8_file(source.chunks, source.name) if source.starts_file else source.chunks


def call_mapper_split(step: Any, source: Source, whole_files: bool) -> Iterator[Any]:
    is_whole = source.starts_file and (source.ends_file or whole_files)
    blocks = reading.blocks(_text_chunks(source), source.name, breaks=b"\r")
    yield from (
        step.mapper_split(InputSplit(source.name, source.starts_file, is_whole), blocks) or ()
    )
    for _ in blocks:  # Hadoop fails a task that leaves input unread
        pass


def _blocks(source: Source, protocol: type | None) -> Iterator[bytes]:
    breaks = b"\r \t" if protocol is WordBlockProtocol else b"\r"
    return reading.blocks(_text_chunks(source), source.name, breaks)


def _batch(block: bytes, protocol: type | None) -> pa.Array:
    """What `mapper_batch` is called with."""
    if protocol is WordBlockProtocol:
        return arrays.from_offsets(np.array([0, len(block)]), block)
    lines = split_lines(reading.universal_newlines(block))
    return lines if protocol is BytesValueProtocol else _as_text(lines)


def _as_text(lines: pa.Array) -> pa.Array:
    try:
        return lines.cast(pa.string())
    except pa.ArrowInvalid:  # decode as mrjob does for `mapper`
        return pa.array(list(map(to_unicode, arrays.to_list(lines))), pa.string())


@contextmanager
def _sink(
    job: Any, step_num: int, spec: TaskSpec, port: Port, codecs: StepCodecs
) -> Iterator[Sink]:
    """Where the mapper's pairs go. It is emptied on the way out, unless the task is failing."""
    plan = spec.plan
    if plan.model == "map" or not port.partitions:
        yield LineWriter(codecs.output("mapper"), port.output)
        return

    sender = Sender(spec, port, codecs.into("reducer"))
    if plan.combiner == "none":
        first = _first_kernel(job.steps()[step_num], spec, codecs, port)
        tables = _table(job, *first, spec.table_bytes, sender.send)
    else:
        tables = _table_with_combiner(job, step_num, spec, codecs, sender)
    with tables as table:
        yield table
    if plan.model == "fold":
        sender.reach_every_reducer()
    sender.report(job.stderr)


@contextmanager
def _table(
    job: Any, codec: Codec, kernel: Any, budget: int, overflow: Callable[[pa.Table], None]
) -> Iterator[Table]:
    table = Table(codec, kernel, budget, overflow)
    yield table
    table.flush()
    reporter.count(job.stderr, "pauses in combining", table.pauses)


@contextmanager
def _table_with_combiner(
    job: Any, step_num: int, spec: TaskSpec, codecs: StepCodecs, sender: Sender
) -> Iterator[Table]:
    """A table that empties through the job's combiner into a second one, since keys may change.

    As in mrjob, the combiner has a job instance of its own, and is called once for each key, after
    the mapper has finished. So a full table is spilled, unless the kernel did the combiner's work.
    """
    plan, budget = spec.plan, spec.table_bytes // 2
    before, after = codecs.into("combiner"), codecs.into("reducer")
    runs = spill.Runs(before, plan.sort_values, budget, sender.port.spill_dir, plan.reverses_values)

    def is_combined(rows: pa.Table) -> bool:
        # A sum of floats may take several rows, which only a reducer that sums them may see.
        if plan.map_kernel == "sum" != plan.reduce_kernel and rows["value"].type == pa.float64():
            return False
        return plan.combiner == "kernel" and not runs.count and kernels.takes(plan.map_kernel, rows)

    def overflow(rows: pa.Table) -> None:
        (sender.send if is_combined(rows) else runs.spill)(rows)

    budget_before = spec.table_bytes if plan.combiner == "kernel" else budget
    table = Table(before, plain_kernel(plan.map_kernel, before), budget_before, overflow)
    yield table
    table.settle()
    reporter.count(job.stderr, "pauses in combining", table.pauses)
    last = table.drain()
    if last is not None and is_combined(last):
        pa.default_memory_pool().release_unused()
        sender.send(last)
        return

    ordered, last = runs.merged(last), None
    combiner_job = combiner_instance(job)
    step = combiner_job.steps()[step_num]
    with (
        reporter.located("in its combiner"),
        _table(job, after, plain_kernel("repeats", after), budget, sender.send) as combined,
        collecting(combiner_job, combined) as collector,
    ):
        collector.add_from(step["combiner_init"])
        collector.add_pairs(call_for_each_key(step["combiner"], ordered, before))
        collector.add_from(step["combiner_final"])
