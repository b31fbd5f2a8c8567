"""Joins two tables of delimited text."""

import json
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import repeat, tee, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from mrjob.protocol import BytesProtocol, BytesValueProtocol

from mrhash import InputSplit, Join, MRJob, MRStep, inputs
from mrhash.errors import FileError, MRHashError
from mrhash.step import KINDS, Side, can_broadcast
from streaming_jobs.tables import arguments, sample, splits
from streaming_jobs.tables.arguments import SIDES
from streaming_jobs.tables.layout import (
    JoinInput,
    TableLayout,
    TableRequest,
    looks_like_json,
    sniff,
)
from streaming_jobs.tables.records import read_rows
from streaming_jobs.tables.row_format import KeyedRows, RowFormat

log = logging.getLogger("mrhash.join")

SETUP_FILE = "join-setup.json"
# Every mapper indexes a broadcast table, so it must fit in memory and be the lesser work.
BROADCAST_SHARE = 1 / 8  # of a task's memory
INDEXING_COST = 2  # indexing a byte costs this many times as much as shuffling it
SMALL_TABLE_BYTES = 4 << 20  # indexing this takes less time than starting a reducer
CLUSTER_SPLIT_BYTES = 128 << 20


class JoinSetup(NamedTuple):
    """What the launcher finds out for the tasks, since a mapper in mid-file sees no header."""

    tables: dict[Side, JoinInput]
    primary: Side
    is_broadcast: bool
    hot_keys: dict[str, float]  # each key's bytes as Latin-1, with its share of the work
    stamps: dict[str, Any]  # of the files that are broadcast, for checking the tasks' copies

    @classmethod
    def from_json(cls, text: str) -> JoinSetup:
        tables, *others = json.loads(text)
        for side, (paths, request, layout, size) in tables.items():
            tables[side] = JoinInput(paths, TableRequest(*request), TableLayout(*layout), size)
        return cls(tables, *others)

    @property
    def mapped(self) -> dict[Side, JoinInput]:
        """The tables that are the step's input: both, unless the primary one is broadcast."""
        skipped = self.primary if self.is_broadcast else None
        return {side: table for side, table in self.tables.items() if side != skipped}


