"""Recognising reducers and combiners whose values can be folded before they are called.

The function itself still runs, once for each key, so its side effects and whatever it does with
the result are as written. It is just handed partial results in place of the values: a sum of sums
is the sum. Anything not recognised here is simply handed all the values.
"""

import ast
from typing import Any

from .source import Function

INTEGER_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.USub, ast.UAdd)


def use_of_values(reducer: Any) -> str | None:
    """Return "sum", "min", "max" or "count" if a reducer learns no more from its values."""
    function = Function.of(reducer)
    if function is None or len(function.parameters) != 2 or isinstance(function.node, ast.Lambda):
        return None
    values = function.parameters[1]
    if len(function.bindings(values)) != 1:  # the parameter itself
        return None
    mentions = [node for node in function.nodes() if _is_name(node, values)]
    if len(mentions) != 1:
        return None if mentions else "count"
    uses = (_aggregate(function, node, values) for node in function.nodes())
    return next(filter(None, uses), None)


def is_only_aggregate(combiner: Any) -> bool:
    """Return whether a combiner is nothing but `yield key, sum(values)`, or `min` or `max`."""
    function = Function.of(combiner)
    if function is None or use_of_values(combiner) not in ("sum", "min", "max"):
        return False
    if not isinstance(function.node, ast.FunctionDef):
        return False
    body = function.body[1 if ast.get_docstring(function.node) else 0 :]
    key, values = function.parameters
    pair = _yielded_pair(body[-1].value) if isinstance(body[-1], ast.Expr) else None
    if not pair or not _is_name(pair[0], key) or len(function.bindings(key)) != 1:
        return False
    result, first = pair[1], body[0]
    if len(body) == 2 and isinstance(first, ast.Assign) and isinstance(result, ast.Name):
        is_passed_on = len(first.targets) == 1 and _is_name(first.targets[0], result.id)
        return is_passed_on and _aggregate(function, first.value, values) is not None
    return len(body) == 1 and _aggregate(function, result, values) is not None


def yields_only_integers(mapper: Any) -> bool:
    """Return whether every value is sure to be an `int`, whose sum is the same in any order."""
    function = Function.of(mapper)
    if function is None or isinstance(function.node, ast.Lambda):  # which returns its pairs
        return False
    for node in function.nodes():
        if isinstance(node, ast.Yield):
            pair = _yielded_pair(node)
            if not pair or not _is_integer(function, pair[1], frozenset()):
                return False
        elif isinstance(node, ast.YieldFrom) or (isinstance(node, ast.Return) and node.value):
            return False
    return True


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _yielded_pair(node: ast.AST) -> list[ast.expr] | None:
    match node:
        case ast.Yield(ast.Tuple([_, _] as parts)) if ast.Starred not in map(type, parts):
            return parts
    return None


def _aggregate(function: Function, node: ast.AST, values: str) -> str | None:
    """Return "sum", "min", "max" or "count" if `node` computes that of the values."""
    name = function.builtin_called(node)
    if not isinstance(node, ast.Call) or name not in ("sum", "min", "max", "len"):
        return None
    items = _items(function, node.args[0], values) if len(node.args) == 1 else None
    if items is None:
        return None
    return "count" if name == "len" or items == "constants" else name


def _items(function: Function, node: ast.AST, values: str) -> str | None:
    """Return "values" if `node` iterates over just those, or "constants" if over one for each."""
    if _is_name(node, values):
        return "values"
    if isinstance(node, ast.Call) and function.builtin_called(node) in ("list", "tuple"):
        return _items(function, node.args[0], values) if len(node.args) == 1 else None
    if isinstance(node, (ast.GeneratorExp, ast.ListComp)) and len(node.generators) == 1:
        loop = node.generators[0]
        if _is_name(loop.iter, values) and isinstance(loop.target, ast.Name) and not loop.ifs:
            if isinstance(node.elt, ast.Constant):
                return "constants"
            return "values" if _is_name(node.elt, loop.target.id) else None
    return None


def _is_integer(function: Function, node: ast.AST, assumed: frozenset[str]) -> bool:
    """Return whether an expression gives an integer, if the `assumed` variables hold them."""
    match node:
        case ast.Constant(value):
            return isinstance(value, int)
        case ast.Name(name):
            return name in assumed or _is_integer_variable(function, name, assumed | {name})
        case ast.IfExp(_, chosen, other):
            operands = [chosen, other]
        case ast.BinOp(left, operator, right) if isinstance(operator, INTEGER_OPERATORS):
            operands = [left, right]
        case ast.UnaryOp(sign, operand) if isinstance(sign, INTEGER_OPERATORS):
            operands = [operand]
        case _:
            return function.builtin_called(node) in ("int", "len", "ord")
    return all(_is_integer(function, operand, assumed) for operand in operands)


def _is_integer_variable(function: Function, name: str, assumed: frozenset[str]) -> bool:
    """Return whether `name` is a local variable that is only ever assigned integers."""
    assigned = []
    for node in function.nodes():
        if isinstance(node, ast.Assign):
            assigned += [node.value for target in node.targets if _is_name(target, name)]
        elif isinstance(node, ast.AugAssign) and isinstance(node.op, INTEGER_OPERATORS):
            assigned += [node.value] if _is_name(node.target, name) else []
    return (
        function.is_local(name)
        and len(assigned) == len(function.bindings(name))
        and all(_is_integer(function, value, assumed) for value in assigned)
    )
