"""The fold that averages values."""

from typing import Any

from .base import KernelUse, Pairs
from .sums import Totalling, add, add_total


class Mean(Totalling):
    """Yields the arithmetic mean of the values."""

    _mrhash_kernel = KernelUse("mean")

    def init(self, key: Any) -> None:
        self.total = 0
        self.count = 0

    def compute(self, value: Any) -> None:
        add(self, value)
        self.count += 1

    def merge(self, other: Mean) -> None:
        add_total(self, other)
        self.count += other.count

    def write(self, key: Any) -> Pairs:
        yield key, self.total / self.count

    def _mrhash_repeat(self, value: Any, times: int) -> None:
        if value == 0:  # the kernel leaves one row of zeros in place of very many values
            self.count += times
        else:
            super()._mrhash_repeat(value, times)
