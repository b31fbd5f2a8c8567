"""Carries out the shuffle on one machine, through files.

Each mapper appends its packs to one file, then publishes an index of them. Reducers follow the
indexes in mapper order as they appear, so they can work while later mappers still run.
"""

import json
import os
import time
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import accumulate, groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import arrays
from ..io import reading
from ..model.spec import TaskFiles
from ..model.split import Split
from ..packs import cutting
from ..packs.format import Pack
from .ports import InputSource, Port

POLL_SECONDS = 0.005
# Enough keys from each pack, and enough of each key, to choose even ranges from.
SAMPLE_KEYS = 9
SAMPLE_BYTES = 256


class PackEntry(NamedTuple):
    """One pack in a mapper's file."""

    partition: int
    priority: int
    run: int  # the packs of one run are in key order, if the partitioner is "range"
    offset: int
    length: int
    rows: int
    samples: list[str]  # evenly spaced keys from the first to the last, in hexadecimal


def index_path(shuffle_dir: str, number: int, role: str = "mapper") -> Path:
    """Return the path of a task's index, which appears when it ends. A reducer's is empty."""
    return Path(shuffle_dir, f"{role}-{number}.index")


def progress_path(shuffle_dir: str, mapper: int) -> Path:
    return Path(shuffle_dir, f"{mapper}.progress")


def read_index(shuffle_dir: str, mapper: int) -> list[PackEntry]:
    return [PackEntry(*entry) for entry in json.loads(index_path(shuffle_dir, mapper).read_bytes())]


def _describe_input(split: Split) -> None:
    """Set the variables that tell a mapper what it is reading."""
    size = reading.stored_size(split)
    for name, fact in (("file", f"file://{split.path}"), ("start", split.start), ("length", size)):
        os.environ[f"mapreduce_map_input_{name}"] = os.environ[f"map_input_{name}"] = str(fact)


