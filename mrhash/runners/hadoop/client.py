"""Running the `hadoop` command."""

import logging
import os
import re
import shutil
import signal
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO, NamedTuple

from mrjob.parse import to_uri

from ... import watcher
from ...errors import FileError
from ...signals import deferred_endings
from ...tasks.inputs import read_stream
from ..files import is_hidden, local_path
from ..processes import signal_group
from . import bzip2
from .outcome import Outcome
from .staging import escape_glob

log = logging.getLogger(__name__)

# A JVM that lives for a second starts a third sooner without its optimising compiler.
SHORT_LIVED_OPTS = "-XX:TieredStopAtLevel=1"
# YARN gathers a job's logs only once its application master has gone, a few seconds after the job.
LOG_WAIT_SECONDS = 45
FILES_PER_COMMAND = 500  # their names stay well within the system's limit for a command

LISTED_FILE = re.compile(r"^-.*? (\d+) \d{4}-\d\d-\d\d \d\d:\d\d (.*)$", re.MULTILINE)


class Measured(NamedTuple):
    sizes: list[int]  # of the files
    missing: list[str]
    bzip2_files: list[tuple[str, int]]  # each with its size


class Client:
    def __init__(self, hadoop: list[str]) -> None:
        self.hadoop = hadoop

    def fs(self, *args: str) -> None:
        done = self._quickly([*self.hadoop, "fs", *args])
        if done.returncode:
            raise FileError(f"hadoop fs failed: {_last_line(done.stderr)}")

    def put_privately(self, path: str, uri: str) -> None:
        """Only this user can read it, and it appears whole, even if two launchers upload it."""
        private, draft = ("-D", "fs.permissions.umask-mode=077"), f"{uri}.{uuid.uuid4().hex}"
        self.fs(*private, "-mkdir", "-p", uri.rpartition("/")[0])
        self.fs(*private, "-put", to_uri(path), draft)
        try:
            self.fs("-mv", draft, uri)
        except FileError:
            self.fs("-rm", "-f", "-skipTrash", draft)

    def measure(self, inputs: list[str], output: str | None) -> Measured:
        """What is in all `inputs`, and which of these paths do not exist, from one JVM."""
        paths = [*inputs, *filter(None, [output])]
        done = self._quickly([*self.hadoop, "fs", "-ls", "-R", *paths])
        missing = re.findall(r"^ls: `(.*)': No such file or directory$", done.stderr, re.MULTILINE)
        problems = [line for line in done.stderr.splitlines() if line.startswith(("ls: ", "-ls: "))]
        if done.returncode and (len(problems) > len(missing) or not missing):
            unexplained = [line for line in problems if "No such file" not in line]
            raise FileError(
                f"cannot check the input: {(unexplained or [_last_line(done.stderr)])[0]}"
            )
        found = [(name, int(size)) for size, name in LISTED_FILE.findall(done.stdout)]
        named = {part for path in inputs for part in path.split("/")}
        archives = [
            (name, size)
            for name, size in found
            if name.endswith(".bz2") and not any(map(is_hidden, set(name.split("/")) - named))
        ]
        return Measured([size for _, size in found], missing, archives)

    def check_bzip2(self, archives: list[tuple[str, int]]) -> None:
        """Read these files, given with their sizes, for the damage that Hadoop would miss."""
        for start in range(0, len(archives), FILES_PER_COMMAND):
            some = archives[start : start + FILES_PER_COMMAND]
            log.info("Checking that %s is whole...", some[0][0] + " and more" * (len(some) > 1))
            with self._reading("-cat", [name for name, _ in some]) as process:
                for name, size in some:
                    bzip2.check(_exactly(process.stdout, size, name), name)

    @contextmanager
    def _reading(self, how: str, uris: list[str]) -> Iterator[Any]:
        command = [*self.hadoop, "fs", how, *map(escape_glob, uris)]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            try:
                yield process
            finally:
                process.terminate()

    def list_files(self, uri: str) -> list[tuple[str, int]]:
        """The URI and size of each file in a path, folder or glob."""
        done = self._quickly([*self.hadoop, "fs", "-ls", "-R", uri])
        if done.returncode:
            raise FileError(f"cannot list {uri}: {_last_line(done.stderr)}")
        root = re.sub(r"(://[^/]*).*", r"\1", uri)
        found = LISTED_FILE.findall(done.stdout)
        return [(root * name.startswith("/") + name, int(size)) for size, name in found]

    def head(self, uri: str, size: int) -> bytes:
        """The first bytes of a file, unpacked."""
        with self._reading("-text", [uri]) as process:
            content: bytes = process.stdout.read(size)
            if len(content) < size and process.wait():
                raise FileError(f"cannot read {uri}")
        return content

    def removal(self, uri: str) -> list[str]:
        """The command that removes a folder."""
        if uri.startswith("file:///"):
            return watcher.removal(local_path(uri))
        return [*self.hadoop, "fs", "-rm", "-R", "-f", "-skipTrash", escape_glob(uri)]

    def run_job(
        self,
        command: list[str],
        cwd: str | None,
        outcome: Outcome,
        stderr: BinaryIO,
        output: str | None,
        is_light: bool,
    ) -> int:
        """If the launcher is ended, the job is killed rather than left to finish unseen.

        `output` is the folder that the job makes, for the watcher to remove. `is_light` says that
        little data will pass through this JVM.
        """
        started = time.monotonic()

        def lines() -> Iterator[str]:
            for line in process.stdout:
                was_submitted = outcome.job_id
                yield line
                if outcome.job_id and not was_submitted:
                    undo = [self._kill_command(outcome), self.removal(output) if output else None]
                    orders.enter_context(watcher.if_killed(*stop, *filter(None, undo)))

        with ExitStack() as orders, ExitStack() as starting:
            starting.enter_context(deferred_endings())  # until the client can be stopped
            process = _start_client(command, cwd, is_light)
            # A JVM that is only asked to end removes its temporary files.
            stop = [watcher.group_kill(process.pid, "TERM"), ["sleep", "1"]]
            stop += [watcher.group_kill(process.pid)]
            orders.enter_context(watcher.if_killed(*stop))
            orders.enter_context(process)
            try:
                starting.close()
                outcome.read(lines(), stderr)
                status: int = process.wait()
            except BaseException:
                signal_group(process, signal.SIGTERM)
                outcome.has_ended_badly, outcome.watches_nodes = True, False
                outcome.read(process.stdout, stderr)  # it may have been submitted just now
                self._kill(outcome)
                raise
            if status:
                signal_group(process, signal.SIGKILL)
            if not 0 <= status < 128:
                outcome.errors.insert(0, "Hadoop's client was killed")
                outcome.has_ended_badly = True
                self._kill(outcome)
        log.info("  Hadoop took %.1f s", time.monotonic() - started)
        return status

    def _kill_command(self, outcome: Outcome) -> list[str] | None:
        if not (self._yarn and outcome.application_id):
            return None
        return [self._yarn, "application", "-kill", outcome.application_id]

    def _kill(self, outcome: Outcome) -> None:
        if command := self._kill_command(outcome):
            log.info("Killing %s...", outcome.application_id)
            self._quickly(command)

    def task_logs(
        self, application_id: str, names: str = "stderr,syslog", size: int = 65536
    ) -> str:
        """The end of each container's logs, or nothing if YARN does not gather them."""
        deadline = time.monotonic() + LOG_WAIT_SECONDS
        while self._yarn and time.monotonic() < deadline:
            wanted = ("-log_files", names, "-size", f"-{size}")
            done = self._quickly([self._yarn, "logs", "-applicationId", application_id, *wanted])
            if "LogType:" in done.stdout and "_000002" in done.stdout:
                return done.stdout
            time.sleep(1)
        return ""

    @property
    def _yarn(self) -> str | None:
        return shutil.which("yarn", path=os.path.dirname(shutil.which(self.hadoop[0]) or ""))

    def _quickly(self, command: list[str]) -> subprocess.CompletedProcess[str]:
        log.debug("> %s", " ".join(command))
        return subprocess.run(
            command,
            env=_short_lived(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )


def _start_client(command: list[str], cwd: str | None, is_light: bool) -> Any:
    return subprocess.Popen(
        command,
        cwd=cwd,
        env=_short_lived() if is_light else None,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        preexec_fn=os.setpgrp,  # LocalJobRunner's tasks are then in a group with it
    )


def _short_lived() -> dict[str, str]:
    opts = f"{SHORT_LIVED_OPTS} {os.environ.get('HADOOP_CLIENT_OPTS', '')}"
    return {**os.environ, "HADOOP_CLIENT_OPTS": opts}


def _exactly(stream: BinaryIO, size: int, name: str) -> Iterator[bytes]:
    for chunk in read_stream(stream, size):
        size -= len(chunk)
        yield chunk
    if size:
        raise FileError(f"cannot read all of {name}")


def _last_line(text: str) -> str:
    return next((line for line in reversed(text.splitlines()) if line[:1].strip()), "no message")
