"""Looking at a job's input before it runs, for jobs that must know a header or a size."""

import tempfile
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from mrjob.conf import combine_values, load_opts_from_mrjob_confs

from .errors import FileError
from .io import compression, local_files, pipes, reading
from .io.compression import is_compressed as is_compressed
from .io.storage import Storage
from .model.job import Job
from .model.limits import CLUSTERS as CLUSTERS
from .model.limits import memory_size
from .model.spec import DEFAULT_MEMORY
from .model.split import Split, Stamp, stamp_of, stamp_of_copy
from .model.traits import traits
from .runners import RUNNERS, runner_class
from .system import watcher
lazy from .runners.base import Runner

COMPRESSED_SUFFIXES = compression.SUFFIXES


class InputFile(NamedTuple):
    """A file that a job would read."""

    path: str
    text_bytes: int  # an estimate, for a compressed file


def read_blocks(path: str, name: str | None = None, stamp: Stamp | None = None) -> Iterator[bytes]:
    """Yield a local file as a `mapper_split` would get it. `name` is what errors should call it.

    If the file is a shipped copy, `stamp` is what `Inputs.stamp` gave for the original.
    """
    try:
        split = Split(path, stamp=stamp_of_copy(path, stamp))
        yield from _as_blocks(reading.read_split(split), path)
    except FileError as error:
        raise FileError(str(error).replace(path, name or path, 1)) from None


def _as_blocks(chunks: Iterator[bytes], path: str) -> Iterator[bytes]:
    return reading.blocks(reading.as_utf8_file(chunks, path), path, breaks=b"\r")


class Inputs:
    """Lists and reads a job's input, whether it is on this machine, on the cluster or on S3.

    A pipe is copied to a file, which lasts as long as this object.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._runner_alias = job.options.runner or traits(job).DEFAULT_RUNNER
        self._listed: dict[str, list[str]] = {}

    def files(self, path: str) -> list[InputFile]:
        """Return the files in a path, folder or glob, in name order and without hidden ones."""
        path = local_files.standard_uri(path)
        if pipes.is_pipe(path):
            path = pipes.copy_pipe(path, self._job.stdin, self._copies.name)
        found = sorted(self._storage_of(path).list_files(path))
        if not local_files.is_local(path):
            self._listed[path] = [file.uri for file in found]
        return [InputFile(uri, size * reading.expansion(uri)) for uri, size in found]

    def read_pipes(self, paths: list[str]) -> None:
        """Read the pipes among these paths together, in case one process is writing them all."""
        if any(map(pipes.is_pipe, paths)):
            pipes.copy_pipes(paths, self._job.stdin, self._copies.name)

    def stamp(self, path: str) -> Stamp | None:
        """Describe a file on this machine, so that a task can tell if its copy differs."""
        return stamp_of(local_files.local_path(path)) if local_files.is_local(path) else None

    def shortened(self, paths: list[str]) -> list[str]:
        """Return the paths, with a remote folder or glob in place of all the files that it listed.

        This keeps a command within its limit of length.
        """
        left, names = set(paths), []
        for name, listed in self._listed.items():
            if listed and left.issuperset(listed):
                names.append(name)
                left.difference_update(listed)
        return [*(path for path in paths if path in left), *names]

    def holds_files(self, path: str) -> bool:
        """Return whether an output path has files. On a cluster, only a URI can be checked."""
        try:
            return bool(self.files(path)) and ("://" in path or not self._runner.is_cluster)
        except FileError:
            return False

    def head(self, path: str) -> bytes:
        """Return the whole lines in about the first megabyte of a file's text."""
        name = path.removeprefix("file://")
        with self._storage_of(path).open(path) as stream, reading.lines_within(self.task_memory()):
            return b"".join(islice(_as_blocks(compression.decode(stream, name), name), 2))

    def temporary_file(self, text: str) -> str:
        """Write a private file, and return its path. It lasts as long as this object."""
        with tempfile.NamedTemporaryFile("w", dir=self._copies.name, delete=False) as file:
            file.write(text)
        return file.name

    def task_memory(self) -> int:
        """Return the bytes that a task may use, for sizing its share of the input."""
        given = vars(self._job.options).get("mrhash_task_memory")  # a plain mrjob job has none
        chosen = combine_values(*(opts.get("task_memory") for _, opts in self._confs), given)
        return memory_size(chosen) if chosen else DEFAULT_MEMORY

    @cached_property
    def _confs(self) -> list[tuple[str, dict[str, object]]]:
        """The path of each mrjob.conf, with its options for the job's runner."""
        return list(load_opts_from_mrjob_confs(self._runner_alias, self._job.options.conf_paths))

    @cached_property
    def _copies(self) -> tempfile.TemporaryDirectory[str]:
        return watcher.temporary(tempfile.TemporaryDirectory(prefix="mrhash-pipes-"))

    def _storage_of(self, path: str) -> Storage:
        return local_files.LocalStorage() if local_files.is_local(path) else self._remote

    @cached_property
    def _remote(self) -> Storage:
        return self._runner.storage_for(self._job)

    @property
    def _runner(self) -> type[Runner]:
        """The job's runner. A name that is not ours is refused later, when the job is run."""
        return runner_class(self._runner_alias if self._runner_alias in RUNNERS else "inline")
