"""Choosing, from a listing of a cluster's files, those that Hadoop would read."""

import re
from fnmatch import fnmatchcase
from itertools import accumulate

from . import compression
from .local_files import is_hidden
from .storage import StoredFile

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


def escape_glob(uri: str) -> str:
    r"""Return a glob that matches only this path, since Hadoop takes every path as a glob.

    >>> print(escape_glob("hdfs:///out[1]*"))
    hdfs:///out\[1\]\*
    """
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", uri)


def _parts(uri: str) -> list[str]:
    path = re.sub(r"^[\w+.-]+:(//[^/]*)?", "", uri)
    return ["/", *(part for part in path.split("/") if part not in ("", ".", ".."))]


def _starts_with(parts: list[str], pattern: list[str]) -> bool:
    return len(parts) >= len(pattern) and all(map(fnmatchcase, parts, pattern))


def to_check(found: list[StoredFile]) -> list[StoredFile]:
    """Return the files to read for damage, which Hadoop's codecs would take for the end of data."""
    framed = [file for file in found if file.uri.endswith(FRAMED_SUFFIXES)]
    framed.sort(key=lambda file: (file.size, file.uri))
    totals = accumulate(file.size for file in framed)
    smallest = [file for file, total in zip(framed, totals) if total <= MOST_FRAMED_BYTES]
    return [*(file for file in found if file.uri.endswith(".bz2")), *smallest]


def without_empty_compressed(found: list[StoredFile]) -> list[str] | None:
    """Return the files to name one by one, or None if Hadoop can be given the paths as they are.

    Hadoop's codecs fail on a compressed file of no bytes, and it has no setting that skips one.

    >>> without_empty_compressed([("hdfs:///a.gz", 0), ("hdfs:///b.gz", 20), ("hdfs:///c", 0)])
    ['hdfs:///b.gz', 'hdfs:///c']
    """
    kept = [name for name, size in found if size or not compression.is_compressed(name)]
    return kept if len(kept) < len(found) else None
