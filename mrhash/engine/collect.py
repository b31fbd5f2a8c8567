"""Turns what a job yields into columns."""

import gc
import reprlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, starmap
from typing import Any, BinaryIO, Protocol

import pyarrow as pa

from ..columns import arrays
from ..columns.pairs import batch_columns, batch_pairs
from ..columns.rows import SCALARS, as_native
from ..errors import EncodingError
from ..io.reading import universal_newlines
from .combine.table import CombiningTable
from .encode import jsontext
from .encode.codecs import Codec, JSONCodec

# A batch is large enough to hide the cost of each Arrow call, and small enough for the cache.
BATCH_PAIRS = 16384
BATCH_BYTES = 384 << 10
# The size of a record is unknown at first, so the first batch is small.
FIRST_BATCH_PAIRS = 16
# Records may suddenly grow, so a batch also ends once its long texts add up to this much.
LONG_TEXT, HEAVIEST_BATCH_BYTES = 250, 2 << 20
SHARED_INTEGERS = 256  # CPython has one object for each of these, so `is` can compare them


class Sink(Protocol):
    """Takes a job's output. One scalar in place of the values is the value of every key."""

    codec: Codec

    def add_columns(self, keys: pa.Array, values: pa.Array | pa.Scalar) -> None: ...

    def add_lines(self, block: bytes) -> None: ...


class LineWriter:
    """A sink that writes pairs as lines, at the end of a step."""

    def __init__(self, codec: Codec, stream: BinaryIO) -> None:
        self.codec = codec
        self._stream = stream

    def add_columns(self, keys: pa.Array, values: pa.Array | pa.Scalar) -> None:
        if isinstance(values, pa.Scalar):
            values = pa.repeat(values, len(keys))
        for piece in self.codec.line_pieces(keys, values):
            self._stream.write(piece)

    def add_lines(self, block: bytes) -> None:
        self._stream.write(block)


