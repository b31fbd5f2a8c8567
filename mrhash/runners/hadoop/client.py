"""Running the `hadoop` command."""

import logging
import os
import re
import shutil
import signal
import subprocess
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched
from pathlib import Path
from typing import Any, BinaryIO

from mrjob.parse import to_uri

from ...errors import FileError
from ...io import bzip2, compression, listing
from ...io.local_files import local_path
from ...system import watcher
from ...system.processes import signal_group
from ...system.signals import deferred_endings
from ..cluster.outcome import JVM_WARNING, LOG4J_PROPERTIES, LOG_LINE, Outcome
from ..cluster.staging import escape_glob

log = logging.getLogger(__name__)

# A JVM that lives for a second starts a third sooner without its optimising compiler.
SHORT_LIVED_OPTS = "-XX:TieredStopAtLevel=1"
# YARN gathers a job's logs only once its application master has gone, a few seconds after the job.
LOG_WAIT_SECONDS = 45
FILES_PER_COMMAND = 500  # their names stay well within the system's limit for a command

PRIVATE_UMASK = {"fs.permissions.umask-mode": "077"}
PRIVATELY = [f"-D{name}={text}" for name, text in PRIVATE_UMASK.items()]
YARN_CLASSES = {
    "application": ["org.apache.hadoop.yarn.client.cli.ApplicationCLI", "application"],
    "logs": ["org.apache.hadoop.yarn.client.cli.LogsCLI"],
}

LISTED_FILE = re.compile(r"^-.*? (\d+) \d{4}-\d\d-\d\d \d\d:\d\d (.*)$", re.MULTILINE)


