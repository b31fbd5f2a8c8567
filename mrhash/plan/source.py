"""Reading a job's functions as syntax trees, and telling what their names mean."""

import ast
import builtins
import inspect
import linecache
import types
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

# Any of these can reach a local variable without naming it.
REFLECTION = frozenset(["locals", "vars", "eval", "exec", "_getframe", "currentframe", "f_locals"])


class Function:
    """A plain function or method, with its source."""

    def __init__(self, function: Any, node: ast.FunctionDef, module: ast.Module) -> None:
        self.node = node
        self._function, self._module = function, module
        names = [arg.arg for arg in node.args.posonlyargs + node.args.args]
        self.parameters = names[1:] if inspect.ismethod(function) else names

    @classmethod
    def of(cls, function: Any) -> Function | None:
        """None if there is no source, or the function can see its variables in other ways.

        It reads the code that really runs, so for a decorated function it reads the wrapper.
        """
        if not isinstance(getattr(function, "__func__", function), types.FunctionType):
            return None
        code = function.__code__
        module = _parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
        if module is None or REFLECTION.intersection(names_used(code)):
            return None
        for node in ast.walk(module):
            if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
                first_line = min([node.lineno, *(line.lineno for line in node.decorator_list)])
                if first_line == code.co_firstlineno:
                    return cls(function, node, module)
        return None

    def nodes(self) -> Iterator[ast.AST]:
        return (node for statement in self.node.body for node in ast.walk(statement))

    def bindings(self, name: str) -> list[ast.AST]:
        """Everything in the function, or in any scope within it, that gives `name` a meaning."""
        return [node for node in ast.walk(self.node) if name in _names_bound(node)]

    def is_local(self, name: str) -> bool:
        return name in self._function.__code__.co_varnames + self._function.__code__.co_cellvars

    def builtin_called(self, node: ast.AST) -> str | None:
        """The name of the function that `node` calls, if it is Python's own and has no keywords."""
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)) or node.keywords:
            return None
        name = node.func.id
        meaning = getattr(builtins, name, None)
        is_shadowed = (
            self.bindings(name)
            or name in self._function.__code__.co_freevars
            or name in self._function.__globals__
            or any(isinstance(n, ast.Global) and name in n.names for n in ast.walk(self._module))
        )
        is_original = isinstance(meaning, (types.BuiltinFunctionType, type)) and (
            meaning.__module__,
            meaning.__name__,
        ) == ("builtins", name)
        return name if is_original and not is_shadowed else None


def names_used(code: types.CodeType) -> set[str]:
    """The globals and attributes that some code, or code nested in it, mentions."""
    nested = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return set(code.co_names).union(*map(names_used, nested))


@lru_cache(maxsize=16)
def _parse(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they were shown when the module was imported
            return ast.parse(source)
    except SyntaxError, ValueError:
        return None


def _names_bound(node: ast.AST) -> list[Any]:
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    if isinstance(node, ast.arg):
        return [node.arg]
    if isinstance(node, ast.alias):
        return [node.asname or node.name.partition(".")[0]]
    if isinstance(node, (ast.Global, ast.Nonlocal)):
        return list(node.names)
    # Definitions, `except ... as`, and the captures of a `match`.
    return [getattr(node, "name", None), getattr(node, "rest", None)]
