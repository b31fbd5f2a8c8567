"""Works out a table's delimiter, header and key columns from its first lines."""

import contextlib
import csv
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from mrhash.errors import FileError

from .records import TableReader, TextRow, is_blank, read_rows

DELIMITERS = (",", "\t", ";", "|")
SAMPLE_ROWS = 200  # enough for the table's rows to outnumber any titles
EXCEL_HINT = re.compile(rb"sep=([^\r\n])(\r\n|\r|\n)")
QUOTED_TSV_ROW = re.compile(rb'("[^"]*")+(\t("[^"]*")+)+')


class TableRequest(NamedTuple):
    """What the user has said about a table."""

    columns: list[str]  # names, or numbers from 1
    header: bool = False
    delimiter: str | None = None
    keeps_quotes: bool = False  # between tabs, even if every cell has them

    @property
    def is_named(self) -> bool:
        return not all(column.isascii() and column.isdigit() for column in self.columns)


class TableLayout(NamedTuple):
    """A table's delimiter and columns, as found in one of its files."""

    delimiter: str
    width: int
    keys: list[int]
    names: list[str] | None  # their bytes, as Latin-1
    is_quoted_tsv: bool = False  # in any other table with tabs, a quote is plain text

    @property
    def dialect(self) -> tuple[str, bool]:
        return self.delimiter, self.is_quoted_tsv

    @property
    def other_names(self) -> list[str]:
        """The names of the columns that are not keys. A table with no header has made-up ones."""
        names = self.names or [f"column{at + 1}" for at in range(self.width)]
        return [name for at, name in enumerate(names) if at not in self.keys]

    def reader(self, path: str, first_line: int = 1) -> TableReader:
        return TableReader(path, self.delimiter, self.width, first_line, self.is_quoted_tsv)

    def order_like(self, other: TableLayout, path: str) -> list[int]:
        """Return, for each column of `other`, the number of the same column in this layout."""
        if self.names is None or other.names is None:
            if self.width == other.width:
                return list(range(self.width))
            raise FileError(f"{path} has {self.width} columns, and the first file {other.width}")
        ours, theirs = (list(map(_folded, names)) for names in (self.names, other.names))
        if ours == theirs:
            return list(range(self.width))
        if sorted(ours) == sorted(theirs) and len(set(ours)) == len(ours):
            return list(map(ours.index, theirs))
        raise FileError(
            f"{path} has the columns {_listed(self.names)}, "
            f"and the first file {_listed(other.names)}"
        )


class JoinInput(NamedTuple):
    """One of a join's two tables: its files, and what is known about them."""

    paths: list[str]
    request: TableRequest
    layout: TableLayout
    text_bytes: int


class TableStart(NamedTuple):
    """What the first lines of a file show: its layout, and where its rows begin."""

    layout: TableLayout
    body_start: int  # the offset of the first row after any title and header
    titles: int  # how many rows stand above the header


def sniff(head: bytes, path: str, request: TableRequest) -> TableStart | None:
    """Work out a file's layout from its first bytes. Return None if they hold no row."""
    hint = EXCEL_HINT.match(head)
    start = hint.end() if hint else 0
    given = request.delimiter or (hint and hint[1].decode("latin-1"))
    preferred = sorted(DELIMITERS, key=lambda each: each != "\t") if ".tsv" in path else DELIMITERS
    is_quoted_tsv = not request.keeps_quotes and _is_quoted_tsv(head[start:])
    samples = {
        d: _sample(head[start:], d, is_quoted_tsv) for d in ([given] if given else preferred)
    }
    if not head[start:].strip(b" \r\n" + "".join(samples).encode()):
        return None
    samples = {delimiter: rows for delimiter, rows in samples.items() if rows}
    if not samples:
        raise FileError(f"{path}: its first row is badly quoted")
    found = (_by_names if request.is_named else _by_numbers)(samples, path, request)
    layout = found.layout._replace(is_quoted_tsv=is_quoted_tsv and found.layout.delimiter == "\t")
    return TableStart(layout, start + found.body_start, found.titles)


def looks_like_json(head: bytes, request: TableRequest) -> bool:
    """Return whether a table has tabs, no header and a quoted key, as an mrjob job's output has."""
    cells = head.lstrip().partition(b"\n")[0].split(b"\t")
    if request.is_named or request.header or len(cells) < 2:
        return False
    return any(str(at) in request.columns for at, cell in enumerate(cells, 1) if cell[:1] == b'"')


def _is_quoted_tsv(head: bytes) -> bool:
    """Return whether every cell is quoted in the first row that has several, as R writes it."""
    first = next((line for line in head.splitlines() if b"\t" in line.rstrip(b'\t"')), b"")
    return bool(QUOTED_TSV_ROW.fullmatch(first))


