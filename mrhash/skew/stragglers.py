"""Supervises a task that may be split: the straggler itself, or one of its pieces."""

import io
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain, groupby
from typing import Any, BinaryIO

import pyarrow as pa

from ..engine import reporter
from ..engine.collect import Collector, LineWriter, Sink
from ..engine.combine.groups import call_for_each_key
from ..engine.encode.codecs import Codec
from ..engine.hooks import TaskProgress
from ..engine.map.mapper import MapTask, NamedBlocks
from ..engine.ports import Port, RecordPort
from ..engine.reducer import ReduceTask
from ..engine.streams import collecting
from ..errors import MRHashError, PackError
from ..model.record import TaskRecord
from ..model.spec import PIECE_VARIABLE, TaskSpec, jobconf
from ..packs.format import Pack
from . import atoms
from .on_machine import LocalPieceRunner
from .pace import PieceRunner, SpeedGate
lazy from .job_state import YarnJobState
lazy from .on_yarn import YarnPieceRunner
lazy from .whole import confirm, why_whole

ORPHAN_CHECK_SECONDS = 10
# A piece is given these, so that its mapper sees what the straggler's would have seen.
INPUT_VARIABLES = [
    f"{prefix}map_input_{name}"
    for prefix in ("mapreduce_", "")
    for name in ("file", "start", "length")
]
INPUT_NAME = "mrhash_input_name"


class TaskSplitter[Task: MapTask | ReduceTask, Remainder](ABC):
    """The engine's `Supervisor`. It has pieces do the remainder of a task that is too slow."""

    role: str

    def __init__(self, task: Task) -> None:
        self.task = task

    @abstractmethod
    def _cut(self, remainder: Remainder, cutter: atoms.AtomCutter) -> Iterator[Pack]:
        """Yield the remainder as the frames of numbered atoms."""

    @abstractmethod
    def _process(self, atom: Iterator[Pack], collector: Collector) -> None:
        """Call the job's mapper or reducer on one atom."""

    def _sink(self, results: _Results) -> AbstractContextManager[Sink]:
        """Open the sink for what a piece makes of one atom."""
        return nullcontext(LineWriter(self.task.codecs.output(self.role), results))  # type: ignore[arg-type]

    def watch(self, measure: Callable[[], TaskProgress]) -> SpeedGate:
        """Confirm that the plan still holds after the `_init` hook, and return the task's gate."""
        task = self.task
        if task.spec.plan.to_confirm:
            confirm(task.job, task.step_num, self.role, task.spec.plan)
        self._gate = SpeedGate(
            self._piece_runner(), measure, lambda: why_whole(task.job, task.step_num, self.role)
        )
        return self._gate

    def _piece_runner(self) -> PieceRunner | None:
        spec, port = self.task.spec, self.task.port
        if self.role not in spec.plan.splittable:
            return None
        if spec.files:
            return LocalPieceRunner(spec.files, self.role)
        # A later attempt follows a failure, so it takes no further risk.
        is_first = jobconf("mapreduce.task.attempt.id", "").endswith("_0")
        if is_first and "CONTAINER_ID" in os.environ and isinstance(port, RecordPort):
            return YarnPieceRunner(self.role, spec.memory, self.task.job.stderr, port)
        return None

    def finish(self, remainder: Remainder, collector: Collector) -> None:
        """Deal the remainder out to pieces, and take in their results in order."""
        gate, stderr = self._gate, self.task.job.stderr
        assert gate.pieces and gate.shares
        self.task.port.stopped = time.time()
        reporter.count(stderr, "stragglers split")
        cutter, expected = atoms.AtomCutter(gate.progress.left, len(gate.shares)), 0
        frames = gate.pieces.share_out(self._cut(remainder, cutter), gate.shares, gate.progress)
        for number, atom in groupby(frames, atoms.number_of):
            whole = chain([first := next(atom)], atom)  # noqa: B031
            if first.priority == atoms.INPUT:
                self._process(whole, collector)
            elif _take_in(whole, collector, stderr) != 1:
                break
            if number != expected:
                break
            expected += 1
        if expected != cutter.count:
            raise PackError(
                f"the result of part {expected} of a split task is missing, or came twice"
            )

    def run_piece(self) -> None:
        """Run as a piece. Its counters go into its results, so only the straggler counts them."""
        job, spec, port = self.task.job, self.task.spec, self.task.port
        stderr, as_lines, started = job.stderr, not spec.piece, time.time()
        results = _Results(port, as_lines)
        if set_up := self.task.step[f"{self.role}_init"]:
            with collecting(job, LineWriter(Codec(None, None), io.BytesIO())) as unused:  # type: ignore[arg-type]
                job.sandbox(job.stdin, job.stdout, io.BytesIO())
                unused.add_from(set_up)
        with open(spec.piece[0], "rb") if spec.piece else nullcontext(job.stdin) as stream:
            frames = _on_machine(stream, spec, self.role, port) if spec.piece else _on_yarn(stream)
            for results.number, atom in groupby(frames, atoms.number_of):
                job.sandbox(job.stdin, job.stdout, log := io.BytesIO())
                with self._sink(results) as sink, collecting(job, sink) as collector:
                    self._process(atom, collector)
                job.sandbox(job.stdin, job.stdout, stderr)
                if as_lines:  # only the straggler's log is fetched. Each record replaces the last
                    number = int(os.environ[PIECE_VARIABLE])
                    record = TaskRecord(self.role, number, started, time.time(), origin=port.number)
                    log.write(f"\n{record.to_line()}".encode())
                results.add(atoms.LOG, log.getvalue())


