"""Showing that a job's functions carry nothing from one record to the next.

Each name in a function is resolved to the object that it holds. That object must be immutable, on
the allow-list, a table that is only read, or a function that passes the same test. So nothing that
outlives a call and can change ever gets loose in it, and the call may do as it likes with its own
values. Whatever is unknown counts as state.
"""

import types
from typing import Any

from .body import BodyChecker
from .shared import Shared, SharedObjects, StateFound
from .source import Function


class PurityChecker(SharedObjects):
    """Judges the functions of one task, each once. A method raises `StateFound` on state."""

    def check_init(self, function: Any) -> None:
        """Check an `_init` hook. It may read files and set attributes, but have no output."""
        self.is_in_init = True
        self.check(function, is_entry=True)
        self.is_in_init, self._seen, self._depths = False, {}, {}

    def check(
        self, function: Any, given: dict[str, Any] | None = None, is_entry: bool = False
    ) -> None:
        """Check a function. `given` has its shared arguments, and the engine calls an entry."""
        if self.library_name(function):
            return
        is_method, given = type(function) is types.MethodType, dict(given or {})
        plain = function.__func__ if is_method else function
        if is_method and type(plain) is types.FunctionType and plain.__code__.co_argcount:
            given[plain.__code__.co_varnames[0]] = function.__self__
        identities = ((n, v if type(v) is Shared else id(v)) for n, v in given.items())
        if (key := (id(plain), is_entry, frozenset(identities))) in self._seen:
            return
        self._seen[key] = plain, given  # held, so that no id is used again
        source = Function.of(function)
        if not source or (is_method and not plain.__code__.co_argcount):
            raise StateFound(f"{getattr(plain, '__name__', 'a function')} cannot be read")
        BodyChecker(self, plain, source, given, is_entry).check()
