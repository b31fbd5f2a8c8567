"""Runs one of the user's programs as Hadoop Streaming would."""

import errno
import os
import re
import shutil
import signal
import stat
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

from mrjob.compat import translate_jobconf_for_all_versions

from ..engine.ports import widen_pipe
from ..errors import MRHashError
from ..io import reading
from ..system import locales, watcher
from ..system.signals import deferred_endings, ending_by_exit
from .command_line import FORMAT_SETTINGS, words
from .config import StreamingConfig

# Hadoop buffers this much input, so it does not notice if a program leaves less unread.
UNREAD_BYTES = 128 << 10
GULP_SECONDS = 0.005  # long enough for a script to fill much of the pipe
STDERR_TAIL_BYTES = 4096  # enough for a traceback in an error message
# A shipped file that is larger than this is data and not a script, so it is not worth copying.
LARGEST_SCRIPT_BYTES = 4 << 20


class UserProgram:
    """The user's mapper, combiner or reducer, which runs as a child process."""

    def __init__(self, config: StreamingConfig, role: str, stderr: IO[bytes] | None) -> None:
        self.stderr = stderr
        self._config, self._role = config, role
        self._command: str = getattr(config, role)
        self._name = f"the {role} `{self._command}`"

    def run(self, source: Iterable[bytes] | int) -> Iterator[bytes]:
        """Run the program and yield its output, in blocks of lines.

        `source` is either chunks of input or a file descriptor that the program takes over.
        """
        with ExitStack() as stack:
            stack.enter_context(ending_by_exit())  # so that a task that is ended kills the program
            folder = stack.enter_context(_working_folder(self._config.home))
            threads = stack.enter_context(ThreadPoolExecutor(2))
            with deferred_endings():  # a signal must wait until the program can be killed
                process = self._start(
                    folder, source if isinstance(source, int) else subprocess.PIPE
                )
                if "CONTAINER_ID" not in os.environ:
                    stack.enter_context(watcher.if_killed(watcher.group_kill(process.pid)))
                stack.callback(process.wait)
                stack.callback(_kill, process)
                stack.callback(process.stdout.close)
            tail = threads.submit(self._pass_on, process.stderr)
            if isinstance(source, int):  # so that Hadoop sees the pipe close, as it would have
                with open(os.devnull, "rb") as nothing:
                    os.dup2(nothing.fileno(), source)
                source = ()
            unread = threads.submit(_feed, process, source)
            yield from reading.hadoop_lines(
                _in_gulps(process.stdout), f"the output of {self._name}"
            )
            self._check(unread.result(), process.wait(), tail.result())

    def _start(self, folder: str, stdin: int) -> Any:
        program, *args = words(self._command)
        command = [_find(program, folder), *args]
        pipes: Any = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        pipes.update(cwd=folder, env=_variables(self._config))
        # YARN ends a container's whole group. Elsewhere the program gets its own, which we end.
        pipes.update(start_new_session="CONTAINER_ID" not in os.environ)
        try:
            try:
                process = subprocess.Popen(command, **pipes)
            except OSError as error:
                if error.errno != errno.ENOEXEC:
                    raise
                process = subprocess.Popen(["/bin/sh", *command], **pipes)  # it has no #! line
        except OSError as error:
            hint = (
                "Ship it with -files" if command[0] == program else "Check its #! line, and for CRs"
            )
            raise MRHashError(f"cannot start {self._name}: {error.strerror}. {hint}") from None
        for pipe in filter(None, (process.stdin, process.stdout)):
            widen_pipe(pipe)
        return process

    def _pass_on(self, stderr: Any) -> bytes:
        """Copy the program's stderr to the task's, and return the end of it.

        It copies whole lines, because the task writes lines of its own to the same stream.
        """
        tail = b""
        with stderr:
            for block in reading.blocks(iter(stderr.read1, b""), f"the stderr of {self._name}"):
                tail = (tail + block)[-STDERR_TAIL_BYTES:]
                if self.stderr:
                    self.stderr.write(block if block.endswith(b"\n") else block + b"\n")
                    self.stderr.flush()
        return tail

    def _check(self, has_stopped_reading: bool, status: int, tail: bytes) -> None:
        """Raise an error if Hadoop would fail a task whose program ended in this way."""
        if status and self._config.is_on("stream.non.zero.exit.is.failure", default=True):
            ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            said = re.sub(r"(?m)^reporter:.*\n?", "", tail.decode(errors="replace")).rstrip()
            is_out_of_sight = said and "CONTAINER_ID" in os.environ
            raise MRHashError(
                f"{self._name} failed ({ending})" + f":\n{said}" * bool(is_out_of_sight)
            )
        may_stop = self._role == "mapper" and self._config.get("stream.minRecWrittenToEnableSkip_")
        if has_stopped_reading and not may_stop:
            raise MRHashError(f"{self._name} ended with input unread, which fails a Hadoop task")


