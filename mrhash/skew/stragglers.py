"""The two ends of a split: the straggler that takes its results in, and a piece that makes some."""

import io
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, groupby
from typing import Any, NamedTuple

import pyarrow as pa

from ..engine import reporter
from ..engine.collect import Collector, LineWriter
from ..engine.encode.codecs import Codec
from ..engine.ports import Port
from ..engine.streams import collecting
from ..errors import MRHashError, PackError
from ..model.record import TaskRecord
from ..model.spec import PIECE_VARIABLE, TaskSpec, jobconf
from ..packs.format import Pack
from . import atoms
from .on_machine import MachineHelp
from .pace import Help, Pace, Progress
lazy from .job_state import JobState
lazy from .on_yarn import YarnHelp
lazy from .whole import confirm, reason

ORPHAN_CHECK_SECONDS = 10

type Emit = Callable[[pa.Table], None]


class Work(NamedTuple):
    """What a mapper or a reducer does with an atom."""

    role: str
    step_num: int
    process: Callable[[Iterator[Pack], Collector], None]
    # A table like the task's own, which empties into a function, or else the codec of its lines.
    sink: Callable[[Emit], AbstractContextManager[Any]] | Codec


def pace_for(
    job: Any, work: Work, spec: TaskSpec, port: Port, measure: Callable[[], Progress]
) -> Pace:
    """Return the pace for a task that has just run its `_init` hook, if its plan still holds."""
    if spec.plan.to_confirm:
        confirm(job, work.step_num, work.role, spec.plan)

    def obstacle() -> str | None:
        return reason(job, work.step_num, work.role)

    return Pace(_help(job, work.role, spec, port), measure, obstacle)


def _help(job: Any, role: str, spec: TaskSpec, port: Port) -> Help | None:
    if role not in spec.plan.splittable:
        return None
    if spec.files:
        return MachineHelp(spec.files, role)
    # A later attempt is there because something went wrong, so it keeps to the plain way.
    if "CONTAINER_ID" not in os.environ or not jobconf("mapreduce.task.attempt.id", "").endswith(
        "_0"
    ):
        return None
    return YarnHelp(role, spec.memory, job.stderr, port)


def finish(
    job: Any,
    work: Work,
    pace: Pace,
    port: Port,
    collector: Collector,
    cut: Callable[[atoms.Cutter], Iterator[Pack]],
) -> None:
    """Have the remainder of a task that has stopped done, and take in the results in order."""
    assert pace.help and pace.shares
    port.stopped = time.time()
    reporter.count(job.stderr, "stragglers split")
    cutter, expected, total = atoms.Cutter(pace.progress.left, len(pace.shares)), 0, 0

    def counted(frames: Iterator[Pack]) -> Iterator[Pack]:
        nonlocal total
        for pack in frames:
            total = pack.sequence + 1
            yield pack

    frames = pace.help.share_out(counted(cut(cutter)), pace.shares, pace.progress)
    for number, atom in groupby(frames, atoms.number_of):
        whole = chain([first := next(atom)], atom)  # noqa: B031
        if first.priority == atoms.INPUT:
            work.process(whole, collector)
        elif _take_in(whole, collector, job.stderr) != 1:
            break
        if number != expected:
            break
        expected += 1
    if expected != total:
        raise PackError(f"the result of part {expected} of a split task is missing, or came twice")


def _take_in(result: Iterator[Pack], collector: Collector, stderr: Any) -> int:
    """Returns how many times the result ended."""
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


def is_piece(spec: TaskSpec) -> bool:
    return bool(spec.piece or PIECE_VARIABLE in os.environ)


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


def run_piece(job: Any, work: Work, spec: TaskSpec, port: Port) -> None:
    """The job's counters go into the results too, so that only the straggler counts them."""
    stderr, as_lines, started = job.stderr, not spec.piece, time.time()
    results = _Results(port, as_lines)
    if set_up := job.steps()[work.step_num][f"{work.role}_init"]:
        with collecting(job, LineWriter(Codec(None, None), io.BytesIO())) as unused:  # type: ignore[arg-type]
            job.sandbox(job.stdin, job.stdout, io.BytesIO())
            unused.add_from(set_up)
    with open(spec.piece[0], "rb") if spec.piece else nullcontext(job.stdin) as stream:
        frames = _on_machine(stream, spec, work.role, port) if spec.piece else _on_yarn(stream)
        for results.number, atom in groupby(frames, atoms.number_of):
            job.sandbox(job.stdin, job.stdout, log := io.BytesIO())
            if isinstance(work.sink, Codec):
                sink: Any = nullcontext(LineWriter(work.sink, results))  # type: ignore[arg-type]
            else:
                sink = work.sink(lambda rows: results.add(atoms.ROWS, rows))
            with sink as target, collecting(job, target) as collector:
                work.process(atom, collector)
            job.sandbox(job.stdin, job.stdout, stderr)
            if as_lines:  # each record replaces the last, and only the straggler's log is fetched
                number = int(os.environ[PIECE_VARIABLE])
                record = TaskRecord(work.role, number, started, time.time(), origin=port.number)
                log.write(f"\n{record.to_line()}".encode())
            results.add(atoms.LOG, log.getvalue())


def _on_machine(stream: Any, spec: TaskSpec, role: str, port: Port) -> Iterator[Pack]:
    """A piece's frames, up to any atom at which it is itself split."""
    assert spec.files
    help, size, start = MachineHelp(spec.files, role), os.fstat(stream.fileno()).st_size, 0
    pace = Pace(help, lambda: Progress(start, size - start, stream.tell() < size), lambda: None)
    frames, number = atoms.read(stream, as_lines=False), None
    for pack in frames:
        if number not in (None, pack.sequence) and pace.should_stop(time.monotonic()):
            port.stopped = time.time()
            return help.deal(chain([pack], frames), pace.shares or [])
        port.bytes_in = start = stream.tell()
        number = pack.sequence
        yield pack


def _on_yarn(stream: Any) -> Iterator[Pack]:
    straggler, checked = JobState(jobconf("mapreduce.task.attempt.id", "")), time.monotonic()
    for pack in atoms.read(stream, as_lines=True):
        if time.monotonic() - checked > ORPHAN_CHECK_SECONDS:
            checked = time.monotonic()
            if straggler.has_ended():
                raise MRHashError("the task that this is a piece of has ended")
        yield pack
