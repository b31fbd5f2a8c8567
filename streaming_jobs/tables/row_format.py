"""Makes the text of a join's rows: the key columns, the left's other columns, then the right's."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mrhash import batches
from mrhash.step import KINDS

from .cells import NOTHING, Cells, quoted
from .layout import TableLayout

type KeyedRows = tuple[pa.Array, pa.Array]  # each row's key, and the rest of its output


class RowFormat(NamedTuple):
    """The delimiter and the numbers of columns in a join's output."""

    delimiter: str
    left_others: int  # the number of columns besides the keys
    right_others: int  # 0 for a join that prints only left rows

    @classmethod
    def of(cls, how: str, left: TableLayout, right: TableLayout) -> RowFormat:
        prints_right = KINDS[how][0]
        return cls(left.delimiter, len(left.other_names), len(right.other_names) * prints_right)

    def read(self, text: bytes, name: str, layout: TableLayout, side: str) -> Iterator[KeyedRows]:
        """Yield the rows in a block of whole records. Errors call the block `name`."""
        for cells in layout.reader(name).cells([text], self.delimiter):
            yield self.split(cells, list(range(layout.width)), layout.keys, side)

    def split(self, cells: Cells, order: list[int], keys: list[int], side: str) -> KeyedRows:
        """Return each row's key and the rest of its output. A key with an empty column is null.

        `order` says which column of `cells` each of the table's columns is.
        """
        key_columns = [order[at] for at in keys]
        first, *more = cells.pieces(key_columns, self.delimiter)
        mark = self.delimiter.encode()
        key = batches.join_fields(first, *(part for piece in more for part in (mark, piece)))
        if self.left_others if side == "left" else self.right_others:
            others = [column for at, column in enumerate(order) if at not in keys]
            rest = batches.join_fields(*cells.led_pieces(others, self.delimiter))
        else:
            rest = pa.repeat(NOTHING, len(key))

        has_key = cells.shortest(key_columns) > 0
        if has_key.all():
            return key, rest
        # Such a row can only be printed alone, so all its text may as well be in the rest.
        padding = self._padding(self.left_others) if side == "right" else b""
        whole = batches.join_fields(key, padding, rest)
        no_key = pa.scalar(None, pa.binary())
        return pc.if_else(has_key, key, no_key), pc.if_else(has_key, rest, whole)

    def fields(
        self, keys: pa.Array, left: pa.Array | None, right: pa.Array | None
    ) -> list[pa.Array | bytes]:
        """Return the pieces of the output lines, with empty columns for a side that is missing."""
        if left is None:
            padding = self._padding(self.left_others)
            left = pc.if_else(keys.is_valid(), pa.scalar(padding, pa.binary()), NOTHING)
        return [keys, left, self._padding(self.right_others) if right is None else right]

    def header(self, names: list[str]) -> bytes:
        column = pa.array([name.encode("latin-1") for name in names], pa.binary())
        return self.delimiter.encode().join(quoted(column, self.delimiter).to_pylist()) + b"\n"

    def _padding(self, columns: int) -> bytes:
        return self.delimiter.encode() * columns
