"""`Fold`, a reducer that takes its values one at a time, and the built-in folds."""

import copy
import heapq
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

type Pairs = Iterable[tuple[Any, Any]]


class Fold:
    """One instance for each key: `init`, then `compute` for each value, then `write`.

    Define `merge(self, other)` too, and mappers fold their own values and send only the state.
    It takes in another instance for the same key, whose values came later. It may keep or change
    anything of `other`'s, which is never used again.
    """

    def init(self, key: Any) -> None:
        """Set up the state for no values. It may be called in several tasks for one key."""

    def compute(self, value: Any) -> None:
        """Take in one value, which is the fold's own copy."""
        raise NotImplementedError(f"{type(self).__name__} must define compute(self, value)")

    def write(self, key: Any) -> Pairs | None:
        """Yield this key's output pairs."""
        raise NotImplementedError(f"{type(self).__name__} must define write(self, key)")


# A job names a fold by its class or, to give it settings, by an instance to copy for each key.
type FoldSpec = type[Fold] | Fold


def is_fold(candidate: object) -> bool:
    return issubclass(candidate if isinstance(candidate, type) else type(candidate), Fold)


def fold_factory(fold: FoldSpec) -> Callable[[], Fold]:
    if isinstance(fold, type):
        return fold
    return partial(TopK, fold.k) if type(fold) is TopK else partial(copy.deepcopy, fold)


def _add(fold: Sum | Mean, value: Any) -> None:
    """Add a value to a fold's total, making up for earlier rounding as Python's `sum` does.

    `total` is always the best float, so that a subclass can read it at any time.
    """
    before = fold.total
    fold.total += value
    if type(rounded := fold.total) is float:
        from_value = rounded - before
        error = (before - (rounded - from_value)) + (value - from_value) + fold._rounding_error
        if type(before) is int or type(value) is int:  # one of over 53 bits was rounded too
            integer = before if type(before) is int else value
            error += integer - int(float(integer))
        if math.isfinite(total := rounded + error):
            fold.total, fold._rounding_error = total, error - (total - rounded)


def _add_total(fold: Sum | Mean, other: Sum | Mean) -> None:
    _add(fold, other.total)
    if other._rounding_error:
        _add(fold, other._rounding_error)


class Sum(Fold):
    """The sum of the values. Integers stay exact at any size, and floats are compensated."""

    _rounding_error = 0.0

    def init(self, key: Any) -> None:
        self.total: Any = 0

    def compute(self, value: Any) -> None:
        if type(value) is int is type(self.total):
            self.total += value
        else:
            _add(self, value)

    def merge(self, other: Sum) -> None:
        _add_total(self, other)

    def write(self, key: Any) -> Pairs:
        yield key, self.total


class Count(Fold):
    """The number of values."""

    def init(self, key: Any) -> None:
        self.count = 0

    def compute(self, value: Any) -> None:
        self.count += 1

    def merge(self, other: Count) -> None:
        self.count += other.count

    def write(self, key: Any) -> Pairs:
        yield key, self.count


class Mean(Fold):
    """The arithmetic mean of the values."""

    _rounding_error = 0.0

    def init(self, key: Any) -> None:
        self.total: Any = 0
        self.count = 0

    def compute(self, value: Any) -> None:
        _add(self, value)
        self.count += 1

    def merge(self, other: Mean) -> None:
        _add_total(self, other)
        self.count += other.count

    def write(self, key: Any) -> Pairs:
        yield key, self.total / self.count


class _Extreme(Fold):
    def init(self, key: Any) -> None:
        self.empty = True
        self.value: Any = None

    def merge(self, other: _Extreme) -> None:
        if not other.empty:
            self.compute(other.value)

    def write(self, key: Any) -> Pairs:
        yield key, self.value


class Min(_Extreme):
    """The smallest value."""

    def compute(self, value: Any) -> None:
        if self.empty or value < self.value:
            self.empty, self.value = False, value


class Max(_Extreme):
    """The largest value."""

    def compute(self, value: Any) -> None:
        if self.empty or value > self.value:
            self.empty, self.value = False, value


class Distinct(Fold):
    """The list of distinct values, sorted. Values that do not compare stay in order of arrival."""

    def init(self, key: Any) -> None:
        self.seen: dict[Any, Any] = {}

    def compute(self, value: Any) -> None:
        self.seen.setdefault(_hashable(value), value)

    def merge(self, other: Distinct) -> None:
        for value in other.seen.values():
            self.compute(value)

    def write(self, key: Any) -> Pairs:
        try:
            values = sorted(self.seen.values())
        except TypeError:
            values = list(self.seen.values())
        yield key, values


def _hashable(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return tuple(map(_hashable, value))
    if isinstance(value, (dict, frozendict)):
        return frozenset((name, _hashable(item)) for name, item in value.items())
    return frozenset(value) if isinstance(value, set) else value


class TopK(Fold):
    """The list of the `k` largest values, largest first: `FOLD = folds.TopK(3)`."""

    def __init__(self, k: int = 10) -> None:
        if k < 1:
            raise ValueError(f"TopK needs k of at least 1, not {k}")
        self.k = k

    def init(self, key: Any) -> None:
        self.heap: list[Any] = []

    def compute(self, value: Any) -> None:
        if len(self.heap) < self.k:
            heapq.heappush(self.heap, value)
        else:
            heapq.heappushpop(self.heap, value)

    def merge(self, other: TopK) -> None:
        for value in other.heap:
            self.compute(value)

    def write(self, key: Any) -> Pairs:
        yield key, sorted(self.heap, reverse=True)
