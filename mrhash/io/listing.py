"""Choosing, from a listing of a cluster's files, those that Hadoop would read."""

import re
from fnmatch import fnmatchcase
from itertools import accumulate

from . import compression
from .local_files import is_hidden

type Listing = list[tuple[str, int]]  # the URI and size of each file

FRAMED_SUFFIXES = (".snappy", ".lz4", ".zst")
# Such files fill warehouses, which could never pass through the launcher before each job.
MOST_FRAMED_BYTES = 1 << 30


def is_skipped(name: str, inputs: list[str]) -> bool:
    """Return whether Hadoop skips this file or folder when a job is given these input paths.

    It skips hidden names from the last part of an input path down, and not those above that.

    >>> inputs = ["hdfs:///_logs/20*"]
    >>> [is_skipped(f"hdfs://name/_logs/2027/{name}", inputs) for name in ("a", "_logs/a", ".a")]
    [False, True, True]
    """
    parts = _parts(name)
    if not any(map(is_hidden, parts)):
        return False
    patterns = [_parts(re.sub(r"\{.*\}|\\.", "*", path)) for path in inputs]
    depths = [len(each) for each in patterns if _starts_with(parts, each)]
    return any(map(is_hidden, parts[max(depths, default=len(parts)) - 1 :]))


def _parts(uri: str) -> list[str]:
    path = re.sub(r"^[\w+.-]+:(//[^/]*)?", "", uri)
    return ["/", *(part for part in path.split("/") if part not in ("", ".", ".."))]


def _starts_with(parts: list[str], pattern: list[str]) -> bool:
    return len(parts) >= len(pattern) and all(map(fnmatchcase, parts, pattern))


def visible(found: Listing, inputs: list[str]) -> Listing:
    return [(name, size) for name, size in found if not is_skipped(name, inputs)]


def to_check(found: Listing) -> Listing:
    """Return the files to read for damage, which Hadoop's codecs would take for the end of data."""
    framed = sorted((size, name) for name, size in found if name.endswith(FRAMED_SUFFIXES))
    totals = accumulate(size for size, _ in framed)
    return [
        *((name, size) for name, size in found if name.endswith(".bz2")),
        *(
            (name, size)
            for (size, name), total in zip(framed, totals)
            if total <= MOST_FRAMED_BYTES
        ),
    ]


def without_empty_compressed(found: Listing) -> list[str] | None:
    """Return the files to name one by one, or None if Hadoop can be given the paths as they are.

    Hadoop's codecs fail on a compressed file of no bytes, and it has no setting that skips one.

    >>> without_empty_compressed([("hdfs:///a.gz", 0), ("hdfs:///b.gz", 20), ("hdfs:///c", 0)])
    ['hdfs:///b.gz', 'hdfs:///c']
    """
    kept = [name for name, size in found if size or not compression.is_compressed(name)]
    return kept if len(kept) < len(found) else None
