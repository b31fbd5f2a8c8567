"""Starting one task on this machine: in this process, or in one of its own."""

import logging
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mrjob.util import save_current_environment, save_cwd, save_sys_path

from ...engine.reporter import TaskFailure
from ...errors import MRHashError
from ...model.job import releasing_jobs
from ...shipping.entry import NO_ROOM_STATUS, JobEntry
from ...system.processes import Process
from . import forkserver

log = logging.getLogger(__name__)


@dataclass(slots=True)
class LocalTask:
    job_class: Any
    entry: JobEntry | None  # None on the inline runner
    script: str  # its name in the working folder
    args: list[str]
    command: list[str] | None  # set if the task needs a new interpreter
    cwd: str
    env: dict[str, str]
    log_path: str
    manifest_line: bytes | None  # names the file for a `mapper_raw`


def run_inline(task: LocalTask) -> None:
    """Run a task in this process. Exceptions come out as they are, and pdb works."""
    args = task.args
    if task.manifest_line:
        args = [*args, *[task.manifest_line.decode().rstrip()] * 2]
    with save_current_environment(), save_cwd(), save_sys_path(), open(task.log_path, "wb") as file:
        os.environ.update(task.env)
        os.chdir(task.cwd)
        sys.path.insert(0, task.cwd)
        try:
            with releasing_jobs():
                task.job_class(args).sandbox(stderr=file).execute()
        except Exception as error:
            if not isinstance(error, MRHashError):
                log.error("Failed %s:", TaskFailure.of(error).where)
            raise


def start_process(task: LocalTask, server: forkserver.ForkServer | None) -> Process:
    """Start a task as a fork of the server or, if it has a command, as a new interpreter."""
    Path(task.log_path).touch()  # even a task that is killed at once has a log to read
    if not task.command:
        assert server and task.entry
        return server.start(
            forkserver.ForkRequest(
                task.entry, task.script, task.args, task.cwd, task.env, task.log_path
            )
        )
    stdin_path = Path(task.log_path).with_name("input")
    stdin_path.write_bytes(b"0\t" + task.manifest_line if task.manifest_line else b"")
    with open(stdin_path, "rb") as stdin, open(task.log_path, "ab") as said:
        streams: Any = {"stdin": stdin, "stdout": said, "stderr": said}
        try:
            return subprocess.Popen(
                task.command, cwd=task.cwd, env=task.env, process_group=0, **streams
            )
        except OSError as error:
            raise MRHashError(f"cannot start {task.command[0]}: {error.strerror}") from None


def ending(task: LocalTask, status: int) -> str:
    """Return why a task ended, for when its log does not say."""
    if status == NO_ROOM_STATUS:
        return f"no space left on the device that holds {task.log_path}"
    return describe_status(status, task.command)


def describe_status(status: int, command: list[str] | None) -> str:
    if status < 0:
        return str(signal.strsignal(-status))
    return (
        f"`{' '.join(command)}` ended with status {status}" if command else f"exit status {status}"
    )
