"""The folds that keep the smallest or the largest value."""

from typing import Any

from .base import Fold, KernelUse, Pairs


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
    """Yields the smallest value."""

    _mrhash_kernel = KernelUse("min", result_column="value")

    def compute(self, value: Any) -> None:
        if self.empty or value < self.value:
            self.empty, self.value = False, value


class Max(_Extreme):
    """Yields the largest value."""

    _mrhash_kernel = KernelUse("max", result_column="value")

    def compute(self, value: Any) -> None:
        if self.empty or value > self.value:
            self.empty, self.value = False, value