def _kill(process: Any) -> None:
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _in_gulps(stdout: Any) -> Iterator[bytes]:
    """Yield a program's output, and pause after a short read so that the pipe can fill.

    A script writes 8 KB at a time, and waking up for each write would cost CPU.
    """
    while chunk := stdout.read1(reading.BLOCK_BYTES):
        yield chunk
        if len(chunk) < reading.BLOCK_BYTES // 2:
            time.sleep(GULP_SECONDS)


def _feed(process: Any, chunks: Iterable[bytes]) -> bool:
    """Write the program's input, and return whether it left more unread than Hadoop allows."""
    if process.stdin is None:
        return False
    unread = 0
    try:
        for chunk in chunks:
            try:
                process.stdin.write(chunk)
            except BrokenPipeError:
                unread += len(chunk)
                if unread > UNREAD_BYTES:
                    return True
    except BaseException:
        _kill(process)
        raise
    finally:
        with suppress(BrokenPipeError):
            process.stdin.close()
    return False


def _find(program: str, folder: str) -> str:
    """Return a program's path, looking in the task's folder and then along PATH.

    A file in the task's folder is made executable if it is not.
    """
    own = os.path.join(folder, program)
    if os.path.isfile(own) and not os.path.isabs(program) and not os.access(own, os.X_OK):
        with suppress(OSError):
            os.chmod(own, os.stat(own).st_mode | stat.S_IXUSR)
    places = (os.path.join(each, program) for each in [folder, *os.get_exec_path()])
    return next(filter(os.path.isfile, places), program)


def _variables(config: StreamingConfig) -> dict[str, str]:
    """Return the program's environment variables, as stock Streaming would have set them.

    They show the user's own settings, and none of those that mrhash added.
    """
    variables = dict(os.environ)
    locales.restore(variables)
    for name in [*FORMAT_SETTINGS[1:], "SETUPTOOLS_USE_DISTUTILS"]:
        variables.pop(name.replace(".", "_"), None)
    for name in ("mapreduce_map_input_file", "map_input_file"):
        if name in variables:
            variables[name] = re.sub("^file:///", "file:/", variables[name])
    for name, text in config.settings.items():
        for spelling in translate_jobconf_for_all_versions(name):
            variable = re.sub("[^A-Za-z0-9]", "_", spelling)
            if config.is_withheld(name) or variable not in variables:
                variables[variable] = text
    return {**variables, **config.variables}


def _replace_links() -> None:
    """Turn the links to shipped files, in the task's folder, into the files themselves.

    Hadoop keeps each shipped file in a folder of its own. Python, Ruby and Node follow a script's
    link before they look beside it, and so would not find the modules that were shipped with it.
    """
    for name in filter(os.path.islink, os.listdir()):
        if os.path.isfile(name) and os.path.getsize(name) <= LARGEST_SCRIPT_BYTES:
            with suppress(OSError), tempfile.TemporaryDirectory(dir=".", prefix=".task-") as drafts:
                draft = os.path.join(drafts, name)
                try:
                    os.link(os.path.realpath(name), draft)
                except OSError:  # it is on another disk, or is another user's
                    shutil.copy(name, draft)
                os.replace(draft, name)


@contextmanager
def _working_folder(home: str | None) -> Iterator[str]:
    """Provide the folder that a program runs in.

    Under LocalJobRunner a program also sees the files in `home`, where the command was run.
    """
    if home is None or not os.path.samefile(home, os.curdir):  # the user's own links must stay
        _replace_links()
    if home is None:
        yield os.getcwd()
        return
    with tempfile.TemporaryDirectory(dir=os.getcwd(), prefix=".task-") as folder:
        for source in (os.getcwd(), home):
            for name in os.listdir(source):
                if not name.startswith(".task-"):
                    with suppress(FileExistsError):
                        os.symlink(os.path.join(source, name), os.path.join(folder, name))
        yield folder
