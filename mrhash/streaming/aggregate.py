"""Does what Hadoop's `-reducer aggregate` does. A key is a type, a colon and the name to print."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from itertools import chain, groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import arrays, order
from ..columns.rows import make_rows
from ..engine.combine.groups import decodable_slices
from ..errors import MRHashError

type Counted = Iterable[tuple[str, int]]  # values, each with how often it occurs

LONG_TYPES = {b"longvaluesum:": np.add, b"longvaluemax:": np.maximum, b"longvaluemin:": np.minimum}
LONG_TYPE_BYTES = 13


def combine(rows: pa.Table) -> pa.Table:
    """Return one row for each key of these sorted rows, if all have one whole-number type.

    Rows of any other type are returned as they are.
    """
    return _long_results(rows) or rows


def _long_results(rows: pa.Table) -> pa.Table | None:
    """Return each key's result, or None unless all the rows have one whole-number type."""
    keys, values = arrays.whole(rows["key"]), arrays.whole(rows["value"])
    first, last = (keys[at].as_py()[:LONG_TYPE_BYTES] for at in (0, -1))
    function = LONG_TYPES.get(first.lower()) if first == last else None
    if not function or arrays.joined(values).max(initial=0) > ord("9"):  # Arrow would read 0x1f
        return None
    try:
        numbers = values.view(pa.string()).cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    starts = order.run_starts(keys)[:-1]
    numbers = numbers * rows["count"].to_numpy() if function is np.add else numbers
    results = pa.array(function.reduceat(numbers, starts))  # a sum wraps round, as Java's does
    return make_rows(keys.take(starts), results.cast(pa.string()).view(pa.binary()))


def reduce(tables: Iterable[pa.Table], separator: bytes) -> Iterator[bytes]:
    """Yield the output lines for sorted rows."""
    for is_finished, pieces in groupby(_pieces(tables), itemgetter(0)):
        slices = map(itemgetter(1), pieces)
        if is_finished:
            for rows in slices:
                names = pc.binary_replace_slice(arrays.whole(rows["key"]), 0, LONG_TYPE_BYTES, b"")
                lines = arrays.join_fields(names, separator, arrays.whole(rows["value"]), b"\n")
                yield _text(arrays.joined(lines).tobytes()).encode()
        else:
            cells = chain.from_iterable(zip(*map(arrays.to_list, rows.columns)) for rows in slices)
            for key, same_key in groupby(cells, itemgetter(0)):
                kind, _, name = _text(key).partition(":")
                result = _result(key, kind, ((_text(value), n) for _, value, n in same_key))
                yield name.encode() + separator + result.encode() + b"\n"


def _pieces(tables: Iterable[pa.Table]) -> Iterator[tuple[bool, pa.Table]]:
    """Yield slices of rows, each after a flag that says whether it holds finished results.

    The first and last keys of a slice are never finished, since the next slice may have them too.
    """
    for rows in decodable_slices(tables):
        results = _long_results(rows)
        if results is None or len(results) < 3:
            yield False, results or rows
        else:
            yield from ((False, results[:1]), (True, results[1:-1]), (False, results[-1:]))


def _result(key: bytes, kind: str, values: Counted) -> str:
    if b":" not in key or kind.lower() not in AGGREGATES:
        raise MRHashError(
            f"-reducer aggregate needs keys such as LongValueSum:name, and not {_text(key)[:80]!r}"
        )
    try:
        return AGGREGATES[kind.lower()](values)
    except ValueError as error:
        raise MRHashError(f"cannot aggregate {_text(key)[:80]!r}: {error}") from None


def _text(content: bytes) -> str:
    return content.decode(errors="replace")


def _long(text: str) -> int:
    if not re.fullmatch(r"[+-]?\d{1,40}", text) or not -(1 << 63) <= int(text) < 1 << 63:
        raise ValueError(f"{text[:80]!r} is not a whole number of 64 bits")
    return int(text)


def _long_sum(values: Counted) -> str:
    total = sum(_long(value) * count for value, count in values)
    return str((total + (1 << 63)) % (1 << 64) - (1 << 63))


def _double(text: str) -> float:
    if not re.fullmatch(r"\s*[+-]?(NaN|Infinity|[0-9.eE+-]+[dDfF]?)\s*", text):
        raise ValueError(f"{text[:80]!r} is not a number")
    return float(text.rstrip().rstrip("dDfF"))


def _double_sum(values: Counted) -> str:
    return java_double(sum((_double(value) * count for value, count in values), 0.0))


def _histogram(values: Counted) -> str:
    """Return the number of distinct values, and five statistics of their counts.

    Those are the minimum, the median, the maximum, the mean and the standard deviation.
    """
    tally: Counter[str] = Counter()
    for text, count in values:
        value, tab, weight = text.rpartition("\t")
        tally[value if tab else text] += count * (_long(weight) if tab else 1)
    counts = sorted(tally.values())
    mean, squares = sum(counts) / len(counts), 0.0
    for count in counts:  # `sum` would round differently from Java
        squares += (count - mean) * (count - mean)
    figures = (len(counts), counts[0], counts[len(counts) // 2], counts[-1])
    return "\t".join(
        [*map(str, figures), *map(java_double, (mean, math.sqrt(squares / len(counts))))]
    )


def _java_order(text: str) -> bytes:
    return text.encode("utf-16-be")


def java_double(number: float) -> str:
    """Return a number as Java prints it.

    >>> [java_double(number) for number in (2.0, 12345678.0, -1e-4, math.inf)]
    ['2.0', '1.2345678E7', '-1.0E-4', 'Infinity']
    """
    if not math.isfinite(number):
        return str(Decimal(number))
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, _, exponent = f"{Decimal(repr(number)).normalize():E}".partition("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"


AGGREGATES: dict[str, Callable[[Counted], str]] = {
    "longvaluesum": _long_sum,
    "longvaluemax": lambda values: str(max(_long(value) for value, _ in values)),
    "longvaluemin": lambda values: str(min(_long(value) for value, _ in values)),
    "doublevaluesum": _double_sum,
    "stringvaluemax": lambda values: max((value for value, _ in values), key=_java_order),
    "stringvaluemin": lambda values: min((value for value, _ in values), key=_java_order),
    "uniqvaluecount": lambda values: str(len({value for value, _ in values})),
    "valuehistogram": _histogram,
}
