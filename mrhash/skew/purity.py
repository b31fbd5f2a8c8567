"""Telling whether a job's function may carry anything from one record to the next.

It is read as source, with each name looked up in the running task. Whatever is not known to be
harmless counts as state.
"""

import argparse
import ast
import builtins
import dis
import enum
import inspect
import logging
import os
import re
import types
from collections.abc import Iterable
from typing import Any

from ..plan.source import Function

# Calling any function of these leaves nothing behind that a later call could see.
HARMLESS_MODULES = re.compile(
    r"(_?(base64|binascii|bisect|bz2|calendar|cmath|codecs|collections|copy|csv|datetime|decimal"
    r"|difflib|fnmatch|fractions|functools|hashlib|heapq|hmac|html|ipaddress|itertools|json|lzma"
    r"|math|operator|re|statistics|string|struct|textwrap|time|unicodedata|zlib|blake2|sha\d*|md5)"
    r"|logging|posixpath|urllib\.parse|mmh3|mrjob\.compat|pyarrow|numpy(?!\.random))(\.|$)"
)
HARMFUL_BUILTINS = {
    *("input", "globals", "getattr", "setattr", "delattr", "super", "exit", "quit"),
    *("SystemExit", "breakpoint", "compile", "__import__", "id"),
}
FILE_FUNCTIONS = re.compile(r"open(?!ssl_)|save|write_|memmap|.*File$|.*Handler$")
CONSTANTS = (type(None), bool, int, float, complex, str, bytes, range, re.Pattern, logging.Logger)
READING_METHODS = {"get", "items", "keys", "values", "index", "count", "isdisjoint", "intersection"}
READING_CALLS = {"len", "zip", "enumerate", "sorted", "set", "list", "translate", "join"}
JOB_METHODS = {"increment_counter", "set_status"}
MISSING = object()


class State(Exception):
    """Its text says what was found."""


def state_in(job: Any, functions: Iterable[Any], set_up: Any = None) -> str | None:
    """What could carry state in these functions, if anything. `set_up` is their `_init` hook."""
    reader = _Reader(job)
    try:
        for function in functions:
            reader.check_function(function)
        if set_up:
            _Reader(job, is_set_up=True).check_function(set_up)
    except State as state:
        return str(state)
    except Exception as error:  # whatever a job does, being read must not make it fail
        return f"its code cannot be read ({type(error).__name__})"
    return None


