"""A task's connections: where input comes from, how packs travel, and where output goes.

`RecordPort` and `LinePort` use stdin and stdout, under Hadoop or in a shell pipe. `FilePort`, in
file_port.py, serves the inline and local runners.
"""

import contextlib
import fcntl
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from ..columns import arrays
from ..columns.rows import field_bounds
from ..errors import PackError
from ..io import reading
from ..io.compression import is_compressed
from ..model.spec import jobconf
from ..packs import framing
from ..packs.format import Pack

# Linux's default of 64 KB makes the JVM and Python take turns. This is the usual maximum.
PIPE_BYTES = 1 << 20
STAGED_FOLDER = "mrhash-input"
STAGED_COPY = re.compile(rf"/{STAGED_FOLDER}/(\d+)/[^/]+(.*)")


class InputSource(NamedTuple):
    """The bytes of one split of a mapper's input."""

    name: str
    chunks: Iterator[bytes]
    starts_file: bool
    ends_file: bool  # False if that is not known
    descriptor: int | None = None  # set if another process may read the input in place of `chunks`


def widen_pipe(stream: Any) -> None:
    with contextlib.suppress(OSError, AttributeError):  # not a pipe, or not Linux
        fcntl.fcntl(stream.fileno(), fcntl.F_SETPIPE_SZ, PIPE_BYTES)


class Port:
    """Connects a task to its input, to the shuffle and to its output."""

    number: int  # among the mappers, or among the reducers
    partitions: int
    output: BinaryIO
    spill_dir: str | None = None
    bytes_in = bytes_out = 0  # of input or rows received, and of packs sent
    stopped: float | None = None  # when the task stopped, to be split
    is_ordered = True  # whether packs are received by priority, then mapper, then sequence
    carries_states = True  # whether packs may hold pickled folds

    def sources(self) -> Iterator[InputSource]:
        """Yield a mapper's input, one split at a time."""
        raise NotImplementedError

    def unread_bytes(self) -> float:
        """Estimate how much of a mapper's text is still to come."""
        return 0

    def expected_rows(self) -> float:
        """Estimate how many rows `sorted_runs` holds."""
        return 0

    def send(self, pack: Pack) -> None:
        raise NotImplementedError

    def end_run(self) -> None:
        """Note that the packs of one table have all been sent."""

    def receive(self) -> Iterator[Pack | bytes]:
        """Yield a reducer's input: packs, and perhaps blocks of plain protocol lines."""
        raise NotImplementedError

    def sorted_runs(self, most_runs: int, budget: int) -> list[Iterator[pa.Table]] | None:
        """Return a reducer's input as sorted runs, if it is sorted and one pack of each fits."""
        return None

    def commit(self) -> None:
        """End a task that succeeded."""
        self.output.flush()


class RecordPort(Port):
    """Carries packs as rawbytes records, for the streaming commands that mrhash writes."""

    def __init__(self, stdin: BinaryIO, stdout: BinaryIO, staged: Sequence[str] = ()) -> None:
        self._staged = staged
        self._read_bytes, self._has_ended, self.is_length_unknown = 0, False, False
        self.text_bytes: float | None = None
        self.number = int(jobconf("mapreduce.task.partition", "0"))
        self.partitions = int(jobconf("mapreduce.job.reduces", "1"))
        self.output = stdout
        self._stdin = stdin
        widen_pipe(stdin)
        widen_pipe(stdout)

    def sources(self) -> Iterator[InputSource]:
        name = jobconf("mapreduce.map.input.file", "standard input")
        if self._staged and (copy := STAGED_COPY.search(name)):
            name = self._staged[int(copy[1])] + copy[2]
        starts_file = jobconf("mapreduce.map.input.start", "0") == "0"
        ends_file = name.endswith(".gz") or name == "standard input"
        self.bytes_in = int(jobconf("mapreduce.map.input.length", "0"))
        self.is_length_unknown = is_compressed(name)
        yield InputSource(name, self._metered(), starts_file, ends_file, descriptor=0)

    def _metered(self) -> Iterator[bytes]:
        for chunk in reading.read_stream(self._stdin):
            self._read_bytes += len(chunk)
            yield chunk
        self.is_length_unknown, self._has_ended = False, True

    def unread_bytes(self) -> float:
        if self._has_ended:
            return 0
        if not self.is_length_unknown:
            return max(self.bytes_in - self._read_bytes, 0)
        return max(
            (self.text_bytes or reading.COMPRESSION_RATIO * self.bytes_in) - self._read_bytes, 0
        )

    def note_progress(self, share: float) -> None:
        """Estimate a compressed file's text from the share that the JVM says it has read."""
        self.text_bytes = (self._read_bytes + PIPE_BYTES) / share if share else None

    def send(self, pack: Pack) -> None:
        self.bytes_out += framing.write_record(self.output, pack, self.partitions)

    def receive(self) -> Iterator[Pack | bytes]:
        for pack in framing.read_records(self._stdin):
            self.bytes_in += pack.rows.nbytes
            yield pack


