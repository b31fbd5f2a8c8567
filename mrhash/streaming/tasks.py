"""Runs the tasks of a streaming command.

A mapper counts the lines that its program prints, and sends each distinct one once. A reducer
sorts those, and repeats each as it writes them to the user's reducer.
"""

import bz2
import gzip
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from ..columns import arrays, order
from ..columns.rows import line_bounds, make_rows, number_keys, with_column
from ..engine import reporter
from ..engine.combine import kernels, spill
from ..engine.combine.groups import decodable_slices
from ..engine.combine.table import CombiningTable
from ..engine.encode.codecs import Codec
from ..engine.map.sender import PackSender
from ..engine.ports import Port
from ..io import reading
from ..model.spec import TaskSpec
from ..packs import cutting, partition
from ..packs.format import Pack
from . import aggregate, keyfields
from .config import KEY_SEPARATOR, OUTPUT_SEPARATOR, REDUCER_SEPARATOR, StreamingConfig
from .lines import Spans, as_output, key_rule, repeated_lines
from .program import UserProgram

ONE = pa.scalar(1, pa.int64())
LINE_COPIES = 9  # a task holds about this many copies of a huge line, as it splits and joins it
COMPRESSORS: Any = {".gz": partial(gzip.open, compresslevel=6), ".bz2": bz2.open}


class StreamTask:
    """One mapper or reducer task, which passes its rows through the user's program."""

    def __init__(self, stderr: BinaryIO, spec: TaskSpec, port: Port) -> None:
        self._stderr, self._spec, self._port = stderr, spec, port
        self._config = config = StreamingConfig(**spec.plan.details)
        self._codec = Codec(None, None)  # type: ignore[arg-type]  # the rows are text throughout
        self._key_separator = config.separator(KEY_SEPARATOR)
        self._sort_specs = config.sort_specs if spec.plan.shuffles else []

    def run(self, role: str) -> None:
        if role == "reducer":
            self._write(self._reduced())
        elif self._spec.plan.shuffles:
            self._pack(self._mapped())
        else:
            self._write(as_output(self._config, self._mapped(), "map"))

    # The map side

    def _mapped(self) -> Iterator[bytes]:
        """Yield what the user's mapper prints, running it once for each input."""
        program = UserProgram(self._config, "mapper", self._stderr)
        for source in self._port.sources():
            with reporter.located(f"reading {source.name}"):
                lines = reading.hadoop_input(source.chunks, source.name, source.starts_file)
                # Hadoop has made lines of its input already, and the mapper can read it directly.
                yield from program.run(lines if source.descriptor is None else source.descriptor)

    def _pack(self, blocks: Iterator[bytes]) -> None:
        """Count the lines in the blocks, and send each distinct one to its partition."""
        sender, rule = (
            PackSender(self._spec, self._port, self._codec, LINE_COPIES),
            key_rule(self._config, "map"),
        )
        assign: partition.Partitioner = partition.PARTITIONERS["hadoop"]
        if (specs := self._config.partition_specs) is not None:
            assign = partial(keyfields.partitions, specs=specs, separator=self._key_separator)

        def send(lines: pa.Table) -> None:
            keys, values = rule.split(Spans.of_array(arrays.whole(lines["key"])))
            rows = make_rows(keys, values, lines["count"])
            del lines, keys, values
            if self._spec.plan.combiner == "none":
                return sender.send(rows, assign)
            keys, key_of_row = number_keys(rows)
            numbers = partition.assign(keys, self._port.partitions, assign).take(key_of_row)
            for number, chosen in order.groups(numbers):
                combined = self._combined(rows.take(chosen))
                for some in arrays.in_batches(combined, self._spec.table_bytes // 8):
                    sender.send(some, lambda keys, _, number=number: np.full(len(keys), number))  # type: ignore[misc]

        table = CombiningTable(self._codec, kernels.repeats, self._spec.table_bytes * 3 // 4, send)
        with closing(blocks):  # type: ignore[type-var]
            for block in blocks:
                starts, ends = line_bounds(block)
                table.add_columns(arrays.views(block, starts, ends - starts), ONE)
        table.flush()
        sender.report(self._stderr)

    def _combined(self, rows: pa.Table) -> Iterator[pa.Table]:
        """Return the combiner's output for the rows of one partition.

        As in Hadoop, that output stays in the partition, whatever its keys are.
        """
        ordered = self._restored(self._runs().merged(self._sortable(rows)))
        if not self._config.combiner:
            return map(aggregate.combine, decodable_slices(ordered))
        blocks = UserProgram(self._config, "combiner", self._stderr).run(self._as_input(ordered))
        rule = key_rule(self._config, "reduce")
        return (make_rows(*rule.split(Spans.of_lines(block))) for block in blocks)

    # The reduce side

    def _reduced(self) -> Iterator[bytes]:
        """Sort the packs that arrive, and return the output of the user's reducer."""
        runs = self._runs()
        table = CombiningTable(
            self._codec, kernels.repeats, self._spec.table_bytes, runs.spill, eager=True
        )
        for pack in self._port.receive():
            assert isinstance(pack, Pack)
            table.add_rows(self._sortable(pack.rows))
        last = table.drain()
        reporter.count(self._stderr, "spills", runs.count)
        is_empty = last is None and not runs.count
        ordered, last = self._restored(runs.merged(last)), None

        separator = self._config.separator(OUTPUT_SEPARATOR)
        if self._config.reducer is None:
            return repeated_lines(ordered, separator)
        if self._config.reducer == "aggregate":
            return aggregate.reduce(ordered, separator)
        # Hadoop runs a reducer that has no input, but throws away all that it says.
        program = UserProgram(self._config, "reducer", None if is_empty else self._stderr)
        blocks = (block for block in program.run(self._as_input(ordered)) if not is_empty)
        return as_output(self._config, blocks, "reduce")

    def _runs(self) -> spill.SpilledRuns:
        return spill.SpilledRuns.for_task(self._codec, self._spec, self._port.spill_dir)

    def _sortable(self, rows: pa.Table) -> pa.Table:
        """Return the rows with keys whose byte order is the order that the command asks for."""
        if not self._sort_specs:
            return cutting.expand_keys(rows)
        keys = arrays.whole(rows["key"])
        is_shared = isinstance(keys, pa.DictionaryArray)
        pieces = decodable_slices([pa.table({"": keys.dictionary if is_shared else keys})])
        texts = pa.concat_arrays(
            [
                keyfields.sortable(arrays.whole(piece[0]), self._sort_specs, self._key_separator)
                for piece in pieces
            ]
        )
        return with_column(rows, "key", texts.take(keys.indices) if is_shared else texts)

    def _restored(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        return map(keyfields.restored, decodable_slices(tables)) if self._sort_specs else tables

    def _as_input(self, tables: Iterator[pa.Table]) -> Iterator[bytes]:
        return repeated_lines(tables, self._config.separator(REDUCER_SEPARATOR))

    def _write(self, blocks: Iterable[bytes]) -> None:
        """Write the task's output, and compress it if asked to. On a cluster Hadoop does that."""
        if self._spec.files and (suffix := self._config.suffix):
            self._port.output = COMPRESSORS[suffix](self._spec.files.output_path + suffix, "wb")
        for block in blocks:
            self._port.output.write(block)
