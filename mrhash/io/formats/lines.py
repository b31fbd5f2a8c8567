"""Formats whose batches have one element for each line."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from mrjob.protocol import BytesValueProtocol
from mrjob.py2 import to_unicode

from ...columns import arrays
from ...columns.rows import TEXT, split_lines
from .. import reading
from .base import Format, chosen_by


@chosen_by(BytesValueProtocol)
class ByteLines(Format):
    """Lines as bytes, without their line breaks."""

    breaks = b"\r"  # where a block may end if it has no newline

    def blocks(self, chunks: Iterator[bytes], name: str, starts_file: bool) -> Iterator[bytes]:
        text = reading.as_utf8_file(chunks, name) if starts_file else chunks
        return reading.blocks(text, name, self.breaks)

    def batch(self, block: bytes) -> pa.Array:
        return split_lines(reading.universal_newlines(block))

    def to_bytes(self, columns: Iterable[pa.Array | bytes]) -> memoryview:
        fields = (each if isinstance(each, bytes) else each.cast(TEXT) for each in columns)
        return arrays.joined(arrays.join_fields(*fields, b"\n")).data


@chosen_by(None)
class TextLines(ByteLines):
    """Lines as strings. One that is not UTF-8 is decoded as mrjob decodes it for a `mapper`."""

    def batch(self, block: bytes) -> pa.Array:
        lines = super().batch(block)
        try:
            return lines.cast(pa.string())
        except pa.ArrowInvalid:
            return pa.array(list(map(to_unicode, arrays.to_list(lines))), pa.string())
