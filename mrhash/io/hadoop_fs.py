"""The Storage for Hadoop's file systems, which it reaches through the `hadoop fs` command.

Libraries for HDFS need libhdfs or WebHDFS, which a site may lack. Each command starts a JVM, which
takes a second or more, so the methods do as much as they can with one.
"""

import logging
import re
import shutil
import subprocess
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import batched
from pathlib import Path

from mrjob.parse import to_uri

from ..errors import FileError
from ..system import watcher
from ..system.hadoop_command import last_message, run_briefly
from . import bzip2, compression, listing
from .compression import Readable
from .listing import escape_glob
from .local_files import local_path
from .storage import StoredFile

log = logging.getLogger(__name__)

FILES_PER_COMMAND = 500  # their names stay well within the system's limit for a command
PRIVATE_UMASK = {"fs.permissions.umask-mode": "077"}
PRIVATELY = [f"-D{name}={text}" for name, text in PRIVATE_UMASK.items()]
REMOVE = ("-rm", "-R", "-f", "-skipTrash")
LISTED_FILE = re.compile(r"^-.*? (\d+) \d{4}-\d\d-\d\d \d\d:\d\d (.*)$", re.MULTILINE)


class HadoopStorage:
    def __init__(self, hadoop: list[str]) -> None:
        self.hadoop = hadoop

    def fs(self, *args: str) -> None:
        """Run `hadoop fs` with these arguments."""
        done = run_briefly(*self.hadoop, "fs", *args)
        if done.returncode:
            raise FileError(f"hadoop fs failed: {last_message(done.stderr)}")

    def list_files(self, *paths: str) -> list[StoredFile]:
        found, missing = self.look_at(list(paths), None)
        if missing:
            raise FileError(f"cannot list {missing[0]}: No such file or directory")
        root = re.sub(r"(://[^/]*).*", r"\1", paths[0])
        return [StoredFile(root * name.startswith("/") + name, size) for name, size in found]

    def look_at(self, inputs: list[str], output: str | None) -> tuple[list[StoredFile], list[str]]:
        """Return the files that Hadoop would read, and the paths that are missing, from one JVM."""
        done = run_briefly(*self.hadoop, "fs", "-ls", "-R", *inputs, *filter(None, [output]))
        problems = [line for line in done.stderr.splitlines() if line.startswith(("ls: ", "-ls: "))]
        if done.returncode and not problems:
            raise FileError(f"cannot check the input: {last_message(done.stderr)}")
        missing = []
        for problem in problems:
            if absent := re.fullmatch(r"ls: `(.*)': No such file or directory", problem):
                missing.append(absent[1])
            elif not _is_about_a_hidden_folder(problem, inputs):
                raise FileError(f"cannot check the input: {problem}")
        found = [StoredFile(name, int(size)) for size, name in LISTED_FILE.findall(done.stdout)]
        return [file for file in found if not listing.is_skipped(file.uri, inputs)], missing

    @contextmanager
    def open(self, *uris: str) -> Iterator[Readable]:
        """Return a stream of the stored bytes of these files, one after another."""
        command = [*self.hadoop, "fs", "-cat", *map(escape_glob, uris)]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            try:
                # Among several files, only the caller can tell which one was cut short.
                yield _CheckedOutput(process, uris[0] if len(uris) == 1 else None)
            finally:
                process.terminate()

    def check_whole(self, files: list[StoredFile]) -> None:
        """Read these compressed files, and raise if one has damage that Hadoop would miss."""
        for some in batched(files, FILES_PER_COMMAND, strict=False):
            log.info("Checking that %s is whole...", some[0].uri + " and more" * (len(some) > 1))
            with self.open(*(file.uri for file in some)) as stream:
                for uri, size in some:
                    check_stream(_OneFile(stream, size, uri), uri)

    def put(self, path: str, uri: str) -> None:
        self.fs("-put", "-d", to_uri(path), uri)

    def get(self, uri: str, path: str) -> None:
        self.fs("-get", escape_glob(uri), to_uri(path))

    def remove(self, uri: str) -> None:
        if uri.startswith("file:///") and Path(local_path(uri)).is_dir():
            shutil.rmtree(local_path(uri), ignore_errors=True)
        elif uri.startswith("file:///"):
            Path(local_path(uri)).unlink(missing_ok=True)
        else:
            self.fs(*REMOVE, escape_glob(uri))

    def removal(self, uri: str) -> list[str]:
        """Return the command that removes a folder, for the watcher to run."""
        if uri.startswith("file:///"):
            return watcher.removal(local_path(uri))
        return [*self.hadoop, "fs", *REMOVE, escape_glob(uri)]

    def make_private_folder(self, uri: str) -> None:
        """Make a folder that only this user can enter. Any new parents get the usual mode."""
        parent = uri.rpartition("/")[0]
        if uri.startswith("file:///"):
            Path(local_path(uri)).mkdir(0o700, parents=True, exist_ok=True)
            return
        try:
            self.fs(*PRIVATELY, "-mkdir", uri)
        except FileError:
            self.fs("-mkdir", "-p", parent + "/" * parent.endswith("//"))
            self.fs(*PRIVATELY, "-mkdir", "-p", uri)

    def put_privately(self, path: str, uri: str) -> None:
        """Upload a file that only this user can read. It appears whole, even if two upload it."""
        draft = f"{uri}.{uuid.uuid4().hex}"
        self.make_private_folder(uri.rpartition("/")[0])
        self.fs(*PRIVATELY, "-put", to_uri(path), draft)
        try:
            self.fs("-mv", draft, uri)
        except FileError:
            self.fs("-rm", "-f", "-skipTrash", draft)


def check_stream(stream: Readable, name: str) -> None:
    """Read a compressed file to its end, and raise if it is damaged."""
    if name.endswith(".bz2"):
        bzip2.check(iter(partial(stream.read, compression.CHUNK_BYTES), b""), name)
    else:
        deque(compression.decode(stream, name), maxlen=0)


@dataclass(slots=True)
class _CheckedOutput:
    """Reads what `hadoop fs -cat` prints. Given a name, it raises at the end if that failed."""

    process: subprocess.Popen[bytes]
    name: str | None

    def read(self, size: int, /) -> bytes:
        assert self.process.stdout
        chunk = self.process.stdout.read(size)
        if self.name and size and not chunk and self.process.wait():
            raise FileError(f"cannot read {self.name}")
        return chunk


@dataclass(slots=True)
class _OneFile:
    """Reads one file out of a stream that holds several."""

    stream: Readable
    left: int
    name: str

    def read(self, size: int, /) -> bytes:
        wanted = min(size, self.left)
        if len(chunk := self.stream.read(wanted)) < wanted:
            raise FileError(f"cannot read all of {self.name}")
        self.left -= wanted
        return chunk


def _is_about_a_hidden_folder(problem: str, inputs: list[str]) -> bool:
    """Return whether `ls -R` failed in a folder that a job skips, such as `.hive-staging`."""
    place = re.search(r'inode="(.*)":|File (.*) does not exist', problem)
    return bool(place and listing.is_skipped(place[1] or place[2], inputs))
