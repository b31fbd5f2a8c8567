"""The interface to a place where files are kept: this machine, Hadoop's file systems or S3."""

from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from .compression import Readable


class StoredFile(NamedTuple):
    uri: str
    size: int  # as stored, so before any decompressing


class Storage(Protocol):
    """Every method raises a `FileError` that names the file if it fails."""

    def list_files(self, *paths: str) -> list[StoredFile]:
        """Return the files that a job would read from these paths, folders or globs.

        Hidden names are skipped, and a path that names nothing is an error.
        """

    def open(self, uri: str) -> AbstractContextManager[Readable]:
        """Return a stream of a file's stored bytes."""

    def put(self, path: str, uri: str) -> None:
        """Copy a file or a folder here from this machine."""

    def get(self, uri: str, path: str) -> None:
        """Copy a file or a folder from here to this machine."""

    def remove(self, uri: str) -> None:
        """Remove a file or a folder, if it exists."""
