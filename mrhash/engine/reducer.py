"""The reduce side: packs -> a table that folds or spills -> keys in order -> output lines."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from ..columns import arrays, order
from ..columns.rows import are_distinct
from ..model.spec import TaskSpec
from ..packs import cutting
from ..packs.format import Pack
from ..skew import stragglers
from ..skew.pace import Progress
from ..skew.stragglers import Work
from . import reporter
from .collect import Collector, LineWriter
from .combine import spill
from .combine.folding import Folder
from .combine.groups import Groups, call_for_each_key, decodable_slices, pairs_from
from .combine.sorting import sort_rows
from .combine.table import Table, plain_kernel
from .encode.codecs import Codec
from .encode.protocols import StepCodecs
from .ports import Port
from .streams import collecting


def run(job: Any, step_num: int, spec: TaskSpec, port: Port) -> None:
    plan, step = spec.plan, job.steps()[step_num]
    codecs = StepCodecs(job, step_num, plan.hadoop_lines)
    codec = codecs.into("reducer")

    def process(atom: Iterator[Pack], collector: Collector) -> None:
        collector.add_pairs(call_for_each_key(step["reducer"], (pack.rows for pack in atom), codec))

    work = Work("reducer", step_num, process, codecs.output("reducer"))
    if stragglers.is_piece(spec):
        return stragglers.run_piece(job, work, spec, port)
    folder = Folder(step.fold, codec) if plan.model == "fold" else None
    is_resorted = plan.sort_values or plan.reverses_values
    runs = None if is_resorted else port.sorted_runs(spill.FAN_IN, spec.table_bytes)
    if runs is not None:
        tables, row_count = spill.merge(runs, codec, by_value=False), port.expected_rows()
    else:
        tables, row_count = _gather(job, spec, port, codec, folder)

    writer = LineWriter(codecs.output("reducer"), port.output)
    with collecting(job, writer) as collector:
        collector.add_from(step["reducer_init"])
        if folder:
            _write_folds(folder, tables, plan.sort_keys, codec, writer, collector)
        else:
            groups = Groups(tables, codec)
            pace = stragglers.pace_for(job, work, spec, port, partial(_progress, groups, row_count))
            collector.add_pairs(pairs_from(step["reducer"], pace.admit(groups)))
            if pace.shares:
                rest = groups.remainder()
                stragglers.finish(
                    job, work, pace, port, collector, lambda cutter: cutter.keys(rest, codec)
                )
        collector.add_from(step["reducer_final"])


def _progress(groups: Groups, row_count: float) -> Progress:
    done = groups.rows_done
    return Progress(done * groups.row_bytes, max(row_count - done, 0) * groups.row_bytes)


def _gather(
    job: Any, spec: TaskSpec, port: Port, codec: Codec, folder: Folder | None
) -> tuple[Iterator[pa.Table], float]:
    """Take in all the packs, and return their rows in key order, with how many those are.

    A fold's rows that fit in memory come as one table, unsorted: combining them first is cheaper.
    """
    runs = spill.Runs.for_task(codec, spec, port.spill_dir)

    def overflow(rows: pa.Table) -> None:
        runs.spill(rows)
        if folder and not folder.can_merge:
            # A second state for a key could not be merged with the spilled one. From here on the
            # values are only grouped, and the fold resumes over them at the end.
            folder.keeps_states = False

    kernel = folder.combine if folder else plain_kernel(spec.plan.reduce_kernel, codec)
    table = Table(codec, kernel, spec.table_bytes, overflow, eager=True)
    for received in port.receive():
        if isinstance(received, Pack):
            table.add_rows(cutting.expand_keys(received.rows))
        else:
            table.add_lines(received)

    rows = table.drain()
    reporter.count(job.stderr, "spills", runs.count)
    is_whole = folder and rows is not None and not runs.count and not spec.plan.reverses_values
    return iter([rows]) if is_whole else runs.merged(rows), runs.rows + len(rows or ())


def _write_folds(
    folder: Folder,
    tables: Iterator[pa.Table],
    sort_keys: bool,
    codec: Codec,
    writer: LineWriter,
    collector: Collector,
) -> None:
    """Write results straight from the kernel's columns for as long as it takes the rows."""

    def write_columns(results: pa.Table) -> None:
        collector.finish()
        for rows in decodable_slices([results]):
            values = arrays.whole(rows[folder.result_column])
            if type(writer.codec) is type(codec):
                writer.add_columns(arrays.whole(rows["key"]), values)
            else:
                keys, _ = codec.decode(rows, np.arange(len(rows)))
                collector.add_pairs(zip(keys, arrays.to_list(values)))

    last_key: list[pa.Table] = []  # held back, because its rows may go on in the next slice
    rows = next(tables, None)
    while rows is not None:
        if arrays.is_large(rows):  # the kernels would copy it too often
            tables, rows = chain(last_key, iter([rows]), tables), None
            collector.add_pairs(folder.write(tables))
            return
        rows = codec.concat([*last_key, codec.encoded(rows, "key")])
        combined = folder.vectorised(rows)
        if combined is None or not folder.result_column:
            first = sort_rows(rows if combined is None else combined, codec, by_value=False)
            collector.add_pairs(folder.write(chain([first], tables)))
            return
        rows = next(tables, None)
        has_remainders = not are_distinct(combined)  # which follow a rounded sum of floats
        if sort_keys or has_remainders or rows is not None:
            combined = combined.take(order.by_bytes(combined["key"]))
        results, end = combined, len(combined) - 1
        if has_remainders:
            starts = order.run_starts(combined["key"])
            results, end = combined.take(starts[:-1]), int(starts[-2])
        write_columns(results.slice(0, len(results) - (rows is not None)))
        last_key = [combined.slice(end)]