def _sample(head: bytes, delimiter: str, is_quoted_tsv: bool) -> list[TextRow]:
    rows: list[TextRow] = []
    with contextlib.suppress(csv.Error):  # with the wrong delimiter, quotes are out of place
        every = read_rows(head, delimiter, is_quoted_tsv)
        filled = (row for row in every if not is_blank(row.fields))
        for row in islice(filled, SAMPLE_ROWS):
            rows.append(row)
    return rows


def _text(name: str) -> str:
    return name.encode("latin-1").decode(errors="replace")


def _folded(name: str) -> str:
    return _text(name).strip().casefold()


def _listed(names: list[str]) -> str:
    return ", ".join(repr(_text(name)) for name in names)


def _filled(row: TextRow) -> int:
    return sum(map(bool, row.fields))


def _possible_headers(rows: list[TextRow]) -> list[int]:
    """Return the numbers of the rows that have more filled cells than any row above them.

    A title has fewer cells than the header, so the header is one of these rows.
    """
    most, numbers = 0, []
    for number, row in enumerate(rows):
        if _filled(row) > most:
            most = _filled(row)
            numbers.append(number)
    return numbers


def _find(column: str, names: list[str]) -> list[int]:
    exact = [at for at, name in enumerate(names) if _text(name) == column]
    return exact or [
        at for at, name in enumerate(names) if _folded(name) == column.strip().casefold()
    ]


def _by_names(samples: dict[str, list[TextRow]], path: str, request: TableRequest) -> TableStart:
    """Choose the delimiter and the header that have all the key columns' names."""
    headers = [(d, at, rows[at]) for d, rows in samples.items() for at in _possible_headers(rows)]
    matching = [h for h in headers if all(_find(name, h[2].fields) for name in request.columns)]
    if not matching:
        delimiter = max(samples, key=lambda each: _regularity(samples[each]))
        names = samples[delimiter][_after_titles(samples[delimiter])].fields
        missing = next((name for name in request.columns if not _find(name, names)), None)
        raise FileError(f"{path} has no column {missing!r}. Its columns are {_listed(names)}")
    # A title can be just the key's name. Any other match is the header, if it comes first.
    delimiter, at, row = next((h for h in matching if _filled(h[2]) > 1), matching[0])
    for name in request.columns:
        if len(_find(name, row.fields)) > 1:
            raise FileError(f"{path} has several columns called {name!r}: give its number")
    keys = [_find(name, row.fields)[0] for name in request.columns]
    return TableStart(TableLayout(delimiter, len(row.fields), keys, row.fields), row.end, at)


def _usual_width(rows: list[TextRow]) -> int:
    return Counter(len(row.fields) for row in rows).most_common(1)[0][0]


def _regularity(rows: list[TextRow]) -> int:
    """Return how many rows have the usual number of columns, or 0 if that number is one."""
    width = _usual_width(rows)
    return sum(len(row.fields) == width for row in rows) if width > 1 else 0


def _after_titles(rows: list[TextRow]) -> int:
    """Return the number of the first row that is not a lone cell above wider rows."""
    return next((at for at, row in enumerate(rows) if any(row.fields[1:])), 0)


def _by_numbers(samples: dict[str, list[TextRow]], path: str, request: TableRequest) -> TableStart:
    """Choose the delimiter that cuts the rows most evenly, for keys that are given by number."""
    best = max(map(_regularity, samples.values()))
    likely = [delimiter for delimiter, rows in samples.items() if _regularity(rows) == best]
    if best and len(likely) > 1 and "\t" not in likely:
        raise FileError(f"{path} could be separated by {_listed(likely)}: choose with --delimiter")
    delimiter = "\t" if best and "\t" in likely else likely[0]
    rows = samples[delimiter]
    at = _after_titles(rows) if request.header else 0
    if at and len(rows[0].fields) == len(rows[at].fields) == 2:
        raise FileError(
            f"{path} starts with {_listed(rows[0].fields)}, a header or a title: "
            "give the key by its name"
        )
    width = len(rows[at].fields) if request.header else _usual_width(rows)
    keys = [int(column) - 1 for column in request.columns]
    for key in keys:
        if not 0 <= key < width:
            raise FileError(f"{path} has no column {key + 1}. Its columns are 1 to {width}")
    if request.header:
        return TableStart(TableLayout(delimiter, width, keys, rows[at].fields), rows[at].end, at)
    return TableStart(TableLayout(delimiter, width, keys, None), 0, 0)
