"""Sending a mapper's full tables as packs."""

from typing import BinaryIO

import numpy as np
import pyarrow as pa

from ..errors import MRHashError
from ..packs import arrays, cutting, partition
from ..packs.format import Pack
from . import reporter, spill
from .codecs import Codec
from .ports import Port
from .rows import TEXT, make_rows, number_keys
from .sorting import rank_keys
from .spec import MB, RESIDENT_BYTES, TaskSpec

# A task holds up to this many copies of a large pair while it merges, decodes and writes them.
PAIR_COPIES, ALWAYS_ALLOWED_BYTES = 6, 64 * MB


class Sender:
    def __init__(self, spec: TaskSpec, port: Port, codec: Codec) -> None:
        self.packs = self.rows = 0
        self.port, self._codec = port, codec
        self._partitioner = spec.plan.partitioner
        self._pack_bytes = min(cutting.PACK_BYTES, spec.table_bytes // 4)
        if self._partitioner == "range":  # reducers merge these packs as they are
            self._pack_bytes = spill.slice_bytes(spec.table_bytes)
        self._largest = max((spec.memory - RESIDENT_BYTES) // PAIR_COPIES, ALWAYS_ALLOWED_BYTES)
        self._reached: set[int] = set()

    def send(self, rows: pa.Table, assign: partition.Partitioner | None = None) -> None:
        """`assign` takes the place of the plan's partitioner."""
        if arrays.is_large(rows) and rows.nbytes > self._largest + MB:
            raise MRHashError(
                f"a key and its value take {rows.nbytes // MB} MB as the job's protocol writes "
                f"them, and a task can carry {self._largest // MB} MB: raise --task-memory"
            )
        if self._partitioner == "range":  # the runner chooses each reducer's keys once it has all
            keys, key_of_row = rank_keys(rows, self._codec)
            partition_of_key = np.zeros(len(keys), np.int32)
        else:
            keys, key_of_row = number_keys(rows)
            keys = self._codec.key_text(keys)
            assign = assign or partition.PARTITIONERS[self._partitioner]
            partition_of_key = partition.assign(keys, self.port.partitions, assign)
        columns = rows.drop_columns("key").replace_schema_metadata()
        for piece in cutting.cut_packs(
            keys, partition_of_key, key_of_row, columns, self._pack_bytes
        ):
            self._send_pack(*piece)
        self.port.end_run()

    def reach_every_reducer(self) -> None:
        """Hadoop throws away the output and counters of a reducer that had no input."""
        if self.port.number == 0:
            nothing = make_rows(pa.array([], TEXT), pa.array([], TEXT))
            for number in sorted(set(range(self.port.partitions)) - self._reached):
                self._send_pack(number, nothing)

    def report(self, stderr: BinaryIO) -> None:
        reporter.count(stderr, "packs", self.packs)
        reporter.count(stderr, "rows packed", self.rows)

    def _send_pack(self, number: int, rows: pa.Table) -> None:
        self.port.send(Pack(number, self.port.number, self.packs, rows))
        self._reached.add(number)
        self.packs += 1
        self.rows += len(rows)
