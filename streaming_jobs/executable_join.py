"""Joins two tables for `join_mapper` and `join_reducer`, which have no launcher to look at files.

Each option can also be set by a variable, such as `-cmdenv JOIN_LEFT_FIELDS=3`.
"""

import csv
import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mrhash import InputSplit, Join, MRJob, MRStep
from mrhash.errors import FileError
from mrhash.step import KINDS, Side
from streaming_jobs.tables import arguments
from streaming_jobs.tables.arguments import SIDES
from streaming_jobs.tables.layout import TableLayout
from streaming_jobs.tables.records import BadRow, is_blank, read_rows
from streaming_jobs.tables.row_format import RowFormat


class ExecutableJoin(MRJob):
    def configure_args(self) -> None:
        super().configure_args()

        def add(flag: str, help: str, default: str | None = None, **kwargs: Any) -> None:
            variable = f"JOIN{flag[1:].upper().replace('-', '_')}"
            default = os.environ.get(variable, default)
            self.arg_parser.add_argument(flag, help=help, default=default, **kwargs)

        for side in SIDES:
            add(f"--{side}-fields", f"how many fields a {side} row has", type=int)
            add(f"--{side}-on", f"the {side}'s own --on", type=arguments.columns)
        add("--left-file", "rows are left ones if their file's path holds this text")
        add("--on", "the numbers of the key columns", "1", type=arguments.columns)
        add("--how", "the kind of join", "inner", choices=list(KINDS))
        add("--delimiter", "the default is a comma", ",", type=arguments.delimiter)
        add("--primary", "the table to index, best the smaller one", "left", choices=SIDES)
        add("--header-lines", "how many lines to skip at the start of each file", "0", type=int)

    def load_args(self, args: list[str]) -> None:
        super().load_args(args)
        given, error = self.options, self.arg_parser.error
        self.widths: dict[Side, int] = {"left": given.left_fields, "right": given.right_fields}
        if not all(self.widths.values()):
            error("give --left-fields and --right-fields")
        if given.left_fields == given.right_fields and not given.left_file:
            error("the tables have the same number of fields, so give --left-file too")
        self.layouts = {}
        keys = arguments.key_columns(given) or error("the keys must pair up")
        for side, columns in zip(SIDES, keys):
            if not all(c.isdecimal() and 1 <= int(c) <= self.widths[side] for c in columns):
                error(f"the {side} key columns must be numbers from 1 to {self.widths[side]}")
            numbers = [int(column) - 1 for column in columns]
            self.layouts[side] = TableLayout(given.delimiter, self.widths[side], numbers, None)

    def steps(self) -> list[MRStep]:
        join = Join(self.options.how, self.row_format.fields, self.options.primary)
        return [MRStep(mapper_split=self.rows, join=join)]

    @cached_property
    def row_format(self) -> RowFormat:
        return RowFormat.of(self.options.how, *self.layouts.values())

    def rows(self, split: InputSplit, blocks: Iterator[bytes]) -> Iterator[Any]:
        skipped = self.options.header_lines if split.is_first else 0
        for block in blocks:
            if skipped:
                block, skipped = b"".join(block.splitlines(keepends=True)[skipped:]), 0
            for side, text in self._by_table(block, split.path):
                name, layout = f"a split of {split.path}", self.layouts[side]
                for keys, rest in self.row_format.read(text, name, layout, side):
                    yield keys, rest, side

    def _by_table(self, block: bytes, path: str) -> Iterator[tuple[Side, bytes]]:
        """Yield each side with those of the block's lines that belong to its table."""
        widths = self.widths
        if self.options.left_file:
            if path == "standard input":
                raise FileError("--left-file needs Hadoop to name the file: a pipe has no name")
            side: Side = "left" if self.options.left_file in path else "right"
            widths = {side: widths[side]}
        delimiter = self.options.delimiter
        if b'"' not in block or delimiter == "\t":
            lines = pc.split_pattern(pa.array([block.removesuffix(b"\n")], pa.binary()), b"\n")
            counts = pc.count_substring(lines.values, delimiter).to_numpy()
            for side, width in widths.items():  # nearly every block is all of one table
                if (counts == width - 1).all():
                    yield side, block
                    return
        tables: dict[int, list[bytes]] = {width: [] for width in widths.values()}
        for line in block.splitlines(keepends=True):
            fields = _fields(line, delimiter, path)
            if len(fields) in tables:
                tables[len(fields)].append(line)
            elif not is_blank(fields):
                expected = " or ".join(map(str, tables))
                raise BadRow(
                    f"{path} has a row of {len(fields)} fields, not {expected}: {line[:80]!r}"
                )
        yield from ((side, b"".join(tables[width])) for side, width in widths.items())


def _fields(line: bytes, delimiter: str, path: str) -> list[str]:
    try:
        return next(read_rows(line, delimiter)).fields
    except StopIteration, csv.Error:
        raise BadRow(
            f"{path} has a record that spans lines, or a stray quote, at {line[:80]!r}. "
            "Hadoop may cut such a record in two: use `mrhash join`"
        ) from None
