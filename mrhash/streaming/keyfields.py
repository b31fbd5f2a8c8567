"""Does the work of KeyFieldBasedPartitioner and KeyFieldBasedComparator on whole arrays of keys.

In place of comparing keys, it gives each a text whose byte order is the comparator's order.
"""

from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import arrays
from ..columns.rows import with_column
from ..packs import partition
from .keyspec import KeySpec
from .lines import Spans

FRACTION = rb"(?P<point>\.)(?P<fraction>\d*[1-9])?(?P<more>0*(?:[\t -/:eE]+\d+)+)?"
NUMBER = rb"^(?P<sign>-?)0*(?P<whole>\d*)(?:%s|(?P<next>.?))" % FRACTION
# No key has a line feed, so the bytes below it can move up and leave 0 to end a field.
WITHOUT_ZERO = np.array([*range(1, 11), *range(10, 256)], np.uint8)
LENGTH = np.dtype(">u4")


def select(keys: pa.Array, spec: KeySpec, separator: bytes) -> tuple[Spans, np.ndarray]:
    """Return the part of each key that a spec names, and whether the key has that part.

    As in Hadoop, a character may be beyond its field, and a part may end before it starts.
    """
    whole = Spans.of_array(keys)

    def field_start(number: int) -> np.ndarray:
        """Return where a field starts in each key, or the key's end if it has no such field."""
        before = whole.find(separator, number - 1) if number > 1 else None
        return whole.starts if before is None else np.where(before < 0, whole.ends, before + 1)

    starts, ends = field_start(spec.first_field) + spec.first_character - 1, whole.ends
    if spec.last_field and spec.last_character:
        ends = np.minimum(field_start(spec.last_field) + spec.last_character, ends)
    elif spec.last_field:
        after = whole.find(separator, spec.last_field)
        ends = np.where(after < 0, ends, after)
    has_it = starts < whole.ends
    return Spans(whole.content, np.where(has_it, starts, ends), ends), has_it


def _text(part: Spans) -> pa.Array:
    return part._replace(starts=np.minimum(part.starts, part.ends)).to_array()


def partitions(keys: pa.Array, count: int, specs: list[KeySpec], separator: bytes) -> np.ndarray:
    """Return the partition that KeyFieldBasedPartitioner gives to each key.

    The partitioner decodes each key first, which matters only for keys that are not ASCII.
    """
    if arrays.joined(keys).max(initial=0) > 127:
        texts = [key.decode(errors="replace") for key in arrays.to_list(keys)]
        if not specs:
            return np.array(list(map(_string_hash, texts))) % count
        keys = pa.array(texts, pa.string()).view(pa.binary())
    parts = [_text(select(keys, spec, separator)[0]) for spec in specs]
    return partition.java(arrays.join_fields(*parts or [keys]), count, seed=0)


def _string_hash(text: str) -> int:
    """Return Java's `String.hashCode()`, without its sign bit."""
    units = memoryview(text.encode("utf-16-le")).cast("H")
    return reduce(lambda total, unit: (31 * total + unit) & 0x7FFFFFFF, units, 0)


def sortable(keys: pa.Array, specs: list[KeySpec], separator: bytes) -> pa.Array:
    """Return keys that sort in the comparator's order, and that `restored` can turn back.

    Each is the text that orders the key, then the key itself, then the key's length.
    """
    fields = []
    for spec in specs:
        part, has_it = select(keys, spec, separator)
        text = _number_order(part) if spec.is_numeric else _byte_order(part)
        text = pc.if_else(has_it, text, b"\0")
        fields.append(_inverted(text) if spec.is_reversed else text)
    return arrays.join_fields(*fields, keys, _fixed(np.diff(arrays.offsets(keys)).astype(LENGTH)))


def restored(rows: pa.Table) -> pa.Table:
    """Return rows whose keys came from `sortable`, with their original keys."""
    whole = Spans.of_array(arrays.whole(rows["key"]))
    ends = whole.ends - LENGTH.itemsize
    windows = np.ndarray(len(whole.content) - 3, LENGTH, whole.content, strides=(1,))
    return with_column(rows, "key", Spans(whole.content, ends - windows[ends], ends).to_array())


def _fixed(numbers: np.ndarray) -> pa.Array:
    """Return the bytes of each number as a binary value."""
    return arrays.from_offsets(
        np.arange(len(numbers) + 1) * numbers.itemsize, numbers.view(np.uint8)
    )


def _inverted(texts: pa.Array) -> pa.Array:
    """Flip every bit of the texts. That reverses their order, as none is a prefix of another."""
    return arrays.from_offsets(arrays.offsets(texts), ~arrays.data(texts))


def _byte_order(part: Spans) -> pa.Array:
    """Return texts that sort as the parts' bytes do, and of which none is a prefix of another."""
    text = _text(part)
    lead = (128 + np.clip(part.ends - part.starts, -127, 0)).astype(np.uint8)
    shifted = arrays.from_offsets(arrays.offsets(text), WITHOUT_ZERO.take(arrays.data(text)))
    return arrays.join_fields(_fixed(lead), shifted, b"\0")


def _number_order(part: Spans) -> pa.Array:
    """Return texts that sort as Hadoop's `-n` sorts these parts.

    Hadoop reads a sign, digits and a fraction, of any length, but no exponent. Between equal whole
    numbers it compares the next byte or, if there is none, the first. Between equal fractions it
    goes on to any more digits, as in 10.0.0.1 or 2024.01.05.
    """
    found = pc.extract_regex(_text(part), NUMBER)
    sign, whole, point, fraction, more, following = found.flatten()

    def has(text: pa.Array) -> np.ndarray:
        return np.diff(arrays.offsets(text)) > 0

    def first_byte(text: pa.Array, otherwise: np.ndarray | int) -> np.ndarray:
        padded = np.append(arrays.data(text), np.uint8(0))
        return np.where(has(text), padded.take(arrays.offsets(text)[:-1]), otherwise)

    is_negative = has(sign) & (has(whole) | has(fraction))
    plain_start = np.where(is_negative, ord("-"), first_byte(whole, ord("0")))
    start = np.append(part.content, np.uint8(0)).take(part.starts)
    is_plain = has(point) | has(sign)
    tie = np.where(is_plain, plain_start, first_byte(following, start)).astype(np.uint8)
    digits = np.minimum(np.diff(arrays.offsets(whole)), 0xFFFF).astype(">u2")
    size = arrays.join_fields(
        _fixed(digits), whole, fraction, b"\0", more, b"\0", _fixed(tie ^ 0x80)
    )
    size = pc.if_else(is_negative, _inverted(size), size)
    return arrays.join_fields(_fixed((2 - is_negative).astype(np.uint8)), size)