class FilePort(Port):
    """Serves a task of the inline or local runner."""

    def __init__(self, files: TaskFiles, role: str) -> None:
        self.number, self.partitions = files.number, files.partitions
        self.spill_dir = files.shuffle_dir
        self._files, self._role = files, role
        self._index: list[PackEntry] = []
        self._run = self._split_number = self._bytes_before = 0
        self._input: BinaryIO | None = None

    @cached_property
    def output(self) -> BinaryIO:  # type: ignore[override]
        return open(self._files.output_path, "wb")

    def sources(self) -> Iterator[InputSource]:
        with open(progress_path(self._files.shuffle_dir, self.number), "wb", 0) as progress:

            def metered(chunks: Iterator[bytes]) -> Iterator[bytes]:
                for chunk in chunks:
                    self.bytes_in += len(chunk)
                    yield chunk
                    self._check_launcher()
                    os.pwrite(progress.fileno(), b"%20d" % self.bytes_in, 0)

            for number, split in enumerate(self._files.splits):
                self._split_number, self._bytes_before = number, self.bytes_in
                if len(self._files.splits) > 1:
                    _describe_input(split)
                chunks = metered(reading.read_split(split, partial(setattr, self, "_input")))
                yield InputSource(split.path, chunks, split.start == 0, split.length is None)

    @cached_property
    def _text_ends(self) -> list[int]:
        return list(accumulate(map(reading.text_size, self._files.splits)))

    def unread_bytes(self) -> float:
        split = self._files.splits[self._split_number]
        unread: float = self._text_ends[-1] - self._text_ends[self._split_number]
        if self._input and not self._input.closed:
            read = max(self._input.tell() - split.start, 1)
            unread += (
                (reading.stored_size(split) - read) * (self.bytes_in - self._bytes_before) / read
            )
        return max(unread, 0)

    def expected_rows(self) -> float:
        low, high = self._files.key_range or (None, None)
        return sum(
            entry.rows / len(entry.samples)
            for mapper in range(self._files.mappers)
            for entry in self._wanted(mapper)
            for key in entry.samples
            if (low is None or low <= key) and (high is None or key < high)
        )

    def send(self, pack: Pack) -> None:
        if len(pack.rows):
            rows = np.linspace(0, len(pack.rows) - 1, SAMPLE_KEYS).astype(np.int64)
            keys = pack.rows["key"]
            if arrays.is_large(pack.rows):  # indexing would copy the whole key
                keys = pc.binary_slice(keys, 0, SAMPLE_BYTES)
            samples = [(keys[row].as_py() or b"")[:SAMPLE_BYTES].hex() for row in rows.tolist()]
            offset, length = self.output.tell(), self.output.write(pack.to_bytes())
            self.bytes_out += length
            self._index.append(
                PackEntry(
                    pack.partition,
                    pack.priority,
                    self._run,
                    offset,
                    length,
                    len(pack.rows),
                    samples,
                )
            )

    def end_run(self) -> None:
        self._run += 1

    def receive(self) -> Iterator[Pack | bytes]:
        later = []
        for mapper in range(self._files.mappers):
            entries = self._wanted(mapper)
            yield from self._read(mapper, [entry for entry in entries if not entry.priority])
            later.append([entry for entry in entries if entry.priority])
        for mapper, entries in enumerate(later):
            yield from self._read(mapper, entries)

    def sorted_runs(self, most_runs: int, budget: int) -> list[Iterator[pa.Table]] | None:
        if self._files.key_range is None:
            return None
        runs = [
            (mapper, list(entries))
            for mapper in range(self._files.mappers)
            for _, entries in groupby(self._wanted(mapper), lambda entry: entry.run)
        ]
        if len(runs) > most_runs or sum(max(e.length for e in run) for _, run in runs) > budget:
            return None
        return [(cutting.expand_keys(pack.rows) for pack in self._read(*run)) for run in runs]

    def _wanted(self, mapper: int) -> list[PackEntry]:
        """Wait for a mapper to finish, and return the entries of its packs for this reducer."""
        while not index_path(self._files.shuffle_dir, mapper).exists():
            self._check_launcher()
            time.sleep(POLL_SECONDS)
        return list(filter(self._is_wanted, read_index(self._files.shuffle_dir, mapper)))

    def _read(self, mapper: int, entries: list[PackEntry]) -> Iterator[Pack]:
        path = Path(self._files.shuffle_dir, f"{mapper}.packs")
        with open(path, "rb") as file:
            for entry in entries:
                content = os.pread(file.fileno(), entry.length, entry.offset)
                pack = Pack.from_bytes(content, f"the pack at byte {entry.offset} of {path}")
                rows = self._in_range(pack.rows, entry)
                self.bytes_in += rows.nbytes
                yield pack._replace(rows=rows)

    def _check_launcher(self) -> None:
        """Raise if the launcher was killed, so that its tasks do not outlive it."""
        os.kill(self._files.launcher_pid, 0)

    def _is_wanted(self, entry: PackEntry) -> bool:
        if self._files.key_range is None:
            return entry.partition == self.number
        low, high = self._files.key_range
        return (low is None or low[: 2 * SAMPLE_BYTES] <= entry.samples[-1]) and (
            high is None or entry.samples[0] < high
        )

    def _in_range(self, rows: pa.Table, entry: PackEntry) -> pa.Table:
        low, high = self._files.key_range or (None, None)
        if (low is None or low <= entry.samples[0]) and (
            high is None or entry.samples[-1] < high[: 2 * SAMPLE_BYTES]
        ):
            return rows
        rows = cutting.expand_keys(rows)
        start, end = (
            default if bound is None else pc.sum(pc.less(rows["key"], bytes.fromhex(bound))).as_py()
            for bound, default in ((low, 0), (high, len(rows)))
        )
        return rows.slice(start, end - start)

    def commit(self) -> None:
        self.output.close()
        path = index_path(self._files.shuffle_dir, self.number, self._role)
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(self._index))
        draft.rename(path)
