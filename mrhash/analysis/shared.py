"""Judging the objects that outlive a call, and so are shared by all the records of a task."""

import functools
import operator
import re
import sys
import types
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from ..model.job import Job
from . import allowed, objects, tables
from .objects import MISSING

CLOCK = re.compile(r"time\.(?!sleep|strptime)|(now|utcnow|today)$")


class StateFound(Exception):
    """Raised when a function may keep state. Its text says what was found."""


@dataclass(frozen=True, slots=True)
class Shared:
    """Stands for a part of a table, of which only the depth is known (see `tables`)."""

    depth: int


UNSET = Shared(-1)  # an attribute that the `_init` hook has yet to set


class SharedObjects(ABC):
    """Knows which objects of one task could change. A method raises `StateFound` on state."""

    def __init__(self, job: Job, reporting: Collection[Any], has_run_init: bool) -> None:
        """Start on a job. `reporting` has its methods that only write to stderr."""
        self.job, self._reporting, self._has_run_init = job, reporting, has_run_init
        self.attributes = allowed.attributes()
        self._functions: dict[int, str] = {}
        self._modules = 0
        self._set_by_init: set[str] = set()
        self.is_in_init = False
        self.reads_variables = False  # whether it uses any data that other code could have set
        self.has_presumed = False  # whether it has passed an attribute that is not set yet
        self.task_variable: str | None = None  # a use of one that depends on the splits
        self._seen: dict[Any, Any] = {}
        self._depths: dict[int, tuple[int | None, Any]] = {}

    @abstractmethod
    def check(self, function: Any, given: dict[str, Any] | None = None) -> None:
        """Raise `StateFound` unless a function is stateless. `given` has its shared arguments."""

    def job_attribute(self, name: str, is_stored: bool) -> Any:
        """Resolve `self.name`. To an `_init` hook, the attributes that it fills are its own."""
        found = objects.attribute(self.job, name)
        if not self.is_in_init:
            is_unset = name in self._set_by_init and not self._has_run_init
            return MISSING if is_stored else UNSET if is_unset else found
        is_table = name in vars(self.job) and isinstance(found, (dict, list, set))
        if (is_stored or is_table) and name != "options" and type(found) is not property:
            self._set_by_init.add(name)
        if name in self._set_by_init:
            return None
        is_later = found is MISSING and not hasattr(type(self.job), name)
        return MISSING if is_stored else None if is_later else found

    def library_name(self, value: Any) -> str | None:
        """Return the full name of an object on the allow-list, or else None."""
        if len(sys.modules) != self._modules:  # resolving a lazy import can load another module
            self._modules, self._functions = len(sys.modules), allowed.functions()
        return self._functions.get(id(value))

    def is_repeatable(self, function: Any) -> bool:
        """Return whether a function gives the same result in every process, as in an `_init`."""
        if name := self.library_name(function):
            return not CLOCK.match(name)
        analysis = type(self)(self.job, self._reporting, self._has_run_init)
        analysis.is_in_init = True
        try:
            return analysis.depth(function) == 0
        except StateFound:
            return False

    def reports(self, value: Any) -> bool:
        """Return whether a value is one of the job's methods that only write to stderr."""
        is_method = type(value) is types.MethodType
        return is_method and any(value.__func__ is each for each in self._reporting)

    def depth(self, value: Any) -> int | None:
        """Return how many levels of a value could be changed, or None if it is not known."""
        if type(value) is Shared:
            return value.depth
        if id(value) not in self._depths:
            self._depths[id(value)] = self._measure(value), value
        return self._depths[id(value)][0]

    def _measure(self, value: Any) -> int | None:
        kind = type(value)
        is_record = issubclass(kind, tuple) and kind is not tuple and self.depth(kind) == 0
        if kind in objects.MAPPINGS or kind in objects.COLLECTIONS or is_record:
            parts = (value, value.values()) if kind in objects.MAPPINGS else (value,)
            deepest = self._deepest(parts)
            is_frozen = isinstance(value, (tuple, frozenset, frozendict))
            return deepest if deepest is None or (is_frozen and not deepest) else deepest + 1
        return 0 if objects.is_immutable(value) or self._is_stateless_code(value) else None

    def _deepest(self, parts: Iterable[Collection[Any]]) -> int | None:
        deepest = 0
        for part in parts:
            if not objects.SCALARS.issuperset(map(type, part)):
                for item in part:
                    is_flat = type(item) in objects.SCALARS
                    if (depth := 0 if is_flat else self._measure(item)) is None:
                        return None
                    deepest = max(deepest, depth)
        return deepest

    def _is_stateless_code(self, value: Any) -> bool:
        if name := self.library_name(value):
            module, _, member = name.rpartition(".")
            is_special = member in allowed.SPECIAL.get(module, "").split()
            return not (is_special or (self.is_in_init and CLOCK.match(name)))
        kind = type(value)
        if isinstance(value, type):
            self.attributes.update(
                getattr(value, "_fields", ()) if issubclass(value, tuple) else ()
            )
            return objects.is_plain_class(value)
        if kind is functools.partial:
            return self._deepest([(value.func, *value.args, *value.keywords.values())]) == 0
        if kind is operator.itemgetter:
            return self.depth(value.__reduce__()[1]) == 0
        if kind is types.BuiltinMethodType and value.__self__ is not None:
            depth, method = self.depth(value.__self__), value.__name__
            return (depth == 0 and method in self.attributes and not CLOCK.match(method)) or (
                depth == 1 and method in tables.READING_METHODS
            )
        if kind in (types.FunctionType, types.MethodType):
            self.check(value)
            return vars(value).keys() <= {"__wrapped__"}
        return False
