"""Applies Hadoop Streaming's rules to the lines that pass to and from the user's programs."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import arrays
from ..columns.rows import line_bounds
from ..io import reading
from .config import OUTPUT_SEPARATOR, StreamingConfig


class Spans(NamedTuple):
    """Pieces of one buffer, which can be searched and narrowed without being copied."""

    content: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of_lines(cls, block: bytes) -> Spans:
        return cls(np.frombuffer(block, np.uint8), *line_bounds(block))

    @classmethod
    def of_array(cls, array: pa.Array) -> Spans:
        bounds = arrays.offsets(array).astype(np.int64)
        return cls(arrays.data(array), bounds[:-1], bounds[1:])

    def to_array(self) -> pa.Array:
        return arrays.cut(self.content, arrays.interleave(self.starts, self.ends))

    def find(self, separator: bytes, nth: int) -> np.ndarray:
        """Return where in the buffer each span has its nth separator, or -1 if it has fewer.

        >>> Spans.of_lines(b"a,b,c\\nd,e\\n").find(b",", 2).tolist()
        [3, -1]
        """
        starts, found = self.starts, np.full(len(self.starts), -1)
        for _ in range(nth if len(starts) else 0):
            with_gaps = arrays.from_offsets(arrays.interleave(starts, self.ends), self.content)
            places = pc.find_substring(with_gaps, separator).to_numpy()[0::2]
            found = np.where(places < 0, -1, starts + places)
            starts = np.where(places < 0, self.ends, found + len(separator))
            if places.max() < 0:
                break
        return found


class KeyRule(NamedTuple):
    """The rule that splits a line into a key and a value.

    The key is the line's first `fields` fields. A line with no more than those is all key.
    """

    separator: bytes = b"\t"
    fields: int = 1

    def split(self, lines: Spans) -> tuple[pa.Array, pa.Array]:
        return self._split_at(lines, lines.find(self.separator, self.fields))

    def rejoin(self, block: bytes, separator: bytes) -> bytes:
        """Return the lines as Hadoop passes them on: the key, this separator, and the value.

        >>> KeyRule(b",").rejoin(b"a,b,c\\nd\\n", b"\\t")
        b'a\\tb,c\\nd\\t\\n'
        """
        lines = Spans.of_lines(block)
        found = lines.find(self.separator, self.fields)
        if separator == self.separator and found.min() >= 0:
            return block
        keys, values = self._split_at(lines, found)
        return arrays.joined(arrays.join_fields(keys, separator, values, b"\n")).tobytes()

    def _split_at(self, lines: Spans, found: np.ndarray) -> tuple[pa.Array, pa.Array]:
        keys = lines._replace(ends=np.where(found < 0, lines.ends, found))
        values = lines._replace(starts=np.where(found < 0, lines.ends, found + len(self.separator)))
        return keys.to_array(), values.to_array()


def key_rule(config: StreamingConfig, phase: str) -> KeyRule:
    """Return the rule for the lines that a "map" or a "reduce" program prints."""
    fields = config.number(f"stream.num.{phase}.output.key.fields", 1)
    return KeyRule(config.separator(f"stream.{phase}.output.field.separator"), max(fields, 1))


def as_output(config: StreamingConfig, blocks: Iterator[bytes], phase: str) -> Iterator[bytes]:
    """Return the lines that the last program prints, as Hadoop would write them to a part."""
    is_unsplit = config.get(f"stream.{phase}.output").lower() == "keyonlytext"
    if is_unsplit or not config.writes_text:
        return blocks
    rule, separator = key_rule(config, phase), config.separator(OUTPUT_SEPARATOR)
    return (rule.rejoin(block, separator) for block in blocks)


def repeated_lines(tables: Iterable[pa.Table], separator: bytes) -> Iterator[bytes]:
    """Yield each row's line as often as its count says, a block at a time."""
    for table in tables:
        for rows in arrays.slices(table, reading.BLOCK_BYTES):
            keys, values, counts = (arrays.whole(rows[name]) for name in ("key", "value", "count"))
            lines, counts = arrays.join_fields(keys, separator, values, b"\n"), counts.to_numpy()
            if counts.max() == 1:
                yield arrays.joined(lines).tobytes()
                continue
            sizes = np.diff(arrays.offsets(lines)) * counts
            for start, end in arrays.spans(sizes, reading.BLOCK_BYTES):
                if end - start == 1:
                    yield from _repeated(lines[start].as_py(), int(counts[start]))
                else:
                    picks = np.repeat(np.arange(start, end), counts[start:end])
                    yield arrays.joined(lines.take(picks)).tobytes()


def _repeated(line: bytes, count: int) -> Iterator[bytes]:
    step = reading.BLOCK_BYTES // len(line) + 1
    return (line * min(step, count - done) for done in range(0, count, step))
