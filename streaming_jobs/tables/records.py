"""Cuts blocks of delimited text into columns.

A block with no quotes needs no parser. Arrow reads one whose quotes are all in their proper places.
Python's `csv` takes the others, and it also finds what to report about a bad row.
"""

import csv
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mrhash.errors import FileError

from .cells import Cells, ParsedCells, PlainCells

# A quote that stays open for this long was never meant as one.
LONGEST_RECORD_BYTES = 32 << 20
csv.field_size_limit(2 * LONGEST_RECORD_BYTES)


class BadRow(FileError):
    """The text is not a table, at least if it was read from the start of a record."""


class OpenQuote(BadRow):
    """The text ends inside a quoted field."""


class TextRow(NamedTuple):
    """One row as Python's `csv` reads it, with its place in the text."""

    fields: list[str]
    end: int  # the offset just after it
    line: int  # the number of its first line, from 0


def is_blank(fields: list[str]) -> bool:
    return not any(fields) or (len(fields) == 1 and fields[0].isspace())


def read_rows(text: bytes, delimiter: str, is_quoted_tsv: bool = False) -> Iterator[TextRow]:
    """Yield each complete row, as Latin-1 so that any bytes survive.

    A misplaced quote raises `csv.Error`, whose arguments are the line's number and the reason.
    """
    lines = text.splitlines(keepends=True)
    quoting = csv.QUOTE_NONE if delimiter == "\t" and not is_quoted_tsv else csv.QUOTE_MINIMAL
    decoded = (line.decode("latin-1") for line in lines)
    reader = csv.reader(decoded, delimiter=delimiter, quoting=quoting, strict=True)  # type: ignore[arg-type]
    end = line = 0
    try:
        for fields in reader:
            end += sum(map(len, lines[line : reader.line_num]))
            yield TextRow(fields, end, line)
            line = reader.line_num
    except csv.Error as error:
        if "unexpected end of data" not in str(error):
            raise csv.Error(line, str(error)) from None


class TableReader:
    """Reads the rows of one file, and counts its lines so that an error can name one."""

    def __init__(
        self,
        path: str,
        delimiter: str,
        width: int,
        first_line: int = 1,
        is_quoted_tsv: bool = False,
    ) -> None:
        self.blank_rows = 0
        self._path, self._delimiter, self._width = path, delimiter, width
        self._line = first_line
        self._reads_quotes = delimiter != "\t" or is_quoted_tsv

    def cells(self, blocks: Iterable[bytes], output_delimiter: str) -> Iterator[Cells]:
        """Yield the rows that are not blank, a block at a time."""
        rest = b""
        for block in blocks:
            text = rest + block
            if rest and b'"' not in block:  # the quote is still open
                if len(rest := text) > LONGEST_RECORD_BYTES:
                    break
                continue
            plain = PlainCells.of(text, self._delimiter, self._width, output_delimiter)
            if plain and not (self._delimiter == "\t" and self._has_quotes(text)):
                self._line += len(plain.marks) // self._width
                yield plain
                continue
            columns, end = self.parse(text)
            self._line += text.count(b"\n", 0, end) or text.count(b"\r", 0, end)
            rest = text[end:]
            if len(rest) > LONGEST_RECORD_BYTES:
                break
            if columns and len(columns[0]):
                yield ParsedCells(columns)
        if rest:
            raise OpenQuote(f"{self._path}, line {self._line}: a quote is never closed")

    def parse(self, text: bytes) -> tuple[list[pa.Array], int]:
        """Return the columns of the complete rows, and the offset where the last of those ends."""
        return self._by_arrow(text) or self._by_python(text)

    def _has_quotes(self, text: bytes) -> bool:
        return self._reads_quotes and b'"' in text

    def _by_arrow(self, text: bytes) -> tuple[list[pa.Array], int] | None:
        has_quotes = self._has_quotes(text)
        end = self._last_record_end(text) if has_quotes else len(text)
        if not end or text.startswith(b"\xef\xbb\xbf"):  # Arrow would drop that mark
            return None
        names = [str(number) for number in range(self._width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(text)[:end]),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=end + 1),
                pyarrow.csv.ParseOptions(
                    delimiter=self._delimiter,
                    quote_char='"' if has_quotes else False,
                    newlines_in_values=has_quotes,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        if self._width == 1:  # a line of spaces is blank
            is_blank_line = pc.match_substring_regex(columns[0], r"^\s*$")
            return None if pc.any(is_blank_line).as_py() else (columns, end)
        if not pc.min(pc.binary_length(columns[0])).as_py():
            is_filled = np.any([pc.binary_length(column).to_numpy() for column in columns], axis=0)
            self.blank_rows += int(np.count_nonzero(~is_filled))
            columns = [column.filter(is_filled) for column in columns]
        return columns, end

    def _last_record_end(self, text: bytes) -> int:
        """Return where the last complete record ends, or 0 if a quote is out of place.

        A quote is in place if it opens or closes a field, or is doubled inside one.
        """
        content = np.frombuffer(b"\n" + text + b"\n", np.uint8)
        quotes = np.flatnonzero(content == ord('"'))
        neighbours = np.concatenate([content[quotes[0::2] - 1], content[quotes[1::2] + 1]])
        if not np.isin(neighbours, list(f'"\r\n{self._delimiter}'.encode())).all():
            return 0
        if len(quotes) % 2 == 0:
            return len(text)
        breaks = np.flatnonzero(content == ord("\n"))
        return int(breaks[quotes.searchsorted(breaks) % 2 == 0][-1])

    def _by_python(self, text: bytes) -> tuple[list[pa.Array], int]:
        rows, end = [], 0
        try:
            for fields, end, line in read_rows(text, self._delimiter, self._reads_quotes):  # noqa: B007
                if is_blank(fields):
                    self.blank_rows += bool(fields)
                elif len(fields) == self._width:
                    rows.append([field.encode("latin-1") for field in fields])
                else:
                    shown = self._delimiter.join(fields).encode("latin-1").decode(errors="replace")
                    problem = f"has {len(fields)} fields, where the table has {self._width}"
                    raise BadRow(
                        f"{self._path}, line {self._line + line} {problem}: {shown[:80]!r}"
                    )
        except csv.Error as error:
            line, reason = error.args
            raise BadRow(
                f"{self._path}, line {self._line + line} is badly quoted: {reason}"
            ) from None
        return [pa.array(column, pa.binary()) for column in zip(*rows)], end
