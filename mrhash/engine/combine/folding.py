"""Running a `Fold` over rows: by a kernel where it has one, else in Python, one key at a time."""

import logging
import pickle
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...columns import arrays, order
from ...columns.rows import TEXT, make_rows, number_keys
from ...folds import Fold, FoldSpec, fold_factory
from ..encode.codecs import Codec
from . import kernels
from .groups import decodable_slices
from .states import pickle_state, unpickle_state
from .table import count_repeats

log = logging.getLogger(__name__)

# Pickling a state costs more than it saves for a key with fewer rows than this.
LEAST_ROWS_TO_FOLD = 4
# Folding stops for now once the states are this much larger than the rows that they replace.
STATE_ALLOWANCE_BYTES = 64 << 10


class FoldRunner:
    """Runs one job's fold over rows, to shrink them in a table or to write the results."""

    def __init__(self, fold: FoldSpec, codec: Codec) -> None:
        self._new = fold_factory(fold)
        self._codec = codec
        example = self._new()
        self._class = type(example)
        self.can_merge = hasattr(example, "merge")
        self.keeps_states = True
        self._kernel: kernels.Kernel | None = None
        self.result_column: str | None = None

        # A subclass keeps its base's kernel only if it takes in values as the base does.
        base: Any = next(cls for cls in self._class.__mro__ if "_mrhash_kernel" in vars(cls))
        base = base if self._inherits(base, "init", "compute", "merge") else Fold
        self._repeat = base._mrhash_repeat
        if (use := base._mrhash_kernel) and codec.columnar:
            settings = {name: getattr(example, name) for name in use.settings}
            self._kernel = partial(kernels.KERNELS[use.name], **settings)
            self.result_column = use.result_column if self._inherits(base, "write") else None

    def _inherits(self, base: type, *methods: str) -> bool:
        return all(getattr(self._class, m, None) is getattr(base, m, None) for m in methods)

    def vectorised(self, rows: pa.Table) -> pa.Table | None:
        """Return the rows as the fold's kernel shrinks them, or None if it has none that can."""
        if self._kernel is None or "state" in rows.column_names:
            return None
        return self._kernel(rows)

    def combine(self, rows: pa.Table) -> pa.Table | None:
        """Shrink rows in the fastest way that suits them, or return None. A table calls this."""
        combined = self.vectorised(rows)
        if combined is None:
            combined = count_repeats(rows, self._codec)
        if combined is None and self.keeps_states:
            combined = self._to_states(rows)
        return combined

    def write(self, tables: Iterable[pa.Table]) -> Iterator[Any]:
        """Return the output pairs for some rows. Each key's rows must be together."""
        return chain.from_iterable(fold.write(key) or () for key, fold in self._fold(tables))

    def _to_states(self, rows: pa.Table) -> pa.Table | None:
        """Replace each key's rows by its pickled fold, for as long as that saves room."""
        rows = self._codec.encoded(rows, "key")
        distinct, key_of_row = number_keys(rows)
        folded = np.bincount(key_of_row) >= LEAST_ROWS_TO_FOLD
        if not folded.any():
            return None
        rows = rows.combine_chunks()
        row_bytes = np.bincount(key_of_row, arrays.row_sizes(rows))
        grouped = order.by_number(key_of_row)
        states, saved = [], 0
        results = self._fold([rows.take(grouped[folded[key_of_row[grouped]]])])
        numbers = np.flatnonzero(folded)
        for number, (key, fold) in zip(numbers.tolist(), results):
            try:
                states.append(pickle_state(key, fold))
            except (pickle.PicklingError, AttributeError, TypeError) as error:
                log.warning("The values of %s are grouped instead: %s", self._class.__name__, error)
                self.keeps_states = False
                break
            saved += int(row_bytes[number]) - len(states[-1])
            if saved < -STATE_ALLOWANCE_BYTES:
                break
        folded[numbers[len(states) :]] = False
        if not states:
            return None
        state_rows = make_rows(distinct.filter(folded), pa.nulls(len(states), TEXT))
        state_rows = state_rows.append_column("state", pa.array(states, TEXT))
        return self._codec.concat([state_rows, rows.filter(~folded[key_of_row])])

    def _fold(self, tables: Iterable[pa.Table]) -> Iterator[tuple[Any, Fold]]:
        """Yield each key with its finished fold. One fold is in memory at a time."""
        key: Any = None
        fold: Any = None
        last_text = None
        for rows in decodable_slices(tables):
            bounds = order.run_starts(rows["key"])
            keys, values, states = self._decode(rows, bounds[:-1])
            counts = rows["count"].to_numpy()
            repeats = counts.tolist() if states or counts.max() > 1 else None
            continues = rows["key"][:1] == last_text
            last_text = rows["key"][-1:]
            edges = bounds.tolist()
            for next_key, start, end in zip(keys, edges, edges[1:]):
                if not continues:
                    if fold is not None:
                        yield key, fold
                    key, fold = next_key, None
                continues = False
                if repeats is None:
                    fold = self._started(key) if fold is None else fold
                    compute = fold.compute
                    for value in values[start:end]:
                        compute(value)
                    continue
                for row in range(start, end):
                    if states and states[row]:
                        key, fold = self._resumed(fold, states[row])
                    else:
                        fold = self._started(key) if fold is None else fold
                        self._repeat(fold, values[row], repeats[row])
        if fold is not None:
            yield key, fold

    def _decode(self, rows: pa.Table, starts: np.ndarray) -> tuple[list[Any], list[Any], Any]:
        """Return the keys at `starts`, each row's value, and each row's state if any has one."""
        if "state" not in rows.column_names or rows["state"].null_count == len(rows):
            return *self._codec.decode(rows, starts), None
        is_value = pc.is_null(rows["state"]).to_numpy()
        value_rows = np.flatnonzero(is_value)
        keys, values = self._codec.decode(rows.filter(is_value), np.arange(len(value_rows)))
        key_of, value_of = (dict(zip(value_rows.tolist(), side)) for side in (keys, values))
        first_keys = list(map(key_of.get, starts.tolist()))  # a state brings its own key
        return first_keys, list(map(value_of.get, range(len(rows)))), arrays.to_list(rows["state"])

    def _started(self, key: Any) -> Fold:
        fold = self._new()
        fold.init(key)
        return fold

    def _resumed(self, earlier: Any, pickled: bytes) -> tuple[Any, Fold]:
        """Return a pickled state's key and fold, merged into the `earlier` fold if there is one."""
        key, fold = unpickle_state(pickled, self._class)
        if earlier is None:
            return key, fold
        earlier.merge(fold)
        return key, earlier