class CombinedPort(RecordPort):
    """Serves a mapper to which Hadoop feeds many files, while it names only the first."""

    def sources(self) -> Iterator[InputSource]:
        for source in super().sources():
            name = f"{source.name} or a file after it"
            yield InputSource(name, _without_offsets(source.chunks, name), False, False)
        self.bytes_in = self._read_bytes


def _without_offsets(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Yield the input without the offset and tab that Hadoop puts before each line.

    A very long line comes in several blocks, so all but the first are given a dummy offset.
    """
    lent = b""
    for block in reading.blocks(chunks, name, breaks=b" \t"):
        block, lent = lent + block, b"" if block.endswith(b"\n") else b"1\t"
        starts, tabs, ends = field_bounds(block, last_tab=False)
        lines = arrays.cut(block, arrays.interleave(tabs + 1, np.minimum(ends + 1, len(block))))
        starts_a_file = np.frombuffer(block, np.uint8)[starts] == ord("0")
        for at in np.flatnonzero(starts_a_file).tolist():
            reading.check_start(b"".join(lines[at : at + 4].to_pylist()), name)
        yield arrays.joined(lines).tobytes()


def _without_states(pack: Pack, line_number: int) -> Pack:
    if "state" in pack.rows.column_names:
        raise PackError(
            f"line {line_number} of the reducer's input is a pack with pickled folds, which the "
            "mapper of this release never writes. It is refused, because unpickling can run code"
        )
    return pack


class LinePort(RecordPort):
    """Carries packs as lines of text, for streaming commands and pipes that users write."""

    is_ordered = False
    # Any mapper may come before the reducer, so a line of the job's input can pose as a pack.
    carries_states = False

    def __init__(self, stdin: BinaryIO, stdout: BinaryIO, read: Callable[[bytes], object]) -> None:
        """`read` is the reducer's protocol, which has to accept any line that is not a pack."""
        super().__init__(stdin, stdout)
        self._read = read

    def send(self, pack: Pack) -> None:
        key_fields = int(jobconf("stream.num.map.output.key.fields", "1"))
        separator = jobconf("stream.map.output.field.separator", "\t").encode()
        framing.write_line(self.output, pack, self.partitions, separator * key_fields)

    def receive(self) -> Iterator[Pack | bytes]:
        # A command may name the reducer as its combiner too. Packs are combined already.
        is_combiner = jobconf("mapreduce.task.ismap", "false") == "true"
        line_number = 0
        for block in reading.blocks(reading.read_stream(self._stdin), "the reducer's input"):
            plain = []
            for line in io.BytesIO(block):
                line_number += 1
                if not line.startswith(framing.LINE_PREFIX):
                    plain += [] if line.isspace() else [self._checked(line, line_number)]
                elif is_combiner:
                    self.output.write(line)
                else:
                    yield _without_states(framing.read_line(line, line_number), line_number)
            if plain:
                yield b"".join(plain)

    def _checked(self, line: bytes, line_number: int) -> bytes:
        _, tab, value = line.rpartition(b"\t")
        try:
            if not (tab and value.strip().isdigit()):  # the usual case needs no decoding
                self._read(line.rstrip(b"\r\n"))
        except ValueError:
            raise PackError(
                f"line {line_number} of the reducer's input is a damaged pack, or else is not "
                f"a key, a tab and a value: {line[:40]!r}"
            ) from None
        return line
