"""The reduce side: packs -> a table that folds or spills -> keys in order -> output lines."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa

from ..columns import arrays, order
from ..columns.rows import are_distinct
from ..model.job import Job
from ..model.spec import TaskSpec
from ..packs import cutting
from ..packs.format import Pack
from . import reporter
from .collect import Collector, LineWriter
from .combine import spill
from .combine.folding import FoldRunner
from .combine.groups import KeyGroups, decodable_slices, pairs_from
from .combine.sorting import sort_rows
from .combine.table import CombiningTable, plain_kernel
from .encode.codecs import Codec
from .encode.protocols import StepCodecs
from .hooks import Supervisor, TaskProgress
from .ports import Port
from .streams import collecting


class ReduceTask:
    """One reducer of a job's step."""

    def __init__(self, job: Job, step_num: int, spec: TaskSpec, port: Port) -> None:
        self.job, self.step_num, self.spec, self.port = job, step_num, spec, port
        self.step = job.steps()[step_num]
        self.codecs = StepCodecs(job, step_num, spec.plan.hadoop_lines)
        self.codec = self.codecs.into("reducer")

    def run(self, supervisor: Supervisor[Iterator[pa.Table]]) -> None:
        plan, step, port = self.spec.plan, self.step, self.port
        fold_runner = FoldRunner(step.fold, self.codec) if plan.model == "fold" else None
        is_resorted = plan.sort_values or plan.reverses_values
        runs = None if is_resorted else port.sorted_runs(spill.FAN_IN, self.spec.table_bytes)
        if runs is not None:
            tables, row_count = spill.merge(runs, self.codec, by_value=False), port.expected_rows()
        else:
            tables, row_count = self._gather(fold_runner)

        writer = LineWriter(self.codecs.output("reducer"), port.output)
        with collecting(self.job, writer) as collector:
            collector.add_from(step["reducer_init"])
            if fold_runner:
                _write_folds(fold_runner, tables, plan.sort_keys, self.codec, writer, collector)
            else:
                groups = KeyGroups(tables, self.codec)
                gate = supervisor.watch(partial(_progress, groups, row_count))
                collector.add_pairs(pairs_from(step["reducer"], gate.admit(groups)))
                if gate.has_stopped:
                    supervisor.finish(groups.remainder(), collector)
            collector.add_from(step["reducer_final"])

    def _gather(self, fold_runner: FoldRunner | None) -> tuple[Iterator[pa.Table], float]:
        """Take in all the packs, and return their rows in key order, with how many those are.

        A fold's rows come as one unsorted table if they fit, since it is cheaper to combine first.
        """
        spec, port, codec = self.spec, self.port, self.codec
        runs = spill.SpilledRuns.for_task(codec, spec, port.spill_dir)

        def overflow(rows: pa.Table) -> None:
            runs.spill(rows)
            if fold_runner and not fold_runner.can_merge:
                # A second state for a key could not be merged with the spilled one. From now on
                # values are only grouped, and the fold resumes over them at the end.
                fold_runner.keeps_states = False

        kernel = (
            fold_runner.combine if fold_runner else plain_kernel(spec.plan.reduce_kernel, codec)
        )
        table = CombiningTable(codec, kernel, spec.table_bytes, overflow, eager=True)
        for received in port.receive():
            if isinstance(received, Pack):
                table.add_rows(cutting.expand_keys(received.rows))
            else:
                table.add_lines(received)

        rows = table.drain()
        reporter.count(self.job.stderr, "spills", runs.count)
        if fold_runner and rows is not None and not (runs.count or spec.plan.reverses_values):
            return iter([rows]), len(rows)
        return runs.merged(rows), runs.rows + len(rows or ())


def _progress(groups: KeyGroups, row_count: float) -> TaskProgress:
    done = groups.rows_done
    return TaskProgress(done * groups.row_bytes, max(row_count - done, 0) * groups.row_bytes)


def _write_folds(
    fold_runner: FoldRunner,
    tables: Iterator[pa.Table],
    sort_keys: bool,
    codec: Codec,
    writer: LineWriter,
    collector: Collector,
) -> None:
    """Write a fold's results, straight from its kernel's columns while the kernel can be used."""

    def write_columns(results: pa.Table) -> None:
        collector.finish()
        for rows in decodable_slices([results]):
            values = arrays.whole(rows[fold_runner.result_column])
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
            collector.add_pairs(fold_runner.write(tables))
            return
        rows = codec.concat([*last_key, codec.encoded(rows, "key")])
        combined = fold_runner.vectorised(rows)
        if combined is None or not fold_runner.result_column:
            first = sort_rows(rows if combined is None else combined, codec, by_value=False)
            collector.add_pairs(fold_runner.write(chain([first], tables)))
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
