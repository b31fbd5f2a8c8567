"""Starting one task on this machine: in this process, or in one of its own."""

import atexit
import gc
import importlib
import logging
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mrjob.util import save_current_environment, save_cwd, save_sys_path

from .. import script
from ..errors import MRHashError
from ..tasks.reporter import PACKAGE_DIR, Failure
from .processes import Forked

log = logging.getLogger(__name__)


@dataclass
class Task:
    job_class: Any
    script: str
    args: list[str]
    command: list[str] | None  # set if the task needs a new interpreter
    cwd: str
    env: dict[str, str]
    log_path: str
    manifest_line: bytes | None  # names the file for a `mapper_raw`


def run_inline(task: Task) -> None:
    """Exceptions come out as they are, and stdin and stderr stay the terminal's, so pdb works."""
    args = task.args
    if task.manifest_line:
        args = [*args, *[task.manifest_line.decode().rstrip()] * 2]
    with save_current_environment(), save_cwd(), save_sys_path(), open(task.log_path, "wb") as file:
        _enter(task)
        try:
            task.job_class(args).sandbox(stderr=file).execute()
        except Exception as error:
            if not isinstance(error, MRHashError):
                log.error("Failed %s:", Failure.of(error).where)
            raise


def start_process(task: Task) -> Forked:
    """Fork, which spares each task the quarter of a second that importing Arrow and mrjob takes."""
    Path(task.log_path).touch()  # even a task that is killed at once has a log to read
    return Forked(partial(_be_task, task))


def ending(task: Task, status: int) -> str:
    """Why a task ended, if its log does not say."""
    if status == script.NO_ROOM_STATUS:
        return f"no space left on the device that holds {task.log_path}"
    return str(signal.strsignal(-status)) if status < 0 else f"exit status {status}"


def _enter(task: Task) -> None:
    os.environ.update(task.env)
    os.chdir(task.cwd)
    sys.path.insert(0, task.cwd)


def _be_task(task: Task) -> None:
    gc.freeze()  # so that the pages of the launcher's objects stay shared
    sys.stderr = open(task.log_path, "a", buffering=1, errors="backslashreplace")  # noqa: SIM115
    for descriptor in (1, 2):
        os.dup2(sys.stderr.fileno(), descriptor)
    _enter(task)
    atexit._clear()  # the launcher's handlers are not this process's, but the job's are
    status = script.as_task(lambda: _work(task))
    atexit._run_exitfuncs()
    gc.collect()  # closes files that the job left open
    sys.exit(status)


def _work(task: Task) -> None:
    """Give the job's own code a fresh start, as a new interpreter would."""
    if task.command:
        return _run_command(task.command, task.manifest_line)
    if "numpy.random" in sys.modules:  # Python reseeds only its own generator in a fork
        sys.modules["numpy.random"].seed()
    job_class, module = task.job_class, task.job_class.__module__
    has_a_name = getattr(sys.modules.get(module), job_class.__qualname__, None) is job_class
    if has_a_name or module == "__main__":
        _forget_modules(os.path.dirname(task.script))
    if module == "__main__":
        return script.run_script(task.script, task.args)
    if has_a_name:
        job_class = getattr(importlib.import_module(module), job_class.__qualname__)
    sys.argv = [task.script, *task.args]
    job_class().execute()


def _forget_modules(folder: str) -> None:
    """Have the Python modules in the job's folder imported again, apart from any libraries."""
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__dict__", {}).get("__file__") or ""
        inside = path.removeprefix(folder + os.sep)
        is_library = "lib/python" in inside or path.startswith(PACKAGE_DIR + os.sep)
        if inside != path and path.endswith(".py") and not is_library and name != "__main__":
            del sys.modules[name]


def _run_command(command: list[str], manifest_line: bytes | None) -> None:
    try:
        done = subprocess.run(command, input=b"0\t" + manifest_line if manifest_line else b"")
    except OSError as error:
        raise MRHashError(f"cannot start {command[0]}: {error.strerror}") from None
    if done.returncode == script.NO_ROOM_STATUS:
        os._exit(done.returncode)
    if done.returncode:
        raise MRHashError(f"`{' '.join(command)}` ended with status {done.returncode}")