class _Reader:
    def __init__(self, job: Any, is_set_up: bool = False) -> None:
        """A set-up runs again for each piece, so it may read files and set the job's attributes."""
        self._job, self._is_set_up = job, is_set_up
        self._seen: set[Any] = set()

    def check_function(self, function: Any) -> None:
        plain = getattr(function, "__func__", function)
        if plain in self._seen or _module_of(plain) == "mrjob.step":  # such as its identity mapper
            return
        self._seen.add(plain)
        name, source = getattr(plain, "__name__", "a function"), Function.of(function)
        is_method = inspect.ismethod(function)
        if not source or (is_method and function.__self__ is not self._job):
            raise State(f"{name} cannot be read")
        defaults = [*(plain.__defaults__ or ()), *(plain.__kwdefaults__ or {}).values()]
        arguments = source.node.args.posonlyargs + source.node.args.args
        if not all(map(_is_constant, defaults)) or (is_method and not arguments):
            raise State(f"{name} has a default that can change, or a decorator")

        # Going by the compiled code, since a name may be local in one scope and global in another.
        outer = {**vars(builtins), **plain.__globals__}
        known = {each: outer.get(each, MISSING) for each in _global_names(plain.__code__)}
        known.update(inspect.getclosurevars(plain).nonlocals)
        known.update({arguments[0].arg: self._job} if is_method else {})
        parents = {child: node for node in source.nodes() for child in ast.iter_child_nodes(node)}
        for node in source.nodes():
            self._check_statement(node, name)
            if isinstance(node, ast.Name) and node.id in known:
                self._check_use(known[node.id], node, parents, name)

    def _check_statement(self, node: ast.AST, name: str) -> None:
        if isinstance(node, (ast.Global, ast.Nonlocal)):
            raise State(f"{name} changes {node.names[0]}")
        if isinstance(node, ast.Attribute) and node.attr.startswith("__"):
            raise State(f"{name} uses {node.attr}")
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            stem = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for module in (stem + alias.name for alias in node.names):
                if module == "numpy" or not HARMLESS_MODULES.match(module):
                    raise State(f"{name} imports {module}")
        gives = (
            isinstance(node, (ast.Yield, ast.YieldFrom))
            or getattr(node, "attr", "") == "increment_counter"
        )
        if self._is_set_up and (
            gives or (isinstance(node, ast.Return) and node.value and len(self._seen) == 1)
        ):
            raise State(f"{name} has output of its own")

    def _check_use(self, value: Any, node: Any, parents: dict[Any, Any], name: str) -> None:
        """Follow `a.b.c` for as long as it leads through namespaces, and judge what it ends at."""
        namespaces = (types.ModuleType, argparse.Namespace, type(self._job))
        while (isinstance(value, namespaces) or value is type(self._job)) and isinstance(
            parent := parents.get(node), ast.Attribute
        ):
            if value is self._job and (
                parent.attr in JOB_METHODS or self._is_own_attribute(parent)
            ):
                return
            if not isinstance(parent.ctx, ast.Load):
                raise State(f"{name} changes {ast.unparse(parent)}")
            value, node = inspect.getattr_static(value, parent.attr, MISSING), parent
            if isinstance(value, (types.FunctionType, staticmethod, classmethod)) and isinstance(
                node.value, ast.Name
            ):
                value = self._as_called(value, node.attr)

        parent = parents.get(node)
        is_changed = (
            isinstance(parent, (ast.Attribute, ast.Subscript))
            and parent.value is node
            and not isinstance(parent.ctx, ast.Load)
        )
        if is_changed or not self._is_harmless(value, node, parent):
            raise State(f"{name} uses {ast.unparse(node)}, which may change")

    def _is_own_attribute(self, node: ast.Attribute) -> bool:
        """In a set-up: one that is the instance's, and so starts afresh with each."""
        return (
            self._is_set_up and node.attr != "options" and not hasattr(type(self._job), node.attr)
        )

    def _as_called(self, value: Any, attribute: str) -> Any:
        is_jobs = inspect.getattr_static(type(self._job), attribute, None) is value
        return getattr(self._job, attribute) if is_jobs else value

    def _has_effects(self, value: Any, parent: Any) -> bool:
        """Files may only be read, and only in a set-up, which must give one result every time."""
        name = str(getattr(value, "__name__", "")) if callable(value) else ""
        if name == "open" and self._is_set_up and isinstance(parent, ast.Call):
            modes = [
                *parent.args[1:2],
                *(each.value for each in parent.keywords if each.arg == "mode"),
            ]
            return any(getattr(mode, "value", None) not in ("r", "rb", "rt") for mode in modes)
        reads_clock = (
            self._is_set_up and callable(value) and _module_of(value) in ("time", "datetime")
        )
        return bool(reads_clock or FILE_FUNCTIONS.match(name))

    def _is_harmless(self, value: Any, node: ast.AST, parent: Any) -> bool:
        is_descriptor = inspect.ismethoddescriptor(value) and not callable(
            value
        )  # as a property is
        if value is MISSING or is_descriptor or self._has_effects(value, parent):
            return False
        if (
            _is_constant(value)
            or value is os.getenv
            or (_is_lookup(value) and _only_reads(node, parent))
        ):
            return True
        if getattr(builtins, getattr(node, "id", ""), MISSING) is value:
            return node.id not in HARMFUL_BUILTINS  # type: ignore[attr-defined]
        owner = getattr(value, "__self__", None)
        is_free = (
            owner is None or isinstance(owner, (types.ModuleType, type)) or _is_constant(owner)
        )
        is_code = (
            inspect.isroutine(value) or isinstance(value, type) or type(value).__name__ == "ufunc"
        )
        if (
            is_code
            and is_free
            and (HARMLESS_MODULES.match(_module_of(value)) or isinstance(owner, CONSTANTS[1:]))
        ):
            return True
        if isinstance(value, type):  # a named tuple, or an exception
            return issubclass(value, (tuple, Exception)) and not any(
                map(inspect.isfunction, _own_members(value))
            )
        if inspect.isfunction(getattr(value, "__func__", value)) and not isinstance(
            parent, ast.Attribute
        ):
            self.check_function(value)
            return True
        return False


def _global_names(code: types.CodeType) -> set[str]:
    loads = (
        each for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    )
    nested = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return {each.argval for each in loads}.union(*map(_global_names, nested))


def _own_members(cls: type) -> list[Any]:
    return [
        member
        for name, member in vars(cls).items()
        if not name.startswith("_") or name in ("__init__", "__call__")
    ]


def _module_of(value: Any) -> str:
    owner = getattr(value, "__self__", None)
    module = getattr(value, "__module__", None) or getattr(owner, "__module__", None)
    return str(module or type(value).__module__)


def _is_constant(value: Any) -> bool:
    if isinstance(value, (tuple, frozenset)):
        return all(map(_is_constant, value))
    return (
        type(value) in CONSTANTS
        or isinstance(value, enum.Enum)
        or type(value).__module__ == "datetime"
    )


def _is_lookup(value: Any) -> bool:
    """A container, but of nothing that could itself be changed."""
    if type(value) is dict or value is os.environ:
        return all(map(_is_constant, value.items()))
    return type(value) in (list, set) and all(map(_is_constant, value))


def _only_reads(node: ast.AST, parent: Any) -> bool:
    if isinstance(parent, ast.Attribute):
        return parent.attr in READING_METHODS
    if isinstance(parent, (ast.For, ast.comprehension)):
        return parent.iter is node
    if isinstance(parent, ast.Call):
        return getattr(parent.func, "id", getattr(parent.func, "attr", None)) in READING_CALLS
    return isinstance(parent, (ast.Subscript, ast.Compare, ast.BinOp))
