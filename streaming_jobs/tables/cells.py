"""Holds a batch of a table's rows, in either of the two forms that a block can be read into."""

import re
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mrhash import batches

NOTHING, QUOTE = pa.scalar(b"", pa.binary()), pa.scalar(b'"', pa.binary())


def quoted(column: pa.Array, delimiter: str) -> pa.Array:
    """Quote the values that need it. Between tabs, a quote is plain text and needs nothing."""
    special = f"\r\n{delimiter}" + ("" if delimiter == "\t" else '"')
    content = bytes(column.buffers()[2] or b"")
    if not any(character in content for character in special.encode()):
        return column
    needs_quotes = pc.match_substring_regex(column, f"[{re.escape(special)}]")
    doubled = pc.replace_substring(column, b'"', b'""')
    return pc.if_else(
        needs_quotes, pc.binary_join_element_wise(QUOTE, doubled, QUOTE, NOTHING), column
    )


class ParsedCells(NamedTuple):
    """Rows that a parser has read, as each column's values without their quotes."""

    columns: list[pa.Array]

    def pieces(self, numbers: list[int], delimiter: str) -> list[pa.Array]:
        """Return the output text of these columns, in pieces that need delimiters between them."""
        return [quoted(self.columns[number], delimiter) for number in numbers]

    def led_pieces(self, numbers: list[int], delimiter: str) -> list[pa.Array | bytes]:
        """Return the output text of these columns, with a delimiter before each column."""
        pieces = self.pieces(numbers, delimiter)
        return [part for piece in pieces for part in (delimiter.encode(), piece)]

    def shortest(self, numbers: list[int]) -> np.ndarray:
        """Return the length of each row's shortest cell among these columns."""
        return reduce(np.minimum, (pc.binary_length(self.columns[n]).to_numpy() for n in numbers))


class PlainCells(NamedTuple):
    """Rows in which nothing is quoted, or needs to be. Neighbouring columns are copied as one."""

    content: np.ndarray  # every cell, each after the output's delimiter
    marks: np.ndarray  # where each of those delimiters is, and where the last cell ends
    width: int

    @classmethod
    def of(
        cls, text: bytes, delimiter: str, width: int, output_delimiter: str
    ) -> PlainCells | None:
        """Return the rows, or None unless every line has `width` cells and needs no parser."""
        has_quotes = b'"' in text and not delimiter == output_delimiter == "\t"
        if width == 1 or has_quotes:
            return None
        text = text.replace(b"\r\n", b"\n") if b"\r" in text else text
        if b"\r" in text or (delimiter != output_delimiter and output_delimiter.encode() in text):
            return None
        ending = b"" if text.endswith(b"\n") else b"\n"
        content = np.frombuffer(bytearray().join([b"\n", text, ending]), np.uint8)
        is_mark = content == ord("\n")
        breaks = np.count_nonzero(is_mark)
        is_mark |= content == ord(delimiter)
        marks = np.flatnonzero(is_mark)
        if len(marks) != (breaks - 1) * width + 1 or (content[marks[::width]] != ord("\n")).any():
            return None
        content[marks[::width] if delimiter == output_delimiter else marks] = ord(output_delimiter)
        rows = cls(content, marks, width)
        has_blank_row = (np.diff(marks[::width]) == width).any()
        return None if has_blank_row else rows

    def pieces(self, numbers: list[int], delimiter: str) -> list[pa.Array]:
        return self._runs(numbers, skipped=1)

    def led_pieces(self, numbers: list[int], delimiter: str) -> list[pa.Array | bytes]:
        return list(self._runs(numbers, skipped=0))

    def shortest(self, numbers: list[int]) -> np.ndarray:
        return reduce(np.minimum, (self._mark(n + 1) - self._mark(n) - 1 for n in numbers))

    def _mark(self, number: int) -> np.ndarray:
        return self.marks[number : len(self.marks) - self.width + number : self.width]

    def _runs(self, numbers: list[int], skipped: int) -> list[pa.Array]:
        firsts = [n for before, n in zip([-2, *numbers], numbers) if n != before + 1]
        lasts = [n for n, after in zip(numbers, [*numbers[1:], -2]) if after != n + 1]
        spans = zip(firsts, lasts)
        edges = (batches.interleave(self._mark(a) + skipped, self._mark(b + 1)) for a, b in spans)
        return [batches.cut(self.content, each) for each in edges]


type Cells = ParsedCells | PlainCells
