"""The base class of all folds, and how a fold asks for a kernel."""

import copy
from collections.abc import Callable, Iterable
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

type Pairs = Iterable[tuple[Any, Any]]


class KernelUse(NamedTuple):
    """Names the kernel that shrinks a fold's rows in Arrow, before Python sees them.

    A kernel is optional. To use one, set `_mrhash_kernel = KernelUse("sum")` in the fold's class.
    The name is a key of `KERNELS` in engine/combine/kernels.py, where a new kernel is one function.
    The fold must give the same result for the kernel's rows as for the original ones.
    A subclass keeps the kernel unless it overrides `init`, `compute` or `merge`.
    """

    name: str
    # The kernel's column that holds just what `write` would yield, so that Python can be skipped.
    result_column: str | None = None
    settings: tuple[str, ...] = ()  # the fold's attributes that the kernel takes as keywords


class Fold:
    """Reduces one key: it gets `init`, then `compute` for each value, then `write`.

    Define `merge(self, other)` too, and mappers fold their own values and send only the state.
    It takes in another instance for the same key, whose values came later. It may keep or change
    anything of `other`'s, which is never used again.
    """

    _mrhash_kernel: KernelUse | None = None

    def init(self, key: Any) -> None:
        """Set up the state for no values. It may be called in several tasks for one key."""

    def compute(self, value: Any) -> None:
        """Take in one value, which is the fold's own copy."""
        raise NotImplementedError(f"{type(self).__name__} must define compute(self, value)")

    def write(self, key: Any) -> Pairs | None:
        """Yield this key's output pairs."""
        raise NotImplementedError(f"{type(self).__name__} must define write(self, key)")

    def _mrhash_repeat(self, value: Any, times: int) -> None:
        """Take in one value many times. Override it if the fold's kernel leaves large counts."""
        for same in repeat(value, times):
            self.compute(same)

    def _mrhash_factory(self) -> Callable[[], Fold]:
        """Return a function that makes copies of this instance."""
        return partial(copy.deepcopy, self)


# A job names a fold by its class or, to give it settings, by an instance to copy for each key.
type FoldSpec = type[Fold] | Fold


def is_fold(candidate: object) -> bool:
    """Return whether something is a subclass of `Fold` or an instance of one."""
    return issubclass(candidate if isinstance(candidate, type) else type(candidate), Fold)


def fold_factory(fold: FoldSpec) -> Callable[[], Fold]:
    """Return a function that makes a new instance of the fold, for each key."""
    return fold if isinstance(fold, type) else fold._mrhash_factory()
