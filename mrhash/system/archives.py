"""Unpacking a shipped archive on this machine, as Hadoop would unpack it on a node."""

import os
import stat
import tarfile
import zipfile
import zlib

from ..errors import FileError


def unpack(path: str, folder: str) -> None:
    """Unpack a tar or zip archive into a folder.

    A symbolic link may point anywhere, as `bin/python` does in a virtual environment. Nothing is
    written outside the folder, whether by its name or through a link.
    """
    os.makedirs(folder, exist_ok=True)
    try:
        if tarfile.is_tarfile(path):
            with tarfile.open(path) as tar:
                tar.extractall(folder, filter=_checked)
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                archive.extractall(folder)
        else:
            raise tarfile.ReadError("Unknown archive type")
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, KeyError) as error:
        raise FileError(f"cannot unpack {path}: {error}") from None


def _checked(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    """Apply Python's strictest filter, except to where a symbolic link points."""
    if not member.issym():
        return tarfile.data_filter(member, folder)
    checked = tarfile.data_filter(member.replace(linkname="."), folder)
    return checked.replace(linkname=member.linkname)


def make_runnable(path: str, recursive: bool = False) -> None:
    """Let the user read and run a shipped file, or all below a folder, without following links."""
    below = (os.path.join(at, name) for at, _, names in os.walk(path) for name in names)
    for file in below if recursive else [path]:
        if not os.path.islink(file):
            os.chmod(file, os.stat(file).st_mode | stat.S_IRUSR | stat.S_IXUSR)
