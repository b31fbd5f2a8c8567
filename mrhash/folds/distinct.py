"""The fold that drops repeated values."""

from typing import Any

from .base import Fold, KernelUse, Pairs


class Distinct(Fold):
    """Yields a list of the distinct values: sorted if they compare, else in order of arrival."""

    _mrhash_kernel = KernelUse("distinct")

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
