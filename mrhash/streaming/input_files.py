"""Finds and cuts a streaming command's input files on this machine, by Hadoop's rules."""

import os
import re

from ..errors import FileError
from ..io import local_files
from ..io.splits import HADOOP_BLOCK_BYTES, hadoop_splits
from ..model.split import Split
from .config import StreamingConfig

MOST_EXPANSIONS = 200_000  # globs from one pattern, counting those that still have braces


def plain_path(path: str) -> str:
    """Return a path without any `file:` scheme."""
    return local_files.standard_uri(path).removeprefix("file://")


def input_files(pattern: str) -> list[str]:
    """Return the files in a path, folder or glob. Hadoop's globs also have `{a,b}`."""
    found, missing = [], []
    for glob in _without_braces(plain_path(pattern)):
        try:
            matches = sorted(local_files.matches(glob))
        except FileError as error:
            missing.append(error)
            continue
        found += [m for m in matches if m == glob or not local_files.is_hidden(os.path.basename(m))]
    if missing and not found:
        raise missing[0]
    return [
        os.path.abspath(file) for match in found for file in local_files.expand(match, tidy=True)
    ]


def _without_braces(pattern: str) -> list[str]:
    """Return a glob for each choice in the braces.

    Unlike a shell, Hadoop expands `{a}` and `${a,b}`, and has no ranges such as `{1..3}`.

    >>> _without_braces("logs/{a,b{1,2}}/*")
    ['logs/a/*', 'logs/b1/*', 'logs/b2/*']
    """
    found: list[str] = []
    waiting = [pattern]
    for _ in range(MOST_EXPANSIONS):
        if not waiting:
            return list(dict.fromkeys(found))
        glob = waiting.pop()
        braces = re.search(r"\{([^{}]*)\}", glob)
        if not braces or os.path.exists(glob):
            found.append(glob)
        else:
            head, tail = glob[: braces.start()], glob[braces.end() :]
            waiting += [head + choice + tail for choice in reversed(braces[1].split(","))]
    raise FileError(f"the braces in {pattern} give too many paths: use * or [0-9] for some")


def splits(paths: list[str], config: StreamingConfig) -> list[list[Split]]:
    """Cut the files exactly as LocalJobRunner does, since a mapper may carry state."""
    total = sum(map(local_files.size, paths))
    goal = total // max(config.number("mapreduce.job.maps", 1), 1)
    size = min(goal, config.number("fs.local.block.size", HADOOP_BLOCK_BYTES))
    size = max(size, config.number("mapreduce.input.fileinputformat.split.minsize", 1), 1)
    return hadoop_splits(paths, size)