class Client:
    def __init__(self, hadoop: list[str]) -> None:
        self.hadoop = hadoop

    def fs(self, *args: str) -> None:
        done = self._quickly([*self.hadoop, "fs", *args])
        if done.returncode:
            raise FileError(f"hadoop fs failed: {_last_line(done.stderr)}")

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
        """Only this user can read it, and it appears whole, even if two launchers upload it."""
        draft = f"{uri}.{uuid.uuid4().hex}"
        self.make_private_folder(uri.rpartition("/")[0])
        self.fs(*PRIVATELY, "-put", to_uri(path), draft)
        try:
            self.fs("-mv", draft, uri)
        except FileError:
            self.fs("-rm", "-f", "-skipTrash", draft)

    def look_at(self, inputs: list[str], output: str | None) -> tuple[listing.Listing, list[str]]:
        """Return the files that Hadoop would read, and the paths that are missing, from one JVM."""
        paths = [*inputs, *filter(None, [output])]
        done = self._quickly([*self.hadoop, "fs", "-ls", "-R", *paths])
        problems = [line for line in done.stderr.splitlines() if line.startswith(("ls: ", "-ls: "))]
        if done.returncode and not problems:
            raise FileError(f"cannot check the input: {_last_line(done.stderr)}")
        missing = []
        for problem in problems:
            if absent := re.fullmatch(r"ls: `(.*)': No such file or directory", problem):
                missing.append(absent[1])
            elif not _is_about_a_hidden_folder(problem, inputs):
                raise FileError(f"cannot check the input: {problem}")
        found = [(name, int(size)) for size, name in LISTED_FILE.findall(done.stdout)]
        return listing.visible(found, inputs), missing

    def check_whole(self, compressed: listing.Listing) -> None:
        """Read these files for the damage that Hadoop would miss."""
        for some in batched(compressed, FILES_PER_COMMAND, strict=False):
            log.info("Checking that %s is whole...", some[0][0] + " and more" * (len(some) > 1))
            with self._reading([name for name, _ in some]) as process:
                for name, size in some:
                    stored = _Stretch(process.stdout, size, name)
                    if name.endswith(".bz2"):
                        bzip2.check(iter(partial(stored.read, compression.CHUNK_BYTES), b""), name)
                    else:
                        deque(compression.decode(stored, name), maxlen=0)

    @contextmanager
    def _reading(self, uris: list[str]) -> Iterator[Any]:
        command = [*self.hadoop, "fs", "-cat", *map(escape_glob, uris)]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            try:
                yield process
            finally:
                process.terminate()

    def list_files(self, uri: str) -> list[tuple[str, int]]:
        """The URI and size of each file in a path, folder or glob."""
        found, missing = self.look_at([uri], None)
        if missing:
            raise FileError(f"cannot list {uri}: No such file or directory")
        root = re.sub(r"(://[^/]*).*", r"\1", uri)
        return [(root * name.startswith("/") + name, size) for name, size in found]

    def head(self, uri: str, size: int) -> bytes:
        """The first bytes of a file, unpacked."""
        with self._reading([uri]) as process:
            content = compression.head(process.stdout, uri, size)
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
        scratch: str,
    ) -> int:
        """If the launcher is ended, the job is killed rather than left to finish unseen.

        `output` is the folder that the job makes, for the watcher to remove. `is_light` says that
        little data will pass through this JVM. `scratch` is a folder for the client's settings.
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
            process = _start_client(command, cwd, is_light, scratch)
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
        if not outcome.application_id:
            return None
        return [*self._yarn("application"), "-kill", outcome.application_id]

    def _kill(self, outcome: Outcome) -> None:
        if command := self._kill_command(outcome):
            log.info("Killing %s...", outcome.application_id)
            if (done := self._quickly(command)).returncode:
                log.warning(
                    "Could not kill %s: %s", outcome.application_id, _last_line(done.stderr)
                )

    def task_logs(
        self, application_id: str, names: str = "stderr,syslog", size: int = 65536
    ) -> str:
        """The end of each container's logs, or nothing if YARN does not gather them."""
        deadline = time.monotonic() + LOG_WAIT_SECONDS
        while time.monotonic() < deadline:
            wanted = ("-log_files", names, "-size", f"-{size}")
            done = self._quickly([*self._yarn("logs"), "-applicationId", application_id, *wanted])
            if "LogType:" in done.stdout and "_000002" in done.stdout:
                return done.stdout
            time.sleep(1)
        return ""

    def _yarn(self, command: str) -> list[str]:
        """Return how to run a `yarn` command. Without that script, `hadoop` starts its class."""
        if self._yarn_script:
            return [self._yarn_script, command]
        return [*self.hadoop, *YARN_CLASSES[command]]

    @cached_property
    def _yarn_script(self) -> str | None:
        """Look beside `hadoop`, and where Bigtop puts it. One on the PATH may be another site's."""
        if len(self.hadoop) > 1:  # such as --config, which chooses the cluster
            return None
        given = Path(shutil.which(self.hadoop[0]) or self.hadoop[0])
        beside = [given.parent, given.resolve().parent]
        folders = [*beside, *(folder.parent.parent / "hadoop-yarn/bin" for folder in beside)]
        return shutil.which("yarn", path=os.pathsep.join(map(str, folders)))

    def _quickly(self, command: list[str]) -> subprocess.CompletedProcess[str]:
        log.debug("> %s", " ".join(command))
        return subprocess.run(
            command,
            env=_short_lived(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )


def _start_client(command: list[str], cwd: str | None, is_light: bool, scratch: str) -> Any:
    """Start the JVM that submits a job, with a log that has the job's id and its counters."""
    properties = Path(scratch, "log4j.properties")
    properties.write_text(LOG4J_PROPERTIES)
    env = _short_lived() if is_light else dict(os.environ)
    env["HADOOP_ROOT_LOGGER"] = "INFO,console"  # for a site whose scripts replace the options
    ours = f"-Dlog4j.configuration={properties.as_uri()}"
    env["HADOOP_CLIENT_OPTS"] = f"{env.get('HADOOP_CLIENT_OPTS', '')} {ours}"
    return subprocess.Popen(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        preexec_fn=os.setpgrp,  # LocalJobRunner's tasks are then in a group with it
    )


def _short_lived() -> dict[str, str]:
    opts = f"{SHORT_LIVED_OPTS} {os.environ.get('HADOOP_CLIENT_OPTS', '')}"
    return {**os.environ, "HADOOP_CLIENT_OPTS": opts}


@dataclass(slots=True)
class _Stretch:
    """Reads one file out of a stream that holds several."""

    stream: BinaryIO
    left: int
    name: str

    def read(self, size: int, /) -> bytes:
        wanted = min(size, self.left)
        if len(chunk := self.stream.read(wanted)) < wanted:
            raise FileError(f"cannot read all of {self.name}")
        self.left -= wanted
        return chunk


def _is_about_a_hidden_folder(problem: str, inputs: list[str]) -> bool:
    """`ls -R` enters folders that a job never does, such as another user's `.hive-staging`."""
    place = re.search(r'inode="(.*)":|File (.*) does not exist', problem)
    return bool(place and listing.is_skipped(place[1] or place[2], inputs))


def _last_line(text: str) -> str:
    """Return the last thing that a command said, apart from stack frames and warnings."""
    for line in reversed(text.splitlines()):
        is_chatter = (record := LOG_LINE.match(line)) and record[1] not in ("ERROR", "FATAL")
        if line[:1].strip() and not (
            is_chatter or line.startswith("WARNING: ") or JVM_WARNING.match(line)
        ):
            return line
    return "no message"