class Collector:
    """Gathers pairs in batches for a sink. It also takes what the job writes as lines.

    As in mrjob, a pair is fixed when it is yielded: changing the object afterwards has no effect.
    """

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._codec = sink.codec
        self._batch_pairs = FIRST_BATCH_PAIRS
        self._long_bytes = 0
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._usual_value: int | None = None  # while set, every key has it and `_values` is empty
        self._lines: list[bytes] = []  # in place of those two, unless the codec is columnar
        self._written = bytearray()  # from `write`, and older than anything in the lists

    def add_pairs(self, pairs: Iterable[Any]) -> None:
        pairs = iter(pairs)
        while self._take(islice(pairs, self._batch_pairs - self._held())):
            if self._held() >= self._batch_pairs or self._long_bytes > HEAVIEST_BATCH_BYTES:
                self._send_pairs(may_count=True)

    def _is_full_with(self, text: str | bytes) -> bool:
        """Count a long text towards the batch, and say whether the batch must now end."""
        self._long_bytes += len(text)
        return self._long_bytes > HEAVIEST_BATCH_BYTES

    def _held(self) -> int:
        return len(self._keys) + len(self._lines)

    def add_from(self, hook: Callable[[], Any] | None) -> None:
        """Run an `_init` or `_final` hook, if the step has it."""
        if hook:
            self.add_pairs(hook() or ())

    def add_lines(self, block: bytes) -> None:
        self.finish()
        self._send_lines(block)

    def add_rows(self, rows: pa.Table) -> None:
        """Take rows from another table of the same kind as this collector's sink."""
        self.finish()
        self._sink.add_rows(rows)  # type: ignore[attr-defined]

    def _take(self, pairs: Iterator[Any]) -> bool:
        if not self._codec.columnar:
            return self._take_lines(pairs)
        return self._take_counted(pairs) if self._usual_value else self._take_columns(pairs)

    def _take_counted(self, pairs: Iterator[Any]) -> bool:
        """Take pairs in a faster loop, while keys are strings and values equal the last batch's."""
        keys, usual, long = self._keys, self._usual_value, LONG_TEXT
        key = nothing = object()
        for key, value in pairs:
            if value is not usual or type(key) is not str or len(key) > long:
                self._values[:] = [usual] * len(keys)
                self._usual_value = None
                return self._take_columns(chain([(key, value)], pairs))
            keys.append(key)
        return key is not nothing

    def _take_columns(self, pairs: Iterator[Any]) -> bool:
        """Take pairs, and say whether there were any. This loop runs for most jobs' every record.

        Whatever could still change is encoded now. Scalars wait, to be converted in bulk.
        """
        assert isinstance(self._codec, JSONCodec)
        keys, values, scalars, long, is_full = self._keys, self._values, SCALARS, LONG_TEXT, False
        snapshot_key, flat_key = self._codec.snapshot_key, self._codec.snapshot_flat_key
        # The garbage collector tracks all that could be circular, and no tuple of scalars.
        is_tracked, snapshot, flat = gc.is_tracked, jsontext.snapshot, jsontext.flat_snapshot
        key = nothing = object()
        for key, value in pairs:
            try:
                if type(key) is str:
                    keys.append(key)
                    if len(key) > long:
                        is_full = self._is_full_with(key)
                elif type(key) in scalars:
                    keys.append(key)
                else:
                    keys.append(text := (snapshot_key if is_tracked(key) else flat_key)(key, 0))
                    if len(text[0]) > long:
                        is_full = self._is_full_with(text[0])
                if type(value) is str:
                    values.append(value)
                    if len(value) > long:
                        is_full = self._is_full_with(value)
                elif type(value) in scalars:
                    values.append(value)
                else:
                    item = tuple(value) if type(value) is list else value  # with the same text
                    values.append(text := snapshot(value, 0) if is_tracked(item) else flat(item, 0))
                    if len(text[0]) > long:
                        is_full = self._is_full_with(text[0])
            except BaseException as error:
                jsontext.open_containers.clear()
                if isinstance(error, TypeError):
                    raise _cannot_encode(key, value, error) from None
                raise
            if is_full:
                break
        return key is not nothing

    def _take_lines(self, pairs: Iterator[Any]) -> bool:
        lines, write, long = self._lines, self._codec.write, LONG_TEXT
        key = nothing = object()
        for key, value in pairs:
            try:
                lines.append(line := write(key, value))
                if len(line) > long and self._is_full_with(line):
                    break
            except (TypeError, AttributeError) as error:
                raise _cannot_encode(key, value, error) from error
        return key is not nothing

    def add_batches(self, batches: Iterable[Any]) -> None:
        """Take all that a `mapper_batch` or a `mapper_split` yields.

        No batch is referred to once it is taken, or the job could not resize a bytearray under it.
        """
        for _ in starmap(self.add_arrays, batches):
            pass

    def add_arrays(self, keys: Any, values: Any) -> None:
        """Take one batch: two columns, or one and a value for all its rows."""
        keys, values, length = batch_columns(keys, values)
        if isinstance(self._codec, JSONCodec) and length:
            key_column = self._codec.batch_keys(keys) if isinstance(keys, pa.Array) else None
            key_column = _native(keys) if key_column is None else key_column
            value_column = _native(values)
            if key_column is not None and value_column is not None:
                if isinstance(key_column, pa.Scalar):
                    key_column = pa.repeat(key_column, length)
                self.finish()
                self._sink.add_columns(_own_copy(key_column), _own_copy(value_column))
                return
        self.add_pairs(batch_pairs(keys, values))

    def write(self, content: Any) -> int:
        self._send_pairs()
        self._written += content
        if len(self._written) > BATCH_BYTES:
            self._send_written(self._written.rfind(b"\n") + 1)
        return len(content)

    def finish(self) -> None:
        """Pass on everything held."""
        self._send_pairs()
        self._send_written(len(self._written))

    def _send_written(self, end: int) -> None:
        if end:
            self._send_lines(bytes(self._written[:end]))
            del self._written[:end]

    def _send_lines(self, block: bytes) -> None:
        self._sink.add_lines(universal_newlines(block) if self._codec.hadoop_lines else block)

    def _send_pairs(self, may_count: bool = False) -> None:
        """Pass the held pairs to the sink. `may_count` lets the next batch use the faster loop."""
        pairs = self._held()
        if not pairs:
            return
        self._send_written(len(self._written))
        is_large = self._long_bytes > arrays.LARGE_BYTES
        if pairs > 1 and self._long_bytes > 2 * HEAVIEST_BATCH_BYTES:  # the last pair goes alone
            lists = (self._keys, self._values, self._lines)
            last = [(items, items.pop()) for items in lists if items]
            self._long_bytes = 0
            self._send_pairs()
            while last:
                list.append(*last.pop())
            pairs = 1
        if is_large and isinstance(self._sink, CombiningTable):
            self._sink.flush()  # before the pair is copied, since flushing takes memory too
        if isinstance(self._codec, JSONCodec):
            keys, values = self._columns(self._codec, may_count)
            size = keys.nbytes + (values.nbytes if isinstance(values, pa.Array) else 0)
            self._keys.clear()
            self._values.clear()
            self._sink.add_columns(keys, values)
        else:
            block = b"\n".join([*self._lines, b""])
            size = len(block)
            self._lines.clear()
            self._send_lines(block)
        fitting = pairs * BATCH_BYTES // max(size, 1)
        self._long_bytes = 0
        self._batch_pairs = max(1, min(fitting, 4 * self._batch_pairs, BATCH_PAIRS))

    def _columns(self, codec: JSONCodec, may_count: bool) -> tuple[pa.Array, pa.Array | pa.Scalar]:
        keys, values = self._keys, self._values
        if self._usual_value:
            return codec.key_column(keys, {str}), pa.scalar(self._usual_value, pa.int64())
        key_types, value_types = set(map(type, keys)), set(map(type, values))
        key_column = codec.key_column(keys, key_types)
        is_constant = value_types == {int} and values[0] == values[-1]
        if not is_constant or values.count(values[0]) < len(values):
            return key_column, codec.value_column(values, value_types)
        if may_count and key_types == {str} and 0 < values[0] <= SHARED_INTEGERS:
            self._usual_value = values[0]
        return key_column, codec.value_column(values[:1], value_types)[0]


def _own_copy(column: pa.Array | pa.Scalar) -> pa.Array | pa.Scalar:
    """Copy a column, since the job may go on to reuse the buffers under it.

    Views need no copy: a sink counts them or converts them at once, and never keeps them.
    """
    if isinstance(column, pa.Scalar) or column.type in arrays.VIEWED:
        return column
    return pa.concat_arrays([column])


def _native(side: Any) -> pa.Array | pa.Scalar | None:
    if isinstance(side, pa.Array):
        return as_native(side)
    if type(side) in (int, float) and abs(side) < 1 << 63 and side:
        return pa.scalar(side, pa.int64() if type(side) is int else pa.float64())
    return None


def _cannot_encode(key: Any, value: Any, error: Exception) -> EncodingError:
    return EncodingError(
        f"cannot encode the pair with the {type(key).__name__} key {reprlib.repr(key)} and a value "
        f"of type {type(value).__name__}: {error}. Yield other types, or choose another protocol"
    )
