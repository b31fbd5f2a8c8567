"""Reads the keys and values that a `mapper_batch` yields, in any of the forms that it may use."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import MRHashError
from . import arrays


def batch_pairs(keys: Any, values: Any) -> Iterator[tuple[Any, Any]]:
    """Return what a `mapper_batch` has yielded, as pairs of Python objects."""
    keys, values, length = batch_columns(keys, values)
    return zip(_objects(keys, length), _objects(values, length))


def batch_columns(keys: Any, values: Any) -> tuple[Any, Any, int]:
    """Return the keys and the values in a standard form, and the number of rows."""
    keys, values = _as_column(keys), _as_column(values)
    lengths = {len(side) for side in (keys, values) if isinstance(side, (pa.Array, list))}
    if not lengths:
        raise MRHashError("mapper_batch must yield two arrays, or one array and a single value")
    if len(lengths) > 1:
        raise MRHashError(f"mapper_batch yielded {len(keys)} keys and {len(values)} values")
    return keys, values, lengths.pop()


def _as_column(side: Any) -> Any:
    """Return an Arrow array, a list, or a Python object that stands for every row."""
    if isinstance(side, (pa.Array, pa.ChunkedArray)):
        return arrays.whole(side)
    if isinstance(side, np.ndarray) and side.ndim == 1 and side.dtype.kind in "iufb":
        return pa.array(side)
    if isinstance(side, (np.ndarray, np.generic)):
        return side.tolist()
    return side.as_py() if isinstance(side, pa.Scalar) else side


def _objects(side: Any, length: int) -> Iterable[Any]:
    if isinstance(side, pa.Array):
        return arrays.to_list(side)
    return side if isinstance(side, list) else repeat(side, length)
