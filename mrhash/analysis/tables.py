"""Telling whether an expression only reads a table that outlives the call.

A table's *depth* is the number of levels in it that could be changed: 0 for a string, 1 for a set
of strings, and 2 for a dict of lists. What has depth 0 can go anywhere. Anything deeper is followed
from each expression to the next, and through local variables, until it has been read down to 0.
"""

import ast


def _in(module: str, names: str) -> set[str]:
    return {f"{module}.{name}" for name in names.split()}


# These return a new container or an iterator, with the same items as their first argument.
COPYING = {
    *_in("builtins", "dict frozenset iter list reversed set sorted tuple"),
    *("collections.Counter", "copy.copy"),
}
# These keep nothing of their first argument.
MEASURING = {
    *_in("builtins", "all any bool isinstance len repr str"),
    *("bisect.bisect_left", "bisect.bisect_right", "copy.deepcopy", "json.dumps"),
}
# These pass on the items of any argument, and never the argument itself.
ITERATING = {
    *_in("builtins", "enumerate filter map zip"),
    *_in("itertools", "chain combinations product zip_longest"),
    "csv.DictReader",
}
REDUCING = {"builtins.max", "builtins.min", "builtins.sum", "math.fsum"}
SET_METHODS = {"difference", "intersection", "isdisjoint", "issubset", "issuperset", "union"}
# The methods of a call's own values that only read their argument.
METHODS_THAT_READ_ARGUMENTS = {*SET_METHODS, "extend", "join", "translate", "update"}
# The methods that only read a table, with how much deeper than the table the result is.
READING_METHODS = {
    **dict.fromkeys([*SET_METHODS, "copy", "keys", "values"], 0),
    **dict.fromkeys(["count", "get", "index"], -1),
    **dict.fromkeys(["items", "most_common"], 1),
}
CHANGING_METHODS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "extendleft", "insert", "pop"),
    *("move_to_end", "popitem", "popleft", "remove", "reverse", "rotate", "setdefault", "sort"),
    *("subtract", "update", "write"),
}


def rebuilt(depth: int, added: int = 0) -> int:
    """Return the depth of a new container that holds a table's items, in `added` more levels."""
    return depth + added if depth > 1 else 0


def depth_after(node: ast.AST, parent: ast.AST | None, depth: int) -> int | None:
    """Return the depth of `parent`, which uses the table `node`, or None if it is not a read."""
    match parent:
        case ast.Subscript(value=value, slice=index, ctx=ast.Load()) if value is node:
            return rebuilt(depth) if isinstance(index, ast.Slice) else depth - 1
        case ast.Compare() | ast.FormattedValue() | ast.UnaryOp(op=ast.Not()) | ast.Expr():
            return 0
        case ast.If() | ast.While() | ast.Assert():
            return 0
        case ast.IfExp(test=test):
            return 0 if test is node else depth
        case ast.BoolOp():
            return depth
        case ast.BinOp():
            return rebuilt(depth)
        case ast.Starred() | ast.YieldFrom() | ast.keyword(arg=None) if depth == 1:
            return 0
        case ast.AugAssign(value=value) if value is node and depth == 1:
            return 0
        case ast.Tuple(ctx=ast.Load()) | ast.List(ctx=ast.Load()):
            return depth + 1
    return None


def depth_from_library(name: str, call: ast.Call, argument: ast.AST, depth: int) -> int | None:
    """Return the depth of what an allowed function makes of a table, or None if it may change."""
    is_first = call.args[:1] == [argument]
    if is_first and name in MEASURING:
        return 0
    if depth == 1:
        is_only = is_first and len(call.args) == 1
        reads = (
            name in ITERATING or (is_first and name in COPYING) or (is_only and name in REDUCING)
        )
        return 0 if reads else None
    if call.keywords:  # a `key` function would be handed the items
        return None
    if name in ("builtins.enumerate", "builtins.zip"):
        return depth + 1
    return depth if name in COPYING and call.args == [argument] else None
