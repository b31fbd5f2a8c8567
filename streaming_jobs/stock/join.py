"""Runs `mrhash join` as an ordinary mrjob job with the same options, for `mrhash compare`.

It is the usual repartition join, in which a secondary sort puts the smaller table's rows first.
"""

import csv
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from mrjob.compat import jobconf_from_env
from mrjob.protocol import BytesValueProtocol, JSONProtocol
from mrjob.step import MRStep

from mrhash.errors import FileError
from mrhash.step import KINDS
from streaming_jobs import join
from streaming_jobs.tables.records import is_blank


class TableJoin(join.TableJoin):
    INPUT_PROTOCOL = BytesValueProtocol
    INTERNAL_PROTOCOL = JSONProtocol
    EXACT_OUTPUT = False

    def load_args(self, args: list[str]) -> None:
        super().load_args(args)
        self.options.strategy = "shuffle"

    def sort_values(self) -> bool:
        return True

    def steps(self) -> list[MRStep]:
        return [
            MRStep(
                mapper_init=self.find_tables,
                mapper=self.tag,
                reducer=self.pair,
                jobconf={"stream.reduce.output": "keyonlytext"},
            )
        ]

    def part_header(self) -> bytes:
        return b""

    def make_runner(self) -> Any:
        self.stdout.write(super().part_header())
        self.stdout.flush()
        return super().make_runner()

    def find_tables(self) -> None:
        self.path = jobconf_from_env("mapreduce.map.input.file")
        if copy := re.search(r"/mrhash-input/(\d+)/", self.path):  # local files are uploaded so
            self.path = [path for path in self.mapped_paths() if "://" not in path][int(copy[1])]
        self.sides = self.sides_of(self.path)
        is_first = jobconf_from_env("mapreduce.map.input.start") == "0"
        self.above_body = {
            side for side in self.sides if is_first and self.setup.tables[side].layout.names
        }

    def tag(self, _: None, line: bytes) -> Iterator[tuple[list[str], list[Any]]]:
        for side in self.sides:
            delimiter, width, keys, names, is_quoted_tsv = self.setup.tables[side].layout
            text = line.removeprefix(b"\xef\xbb\xbf").decode("latin-1")
            is_quoted = '"' in text and (delimiter != "\t" or is_quoted_tsv)
            cells = (
                next(csv.reader([text], delimiter=delimiter))
                if is_quoted
                else text.split(delimiter)
            )
            if side in self.above_body:
                self.above_body -= {side} if cells == names else set()
            elif len(cells) == width and not is_blank(cells):
                others = [cell for at, cell in enumerate(cells) if at not in keys]
                yield [cells[at] for at in keys], [int(side != self.setup.primary), others]
            elif not is_blank(cells):
                raise FileError(
                    f"a stock join reads line by line, and cannot take {line[:80]!r} in {self.path}"
                )

    def pair(self, key: list[str], rows: Iterator[list[Any]]) -> Iterator[tuple[None, bytes]]:
        has_pairs, *alone = KINDS[self.options.how]
        turn = 1 if self.setup.primary == "left" else -1
        primary_alone, other_alone = alone[::turn]
        primaries, is_matched = [], False
        for table, row in rows:
            if table == 0:
                primaries.append(row)
                continue
            is_matched = bool(primaries) and all(key)
            for primary in primaries if has_pairs and is_matched else ():
                yield None, self.line(key, *(primary, row)[::turn])
            if other_alone == ("matched" if is_matched else "unmatched"):
                yield None, self.line(key, *(None, row)[::turn])
        if primary_alone == ("matched" if is_matched else "unmatched"):
            yield from ((None, self.line(key, *(primary, None)[::turn])) for primary in primaries)

    def line(self, key: list[str], left: list[str] | None, right: list[str] | None) -> bytes:
        delimiter, left_others, right_others = self.row_format
        cells = key + (left or [""] * left_others) + (right or [""] * right_others)
        quoted = (
            cell if self.special.isdisjoint(cell) else '"' + cell.replace('"', '""') + '"'
            for cell in cells
        )
        return delimiter.join(quoted).encode("latin-1")

    @cached_property
    def special(self) -> set[str]:
        return {"\t"} if self.row_format.delimiter == "\t" else {'"', self.row_format.delimiter}


if __name__ == "__main__":
    TableJoin.run()
