"""Checking each use that one function makes of the objects that outlive its call."""

import ast
import logging
import os
import re
import sys
import types
from collections.abc import Collection, Iterable
from typing import Any

from . import objects, tables
from .objects import MISSING
from .shared import CLOCK, UNSET, Shared, SharedObjects, StateFound
from .source import Function

# The variables whose values depend on how the input was split.
TASK_VARIABLE = re.compile(r"task|tip|input.(start|length)|job.maps|output.dir")
READS_ENVIRONMENT = re.compile(r"environ|getenv|jobconf_from_env")
LOGGER_METHODS = ("debug", "info", "warning", "error", "exception", "critical")
DEEPEST_TABLE = 12


class BodyChecker:
    """Checks one function's statements, given the shared objects that its names hold."""

    def __init__(
        self,
        analysis: SharedObjects,
        function: Any,
        source: Function,
        given: dict[str, Any],
        is_entry: bool,
    ) -> None:
        self._analysis, self._source, self._is_entry = analysis, source, is_entry
        self._name, self._given = function.__name__, given
        self._nodes = list(source.nodes())
        self._parents = {
            child: node for node in self._nodes for child in ast.iter_child_nodes(node)
        }
        self._meanings = [*source.outer_values.items(), *given.items(), *self._imports()]
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        defaults = dict(zip(names[::-1], (function.__defaults__ or ())[::-1]))
        defaults.update(function.__kwdefaults__ or {})
        self._meanings += (pair for pair in defaults.items() if pair[0] not in given)
        self._resolved: dict[ast.AST, Any] = {}  # the ends of chains whose first name is certain
        self._passed: set[ast.AST] = set()  # attributes that have been resolved
        self._ends: set[ast.AST] = set()  # the ends of all chains
        self._aliases: set[tuple[str, int]] = set()

    def check(self) -> None:
        """Raise an error for the first use of a shared object that may leave state."""
        uses = [
            (*self._follow(node, value), name)
            for name, value in self._meanings
            for node in self._loads(name)
        ]
        self._resolved = {node: value for node, value, name in uses if self._is_certain(name)}
        self._ends = {node for node, _, _ in uses}
        for node, value, _ in uses:
            self._check_object(node, value)
        for node in self._nodes:
            self._check_syntax(node)

    def _fail(self, verb: str, node: ast.AST) -> StateFound:
        ending = ", which may change" * (verb == "uses")
        return StateFound(f"{self._name} {verb} {ast.unparse(node).splitlines()[0]}{ending}")

    def _loads(self, name: str) -> list[ast.Name]:
        names = [node for node in self._nodes if isinstance(node, ast.Name) and node.id == name]
        return [node for node in names if isinstance(node.ctx, ast.Load) or self._is_updated(node)]

    def _is_updated(self, node: ast.AST) -> bool:
        return (
            isinstance(parent := self._parents.get(node), ast.AugAssign) and parent.target is node
        )

    def _is_certain(self, name: str) -> bool:
        """Return whether a name always holds the object that it has been resolved to."""
        bindings = self._source.bindings(name)
        if name in self._source.outer_values:
            return not bindings
        return len(bindings) == 1 and (name in self._given or isinstance(bindings[0], ast.alias))

    def _imports(self) -> Iterable[tuple[str, Any]]:
        """Yield each name that the function imports, with its object."""
        for node in self._nodes:
            for alias in node.names if isinstance(node, (ast.Import, ast.ImportFrom)) else ():
                is_from = isinstance(node, ast.ImportFrom)
                value = objects.module_named(getattr(node, "module", None) or alias.name)
                if value is MISSING or getattr(node, "level", False):
                    raise self._fail("runs", node)
                name = alias.asname or alias.name.partition(".")[0]
                if is_from:
                    value = objects.attribute(value, alias.name)
                yield name, value if is_from or alias.asname else sys.modules[name]

    def _check_syntax(self, node: ast.AST) -> None:
        """Refuse a statement or attribute that may leave state, whatever its names hold."""
        analysis = self._analysis
        match node:
            case ast.Global(names=names) | ast.Nonlocal(names=names):
                for name in names:
                    if isinstance(node, ast.Global) or name in self._source.outer_values:
                        raise StateFound(f"{self._name} changes {name}")
            case ast.ClassDef():
                raise self._fail("defines", node)
            case ast.MatchClass(kwd_attrs=names) if not analysis.attributes.issuperset(names):
                raise self._fail("uses", node)
            case ast.Attribute(attr=name) if node not in self._passed:
                if not isinstance(node.ctx, ast.Load):
                    raise self._fail("changes", node)
                if name not in analysis.attributes or (analysis.is_in_init and CLOCK.match(name)):
                    raise self._fail("uses", node)
            case ast.Yield() | ast.YieldFrom() | ast.Return(value=ast.expr()):
                if analysis.is_in_init and self._is_entry:
                    raise StateFound(f"{self._name} has output of its own")

    def _follow(self, node: ast.AST, value: Any) -> tuple[ast.AST, Any]:
        """Follow `a.b.c` through modules, classes and objects, and return where it ends."""
        analysis, parent = self._analysis, self._parents.get(node)
        if value is super and isinstance(parent, ast.Call) and not parent.args:
            first = self._source.node.args.args[0].arg
            node, value = parent, super(self._source.outer_values["__class__"], self._given[first])
        while isinstance(parent := self._parents.get(node), ast.Attribute) and self._has_names(
            value
        ):
            self._passed.add(parent)
            is_stored = not isinstance(parent.ctx, ast.Load)
            if value is analysis.job:
                value = analysis.job_attribute(parent.attr, is_stored)
            else:
                value = MISSING if is_stored else objects.attribute(value, parent.attr)
            if is_stored and value is MISSING:
                raise self._fail("changes", parent)
            node = parent
        return node, value

    def _has_names(self, value: Any) -> bool:
        """Return whether a value's attributes can be resolved, as a module's or a job's can."""
        if type(value) is Shared or value is MISSING or _has_effects(value):
            return False
        if isinstance(value, type):
            return not self._analysis.library_name(value) and not issubclass(value, tuple)
        is_data = isinstance(value, (*objects.MAPPINGS, *objects.COLLECTIONS, property))
        return not (is_data or objects.is_immutable(value))

    def _check_object(self, node: ast.AST, value: Any) -> None:
        """Refuse a use of a shared object unless it is known to leave no state."""
        analysis, parent = self._analysis, self._parents.get(node)
        call = parent if isinstance(parent, ast.Call) and parent.func is node else None
        if value is UNSET:
            analysis.has_presumed = True
            self._check_unset(node)
        elif analysis.reports(value) and call:
            if analysis.is_in_init and "counter" in value.__name__:
                raise StateFound(f"{self._name} has output of its own")
        elif type(value) is property:
            if not analysis.reports(value.fget):
                analysis.check(value.fget)
        elif self._is_allowed_effect(node, value, call):
            return
        elif call and node in self._resolved and self._is_helper(value):
            analysis.check(value, self._arguments(call))
        elif node in self._resolved and self._parameter_for(node):
            return  # it is judged in the function that it is passed to
        elif value is MISSING or (depth := analysis.depth(value)) is None:
            raise self._fail("uses", node)
        else:
            self._check_read(node, depth, node)
            if not callable(value):
                analysis.reads_variables |= ".options." not in ast.unparse(node)
                self._check_origin(node)

    def _check_origin(self, node: ast.AST) -> None:
        """Refuse a value that each process makes anew, such as a random id or a start time."""
        name = getattr(node, "id", None) or getattr(node, "attr", "")
        for origin in self._source.origins_of(name):
            if not all(map(self._analysis.is_repeatable, self._source.functions_called(origin))):
                used = ast.unparse(node)
                raise StateFound(f"{self._name} uses {used}, which may differ between tasks")
            if READS_ENVIRONMENT.search(text := ast.unparse(origin)) and TASK_VARIABLE.search(text):
                self._analysis.task_variable = f"{self._name} uses {name}, from a task's setting"

    def _is_allowed_effect(self, node: ast.AST, value: Any, call: ast.Call | None) -> bool:
        """Return whether this logs, reads the environment, or reads a file in an `_init`."""
        name, parent = self._analysis.library_name(value), self._parents.get(node)
        method = parent.attr if isinstance(parent, ast.Attribute) else None
        keywords = {each.arg: each.value for each in call.keywords} if call else {}
        if value is os.environ or name in ("os.getenv", "mrjob.compat.jobconf_from_env"):
            match self._parents.get(parent) if method == "get" and parent else parent:
                case ast.Call(args=[key, *_]) if call or method == "get":
                    pass
                case ast.Subscript(slice=key, ctx=ast.Load()) | ast.Compare(left=key):
                    pass
                case _:
                    return False
            if not isinstance(key, ast.Constant) or TASK_VARIABLE.search(str(key.value)):
                self._analysis.task_variable = f"{self._name} reads the setting {ast.unparse(key)}"
            return True
        if name == "builtins.open" and call and self._analysis.is_in_init:
            modes = [*call.args[1:2], *filter(None, map(keywords.get, ("mode", None)))]
            is_plain = not any(isinstance(each, ast.Starred) for each in call.args)
            return is_plain and all(getattr(m, "value", 0) in ("r", "rb", "rt") for m in modes)
        if name == "builtins.print":
            return (
                "file" in keywords and self._resolved.get(keywords["file"], MISSING) is sys.stderr
            )
        if value is sys.stderr:
            is_printed_to = isinstance(parent, ast.keyword) and parent.arg == "file"
            return is_printed_to or self._pass(parent, ("write", "flush"))
        return _has_effects(value) and self._pass(parent, LOGGER_METHODS)

    def _pass(self, node: ast.AST | None, methods: Collection[str]) -> bool:
        """Accept an attribute that is one of `methods`, and return whether it is accepted."""
        if isinstance(node, ast.Attribute) and node.attr in methods and type(node.ctx) is ast.Load:
            self._passed.add(node)
        return node in self._passed

    def _is_helper(self, value: Any) -> bool:
        """Return whether a value is a function of the user's, whose source has to be checked."""
        plain = value.__func__ if type(value) is types.MethodType else value
        if self._analysis.reports(value):
            return False
        return type(plain) is types.FunctionType and not self._analysis.library_name(plain)

    def _call_with(self, node: ast.AST) -> ast.Call | None:
        """Return the call that has `node` as an argument."""
        parent = self._parents.get(node)
        if isinstance(parent, ast.keyword) and parent.arg:
            parent = self._parents[parent]
        return parent if isinstance(parent, ast.Call) and parent.func is not node else None

    def _parameter_for(self, node: ast.AST) -> str | None:
        """Return the parameter of a helper function that takes the argument `node`."""
        call = self._call_with(node)
        if not call or not self._is_helper(helper := self._resolved.get(call.func)):
            return None
        code, skipped = helper.__code__, type(helper) is types.MethodType  # type: ignore[union-attr]
        for name, argument in zip(code.co_varnames[skipped : code.co_argcount], call.args):
            if isinstance(argument, ast.Starred):
                break
            if argument is node:
                return str(name)
        named = code.co_varnames[
            code.co_posonlyargcount : code.co_argcount + code.co_kwonlyargcount
        ]
        return next((k.arg for k in call.keywords if k.value is node and k.arg in named), None)

    def _arguments(self, call: ast.Call) -> dict[str, Any]:
        """Return the shared objects that a call passes to a helper, by parameter name."""
        nodes = filter(self._resolved.__contains__, [*call.args, *(k.value for k in call.keywords)])
        return {name: self._resolved[node] for node in nodes if (name := self._parameter_for(node))}

    def _check_read(self, node: ast.AST, depth: int | None, table: ast.AST) -> None:
        """Follow a part of `table` outwards from `node`, until nothing of it could be changed."""
        if depth == 0:
            return
        if depth is None or depth > DEEPEST_TABLE:
            raise self._fail("uses", table)
        parent = self._parents.get(node)
        if call := self._call_with(node):
            return self._check_read(call, self._depth_from_call(call, node, depth), table)
        match parent:
            case ast.Attribute(attr=method) if method in tables.READING_METHODS:
                outer, added = self._parents.get(parent), tables.READING_METHODS[method]
                if depth == 1 or (isinstance(outer, ast.Call) and outer.func is parent):
                    left = depth - 1 if added < 0 else tables.rebuilt(depth, added)
                    return self._check_read(outer or parent, left, table)
            case ast.Assign(targets=targets):
                return self._bind(targets, depth, table)
            case ast.AnnAssign(target=target):
                return self._bind([target], depth, table)
            case ast.NamedExpr(target=target):
                self._bind([target], depth, table)
                return self._check_read(parent, depth, table)
            case ast.For(target=target) | ast.comprehension(target=target):
                return self._bind([target], depth - 1, table)
            case ast.Yield() if self._is_entry and not self._is_nested(parent):
                return None  # the engine copies what is yielded
        return self._check_read(parent or node, tables.depth_after(node, parent, depth), table)

    def _is_nested(self, node: ast.AST) -> bool:
        scopes = (each for each in self._nodes if isinstance(each, (ast.FunctionDef, ast.Lambda)))
        return any(node in ast.walk(scope) for scope in scopes)

    def _depth_from_call(self, call: ast.Call, argument: ast.AST, depth: int) -> int | None:
        callee = self._resolved.get(call.func)
        if name := self._parameter_for(argument):
            self._analysis.check(callee, {**self._arguments(call), name: Shared(depth)})
            return 0
        if name := self._analysis.library_name(callee):
            return tables.depth_from_library(name, call, argument, depth)
        method = getattr(call.func, "attr", None) if call.func not in self._ends else None
        is_read = method in tables.METHODS_THAT_READ_ARGUMENTS and argument in call.args
        return 0 if is_read and depth == 1 else None

    def _bind(self, targets: Iterable[ast.AST], depth: int, table: ast.AST) -> None:
        """Check every use of the local variables that a part of `table` is assigned to."""
        for target in targets if depth else ():
            if isinstance(target, (ast.Tuple, ast.List)):
                self._bind(target.elts, depth - 1, table)
            elif not isinstance(target, ast.Name):
                raise self._fail("uses", table)
            elif (target.id, depth) not in self._aliases:
                self._aliases.add((target.id, depth))
                for node in self._loads(target.id):
                    self._check_read(node, depth, table)

    def _check_unset(self, table: ast.AST) -> None:
        """Refuse the plain changes to an attribute that only the task will be able to see."""
        node: Any = table
        while getattr(parent := self._parents.get(node), "value", None) is node:
            if not isinstance(parent, (ast.Attribute, ast.Subscript)):
                break
            is_changing = getattr(parent, "attr", None) in tables.CHANGING_METHODS
            if is_changing or not isinstance(parent.ctx, ast.Load):
                raise self._fail("changes", table)
            node = parent
        call = self._call_with(node)
        if call and self._resolved.get(call.func) is next:
            raise self._fail("changes", table)


def _has_effects(value: Any) -> bool:
    """Return whether a value is one of the objects that `_is_allowed_effect` has rules for."""
    is_logger = type(value) in (logging.Logger, logging.RootLogger)
    return is_logger or value is sys.stderr or value is os.environ
