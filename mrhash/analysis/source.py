"""Reading a job's functions as syntax trees, and telling what their names mean."""

import ast
import dis
import inspect
import linecache
import types
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from .allowed import builtin_name
from .objects import MISSING, attribute, imported

# Any of these can reach a local variable without naming it.
REFLECTION = frozenset(["locals", "vars", "eval", "exec", "_getframe", "currentframe", "f_locals"])

type Definition = ast.FunctionDef | ast.Lambda


class Function:
    """Holds a plain function or method with its syntax tree."""

    def __init__(self, function: Any, node: Definition, parsed: _Parsed) -> None:
        self.node = node
        self.body: list[Any] = node.body if isinstance(node, ast.FunctionDef) else [node.body]
        self._function, self._parsed = function, parsed
        names = [arg.arg for arg in node.args.posonlyargs + node.args.args]
        self.parameters = names[1:] if inspect.ismethod(function) else names

    @classmethod
    def of(cls, function: Any) -> Function | None:
        """Return a function's source, or None if it has none or can reach its variables unseen.

        It reads the code that really runs, so for a decorated function it reads the wrapper, and
        a file that has changed since it was imported counts as no source.
        """
        plain = function.__func__ if inspect.ismethod(function) else function
        if type(plain) is not types.FunctionType:
            return None
        code = plain.__code__
        parsed = _parse("".join(linecache.getlines(code.co_filename, plain.__globals__)))
        if parsed is None or code not in parsed.codes:
            return None
        nodes = parsed.definitions.get((code.co_name, code.co_firstlineno), [])
        if len(nodes) != 1:
            return None
        source = cls(function, nodes[0], parsed)
        routines = filter(inspect.isbuiltin, source.outer_values.values())
        names = names_used(code).union(routine.__name__ for routine in routines)
        return None if REFLECTION & names else source

    @cached_property
    def outer_values(self) -> dict[str, Any]:
        """Return the object in each global, built-in or enclosing variable that it loads."""
        function, found = self._function, {}
        for name in _global_names(function.__code__):
            builtin = function.__builtins__.get(name, MISSING)
            found[name] = imported(function.__globals__.get(name, builtin))
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            try:
                found[name] = cell.cell_contents
            except ValueError:
                found[name] = MISSING
        return found

    def origins_of(self, name: str) -> list[ast.AST]:
        """Return the expressions in its module that a global's or an attribute's value is from."""
        waiting, seen, found = [name], {name}, list[ast.AST]()
        while waiting:
            for value in self._parsed.assignments.get(waiting.pop(), ()):
                found.append(value)
                names = {node.id for node in ast.walk(value) if isinstance(node, ast.Name)}
                waiting += (names & self._function.__globals__.keys()) - seen
                seen |= names
        return found

    def functions_called(self, expression: ast.AST) -> Iterator[Any]:
        """Yield the functions that an expression in its module calls."""
        calls = (node.func for node in ast.walk(expression) if isinstance(node, ast.Call))
        yield from (found for found in map(self._global, calls) if found is not MISSING)

    def _global(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Name):
            return imported(self._function.__globals__.get(node.id, MISSING))
        owner = self._global(node.value) if isinstance(node, ast.Attribute) else MISSING
        if isinstance(owner, type):  # such as `datetime.now`
            return getattr(owner, getattr(node, "attr", ""), MISSING)
        return attribute(owner, getattr(node, "attr", "")) if inspect.ismodule(owner) else MISSING

    def nodes(self) -> Iterator[ast.AST]:
        return (node for statement in self.body for node in ast.walk(statement))

    def bindings(self, name: str) -> list[ast.AST]:
        """Return the nodes in the function, or in any scope within it, that bind `name`."""
        return [node for node in ast.walk(self.node) if name in _names_bound(node)]

    def is_local(self, name: str) -> bool:
        return name in self._function.__code__.co_varnames + self._function.__code__.co_cellvars

    def builtin_called(self, node: ast.AST) -> str | None:
        """Return the true name of the built-in that `node` calls, if it passes no keywords."""
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)) or node.keywords:
            return None
        name = node.func.id
        may_change = self.bindings(name) or any(
            isinstance(each, (ast.Global, ast.Nonlocal)) and name in each.names
            for each in ast.walk(self._parsed.module)
        )
        return None if may_change else builtin_name(self.outer_values.get(name))


def names_reached(functions: Iterable[Any]) -> set[str]:
    """Return the globals and attributes in some functions, and in the functions that they name."""
    waiting, seen, names = list(functions), set(), set()
    while waiting:
        member = waiting.pop()
        is_wrapped = type(member) in (types.MethodType, staticmethod, classmethod)
        function = member.__func__ if is_wrapped else member
        if type(function) is types.FunctionType and function not in seen:
            seen.add(function)
            used = names_used(function.__code__)
            names |= used
            waiting += map(function.__globals__.get, used)
            waiting.append(getattr(function, "__wrapped__", None))
    return names


def names_used(code: types.CodeType) -> set[str]:
    """Return the globals and attributes that some code, or code nested in it, mentions."""
    return {name for each in _codes_in(code) for name in each.co_names}


def _global_names(code: types.CodeType) -> set[str]:
    """Return the globals that some code loads, going by its bytecode.

    The source would mislead, since a name may be local in one scope and global in another.
    """
    instructions = (each for inner in _codes_in(code) for each in dis.get_instructions(inner))
    return {each.argval for each in instructions if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}


def _codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes_in(constant)


class _Parsed(NamedTuple):
    module: ast.Module
    codes: set[types.CodeType]
    definitions: dict[tuple[str, int], list[Definition]]  # by name and first line
    assignments: dict[str, list[ast.expr]]  # to globals and attributes


@lru_cache(maxsize=16)
def _parse(source: str) -> _Parsed | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they were shown when the module was imported
            module = ast.parse(source)
            codes = set(_codes_in(compile(module, "", "exec", dont_inherit=True)))
    except SyntaxError, ValueError:
        return None
    definitions: dict[tuple[str, int], list[Definition]] = defaultdict(list)
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef):
            first_line = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            definitions[node.name, first_line].append(node)
        elif isinstance(node, ast.Lambda):
            definitions["<lambda>", node.lineno].append(node)
    return _Parsed(module, codes, definitions, _assignments(module))


def _assignments(module: ast.Module) -> dict[str, list[ast.expr]]:
    """Return the expressions that a module assigns to each global or attribute name."""
    found = defaultdict(list)
    waiting: list[tuple[ast.AST, bool]] = [(module, False)]
    while waiting:
        node, is_local = waiting.pop()
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if isinstance(target, ast.Attribute):
                    found[target.attr].append(node.value)
                elif isinstance(target, ast.Name) and not is_local:
                    found[target.id].append(node.value)
        elif not isinstance(node, ast.expr):
            is_local = is_local or isinstance(node, ast.FunctionDef)
            waiting += ((child, is_local) for child in ast.iter_child_nodes(node))
    return found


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
