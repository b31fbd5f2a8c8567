"""A process that has loaded the engine and none of the user's code, and forks a job's tasks.

A fork spares each task the quarter of a second that importing Arrow and mrjob takes. The launcher
itself cannot be forked, because tasks would share the job's random generators, open files and
locks. multiprocessing's own server will not do: it imports `__main__`, and its children skip the
interpreter's exit, which flushes open files.
"""

import atexit
import gc
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import NamedTuple, NoReturn

from ...engine.reporter import PACKAGE_DIR
from ...errors import MRHashError
from ...shipping.entry import TASK_MODULE, JobEntry
from ...system.signals import ENDINGS, heeded_endings

# An interpreter and its libraries read these as they start, so a server suits only their values.
START_UP_VARIABLES = re.compile(r"PYTHON|LANG|(LC|LD|DYLD|ARROW|NPY|OMP|OPENBLAS|MALLOC)_")
SERVE = (
    f"import sys; sys.path.insert(0, sys.argv[1]); from {__name__} import Connection, serve; "
    "serve(Connection(int(sys.argv[2])))"
)


class ForkRequest(NamedTuple):
    """All that sets one task's process apart."""

    entry: JobEntry
    script: str
    args: list[str]
    cwd: str
    env: dict[str, str]
    log_path: str


class Fork(NamedTuple):
    """A task that a server has started. It leads a process group."""

    pid: int
    server: ForkServer

    def poll(self) -> int | None:
        """Return its exit status, or None while it runs."""
        self.server.wait(0)
        return self.server.statuses.get(self.pid)


class ForkServer:
    """The launcher's end of a server."""

    def __init__(self, connection: Connection, pid: int) -> None:
        self.statuses: dict[int, int] = {}  # of the tasks that have ended, by process id
        self.variables = _start_up_variables()
        self._connection, self._pid = connection, pid

    def start(self, request: ForkRequest) -> Fork:
        with suppress(OSError):  # receiving then says that the server has gone
            self._connection.send(request)
        while (pid := self._receive()) is None:
            pass
        self.statuses.pop(pid, None)
        return Fork(pid, self)

    def wait(self, seconds: float) -> None:
        """Wait up to this long for a task to end."""
        while self._connection.poll(seconds):
            self._receive()
            seconds = 0

    def _receive(self) -> int | None:
        """Take one message, and return the process id if it is that a task has started."""
        try:
            message = self._connection.recv()
        except EOFError, OSError:
            raise MRHashError("the process that starts tasks was killed") from None
        if isinstance(message, OSError):
            raise message
        pid, status = message
        if status is not None:
            self.statuses[pid] = status
        return pid if status is None else None

    @property
    def is_usable(self) -> bool:
        """Whether an idle server is still there, and started as a new one would."""
        return not self._connection.poll() and self.variables == _start_up_variables()

    def close(self, is_child: bool = True) -> None:
        self._connection.close()
        if is_child:
            with suppress(OSError):
                os.kill(self._pid, signal.SIGKILL * (not self.statuses))  # it may still be loading
                os.waitpid(self._pid, 0)


_idle: list[ForkServer] = []
_engine_modules: dict[str, object] = {}  # all that a server has loaded


def _start_up_variables() -> dict[str, str]:
    return {name: text for name, text in os.environ.items() if START_UP_VARIABLES.match(name)}


@atexit.register
def _close_idle(is_child: bool = True) -> None:
    while _idle:
        _idle.pop().close(is_child)


os.register_at_fork(after_in_child=lambda: _close_idle(is_child=False))


