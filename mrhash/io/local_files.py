"""Finding files on this machine, and the `Storage` for them."""

import glob
import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mrjob.parse import is_uri

from ..errors import FileError
from ..model.split import StampedFile, reporting_os_errors, stamp_of
from .compression import Readable
from .reading import size
from .storage import Storage, StoredFile

log = logging.getLogger(__name__)


def standard_uri(path: str) -> str:
    """Add the slashes that Hadoop leaves out of a URI, or mrjob would see a relative path.

    >>> standard_uri("file:/a"), standard_uri("hdfs://name/a"), standard_uri("a:/b")
    ('file:///a', 'hdfs://name/a', 'a:/b')
    """
    return re.sub(r"^(file|hdfs):/(?!/)", r"\1:///", path)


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
    """Return whether Hadoop skips a name, as it does `_SUCCESS` and checksum files."""
    return name.startswith(("_", "."))


def matches(path: str) -> list[str]:
    """List what a path or a glob names. A file called `a[1].txt` is not a glob.

    A wildcard does not match the start of a hidden name, so `out/*` skips `out/_temporary`.
    """
    pattern = local_path(path)
    found = [pattern] if os.path.exists(pattern) else glob.glob(pattern)
    wanted = list(map(is_hidden, Path(pattern).parts))
    found = [match for match in found if list(map(is_hidden, Path(match).parts)) == wanted]
    if not found:
        raise FileError(f"Input path {path} does not exist!")
    return found


def expand(path: str, tidy: bool = False) -> list[str]:
    """List the files in a path, folder or glob, in mrjob's order or with `tidy` in name order.

    As on Hadoop, hidden names inside a folder are skipped.
    """
    files = [file for match in matches(path) for file in _walk(match)]
    return sorted(files) if tidy else files


def _walk(path: str, level: int = logging.INFO) -> Iterator[str]:
    """Yield a file, or the files below a folder. Hidden names are logged at this level."""
    if not os.path.isdir(path):
        yield path
        return

    def refuse(error: OSError) -> None:
        raise FileError(f"cannot read {error.filename}: {error.strerror}")

    for folder, folders, names in os.walk(path, onerror=refuse, followlinks=True):
        if hidden := sorted(filter(is_hidden, folders + names)):
            log.log(level, "Skipping hidden files in %s: %s", folder, ", ".join(hidden[:5]))
        folders[:], names = ([n for n in some if not is_hidden(n)] for some in (folders, names))
        yield from (os.path.join(folder, name) for name in names)


def parts(folder: str) -> list[str]:
    """Return the output files of a step, in name order."""
    return sorted(filter(os.path.isfile, _walk(folder, logging.DEBUG)))


class LocalStorage(Storage):
    """The files on this machine. A listed name has `file://` only if the path given had it."""

    def list_files(self, *paths: str) -> list[StoredFile]:
        return [
            StoredFile("file://" * path.startswith("file://") + name, size(name))
            for path in paths
            for name in expand(path, tidy=True)
        ]

    @contextmanager
    def open(self, uri: str) -> Iterator[Readable]:
        with reporting_os_errors(path := local_path(uri)), open(path, "rb") as file:
            yield file
