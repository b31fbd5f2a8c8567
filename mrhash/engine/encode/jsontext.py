"""Writing and reading whole columns of JSON, byte for byte as `json.dumps` and `json.loads` do."""

import gc
import json
import json.encoder
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...columns import arrays
from ...columns.rows import SCALARS, TEXT, native_column

PIECE_CHARACTERS = 1 << 20

_quote = json.encoder.encode_basestring_ascii


def _encoder(containers: dict[int, Any] | None) -> Any:
    """Make the encoder that `json.dumps` builds anew for each call, at two thirds of its cost."""
    return json.encoder.c_make_encoder(  # type: ignore[attr-defined]
        containers, json.JSONEncoder().default, _quote, None, ": ", ", ", False, False, True
    )


# The containers that `snapshot` is inside, by which it finds a circular one. After an error some
# are left, and the caller must clear them.
open_containers: dict[int, Any] = {}
# `snapshot(item, 0)` gives a tuple of one string, which is the item's text.
snapshot = _encoder(open_containers)
# This is quicker, for an item that cannot be circular.
flat_snapshot = _encoder(None)


def column(items: list[Any], types: set[type]) -> pa.Array:
    """Return scalars and `snapshot`s, of the given types, as a native column or else as text."""
    if len(items) == 1 and (large := _large_text(items[0])):
        return arrays.from_offsets(np.array([0, len(large)]), large)
    native = native_column(items, types)
    if native is not None:
        return native
    if not types.isdisjoint(SCALARS):
        items = [snapshot(item, 0) if type(item) in SCALARS else item for item in items]
    return pa.array([text for (text,) in items], TEXT)


def _large_text(item: Any) -> bytes | bytearray | None:
    """Encode a string or a snapshot of over a megabyte, with no other copy of it on the way."""
    if type(item) is tuple and len(item[0]) > PIECE_CHARACTERS:
        return item[0].encode()
    if type(item) is not str or len(item) <= PIECE_CHARACTERS:
        return None
    text = bytearray(b'"')
    for at in range(0, len(item), PIECE_CHARACTERS):
        text += _quote(item[at : at + PIECE_CHARACTERS])[1:-1].encode()
    text += b'"'
    return text


def fields(values: pa.Array) -> list[arrays.Field]:
    """Return a column's text as pieces for `join_fields`, to which a caller can add its own."""
    if values.type == TEXT:
        return [values]
    if values.type == pa.int64():
        return [values.cast(pa.string()).view(TEXT)]
    if values.type == pa.string():
        return [b'"', _escaped(values), b'"']
    listed = json.dumps(arrays.to_list(values), separators=("\n", ""))
    return [pa.array(listed[1:-1].splitlines(), TEXT)]


def size_as_text(column: pa.ChunkedArray) -> int:
    """Return about how many bytes a column takes as text. An escape is three times its UTF-8."""
    strings = column.chunks if column.type == pa.string() else []
    return int(column.nbytes + sum(2 * np.count_nonzero(_is_special(some)) for some in strings))


def _is_special(strings: pa.Array) -> np.ndarray:
    """Return, for each byte of the strings, whether JSON escapes it."""
    content = arrays.joined(strings)
    return (content - np.uint8(32) > 94) | (content == ord('"')) | (content == ord("\\"))


def _escaped(strings: pa.Array) -> pa.Array:
    """Return strings with JSON's escapes. Python is called only for the few that need any."""
    special = _is_special(strings)
    if not special.any():
        return strings.view(TEXT)
    bounds = arrays.offsets(strings)
    seen = np.append(np.int32(0), np.cumsum(special, dtype=np.int32))
    has_special = pa.array(np.diff(seen.take(bounds - bounds[0])) > 0)
    quoted = pa.array(list(map(_quote, arrays.to_list(strings.filter(has_special)))), TEXT)
    return pc.replace_with_mask(strings.view(TEXT), has_special, pc.binary_slice(quoted, 1, -1))


def decode(values: pa.Array) -> list[Any]:
    """Return the Python values in a column, which is native or JSON text."""
    if values.type != TEXT:
        return arrays.to_list(values)
    if arrays.is_large(values):
        return [_decode_one(arrays.joined(values).data)]
    listed = arrays.joined(arrays.join_fields(values, b","))[:-1].tobytes()
    try:
        with _without_collections():
            decoded: list[Any] = json.loads(f"[{listed.decode()}]")
        if len(decoded) == len(values):
            return decoded
    except ValueError:
        pass
    return [_decode_one(text) for text in arrays.to_list(values)]  # to name the one at fault


@contextmanager
def _without_collections() -> Iterator[None]:
    """Pause the garbage collector, which can triple the cost of decoding and finds nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _decode_one(text: bytes | memoryview | None) -> Any:
    if text is None:
        raise ValueError("a line has no tab, so it is not a key and a JSON value")
    try:
        return json.loads(str(text, "utf-8"))
    except ValueError as error:
        raise ValueError(f"{bytes(text[:80])!r} is not JSON: {error}") from None


def integers_or_text(values: pa.Array) -> pa.Array:
    """Return a column of text as a native one if it is all integers, or else as it is."""
    if not len(values) or values.null_count or not values[0].as_py().lstrip(b"-").isdigit():
        return values
    try:
        integers = values.cast(pa.int64())
    except pa.ArrowInvalid:
        return values
    return integers if integers.cast(pa.string()).view(TEXT).equals(values) else values
