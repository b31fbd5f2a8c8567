"""Sends a mapper's full tables as packs."""

from typing import BinaryIO

import numpy as np
import pyarrow as pa

from ...columns import arrays
from ...columns.rows import TEXT, make_rows, number_keys
from ...errors import MRHashError
from ...model.spec import DEFAULT_MEMORY, MB, RESIDENT_BYTES, TaskSpec
from ...packs import cutting, partition
from ...packs.format import Pack
from .. import reporter
from ..combine import spill
from ..combine.sorting import rank_keys
from ..encode.codecs import Codec
from ..ports import Port

# A task holds up to this many copies of a large value, and one more of a large key.
COPIES = 6


class PackSender:
    def __init__(self, spec: TaskSpec, port: Port, codec: Codec, copies: int = COPIES) -> None:
        self.packs = self.rows = 0
        self.port, self._codec = port, codec
        self._partitioner = spec.plan.partitioner
        self._pack_bytes = min(cutting.PACK_BYTES, spec.table_bytes // 4)
        if self._partitioner == "range":  # reducers merge these packs as they are
            self._pack_bytes = spill.slice_bytes(spec.table_bytes)
        # A task with less than the default memory may still carry as much as one with the default.
        self._room, self._copies = max(spec.memory, DEFAULT_MEMORY) - RESIDENT_BYTES, copies
        self._reached: set[int] = set()

    def send(self, rows: pa.Table, assign: partition.Partitioner | None = None) -> None:
        """Cut rows into packs and send them. `assign` replaces the plan's partitioner."""
        if arrays.is_large(rows):
            self._check_fits(rows)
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
        """Have the first mapper send an empty pack to each reducer that it has sent nothing.

        Hadoop throws away the output and counters of a reducer that had no input.
        """
        if self.port.number == 0:
            nothing = make_rows(pa.array([], TEXT), pa.array([], TEXT))
            for number in sorted(set(range(self.port.partitions)) - self._reached):
                self._send_pack(number, nothing)

    def report(self, stderr: BinaryIO) -> None:
        reporter.count(stderr, "packs", self.packs)
        reporter.count(stderr, "rows packed", self.rows)

    def _check_fits(self, row: pa.Table) -> None:
        needed = self._copies * (row.nbytes // MB) + row["key"].nbytes // MB
        if needed * MB > self._room:
            raise MRHashError(
                f"one key and its value take {row.nbytes // MB} MB once encoded, which is more "
                f"than a task can carry: raise --task-memory to {needed + RESIDENT_BYTES // MB}M"
            )

    def _send_pack(self, number: int, rows: pa.Table) -> None:
        self.port.send(Pack(number, self.port.number, self.packs, rows))
        self._reached.add(number)
        self.packs += 1
        self.rows += len(rows)
