"""Finding input files on this machine, and cutting them into splits."""

import glob
import hashlib
import itertools
import logging
import os
import re
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from mrjob.parse import is_uri

from ..errors import FileError
from ..model.record import Side
from ..model.split import Split, StampedFile, stamp_of
from .reading import is_compressed, size, stored_size, text_size

log = logging.getLogger(__name__)

HADOOP_BLOCK_BYTES = 32 << 20  # what Hadoop takes the blocks of a local file to be
HADOOP_SLOP = 0.1  # its last split of a file may be this much larger than the others


def standard_uri(path: str) -> str:
    """Hadoop prints `file:/a` and `hdfs:/a`, which mrjob would take for relative paths.

    >>> standard_uri("file:/a"), standard_uri("hdfs://name/a"), standard_uri("a:/b")
    ('file:///a', 'hdfs://name/a', 'a:/b')
    """
    return re.sub(r"^(file|hdfs):/(?!/)", r"\1:///", path)


def is_pipe(path: str) -> bool:
    """Whether it can be read only once, or only by this process."""
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    # The kernel makes these files up as they are read, so their sizes mean nothing.
    is_special = is_special or (path.startswith(("/proc/", "/sys/")) and os.path.isfile(path))
    return path == "-" or is_special or path.startswith(("/dev/stdin", "/dev/fd/"))


def copy_pipe(pipe: str, stdin: Any, folder: str) -> str:
    """A file of what is in a pipe. It is made once, and both sides of a comparison share it."""
    side = Side.current()
    digest = hashlib.sha256(os.fsencode(pipe)).hexdigest()[:12]
    name = "STDIN" if pipe == "-" else f"pipe-{digest}-{os.path.basename(pipe)[-100:]}"
    path = os.path.join(side.folder if side else folder, name)
    if not os.path.exists(path):
        log.info("reading from %s", "STDIN" if pipe == "-" else pipe)
        with open(path, "wb") as copy, ExitStack() as stack:
            source = stdin if pipe == "-" else stack.enter_context(open(pipe, "rb"))
            if hasattr(source, "read"):
                shutil.copyfileobj(source, copy)
            else:  # a test may pass a list of lines
                copy.writelines(line.removesuffix(b"\n") + b"\n" for line in source)
    return path


def copy_pipes(paths: list[str], stdin: Any, folder: str) -> list[str]:
    """Return the paths, with each pipe replaced by a file of its content.

    The pipes are read at the same time, since one process such as `tee` may be writing them all.
    """
    pipes = dict.fromkeys(filter(is_pipe, paths))
    if len(pipes) < 2:
        return [copy_pipe(path, stdin, folder) if path in pipes else path for path in paths]
    results: SimpleQueue[dict[str, str] | Exception] = SimpleQueue()

    def copy(pipe: str) -> None:
        try:
            results.put({pipe: copy_pipe(pipe, stdin, folder)})
        except Exception as error:
            results.put(error)

    # They are daemons, so that a pipe that nobody writes cannot keep a failed launcher alive.
    threads = [threading.Thread(target=copy, args=[pipe], daemon=True) for pipe in pipes]
    for thread in threads:
        thread.start()
    copies: dict[str, str] = {}
    for _ in pipes:
        if isinstance(result := results.get(), Exception):
            raise result
        copies |= result
    for thread in threads:
        thread.join()
    return [copies.get(path, path) for path in paths]


@contextmanager
def unchanged(paths: Iterable[str]) -> Iterator[None]:
    """Raise at the end of the block if one of these files has done anything but grow.

    This guards files that mrjob or Hadoop reads. It also explains a failure that a change caused.
    """
    stamped = [StampedFile(path, stamp) for path in paths if (stamp := stamp_of(path))]

    def check() -> None:
        for file in stamped:
            file.read(0)

    try:
        yield
    except Exception:
        check()
        raise
    check()


def is_local(path: str) -> bool:
    return path.startswith("file:///") or not is_uri(path)


def local_path(path: str) -> str:
    if not is_local(path):
        raise FileError(f"{path} is not on this machine: add -r hadoop to use it")
    return path.removeprefix("file://")


def is_hidden(name: str) -> bool:
    """Hadoop's rule, which covers `_SUCCESS` and checksum files."""
    return name.startswith(("_", "."))


def matches(path: str) -> list[str]:
    """List what a path or a glob names. A file called `a[1].txt` is not a glob.

    A wildcard does not match the start of a hidden name, so `out/*` skips `out/_temporary`.
    """
    pattern = local_path(path)
    found = [pattern] if os.path.exists(pattern) else glob.glob(pattern)
    if not is_hidden(Path(pattern).name):
        found = [match for match in found if not is_hidden(Path(match).name)]
    if not found:
        raise FileError(f"Input path {path} does not exist!")
    return found


def expand(path: str, tidy: bool = False) -> list[str]:
    """List the files in a path, folder or glob, in mrjob's order or with `tidy` in name order.

    As on Hadoop, hidden names inside a folder are skipped.
    """
    files = [file for match in matches(path) for file in _walk(match)]
    return sorted(files) if tidy else files


def _walk(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
        return

    def refuse(error: OSError) -> None:
        raise FileError(f"cannot read {error.filename}: {error.strerror}")

    for folder, folders, names in os.walk(path, onerror=refuse, followlinks=True):
        if hidden := sorted(filter(is_hidden, folders + names)):
            log.info("Skipping hidden files in %s: %s", folder, ", ".join(hidden[:5]))
        folders[:], names = ([n for n in some if not is_hidden(n)] for some in (folders, names))
        yield from (os.path.join(folder, name) for name in names)


def parts(folder: str) -> list[str]:
    """The output files of a step, in name order."""
    found = glob.glob(os.path.join(glob.escape(folder), "**"), recursive=True)
    visible = (
        p for p in found if not any(map(is_hidden, os.path.relpath(p, folder).split(os.sep)))
    )
    return sorted(path for path in visible if os.path.isfile(path))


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
    try:
        with open(path, "rb") as file:
            file.seek(position)
            while (piece := file.readline(1 << 20)) and not piece.endswith(b"\n"):
                pass
            return file.tell()
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None


def stock_splits(paths: list[str], cores: int) -> list[list[Split]]:
    """One split for each task, cut exactly where mrjob cuts: the mapper may carry state."""
    whole = [path for path in paths if path.endswith(".gz")]
    plain_bytes = sum(map(size, paths)) - sum(map(size, whole))
    split_bytes = plain_bytes // max(2 * cores - len(whole), 1)
    return [[split] for path in paths for split in _cut(_whole(path), split_bytes, split_bytes)]


def hadoop_splits(paths: list[str], split_bytes: int) -> list[list[Split]]:
    """As Hadoop cuts and orders them. A line that starts at a cut goes to the split before."""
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
    return [[split] for split in _cut(_whole(path), 1, 1)] if size(path) else []


def even_splits(paths: list[str], tasks: int, whole: bool = False) -> list[list[Split]]:
    """About equal work for each task, in the order of the input. Small files share a task."""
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
