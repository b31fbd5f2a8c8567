"""A job's protocol, applied to whole columns.

`Codec` calls the protocol on each record, and so works with any. The subclasses know what their
protocol would write, so they keep values native and encode or decode them in bulk.
"""

from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from mrjob.protocol import BytesValueProtocol, StandardJSONProtocol, TextValueProtocol

from ...columns import arrays
from ...columns.rows import TEXT, line_bounds, native_column, split_fields, with_column
from ...model.job import Read, Write
from ...protocol import RawKeyProtocol
from . import jsontext

type Snapshot = Callable[[Any, int], tuple[str | bytes]]
type Fields = Callable[[pa.Array], list[arrays.Field]]


ENCODE_BYTES = 1 << 20  # encoding takes twenty times this, so a large column is done in slices


def protocol_of(function: Read | Write) -> type | None:
    """Return the class of the protocol whose `read` or `write` this is, or else None."""
    protocol = getattr(function, "__self__", None)
    return type(protocol) if getattr(function, "__name__", "") in ("read", "write") else None


class Codec:
    """Encodes and decodes rows by calling the protocol on each one."""

    columnar = False  # whether keys and values can be encoded apart from each other
    key_ends_at_last_tab = False
    # Each gives a column's text, as pieces for `join_fields`.
    key_fields: Fields = staticmethod(lambda text: [text])
    value_fields: Fields = staticmethod(lambda text: [text])

    def __init__(self, read: Read, write: Write, hadoop_lines: bool = False) -> None:
        self.read, self.write = read, write
        self.hadoop_lines = hadoop_lines

    def key_text(self, keys: pa.Array | pa.ChunkedArray) -> pa.Array:
        return _as_text(keys, self.key_fields)

    def encoded(self, rows: pa.Table, name: str) -> pa.Table:
        """Return the rows with the column "key" or "value" as text."""
        if rows[name].type == TEXT:
            return rows
        fields = self.key_fields if name == "key" else self.value_fields
        return with_column(rows, name, _as_text(rows[name], fields))

    def concat(self, parts: list[pa.Table]) -> pa.Table:
        """Return one table of all the rows. A column whose type varies becomes text."""
        if len(parts) == 1:
            return parts[0]
        for name in ("key", "value"):
            if len({rows[name].type for rows in parts}) > 1:
                parts = [self.encoded(rows, name) for rows in parts]
        return pa.concat_tables(parts, promote_options="default").replace_schema_metadata()

    def to_columns(self, block: bytes) -> tuple[pa.Array, pa.Array]:
        """Split protocol lines into keys and values, as the shuffle would."""
        keys, values = split_fields(block)
        return keys, values.fill_null(b"") if self.hadoop_lines else values

    def line_pieces(self, keys: pa.Array, values: pa.Array) -> list[bytes | memoryview]:
        """Return the rows' lines in one piece. A large row comes as its fields, uncopied."""
        is_tabless = values.type == TEXT and values.null_count
        tabs = pc.if_else(values.is_valid(), b"\t", b"") if is_tabless else b"\t"
        fields = [*self.key_fields(keys), tabs, *self.value_fields(values), b"\n"]
        if arrays.is_large(keys) or arrays.is_large(values):
            return [f if isinstance(f, bytes) else arrays.joined(f).data for f in fields]
        return [arrays.joined(arrays.join_fields(*fields)).tobytes()]

    def read_block(self, block: bytes) -> Iterable[tuple[Any, Any]]:
        """Return the pairs in a block of lines."""
        return (self.read(line) for line in _stripped(block.split(b"\n"), b"\r" in block, b"\r"))

    def decode(self, rows: pa.Table, starts: np.ndarray) -> tuple[list[Any], list[Any]]:
        """Return the keys of the rows at `starts`, and the values of all the rows."""
        block = b"".join(self.line_pieces(arrays.whole(rows["key"]), arrays.whole(rows["value"])))
        pairs = list(self.read_block(block))
        return [pairs[row][0] for row in starts.tolist()], [value for _, value in pairs]


def _as_text(column: pa.Array | pa.ChunkedArray, fields: Fields) -> pa.Array:
    if column.type == TEXT:
        return arrays.whole(column)
    pieces = arrays.slices(pa.table({"": column}), ENCODE_BYTES)
    texts = [arrays.join_fields(*fields(arrays.whole(piece[0]))) for piece in pieces]
    return arrays.whole(pa.chunked_array(texts, TEXT))


