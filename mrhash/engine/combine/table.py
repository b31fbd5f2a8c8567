"""The hash table of a task, which holds rows up to a budget and combines them to make room."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from ...columns import arrays
from ...columns.rows import SCALARS, make_rows
from ..encode import jsontext
from ..encode.codecs import Codec
from . import kernels
from .tally import Tally

# Hashing or sorting takes about 150 bytes for a row, however short it is.
ROW_WEIGHT_BYTES = 28
# A table that combining has brought under this share of its budget carries on.
KEPT_SHARE = 0.6
# Combining that saves less than this share pauses. A shuffled row costs far more than a combined
# one, so the bar is low.
LEAST_SAVING = 0.05
# A pause lasts for this many fillings of the table, in case the input changes.
PAUSE_FILLS = 8
# Below this size it is not worth combining early.
EAGER_BYTES = 1 << 20


def weight(rows: pa.Table) -> int:
    """Return what rows count for against a budget: their size as text, with the keys twice.

    Sorting holds a second copy of the keys.
    """
    key_bytes, value_bytes = (jsontext.size_as_text(rows[name]) for name in ("key", "value"))
    state_bytes = rows["state"].nbytes if "state" in rows.column_names else 0
    return int(2 * key_bytes + value_bytes + state_bytes + (8 + ROW_WEIGHT_BYTES) * len(rows))


def _has_large(keys: pa.Array) -> bool:
    """Return whether any of these strings or views exceeds `LARGE_BYTES`."""
    if keys.get_total_buffer_size() <= arrays.LARGE_BYTES or not len(keys):
        return False
    if keys.type in arrays.VIEWED:
        sizes = np.frombuffer(keys.buffers()[1], np.int32)[4 * keys.offset :: 4][: len(keys)]
    else:
        sizes = np.diff(arrays.offsets(keys))
    return bool(sizes.max() > arrays.LARGE_BYTES)


class CombiningTable:
    """Holds rows in order of arrival, and passes them all to `overflow` if they cannot fit."""

    def __init__(
        self,
        codec: Codec,
        kernel: kernels.Kernel,
        budget: int,
        overflow: Callable[[pa.Table], None],
        eager: bool = False,
    ) -> None:
        """Make an empty table. An eager one combines whenever it doubles, not only when full."""
        self.codec = codec
        self.kernel = kernel
        self.pauses = 0
        self._budget = budget
        self._overflow = overflow
        self._eager = eager
        self._parts: list[pa.Table] = []
        self._bytes = self._combined_bytes = 0
        self._paused_fills = 0
        # The newest rows, while they all have the same value, as in a word count.
        self._tally = Tally(budget)
        self._tallied: tuple[pa.DataType, pa.Scalar] | None = None  # the keys' type, and the value

    def add_columns(self, keys: pa.Array, values: pa.Array | pa.Scalar) -> None:
        """Add a row for each key. `values` is a column, or one value that all the keys have."""
        key_type = arrays.VIEWED.get(keys.type, keys.type)
        if isinstance(values, pa.Array):
            self.add_rows(make_rows(keys.cast(key_type), values))
        elif key_type not in arrays.VIEWED.values() or _has_large(keys):
            self.add_rows(make_rows(keys.cast(key_type), pa.repeat(values, len(keys))))
        elif len(keys):
            if self._tallied != (key_type, values):
                self._close_tally()
                self._tallied = (key_type, values)
            self._append_tallied(self._tally.count(keys), None)
            self._make_room()

    def add_lines(self, block: bytes) -> None:
        self.add_columns(*self.codec.to_columns(block))

    def add_rows(self, rows: pa.Table) -> None:
        if rows.nbytes > arrays.LARGE_BYTES and arrays.row_sizes(rows).max() > arrays.LARGE_BYTES:
            for some in arrays.slices(rows, arrays.LARGE_BYTES):  # a large row passes through alone
                self.flush()
                self._append(some)
            self.flush()
        elif len(rows):
            self._close_tally()
            has_doubled = self._bytes >= max(EAGER_BYTES, 2 * self._combined_bytes)
            if self._eager and has_doubled and not self._paused_fills:
                self._combine()
            self._append(rows)
            self._make_room()

    def drain(self) -> pa.Table | None:
        """Take all the rows out, as they are."""
        self._close_tally()
        return self._take() if self._parts else None

    def settle(self) -> None:
        """Combine any rows that are not combined yet."""
        self._close_tally()
        if self._bytes > self._combined_bytes and not self._paused_fills:
            self._combine()

    def flush(self) -> None:
        """Combine all the rows and send them to the overflow."""
        self.settle()
        if self._parts:
            self._empty()

    def _append(self, rows: pa.Table) -> None:
        self._parts.append(rows)
        self._bytes += weight(rows)

    def _take(self) -> pa.Table:
        parts, self._parts = self._parts, []
        self._bytes = self._combined_bytes = 0
        return self.codec.concat(parts)

    def _close_tally(self) -> None:
        if self._tallied:
            for keys, counts in self._tally.drain():
                self._make_room()
                self._append_tallied(keys, counts)
            self._tallied = None

    def _append_tallied(self, keys: pa.Array, counts: np.ndarray | None) -> None:
        assert self._tallied
        key_type, value = self._tallied
        if len(keys):
            self._append(make_rows(keys.view(key_type), pa.repeat(value, len(keys)), counts))

    def _make_room(self) -> None:
        """Combine the rows if they exceed the budget, and empty the table if that is not enough.

        The tally's counts can stay, because the rows that leave have its value or came before it.
        """
        if self._bytes < self._budget:
            return
        if self._paused_fills:
            self._paused_fills -= 1
        else:
            before, settled = self._bytes, self._combined_bytes
            self._combine()
            if before - self._bytes < LEAST_SAVING * (before - settled):
                self._paused_fills = PAUSE_FILLS
                self.pauses += 1
        if self._bytes > KEPT_SHARE * self._budget:
            self._empty()

    def _empty(self) -> None:
        """Pass all the rows to `overflow`, and give Arrow's freed memory back to the system.

        Arrow would otherwise keep that memory, in addition to what NumPy takes next.
        """
        pa.default_memory_pool().release_unused()
        self._overflow(self._take())
        pa.default_memory_pool().release_unused()

    def _combine(self) -> None:
        rows = self._take()
        if rows["key"].type == pa.null():
            rows = self.codec.encoded(rows, "key")
        combined = self.kernel(rows)
        self._append(rows if combined is None else combined)
        self._combined_bytes = self._bytes


def plain_kernel(name: str, codec: Codec) -> kernels.Kernel:
    """Return the named kernel, with `count_repeats` as a fallback for rows that it declines."""

    def combine(rows: pa.Table) -> pa.Table | None:
        combined = kernels.KERNELS[name](rows) if codec.columnar and name != "repeats" else None
        return count_repeats(rows, codec) if combined is None else combined

    return combine


def count_repeats(rows: pa.Table, codec: Codec) -> pa.Table | None:
    """Count each key's values if they are all the same immutable value, or else return None.

    The value must be immutable because a reducer gets the one object many times.
    """
    if "state" in rows.column_names:
        return None
    combined = kernels.repeats(rows)
    if combined is None:
        return None
    _, (value,) = codec.decode(rows.slice(0, 1), np.zeros(0, np.int32))
    return combined if type(value) in SCALARS or type(value) is bytes else None
