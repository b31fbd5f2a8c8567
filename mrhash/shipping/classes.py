"""Sending tasks a job's class that cannot be imported by name, as one made in a function."""

import importlib
import io
import pickle
import random
import sys
from types import ModuleType
from typing import Any

import cloudpickle

from ..errors import MRHashError

FILE_NAME = "mrhash-class.pickle"
SHARED_GENERATOR = vars(random)["_inst"]  # behind `random.random` and its like
UNCHANGING = (type(None), bool, int, float, str, bytes, ModuleType)


def dumps(job_class: type) -> bytes:
    """Pickle a class by value, but its module's variables by name, so that tasks make their own."""
    homes = {cls.__module__ for cls in job_class.__mro__ if "<locals>" in cls.__qualname__}
    names = {
        id(value): (home, name)
        for home in {job_class.__module__, *homes}
        for name, value in vars(sys.modules[home]).items()
        if not isinstance(value, UNCHANGING) and not _is_from_elsewhere(value, home)
    }

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, item: Any) -> tuple[str, str] | None:
            is_random = isinstance(item, random.Random) or hasattr(type(item), "random_raw")
            if item is SHARED_GENERATOR:
                return "random", "_inst"
            if is_random and id(item) not in names:
                raise pickle.PicklingError("every task would draw the same random numbers")
            return names.get(id(item))

    try:
        Pickler(content := io.BytesIO()).dump(job_class)
    except (pickle.PicklingError, TypeError) as error:
        raise MRHashError(
            f"the job's class {job_class.__qualname__} cannot be sent to tasks ({error}): "
            "define it at the top level of a module"
        ) from None
    return content.getvalue()


def _is_from_elsewhere(value: Any, home: str) -> bool:
    """Return whether it is a class or a function that pickle finds by its own module's name."""
    return hasattr(value, "__qualname__") and getattr(value, "__module__", home) != home


def load(path: str) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: tuple[str, str]) -> Any:
            return getattr(importlib.import_module(place[0]), place[1])

    with open(path, "rb") as file:
        return Unpickler(file).load()
