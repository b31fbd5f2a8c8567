"""Pickling a fold without its class, which may have no name that can be imported."""

import copyreg
import io
import pickle
from typing import Any

from ...folds import Fold


def _refuse_marker(_marker: object) -> Any:
    raise pickle.PicklingError("its state has an object(), which would not keep its identity")


def pickle_state(key: Any, fold: Fold) -> bytes:
    """Return a key and its fold's attributes as a pickle, or raise if that would lose state."""
    reduced: Any = fold.__reduce_ex__(2)
    state = reduced[2] if len(reduced) > 2 else None
    if reduced[1] != (type(fold),) or any(reduced[3:]):
        raise pickle.PicklingError("its state is not all in its attributes")
    pickler = pickle.Pickler(pickled := io.BytesIO(), protocol=5)
    pickler.dispatch_table = {**copyreg.dispatch_table, object: _refuse_marker}
    pickler.dump((key, state))
    return pickled.getvalue()


def unpickle_state(pickled: bytes, cls: type[Fold]) -> tuple[Any, Fold]:
    """Return the key and the fold that `pickle_state` saved."""
    key, state = pickle.loads(pickled)
    fold = cls.__new__(cls)
    if state is not None and hasattr(fold, "__setstate__"):
        fold.__setstate__(state)
        return key, fold
    for attributes in state if isinstance(state, tuple) else [state]:  # __dict__, then __slots__
        for name, value in (attributes or {}).items():
            object.__setattr__(fold, name, value)
    return key, fold
