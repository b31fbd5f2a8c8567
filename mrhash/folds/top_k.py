"""The fold that keeps the largest few values."""

import heapq
from collections.abc import Callable
from functools import partial
from typing import Any

from .base import Fold, KernelUse, Pairs


class TopK(Fold):
    """Yields a list of the `k` largest values, largest first: `FOLD = folds.TopK(3)`."""

    _mrhash_kernel = KernelUse("top", settings=("k",))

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

    def _mrhash_factory(self) -> Callable[[], Fold]:
        """Avoid a slow deep copy for each key, except for a subclass, which may hold more."""
        return partial(TopK, self.k) if type(self) is TopK else super()._mrhash_factory()
