"""Finds words in raw bytes, with exactly the meaning that Python gives to text.

Bytes that are not UTF-8 stay as they are, as they do with the "surrogateescape" error handler.
"""

import re
import sys
from functools import cache
from itertools import chain

import numpy as np
import pyarrow as pa

from mrhash import batches

# What `str.split()` splits on, beyond ASCII. Arrow's own kernels miss some of these.
WIDE_SPACES = "\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_TWO_BYTE, _THREE_BYTE = (
    [int.from_bytes(space.encode(), "big") for space in WIDE_SPACES if len(space.encode()) == size]
    for size in (2, 3)
)
# A pattern for the runs of one class of characters, as most are, needs no search.
ONE_CLASS = re.compile(r"(\\[dwS]|\[(\\.|[^]\\])+\])\+|\\b\\w\+\\b")


def decode(text: bytes) -> str:
    return text.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def lower(text: bytes) -> bytes:
    return text.lower() if text.isascii() else encode(decode(text).lower())


def split(text: bytes) -> pa.Array:
    """Return the words that `str.split()` would give, as an Arrow array.

    >>> split("call  me\\u3000Ishmael\\n".encode()).to_pylist()
    [b'call', b'me', b'Ishmael']
    """
    content = np.frombuffer(text, np.uint8)
    padded = np.ones(len(content) + 2, bool)
    is_space = padded[1:-1]
    np.less(content - np.uint8(0x1C), 5, out=is_space)  # the four separators, and the space
    is_space |= content - np.uint8(0x09) < 5  # tab to carriage return
    if not text.isascii():
        _mark_wide_spaces(content, is_space)
    return _between(text, padded)


def _between(text: bytes, is_gap: np.ndarray) -> pa.Array:
    """Return the runs of text between gaps.

    `is_gap` has a flag for each byte, and an extra True at each end so that edges come in pairs.
    """
    edges = np.flatnonzero(is_gap[1:] != is_gap[:-1])
    return batches.views(text, edges[0::2], edges[1::2] - edges[0::2])


def _mark_wide_spaces(content: np.ndarray, is_space: np.ndarray) -> None:
    """Set `is_space` for the bytes of every space that is not ASCII.

    A lead byte always starts a new character, so matching bytes is exact in broken text too.
    """
    may_lead = (content == 0xC2) | (content == 0xE2)
    may_lead[:-2] |= (content[:-2] | 2 == 0xE3) & (content[2:] == 0x80)  # U+1680 and U+3000
    leads = np.flatnonzero(may_lead)
    codes = content[leads].astype(np.int32)
    for size, spaces in ((2, _TWO_BYTE), (3, _THREE_BYTE)):
        codes = codes << 8 | content.take(leads + size - 1, mode="clip")
        starts = leads[np.isin(codes, spaces) & (leads + size <= len(content))]
        for byte in range(size):
            is_space[starts + byte] = True


def needs_lines(pattern: re.Pattern[str]) -> bool:
    """Return whether the pattern needs whole lines, and not text that is cut at any space."""
    return not ONE_CLASS.fullmatch(pattern.pattern) or bool(pattern.search(" \t\r"))


def find(pattern: re.Pattern[str], lines: list[bytes], lower_case: bool) -> pa.Array:
    """Return every match that is not empty, searching line by line.

    >>> find(re.compile(r"(\\w|')+"), [b"Don't-go"], lower_case=True).to_pylist()
    [b"don't", b'go']
    """
    text = b"\n".join(lines)
    listed = (_runs if ONE_CLASS.fullmatch(pattern.pattern) else _matches)(pattern, text)
    listed = lower(listed) if lower_case else listed
    return _between(listed, np.frombuffer(b"\n%b\n" % listed, np.uint8) == ord("\n"))


def _matches(pattern: re.Pattern[str], text: bytes) -> bytes:
    """Return the matches, with line feeds between them."""
    lines = decode(text).split("\n")
    if pattern.groups:  # `findall` would give the groups
        found = map(re.Match.group, chain.from_iterable(map(pattern.finditer, lines)))
    else:
        found = chain.from_iterable(map(pattern.findall, lines))  # type: ignore[assignment]
    return encode("\n".join(found))


def _runs(pattern: re.Pattern[str], text: bytes) -> bytes:
    """Return the matches of a pattern for one class, by turning other characters to line feeds."""
    if text.isascii():
        return text.translate(_kept(pattern, 256).astype(np.uint8).tobytes())
    points = np.frombuffer(decode(text).encode("utf-32-le", "surrogatepass"), "<u4")
    kept = _kept(pattern, 1 << int(points.max()).bit_length())
    return encode(kept.take(points).tobytes().decode("utf-32-le", "surrogatepass"))


@cache
def _kept(pattern: re.Pattern[str], count: int) -> np.ndarray:
    """Return a table that keeps each code point that matches, and maps the rest to a line feed."""
    points = np.arange(min(count, sys.maxunicode + 1), dtype="<u4")
    kept = np.full_like(points, ord("\n"))
    for run in pattern.finditer(points.tobytes().decode("utf-32-le", "surrogatepass")):
        kept[run.start() : run.end()] = points[run.start() : run.end()]
    return kept