def fork_now() -> None:
    """Make a server of this process, which must not yet have run any of the user's code."""
    if sys.orig_argv[1:2] != ["-m"] and sys.orig_argv[1].startswith("-"):
        return  # tasks do not get the launcher's flags, such as -O
    _load_engine()
    ours, theirs = Pipe()
    if pid := _fork():
        theirs.close()
        _idle.append(ForkServer(ours, pid))
        return
    ours.close()
    os.closerange(3, theirs.fileno())
    os.closerange(theirs.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
    if sys.flags.safe_path:
        sys.path.insert(0, "")  # for `serve` to remove
    serve(theirs)


def prepare() -> None:
    """Start a server if none is idle, so that it loads while the launcher plans."""
    if _idle and not _idle[-1].is_usable:
        _close_idle()
    if not _idle:
        ours, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-c", SERVE, os.path.dirname(PACKAGE_DIR)]
            process = subprocess.Popen(
                [*command, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        process.returncode = 0  # `ForkServer.close` waits for it instead
        _idle.append(ForkServer(ours, process.pid))


@contextmanager
def borrowed() -> Iterator[ForkServer]:
    """Lend a server. It is kept for the next step or job, unless the block fails."""
    server = None
    while not server:
        prepare()
        with suppress(IndexError):  # another thread has taken it
            server = _idle.pop()
    try:
        yield server
    except BaseException:
        server.close()
        raise
    _idle.append(server)


def _load_engine() -> None:
    for name in (
        TASK_MODULE,
        "mrhash.task.main",
        "numpy.ma",
    ):  # Arrow imports the last late
        __import__(name)
    _engine_modules.update(sys.modules)
    gc.freeze()  # so that these pages stay shared, and collections pass them over


def _spare_modules() -> None:
    """Keep the exiting interpreter from taking the engine's modules apart, which takes 40 ms.

    It does that to those in `sys.modules`. The job's own stay there, so their files are closed.
    """
    for name in _engine_modules.keys() - {"sys", "builtins"}:
        if sys.modules.get(name) is _engine_modules[name]:
            del sys.modules[name]


def _fork() -> int:
    with warnings.catch_warnings(action="ignore"):  # Arrow's and NumPy's threads survive a fork
        return os.fork()


def serve(connection: Connection) -> NoReturn:
    """Fork a task for each request, and report on it, until the launcher has gone."""
    os.setpgid(0, 0)  # a Ctrl-C is for the launcher
    del sys.path[0]
    with open(os.devnull, "r+b") as nothing:
        for descriptor in (0, 1):
            os.dup2(nothing.fileno(), descriptor)
    _load_engine()
    wake_up, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    for ending in {signal.SIGTERM, *heeded_endings()}:
        signal.signal(ending, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)
    running: set[int] = set()
    try:
        while not (request := _next_task(connection, wake_up, running)):
            pass
    except EOFError, OSError:
        for pid in running:
            with suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
        os._exit(0)
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    connection.close()
    os.close(wake_up)
    os.close(waker)
    _be_task(request)


def _next_task(connection: Connection, wake_up: int, running: set[int]) -> ForkRequest | None:
    """Handle what happens next. Only in a new fork does this return a request."""
    if wake_up in wait([wake_up, connection]):
        os.read(wake_up, 4096)
        while running and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            running.discard(ended[0])
            connection.send((ended[0], os.waitstatus_to_exitcode(ended[1])))
        return None
    request: ForkRequest = connection.recv()
    try:
        pid = _fork()
    except OSError as error:
        connection.send(error)
        return None
    with suppress(OSError):  # both sides do this, since either may run first
        os.setpgid(pid, 0)
    if not pid:
        return request
    running.add(pid)
    connection.send((pid, None))
    return None


def _be_task(request: ForkRequest) -> NoReturn:
    """Become what a new interpreter would be in the task's folder, and end as that would."""
    sys.stderr = sys.__stderr__ = open(  # type: ignore[misc]  # noqa: SIM115
        2, "w", buffering=1, errors="backslashreplace", closefd=False
    )
    with open(request.log_path, "ab") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
    os.chdir(request.cwd)
    os.environ.clear()
    os.environ.update(request.env)
    time.tzset()
    tempfile.tempdir = None
    atexit.register(_spare_modules)
    sys.exit(sys.modules[TASK_MODULE].run_task(request.entry, request.script, request.args))
