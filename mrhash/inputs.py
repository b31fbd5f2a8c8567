"""Looking at a job's input before it runs, for jobs that must know a header or a size."""

import tempfile
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from mrjob.conf import combine_cmds, combine_values, load_opts_from_mrjob_confs
from mrjob.fs.hadoop import HadoopFilesystem

from .errors import FileError
from .io import compression, local_files, reading
from .io.compression import is_compressed as is_compressed
from .model.limits import CLUSTERS as CLUSTERS
from .model.limits import memory_size
from .model.spec import DEFAULT_MEMORY
from .model.split import Split, Stamp, stamp_of, stamp_of_copy
from .model.traits import traits
from .runners.hadoop.client import Client
from .system import watcher
lazy from .io.s3 import S3Storage
lazy from .runners.emr.lifecycle import plain_runner

COMPRESSED_SUFFIXES = compression.SUFFIXES


class InputFile(NamedTuple):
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
    """Paths on this machine, or on the runner's cluster or S3. Pipes last as long as this."""

    def __init__(self, job: Any) -> None:
        self._job = job
        self._listed: dict[str, list[str]] = {}

    def files(self, path: str) -> list[InputFile]:
        """The files in a path, folder or glob, in name order and without hidden ones."""
        path = local_files.standard_uri(path)
        if local_files.is_pipe(path):
            path = local_files.copy_pipe(path, self._job.stdin, self._copies.name)
        if not self._is_remote(path):
            found = [(name, local_files.size(name)) for name in local_files.expand(path, tidy=True)]
            scheme = "file://" if path.startswith("file://") else ""
            found = [(scheme + name, size) for name, size in found]
        else:
            depth = path.rstrip("/").count("/")
            listed = sorted(self._client.list_files(path))
            found = [
                f for f in listed if not any(map(local_files.is_hidden, f[0].split("/")[depth:]))
            ]
            self._listed[path] = [name for name, _ in found]
        ratio = reading.COMPRESSION_RATIO
        return [InputFile(p, size * (ratio if is_compressed(p) else 1)) for p, size in found]

    def read_pipes(self, paths: list[str]) -> None:
        """Read the pipes among these paths together, in case one process is writing them all."""
        if pipes := list(filter(local_files.is_pipe, paths)):
            local_files.copy_pipes(pipes, self._job.stdin, self._copies.name)

    def stamp(self, path: str) -> Stamp | None:
        """Describe a file on this machine, so that a task can tell if its copy differs."""
        return None if self._is_remote(path) else stamp_of(local_files.local_path(path))

    def shortened(self, paths: list[str]) -> list[str]:
        """The same files, by the folders and globs that listed them: a command has its limits."""
        left, names = set(paths), []
        for name, listed in self._listed.items():
            if listed and left.issuperset(listed):
                names.append(name)
                left.difference_update(listed)
        return [*(path for path in paths if path in left), *names]

    def holds_files(self, path: str) -> bool:
        try:
            return bool(self.files(path)) and (
                self._job.options.runner not in CLUSTERS or "://" in path
            )
        except FileError:
            return False

    def head(self, path: str) -> bytes:
        """A file's first megabyte or so."""
        if not self._is_remote(path):
            with reading.lines_within(self.task_memory()):
                return b"".join(islice(read_blocks(local_files.local_path(path)), 2))
        if not hasattr(self._client, "open"):
            start = self._client.head(path, 2 * reading.BLOCK_BYTES)
        else:
            with self._client.open(path) as stream:
                start = compression.head(stream, path, 2 * reading.BLOCK_BYTES)
        return b"".join(_as_blocks(iter([start]), path))

    def temporary_file(self, text: str) -> str:
        """Write a private file, and return its path. It lasts as long as this object."""
        with tempfile.NamedTemporaryFile("w", dir=self._copies.name, delete=False) as file:
            file.write(text)
        return file.name

    def task_memory(self) -> int:
        """The bytes that a task may use, for sizing its share of the input."""
        given = getattr(self._job.options, "mrhash_task_memory", None)
        chosen = combine_values(*self._option("task_memory", given))
        return memory_size(chosen) if chosen else DEFAULT_MEMORY

    def _is_remote(self, path: str) -> bool:
        return self._job.options.runner in CLUSTERS and not local_files.is_local(path)

    @cached_property
    def _copies(self) -> tempfile.TemporaryDirectory[str]:
        return watcher.temporary(tempfile.TemporaryDirectory(prefix="mrhash-pipes-"))

    def _option(self, name: str, given: Any) -> list[Any]:
        """Its value in each mrjob.conf, and then on the command line."""
        alias = self._job.options.runner or traits(self._job).DEFAULT_RUNNER
        confs = load_opts_from_mrjob_confs(alias, self._job.options.conf_paths)
        return [*(opts.get(name) for _, opts in confs), given]

    @cached_property
    def _client(self) -> Any:
        if self._job.options.runner == "emr":
            return S3Storage(plain_runner(self._job).fs.s3)
        chosen = self._option("hadoop_bin", self._job.options.hadoop_bin)
        return Client(HadoopFilesystem(combine_cmds(*chosen)).get_hadoop_bin())