def _stripped(lines: list[Any], has_cr: bool, cr: str | bytes) -> list[Any]:
    """Finish splitting a block at line feeds. Like mrjob, this drops every CR that ends a line."""
    if not lines[-1]:
        lines.pop()
    return [line.rstrip(cr) for line in lines] if has_cr else lines


class BytesValueCodec(Codec):
    """Reads a block of lines as bytes, with None for each key."""

    def read_block(self, block: bytes) -> Iterable[tuple[Any, Any]]:
        return zip(repeat(None), _stripped(block.split(b"\n"), b"\r" in block, b"\r"))


class TextValueCodec(Codec):
    """Reads a block of lines as text, with None for each key."""

    def read_block(self, block: bytes) -> Iterable[tuple[Any, Any]]:
        try:
            if len(block) > arrays.LARGE_BYTES:
                view, bounds = memoryview(block), zip(*line_bounds(block))
                return [(None, str(view[a:b], "utf-8").rstrip("\r")) for a, b in bounds]
            text = block.decode()
        except UnicodeDecodeError:  # the protocol then decides line by line
            return super().read_block(block)
        return zip(repeat(None), _stripped(text.split("\n"), "\r" in text, "\r"))


class JSONCodec(Codec):
    """Encodes and decodes whole columns as `StandardJSONProtocol` would."""

    columnar = True

    # Each turns a key that could change into a tuple of its text. The second argument is 0.
    snapshot_key: Snapshot = staticmethod(jsontext.snapshot)
    snapshot_flat_key: Snapshot = staticmethod(jsontext.flat_snapshot)
    key_column = value_column = staticmethod(jsontext.column)
    key_fields = value_fields = staticmethod(jsontext.fields)
    decode_keys = decode_values = staticmethod(jsontext.decode)

    def batch_keys(self, keys: pa.Array) -> pa.Array | None:
        """Return the keys from a `mapper_batch` as text, or None if they need encoding."""
        return None

    def decode(self, rows: pa.Table, starts: np.ndarray) -> tuple[list[Any], list[Any]]:
        keys = self.decode_keys(arrays.subset(arrays.whole(rows["key"]), starts))
        return keys, self.decode_values(arrays.whole(rows["value"]))

    def to_columns(self, block: bytes) -> tuple[pa.Array, pa.Array]:
        keys, values = split_fields(block, self.key_ends_at_last_tab)
        return keys, jsontext.integers_or_text(values)

    def read_block(self, block: bytes) -> Iterable[tuple[Any, Any]]:
        keys, values = self.to_columns(block)
        return zip(self.decode_keys(keys), self.decode_values(values))


class RawKeyCodec(JSONCodec):
    """Encodes and decodes whole columns as `RawKeyProtocol` would."""

    key_ends_at_last_tab = True

    snapshot_key = snapshot_flat_key = staticmethod(lambda key, _: (RawKeyProtocol.key_bytes(key),))

    @staticmethod
    def key_column(items: list[Any], types: set[type]) -> pa.Array:
        strings = native_column(items, types) if types == {str} else None
        if strings is not None:
            return strings.view(TEXT)
        keys = [key[0] if type(key) is tuple else RawKeyProtocol.key_bytes(key) for key in items]
        return pa.array(keys, TEXT)

    def batch_keys(self, keys: pa.Array) -> pa.Array | None:
        if keys.type in arrays.VIEWED and not keys.null_count:
            return keys.view(pa.binary_view())  # which a tally takes as it is
        return keys.view(TEXT) if arrays.is_bytes(keys) and not keys.null_count else None

    @staticmethod
    def key_fields(keys: pa.Array) -> list[arrays.Field]:
        if not arrays.is_bytes(keys) and keys.type not in arrays.VIEWED:
            raise TypeError(f"RawKeyProtocol's keys must be str or bytes, not {keys.type}")
        return [keys.cast(TEXT)]

    @staticmethod
    def decode_keys(keys: pa.Array) -> list[Any]:
        return arrays.to_list(keys.view(TEXT))


# Only these exact classes: a subclass may write something else.
CODECS: dict[type | None, type[Codec]] = {
    StandardJSONProtocol: JSONCodec,
    RawKeyProtocol: RawKeyCodec,
    TextValueProtocol: TextValueCodec,
    BytesValueProtocol: BytesValueCodec,
}


def codec_for(*functions: Read | Write) -> type[Codec]:
    """Return the fastest kind of codec that agrees with all these `read` and `write` functions."""
    protocols = {protocol_of(function) for function in functions}
    return CODECS.get(protocols.pop(), Codec) if len(protocols) == 1 else Codec
