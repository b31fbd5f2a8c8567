"""The interface to a place where files are kept: this machine, Hadoop's file systems or S3."""

from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from .compression import Readable


class StoredFile(NamedTuple):
    """A file's name, and its size before any decompressing."""

    uri: str
    size: int


class Storage(Protocol):
    """A place that a job can read. A method that fails raises a `FileError`."""

    def list_files(self, *paths: str) -> list[StoredFile]:
        """Return the files that a job would read from these paths, folders or globs.

        Hidden names are skipped, and a path that names nothing is an error.
        """

    def open(self, uri: str) -> AbstractContextManager[Readable]:
        """Return a stream of a file's stored bytes. The caller need not read all of them."""


class ClusterStorage(Storage, Protocol):
    """A place that a cluster's nodes share, so that a job's files are copied to it and back."""

    def look_at(self, inputs: list[str], output: str | None) -> tuple[list[StoredFile], list[str]]:
        """Return the files that a job would read, and the paths given that name nothing.

        The output is checked in the same call because each call to Hadoop starts a JVM.
        """

    def put(self, path: str, uri: str) -> None:
        """Copy a file or a folder here from this machine."""

    def get(self, uri: str, path: str) -> None:
        """Copy a folder from here to this machine."""

    def remove(self, uri: str) -> None:
        """Remove a file or a folder, if it exists."""
