"""Reads edge lists: two names to a line, separated by a tab, a comma, a semicolon or spaces."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mrhash import InputSplit
from mrhash.errors import FileError, SplitError
from streaming_jobs.tables.layout import EXCEL_HINT
from streaming_jobs.tables.records import BadRow, TableReader

# A block is cut at the first of these separators that cuts every line in two. The patterns match
# such lines, and serve to find the line to show in an error.
SEPARATORS = {
    **{mark: f"^[^{mark}]+{mark}[^{mark}]+$" for mark in "\t,;"},
    " ": r"^\S*[^\s,]\s+[^\s,]\S*$",
}
COMMENT = r"\s#(\s.*)?$|^\s*#.*"
QUOTED_NAME = r'^"([^"]+)"$'
NUMBER = r"^-?\d+(\.\d+)?$"
HEADER_SAMPLE = 100  # lines, which is enough to show that the names are numbers
USUAL_HEADERS = {(b"source", b"target"), (b"src", b"dst"), (b"from", b"to")}

type Edges = tuple[pa.Array, pa.Array]


def read_edges(split: InputSplit, blocks: Iterator[bytes]) -> Iterator[Edges]:
    """Yield the edges of a split, as batches of sources and targets."""
    separators, is_at_top = list(SEPARATORS), split.is_first
    for block in chain([b"".join(islice(blocks, 2))], blocks):  # two blocks show any header
        lines = _data_lines(block)
        if not len(lines):
            continue
        if is_at_top and len(lines) == 1 and not split.is_whole:
            raise SplitError(f"one line cannot show whether {split.path} has a header")
        sources, targets = _cut(lines, separators, split.path)
        if is_at_top and _is_header(sources, targets):
            sources, targets = sources[1:], targets[1:]
        is_at_top = False
        yield sources, targets
    if is_at_top and not split.is_whole:
        raise SplitError(f"any header of {split.path} is beyond its first split")


def header_of(head: bytes, path: str) -> list[bytes]:
    """Return the two names in a file's header, or an empty list if it has no header."""
    lines = _data_lines(head)
    edges = _cut(lines, list(SEPARATORS), path) if len(lines) else None
    return [names[0].as_py() for names in edges] if edges and _is_header(*edges) else []


def _data_lines(block: bytes) -> pa.Array:
    """Return a block's lines, without comments and blank lines.

    They are typed as strings for Arrow's ASCII functions, which accept any bytes.
    """
    if hint := EXCEL_HINT.match(block):
        block = block[hint.end() :]
    text = pa.array([block.replace(b"\r", b"\n")], pa.binary()).view(pa.string())
    lines = pc.split_pattern(text, "\n").values
    if b"#" in block:  # a name, such as a URL, may have a # inside it
        lines = pc.replace_substring_regex(lines.view(pa.binary()), COMMENT, b"").view(pa.string())
    lines = pc.ascii_trim_whitespace(lines)
    return lines.filter(pc.binary_length(pc.ascii_trim(lines, ",;")).cast(pa.bool_()))


def _cut(lines: pa.Array, separators: list[str], path: str) -> Edges:
    """Cut lines into sources and targets, with the first of the separators that fits them all.

    That separator moves to the front of the list, to be tried first on the next block.
    """
    for separator in separators:
        if (edges := _cut_at(lines, separator)) is not None:
            separators.sort(key=lambda each: each != separator)
            return edges
    # A mixture of separators is all right between numbers, since no name can then hold one.
    numbers = pc.match_substring_regex(lines, r"^\d+\s*[\s,]\s*\d+$")
    if pc.all(numbers).as_py() and (edges := _cut_at(pc.replace_substring(lines, ",", " "), " ")):
        return edges
    fits = (pc.match_substring_regex(lines, look).to_numpy(False) for look in SEPARATORS.values())
    line = lines.view(pa.binary())[int(np.argmin(max(fits, key=np.count_nonzero)))].as_py()
    raise FileError(
        f"{path} has a line that is not two names: {line[:80].decode(errors='replace')!r}. "
        "Remove any weights or other columns, and put # before any title"
    )


def _cut_at(lines: pa.Array, separator: str) -> Edges | None:
    """Return the sources and targets, or None unless the separator cuts every line in two."""
    has_quotes = b'"' in lines.buffers()[2].to_pybytes()  # far quicker than a search of each line
    is_csv = has_quotes and separator in ",;"
    if (names := (_csv_names if is_csv else _plain_names)(lines, separator)) is None:
        return None
    names = pc.ascii_trim_whitespace(names).view(pa.binary())
    if has_quotes:
        names = pc.replace_substring_regex(names, QUOTED_NAME, r"\1")
    if not pc.min(pc.binary_length(names)).as_py():
        return None
    return names.take(np.arange(0, len(names), 2)), names.take(np.arange(1, len(names), 2))


def _plain_names(lines: pa.Array, separator: str) -> pa.Array | None:
    """Return each line's source and then its target, or None unless each has just those."""
    if separator == " " and pc.any(pc.match_substring(lines, ", ")).as_py():
        return None
    pairs = (
        pc.ascii_split_whitespace(lines) if separator == " " else pc.split_pattern(lines, separator)
    )
    return pairs.values if (pc.list_value_length(pairs).to_numpy() == 2).all() else None


def _csv_names(lines: pa.Array, separator: str) -> pa.Array | None:
    """Return the names as `_plain_names` does, where a quoted name may hold the separator."""
    text = b"\n".join(lines.view(pa.binary()).to_pylist())
    try:
        columns, end = TableReader("", separator, 2).parse(text)
    except BadRow:
        return None
    if not columns or end < len(text):
        return None
    in_turn = np.arange(2 * len(columns[0])).reshape(2, -1).T.ravel()
    return pa.concat_arrays(columns).take(in_turn).view(pa.string())


def _is_header(sources: pa.Array, targets: pa.Array) -> bool:
    """Return whether the first edge is a header.

    It is if it has the usual words, or two words of its own above columns of mostly numbers.
    """
    if (sources[0].as_py().lower(), targets[0].as_py().lower()) in USUAL_HEADERS:
        return True
    columns = [names[:HEADER_SAMPLE] for names in (sources, targets)]
    later = {name for names in columns for name in names[1:]}
    numeric = [pc.match_substring_regex(names, NUMBER).to_pylist() for names in columns]
    return later.isdisjoint([sources[0], targets[0]]) and all(
        not top and sum(rest) > len(rest) / 2 for top, *rest in numeric
    )
