"""Comparing two outputs of any size. The system's `sort` keeps them out of memory."""

import filecmp
import math
import os
import re
import struct
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import MRHashError
from ..testing import RELATIVE_TOLERANCE

SHOWN_LINES, SHOWN_BYTES = 5, 200  # for each side
# With a point or an exponent, and not part of a word, an address or a version.
FLOAT = re.compile(rb"(?<![\w.])(-?\d+(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]\d+))(?![\w.])")
# A float with fewer digits than this was not rounded by arithmetic, and may well be a key.
ROUNDED_DIGITS = 10


@dataclass
class OutputDifference:
    # "identical", "reordered", "close" (apart from the rounding of floats) or "different"
    kind: str
    only_counts: list[int] = field(default_factory=lambda: [0, 0])
    only_first: list[list[str]] = field(default_factory=lambda: [[], []])


def compare(first: Path, second: Path) -> OutputDifference:
    """Return how the lines of two files differ, if they do."""
    if filecmp.cmp(first, second, shallow=False):
        return OutputDifference("identical")
    rest = [path.with_suffix(".rest") for path in (first, second)]
    with open(rest[0], "wb") as one, open(rest[1], "wb") as other:
        for side, line in _unpaired(first, second, bytes.__eq__):
            (one, other)[side].write(_in_float_order(line))
    if not any(path.stat().st_size for path in rest):
        return OutputDifference("reordered")
    outcome = OutputDifference("close")
    for side, keyed in _unpaired(rest[0], rest[1], _are_close):
        outcome.kind = "different"
        outcome.only_counts[side] += 1
        if len(outcome.only_first[side]) < SHOWN_LINES:
            outcome.only_first[side].append(_shown(_line_of(keyed)))
    return outcome


def _sorted_lines(path: Path) -> Iterator[bytes]:
    command = ["sort", "-S", "128M", "-T", str(path.parent), str(path)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env={**os.environ, "LC_ALL": "C"}
    ) as sort:
        assert sort.stdout
        yield from (line[:-1] for line in sort.stdout)
    if sort.returncode:
        raise MRHashError(f"cannot sort the outputs in {path.parent}")


def _unpaired(
    first: Path, second: Path, are_same: Callable[[bytes, bytes], bool]
) -> Iterator[tuple[int, bytes]]:
    """Yield the lines that have no partner in the other file, each with its file's number."""
    streams = [_sorted_lines(first), _sorted_lines(second)]
    one, other = (next(stream, None) for stream in streams)
    while one is not None and other is not None:
        if are_same(one, other):
            one, other = next(streams[0], None), next(streams[1], None)
        elif one < other:
            yield 0, one
            one = next(streams[0], None)
        else:
            yield 1, other
            other = next(streams[1], None)
    for side, line in enumerate((one, other)):
        if line is not None:
            yield side, line
            yield from ((side, later) for later in streams[side])


def _in_float_order(line: bytes) -> bytes:
    """Return the line with a prefix that sorts by its text without floats, then by the floats."""
    pieces = FLOAT.split(line)
    sizes = b"".join(struct.pack(">d", float(text)) for text in pieces[1::2])
    return b"%s %s %s\n" % (b"\0".join(pieces[0::2]).hex().encode(), sizes.hex().encode(), line)


def _line_of(keyed: bytes) -> bytes:
    return keyed.split(b" ", 2)[2]


def _are_close(one: bytes, other: bytes) -> bool:
    ours, theirs = (FLOAT.split(_line_of(keyed)) for keyed in (one, other))
    return ours[0::2] == theirs[0::2] and all(map(_is_rounding, ours[1::2], theirs[1::2]))


def _is_rounding(one: bytes, other: bytes) -> bool:
    is_long = max(len(one), len(other)) > ROUNDED_DIGITS
    return one == other or (
        is_long and math.isclose(float(one), float(other), rel_tol=RELATIVE_TOLERANCE)
    )


def _shown(line: bytes) -> str:
    r"""Return a line as text that has nothing in it that a terminal would act on.

    >>> print(_shown(b"\xc3\xa9\t\x1b\xff"))
    é\t\x1b\xff
    """
    text = line[:SHOWN_BYTES].decode(errors="backslashreplace")
    safe = (each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
    return "".join(safe) + "..." * (len(line) > SHOWN_BYTES)