class MapSplitter(TaskSplitter[MapTask, NamedBlocks]):
    """Splits a mapper between its lines."""

    role = "mapper"

    def _cut(self, remainder: NamedBlocks, cutter: atoms.AtomCutter) -> Iterator[Pack]:
        for block, name in remainder:
            variables = {each: os.environ[each] for each in INPUT_VARIABLES if each in os.environ}
            yield from cutter.lines(block, {INPUT_NAME: name, **variables})

    def _process(self, atom: Iterator[Pack], collector: Collector) -> None:
        for pack in atom:
            variables = atoms.about_of(pack)
            with reporter.located(f"reading {variables.pop(INPUT_NAME)}"):
                os.environ.update(variables)
                self.task.map_block(atoms.text_of(pack), collector)

    def _sink(self, results: _Results) -> AbstractContextManager[Sink]:
        if self.task.spec.plan.shuffles:
            return self.task.table(partial(results.add, atoms.ROWS))
        return super()._sink(results)


class ReduceSplitter(TaskSplitter[ReduceTask, Iterator[pa.Table]]):
    """Splits a reducer between its keys."""

    role = "reducer"

    def _cut(self, remainder: Iterator[pa.Table], cutter: atoms.AtomCutter) -> Iterator[Pack]:
        return cutter.keys(remainder, self.task.codec)

    def _process(self, atom: Iterator[Pack], collector: Collector) -> None:
        tables = (pack.rows for pack in atom)
        collector.add_pairs(call_for_each_key(self.task.step["reducer"], tables, self.task.codec))


def _take_in(result: Iterator[Pack], collector: Collector, stderr: BinaryIO) -> int:
    """Collect the result of one atom, and return how many endings it had. One is right."""
    endings = 0
    for pack in result:
        if pack.priority == atoms.ROWS:
            collector.add_rows(pack.rows)
        elif pack.priority == atoms.LINES:
            collector.add_lines(atoms.text_of(pack))
        else:
            endings += 1
            stderr.write(atoms.text_of(pack))
    return endings


class _Results(io.RawIOBase):
    """A piece's output. As a stream, it takes the lines of the current atom."""

    def __init__(self, port: Port, as_lines: bool) -> None:
        self.number = 0
        self._port, self._as_lines = port, as_lines

    def add(self, kind: int, content: pa.Table | bytes) -> None:
        atoms.write(self._port.output, atoms.frame(kind, self.number, content), self._as_lines)

    def write(self, lines: Any) -> int:
        self.add(atoms.LINES, bytes(lines))
        return len(lines)


def _on_machine(stream: BinaryIO, spec: TaskSpec, role: str, port: Port) -> Iterator[Pack]:
    """Yield a local piece's frames, up to the atom at which it is itself split, if any."""
    assert spec.files
    pieces, size, start = LocalPieceRunner(spec.files, role), os.fstat(stream.fileno()).st_size, 0
    gate = SpeedGate(
        pieces, lambda: TaskProgress(start, size - start, stream.tell() < size), lambda: None
    )
    frames, number = atoms.read(stream, as_lines=False), None
    for pack in frames:
        if number not in (None, pack.sequence) and gate.should_stop():
            port.stopped = time.time()
            return pieces.deal(chain([pack], frames), gate.shares or [])
        port.bytes_in = start = stream.tell()
        number = pack.sequence
        yield pack


def _on_yarn(stream: BinaryIO) -> Iterator[Pack]:
    """Yield the frames of a piece on YARN, and fail if its straggler has ended."""
    straggler, checked = YarnJobState(jobconf("mapreduce.task.attempt.id", "")), time.monotonic()
    for pack in atoms.read(stream, as_lines=True):
        if time.monotonic() - checked > ORPHAN_CHECK_SECONDS:
            checked = time.monotonic()
            if straggler.has_ended():
                raise MRHashError("the task that this is a piece of has ended")
        yield pack