class TableJoin(MRJob):
    INTERNAL_PROTOCOL = BytesProtocol
    OUTPUT_PROTOCOL = BytesValueProtocol
    EXACT_OUTPUT = True
    DEFAULT_RUNNER = "local"

    def configure_args(self) -> None:
        super().configure_args()
        self.arg_parser.usage = "%(prog)s --left PATH... --right PATH... --on COLS [options]"
        add = self.arg_parser.add_argument
        for side in SIDES:
            paths = {"nargs": "+", "action": "extend", "metavar": "PATH"}
            add(f"--{side}", **paths, help=f"the {side} table's files, folders or globs")
            add(
                f"--{side}-on",
                type=arguments.columns,
                metavar="COLS",
                help=f"the {side}'s own --on",
            )
        add(
            "--on", type=arguments.columns, metavar="COLS", help="the key: names, or numbers from 1"
        )
        add(
            "--header", action="store_true", help="the files have a header, though COLS are numbers"
        )
        add(
            "--delimiter",
            type=arguments.delimiter,
            metavar="CHAR",
            help="the default is to detect it",
        )
        add("--strategy", choices=["auto", "shuffle", "broadcast"], default="auto")
        self.add_passthru_arg("--how", choices=list(KINDS), default="inner")
        self.add_passthru_arg("--sorted", action="store_true", help="print rows in key order")

    def load_args(self, args: list[str]) -> None:
        super().load_args(args)
        if self.is_task():
            return
        if not (self.options.left and self.options.right) or self.options.args:
            self.arg_parser.error("give every input after --left or --right, and some to each")
        if not arguments.key_columns(self.options):
            self.arg_parser.error("give --on, or as many columns in --left-on as in --right-on")

    # In the launcher

    @cached_property
    def setup(self) -> JoinSetup:
        if self.is_task():
            return JoinSetup.from_json(Path(SETUP_FILE).read_text())
        listed, sizes = {}, {}
        self._inputs.read_pipes([*self.options.left, *self.options.right])
        for side, columns in zip(SIDES, arguments.key_columns(self.options) or ()):
            found = [
                file for path in getattr(self.options, side) for file in self._inputs.files(path)
            ]
            paths = _each_once(file.path for file in found)
            request = TableRequest(columns, self.options.header, self.options.delimiter)
            sizes[side] = sum(file.text_bytes for file in found)
            listed[side] = paths, request
        # Two such tables match as they are, and their escapes are not those of CSV.
        keeps_quotes = all(
            looks_like_json(next(filter(None, map(self._head, paths)), b""), request)
            for paths, request in listed.values()
        )
        tables = {}
        for side, (paths, request) in listed.items():
            request = request._replace(keeps_quotes=keeps_quotes)
            tables[side] = JoinInput(paths, request, self._layout(paths, request), sizes[side])
        primary, is_broadcast = self._strategy(sizes)
        if not is_broadcast:
            return JoinSetup(tables, primary, False, self._hot_keys(tables, primary), {})
        stamps = {path: self._inputs.stamp(path) for path in tables[primary].paths}
        return JoinSetup(tables, primary, True, {}, stamps)

    def _hot_keys(self, tables: dict[Side, JoinInput], primary: Side) -> dict[str, float]:
        form = RowFormat(tables["left"].layout.delimiter, 0, 0)
        in_order = (tables[side] for side in sorted(SIDES, key=lambda side: side != primary))
        samples = (sample.take(table, self._head(table.paths[0]), form) for table in in_order)
        return {key.decode("latin-1"): share for key, share in sample.hot_keys(*samples).items()}

    @cached_property
    def _head(self) -> Callable[[str], bytes]:
        return lru_cache(maxsize=4)(self._inputs.head)

    def _layout(self, paths: list[str], request: TableRequest) -> TableLayout:
        for path in paths:
            if sniffed := sniff(self._head(path), path, request):
                return sniffed.layout
        raise FileError(f"{', '.join(paths) or 'a folder'} is empty, so its columns are not known")

    def _strategy(self, sizes: dict[Side, int]) -> tuple[Side, bool]:
        """Return the table to index, and whether to broadcast it."""
        by_size, asked = sorted(sizes, key=sizes.__getitem__), self.options.strategy
        side = next((side for side in by_size if can_broadcast(self.options.how, side)), None)
        if asked == "broadcast" and not side:
            log.info("A full join is shuffled, since no mapper can tell which rows have no match")
        is_small = side == by_size[0] and self._is_worth_broadcasting(*sorted(sizes.values()))
        if side and (asked == "broadcast" or (asked == "auto" and is_small)):
            return side, True
        return by_size[0], False

    def _is_worth_broadcasting(self, smaller: int, larger: int) -> bool:
        if self.options.runner in inputs.CLUSTERS:
            mappers = max(larger // CLUSTER_SPLIT_BYTES, 1)
        else:
            mappers = 1 if self.options.runner == "inline" else self.options.num_cores
        work = smaller * (mappers or os.cpu_count() or 1) * INDEXING_COST
        fits = smaller <= self._inputs.task_memory() * BROADCAST_SHARE
        return smaller <= SMALL_TABLE_BYTES or (fits and work <= larger)

    def make_runner(self) -> Any:
        self.options.args = self._inputs.shortened(self.mapped_paths())
        return super().make_runner()

    @cached_property
    def _inputs(self) -> inputs.Inputs:
        return inputs.Inputs(self)

    @cached_property
    def _setup_path(self) -> str:
        return self._inputs.temporary_file(json.dumps(self.setup))

    def files(self) -> list[str]:
        copies = self._broadcast_copies() if self.setup.is_broadcast else {}
        shipped = {SETUP_FILE: self._setup_path, **copies}
        return [f"{path.removeprefix('file://')}#{name}" for name, path in shipped.items()]

    def _broadcast_copies(self) -> dict[str, str]:
        """Return the broadcast table's paths, by the names that their copies have in a task."""
        paths = self.setup.tables[self.setup.primary].paths
        suffixes = (next(filter(path.endswith, inputs.COMPRESSED_SUFFIXES), "") for path in paths)
        return {f"broadcast-{n}{suffix}": paths[n] for n, suffix in enumerate(suffixes)}

    # In both

    def mapped_paths(self) -> list[str]:
        return _each_once(path for table in self.setup.mapped.values() for path in table.paths)

    def steps(self) -> list[MRStep]:
        write = self.sortable_fields if self.options.sorted else self.row_format.fields
        broadcast = self.broadcast_rows if self.setup.is_broadcast else None
        tables, primary, _, shares, _ = self.setup
        hot_keys = {key.encode("latin-1"): share for key, share in shares.items()}
        join = Join(
            self.options.how, write, primary, broadcast, tables[primary].text_bytes, hot_keys
        )
        first = MRStep(mapper_split=self.rows, join=join)
        return [first, MRStep(reducer=self.restore_lines)] if self.options.sorted else [first]

    def sort_values(self) -> bool:
        return bool(self.options.sorted)

    @cached_property
    def row_format(self) -> RowFormat:
        return RowFormat.of(self.options.how, *(self.setup.tables[side].layout for side in SIDES))

    def part_header(self) -> bytes:
        left, right = (self.setup.tables[side].layout for side in SIDES)
        right_names = right.other_names if self.row_format.right_others else []
        named = left if left.names else right
        if not named.names or (named is right and not right_names):
            return b""
        keys = [named.names[at] for at in named.keys]
        return self.row_format.header(keys + left.other_names + right_names)

    # In the tasks

    @cached_property
    def _places(self) -> dict[Side, set[str]]:
        return {side: set(map(_place, table.paths)) for side, table in self.setup.mapped.items()}

    def sides_of(self, path: str) -> list[Side]:
        """Return the tables that a file belongs to. In a self-join it belongs to both."""
        sides = [side for side, places in self._places.items() if _place(path) in places]
        if not sides:
            raise MRHashError(f"cannot tell which table {path} is from: rename it in ASCII")
        return sides

    def rows(self, split: InputSplit, blocks: Iterator[bytes]) -> Iterator[Any]:
        """Yield the keys, the rest of the rows and the side, for each batch of a split."""
        sides = self.sides_of(split.path)
        # In a self-join the two sides may differ in everything, even in having a header.
        copies = tee(blocks, len(sides))
        readers = [self._side_rows(side, split, copy) for side, copy in zip(sides, copies)]
        for batches in zip_longest(*readers):
            yield from ((*batch, side) for batch, side in zip(batches, sides) if batch)

    def broadcast_rows(self) -> Iterator[KeyedRows]:
        for name, path in self._broadcast_copies().items():
            split = InputSplit(path, is_first=True, is_whole=True)
            blocks = inputs.read_blocks(name, path, self.setup.stamps[path])
            yield from self._side_rows(self.setup.primary, split, blocks)

    def _side_rows(self, side: Side, split: InputSplit, text: Iterator[bytes]) -> Iterator[Any]:
        return splits.read_split(self, split, text, self.setup.tables[side], self.row_format, side)

    def sortable_fields(self, keys: pa.Array, left: Any, right: Any) -> list[Any]:
        """Return lines for the sorting step: the key's columns and the row, in hexadecimal."""
        fields = self.row_format.fields(keys, left, right)
        parts = (
            repeat(f) if isinstance(f, bytes) else f.fill_null(b"").to_pylist() for f in fields
        )
        lines = list(map(b"".join, zip(*parts)))
        return [pa.array([f"{self._sort_key(line)}\t{line.hex()}" for line in lines], pa.binary())]

    def _sort_key(self, line: bytes) -> str:
        delimiter, width = self.row_format.delimiter, len(self.setup.tables["left"].layout.keys)
        if b'"' in line and delimiter != "\t":
            cells = [cell.encode("latin-1") for cell in next(read_rows(line, delimiter)).fields]
        else:
            cells = line.split(delimiter.encode(), width)
        return "-".join(cell.hex() for cell in cells[:width])  # "-" sorts before any digit

    def restore_lines(self, _key: bytes, lines: Iterator[bytes]) -> Iterator[tuple[None, bytes]]:
        return ((None, bytes.fromhex(line.decode())) for line in lines)


def _place(path: str) -> str:
    """Return one form of a file's name, whether or not Hadoop has added the host to it.

    >>> [_place(path) for path in ("/a", "file:/a", "file:///a", "hdfs://name:8020/a", "s3://b/a")]
    ['/a', '/a', '/a', 'hdfs:/a', 's3://b/a']
    """
    return re.sub(r"^file:(//)?", "", re.sub(r"^hdfs://[^/]*", "hdfs:", path))


def _each_once(paths: Iterable[str]) -> list[str]:
    """Return the paths without repeats, and with local ones made absolute for the tasks."""
    full = (path if "://" in path else str(Path.cwd() / path) for path in paths)
    return list({_place(path): path for path in full}.values())


if __name__ == "__main__":
    TableJoin.run()
