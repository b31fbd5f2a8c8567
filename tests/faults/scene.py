"""A small job for each command, and the checks that every fault ends with."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

import pytest

from tests.helpers import parts, run
from tests.runners.local.test_runner import wait_until

SABOTEUR = [sys.executable, Path(__file__).with_name("saboteur.py")]
SCRIPT = Path(__file__).with_name("distinct.py")
TEXT = b"a,b\nb,a\n"
ANSWERS = {
    "wordcount": [b"a,b\t1", b"b,a\t1"],
    "join": [b"a,b,b", b"b,a,a"],
    "pagerank": [b"a\t0.5", b"b\t0.5"],
    "run": [b'"a,b"\t1', b'"b,a"\t1'],
    "streaming": [b"a,b\t", b"b,a\t"],
}

# The disk goes with its mount namespace, so what is left on it is listed from inside.
ON_A_SMALL_DISK = """
mount -t tmpfs -o size="$0" small disk || exit 99
"$@"
status=$?
ls -A disk
exit $status
"""


def arguments(name, source="in", output="out", runner="local", script=SCRIPT):
    """With `TEXT` in `source`, the job gives `ANSWERS[name]`."""
    own = {
        "join": ["--left", source, "--right", source, "--on", "1", "--strategy", "shuffle"],
        "run": [script, source],
        "streaming": ["-input", source, "-mapper", "cat", "-reducer", "cat"],
    }
    to = ["-output" if name == "streaming" else "-o", output] if output else []
    return [name, *own.get(name, [source]), "-q", "-r", runner, *to]


def lines(folder):
    return sorted(b"".join(parts(folder)).splitlines())


def cases(every, usual):
    """All the cases, with those that are not `usual` marked as thorough."""
    every = list(every)
    assert set(usual) <= set(every)
    return [pytest.param(*c, marks=[] if c in usual else pytest.mark.thorough) for c in every]


def processes_in(*folders):
    """The others whose working directory is there, as that of all that a job starts is."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            place = Path(os.readlink(link).removesuffix(" (deleted)"))
            found += [int(link.parent.name)] * any(map(place.is_relative_to, folders))
    return set(found) - {os.getpid()}


def wait_until_nothing_is_left(scratch):
    wait_until(lambda: not processes_in(Path.cwd(), scratch))
    assert os.listdir(scratch) == []
    assert not os.path.exists("out")


def hanging():
    """The ids of the tasks that have said that they hang, once there is one."""
    wait_until(lambda: any(Path().glob("hanging-*")))
    return [int(path.name.partition("-")[2]) for path in Path().glob("hanging-*")]


@contextmanager
def launched(command, **kwargs):
    with subprocess.Popen(
        list(map(str, command)),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **kwargs,
    ) as launcher:
        try:
            yield launcher
        finally:
            launcher.kill()


def commands(*usual):
    return pytest.mark.parametrize(("name",), cases(product(ANSWERS), list(product(usual))))


def write_many_lines(count=40_000):
    Path("in").write_text("".join(f"{n:012},{n + 1:012}\n" for n in range(count)))


def only_line(done):
    (line,) = done.stderr.decode().splitlines()
    return line


def on_a_small_disk(size, command, **env):
    os.mkdir("disk")
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-c", ON_A_SMALL_DISK, size]
    done = run([*isolated, *command], status=1, env={**os.environ, **env})
    line = only_line(done)
    assert "no space left on" in line.lower() and done.stdout == b""
    return line
