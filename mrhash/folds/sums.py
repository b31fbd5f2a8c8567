"""The fold that adds values up."""

import math
from typing import Any

from .base import Fold, KernelUse, Pairs


class Totalling(Fold):
    """A fold that keeps a total, which `add` and `add_total` change."""

    total: Any
    _rounding_error = 0.0


def add(fold: Totalling, value: Any) -> None:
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


def add_total(fold: Totalling, other: Totalling) -> None:
    """Add another fold's total to a fold's, with what rounding left out of it."""
    add(fold, other.total)
    if other._rounding_error:
        add(fold, other._rounding_error)


class Sum(Totalling):
    """Yields the sum of the values. Integers stay exact at any size, and floats are compensated."""

    _mrhash_kernel = KernelUse("sum", result_column="value")

    def init(self, key: Any) -> None:
        self.total = 0

    def compute(self, value: Any) -> None:
        if type(value) is int is type(self.total):
            self.total += value
        else:
            add(self, value)

    def merge(self, other: Sum) -> None:
        add_total(self, other)

    def write(self, key: Any) -> Pairs:
        yield key, self.total
