"""Turning sorted rows into a reducer's calls: each key with an iterator over its values."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain, groupby, islice, repeat, starmap
from operator import eq, itemgetter, length_hint
from typing import Any

import numpy as np
import pyarrow as pa

from ...columns import arrays, order
from ..encode.codecs import Codec

type KeyValues = tuple[Any, Iterator[Any]]  # a key, and some or all of its values

flatten, first, second = chain.from_iterable, itemgetter(0), itemgetter(1)

# Rows become Python objects, some ten times their size, this many bytes at a time.
DECODE_BYTES = 256 << 10


def decodable_slices(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Return the rows in slices that are small enough to become Python objects."""
    return flatten(arrays.slices(table, DECODE_BYTES) for table in tables)


def pairs_from(function: Callable[[Any, Any], Any], calls: Iterable[Any]) -> Iterator[Any]:
    """Call a mapper or a reducer with each pair of arguments, and chain all its output."""
    if inspect.isgeneratorfunction(function):
        return flatten(starmap(function, calls))
    # It may return None, or let out a StopIteration that `starmap` would take for the end.
    return flatten(function(key, value) or () for key, value in calls)


def call_for_each_key(
    reducer: Callable[[Any, Iterator[Any]], Any], tables: Iterable[pa.Table], codec: Codec
) -> Iterator[Any]:
    """Return the pairs that `reducer` yields for some sorted rows."""
    return pairs_from(reducer, KeyGroups(tables, codec))


class KeyGroups:
    """Yields each key with its values, and knows at which row the latest key starts.

    As in mrjob, neighbouring keys that are equal once decoded, such as 1 and 1.0, are one key.
    """

    def __init__(self, tables: Iterable[pa.Table], codec: Codec) -> None:
        self._slices, self._codec = decodable_slices(tables), codec
        self.rows: pa.Table | None = None  # the current slice
        self._rows_before = 0
        self._bounds: np.ndarray = np.zeros(1, int)
        self._keys: Iterator[Any] = iter(())

    def __iter__(self) -> Iterator[KeyValues]:
        return flatten(
            flatten(map(second, parts)) if are_whole else _merged(flatten(map(second, parts)))
            for are_whole, parts in groupby(self._runs(), first)
        )

    @property
    def _start(self) -> int:
        return int(self._bounds[len(self._bounds) - length_hint(self._keys) - 2])

    @property
    def rows_done(self) -> int:
        return self._rows_before + self._start

    @cached_property
    def row_bytes(self) -> float:
        """Return the mean size of a row. The estimate comes from the first slice."""
        assert self.rows is not None
        return float(arrays.row_sizes(self.rows).mean())

    def remainder(self) -> Iterator[pa.Table]:
        """Return the rows from the latest key onwards. That key's values must be unread."""
        assert self.rows is not None
        return chain([self.rows.slice(self._start)], self._slices)

    def _runs(self) -> Iterator[tuple[bool, Iterable[KeyValues]]]:
        """Yield the keys in stretches, each with whether all its keys have all their values."""
        codec, last_text, last_key = self._codec, None, None
        for rows in self._slices:
            # Another protocol may read a key out of any part of the line, so each row is a run.
            bounds = order.run_starts(rows["key"]) if codec.columnar else np.arange(len(rows) + 1)
            keys, values = codec.decode(rows, bounds[:-1])
            if codec.columnar and rows["key"][:1] == last_text:
                keys[0] = last_key  # the very object, which the reducer may have changed
            last_text, last_key = rows["key"][-1:], keys[-1]

            self._rows_before += len(self.rows or ())
            self.rows, self._bounds, self._keys = rows, bounds, iter(keys)
            runs = zip(
                self._keys, _value_iterators(values, rows["count"].to_numpy(), bounds.tolist())
            )
            if codec.columnar and len(keys) > 2 and not any(map(eq, keys, keys[1:])):
                yield False, [next(runs)]  # the first and last keys may go on in other slices
                yield True, islice(runs, len(keys) - 2)
            yield False, runs


def _merged(runs: Iterable[KeyValues]) -> Iterator[KeyValues]:
    """Join the values of neighbouring keys that are equal."""
    return ((key, flatten(map(second, same_key))) for key, same_key in groupby(runs, first))


def _value_iterators(values: list[Any], counts: np.ndarray, bounds: list[int]) -> Iterator[Any]:
    """Return an iterator for each span between `bounds`, with each value `counts` times."""
    if len(bounds) > len(values):
        return map(repeat, values, counts.tolist())
    spans = map(slice, bounds, bounds[1:])
    if counts.max() == 1:
        return map(iter, map(values.__getitem__, spans))
    repeated = list(map(repeat, values, counts.tolist()))
    return map(flatten, map(repeated.__getitem__, spans))
