"""A mapper's share of one input file, and checks that the file has not changed since."""

import os
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..errors import FileError

# A file that has grown is compared with its earlier self at this many places, from end to end.
PLACES, PLACE_BYTES = 16, 4096
# An append sets a file's time just before its size. This is long enough to see both.
APPEND_SECONDS = 0.1


class Stamp(NamedTuple):
    """A record of what a file was like when the job was planned."""

    size: int
    inode: int
    modified_ns: int
    changed_ns: int
    checksum: int


class Split(NamedTuple):
    """A run of whole lines in one file. With no length, it ends where the stamp says."""

    path: str
    start: int = 0
    length: int | None = None
    stamp: Stamp | None = None  # a plain list, once it has been through JSON


@contextmanager
def reporting_os_errors(path: str) -> Iterator[None]:
    """Turn a failure to read a file into a `FileError` that names the file."""
    try:
        yield
    except FileError:
        raise
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None


def stamp_of(path: str) -> Stamp | None:
    """Return the stamp of a file as it is now, or None for a pipe or a device."""
    with reporting_os_errors(path):
        if not stat.S_ISREG(os.stat(path).st_mode):
            return None
        with open(path, "rb", 0) as file:
            now = os.fstat(file.fileno())
            checksum = _checksum(file.fileno(), now.st_size)
    return Stamp(now.st_size, now.st_ino, now.st_mtime_ns, now.st_ctime_ns, checksum)


def stamp_of_copy(path: str, original: Stamp | None) -> Stamp | None:
    """Return a stamp that a copy matches only if it starts with the bytes that the original had."""
    own = stamp_of(path)
    if not (own and original):
        return own
    original = Stamp(*original)
    return own._replace(size=original.size, checksum=original.checksum, changed_ns=0)


def _checksum(descriptor: int, size: int) -> int:
    checksum, step = 0, max(size // PLACES, PLACE_BYTES)
    for at in [*range(0, size, step), max(size - PLACE_BYTES, 0)]:
        checksum = zlib.crc32(os.pread(descriptor, min(PLACE_BYTES, size - at), at), checksum)
    return checksum


class StampedFile:
    """Reads a file up to its planned end, and raises if it has done anything but grow.

    The file is opened for each read. So a new file under its name is noticed, and any number of
    these can be in use whatever the limit on open files.
    """

    closed = False

    def __init__(self, path: str, stamp: Stamp, start: int = 0) -> None:
        # `abspath` would turn `link/../x` into the path of another file.
        self._name, self._path = path, path if os.path.isabs(path) else f"{os.getcwd()}/{path}"
        self._stamp, self._position = Stamp(*stamp), start

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        size = max(min(size, self._stamp.size - self._position), 0)
        try:
            with open(self._path, "rb", 0) as file:
                content = os.pread(file.fileno(), size, self._position)
                change = self._change(file.fileno())
        except FileNotFoundError:
            change = "moved or removed"
        except OSError as error:
            raise FileError(f"cannot read {self._name}: {error.strerror}") from None
        if change or (size and not content):
            raise FileError(
                f"{self._name} was {change or 'truncated'} while the job ran: "
                "run it again, on a copy if the file keeps changing"
            )
        self._position += len(content)
        return content

    def _change(self, descriptor: int) -> str | None:
        """Say what has happened to the file, or return None if its planned bytes are intact."""
        then, now = self._stamp, os.fstat(descriptor)
        if (now.st_size, now.st_ino, now.st_mtime_ns, now.st_ctime_ns) == then[:4]:
            return None
        if now.st_size == then.size and now.st_mtime_ns != then.modified_ns:
            time.sleep(APPEND_SECONDS)
            now = os.fstat(descriptor)
        # Some network file systems give an untouched file a new inode.
        is_untouched = (now.st_size, now.st_mtime_ns) == (then.size, then.modified_ns)
        has_grown = now.st_ino == then.inode and now.st_size > then.size
        if (is_untouched or has_grown) and _checksum(descriptor, then.size) == then.checksum:
            return None
        if now.st_ino != then.inode:
            return "replaced"
        return "truncated" if now.st_size < then.size else "rewritten"
