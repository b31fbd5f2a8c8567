"""The fold that counts values."""

from typing import Any

from .base import Fold, KernelUse, Pairs


class Count(Fold):
    """Yields the number of values."""

    _mrhash_kernel = KernelUse("count", result_column="count")

    def init(self, key: Any) -> None:
        self.count = 0

    def compute(self, value: Any) -> None:
        self.count += 1

    def merge(self, other: Count) -> None:
        self.count += other.count

    def write(self, key: Any) -> Pairs:
        yield key, self.count

    def _mrhash_repeat(self, value: Any, times: int) -> None:
        self.count += times
