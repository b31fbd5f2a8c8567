"""Cutting files on this machine into splits, and sharing those among tasks."""

import itertools
from collections.abc import Iterator

from ..model.split import Split, reporting_os_errors, stamp_of
from .compression import is_compressed
from .reading import size, stored_size, text_size

HADOOP_BLOCK_BYTES = 32 << 20  # the block size that Hadoop assumes for a local file
HADOOP_SLOP = 0.1  # the last split of a file may be this much larger than the others


def _whole(path: str) -> Split:
    return Split(path, stamp=stamp_of(path))


def _cut(file: Split, first_bytes: int, later_bytes: int) -> Iterator[Split]:
    """Cut a file at line ends, into splits of at least these sizes, unless it is compressed."""
    start, wanted = 0, first_bytes
    total = 0 if is_compressed(file.path) else stored_size(file)
    while start + wanted < total:
        end = _line_end(file.path, start + max(wanted, 1) - 1)
        if end >= total:
            break
        yield file._replace(start=start, length=end - start)
        start, wanted = end, later_bytes
    yield file._replace(start=start)


def _line_end(path: str, position: int) -> int:
    """Return the offset just after the line that holds this position."""
    with reporting_os_errors(path), open(path, "rb") as file:
        file.seek(position)
        while (piece := file.readline(1 << 20)) and not piece.endswith(b"\n"):
            pass
        return file.tell()


def stock_splits(paths: list[str], cores: int) -> list[list[Split]]:
    """Return one split for each task, cut where mrjob cuts, since a mapper may carry state."""
    whole = [path for path in paths if path.endswith(".gz")]
    plain_bytes = sum(map(size, paths)) - sum(map(size, whole))
    split_bytes = plain_bytes // max(2 * cores - len(whole), 1)
    return [[split] for path in paths for split in _cut(_whole(path), split_bytes, split_bytes)]


def hadoop_splits(paths: list[str], split_bytes: int) -> list[list[Split]]:
    """Return one split for each task, as Hadoop would cut and order them.

    A line that starts exactly at a cut belongs to the split before the cut.
    """
    splits = []
    for file in map(_whole, paths):
        total = stored_size(file)
        last_cut = 0 if is_compressed(file.path) else total - int(HADOOP_SLOP * split_bytes)
        cuts = range(split_bytes, last_cut, split_bytes)
        starts = [0, *(min(_line_end(file.path, at), total) for at in cuts)]
        lengths = [after - start for start, after in itertools.pairwise(starts)]
        splits += [Split(file.path, *span, file.stamp) for span in zip(starts, [*lengths, None])]

    def uncut_size(split: Split) -> int:
        return stored_size(split) if split.length is None else split_bytes

    return [[split] for split in sorted(splits, key=uncut_size, reverse=True)]


def line_splits(path: str) -> list[list[Split]]:
    """Return one task for each line of a file."""
    return [[split] for split in _cut(_whole(path), 1, 1)] if size(path) else []


def even_splits(paths: list[str], tasks: int, whole: bool = False) -> list[list[Split]]:
    """Return about equal work for each task, in the input's order. Small files share a task."""
    files = list(map(_whole, paths))
    share = max(1, -(-sum(map(text_size, files)) // tasks))
    shares: list[list[Split]] = [[] for _ in range(tasks)]
    position = 0
    for file in files:
        for split in [file] if whole else _cut(file, share - position % share, share):
            length = text_size(split)
            shares[min((position + length // 2) // share, tasks - 1)].append(split)
            position += length
    return [splits for splits in shares if splits]
