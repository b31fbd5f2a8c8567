import os
import subprocess
import sys
from itertools import product
from pathlib import Path
from signal import SIGINT, SIGKILL, SIGTERM, strsignal

import pytest

from mrhash.packs.framing import FAILURE_LINE
from mrhash.system import watcher
from tests.faults.scene import (
    ANSWERS,
    SABOTEUR,
    arguments,
    cases,
    hanging,
    launched,
    lines,
    processes_in,
    wait_until_nothing_is_left,
)
from tests.helpers import MRHASH, cli, run
from tests.runners.local.test_runner import wait_until

SIGNALS = [SIGTERM, SIGINT, SIGKILL]


@pytest.mark.parametrize(
    ("name", "role", "ending"),
    cases(
        product(ANSWERS, ["mapper", "reducer"], SIGNALS),
        [
            ("wordcount", "mapper", SIGKILL),
            ("join", "reducer", SIGTERM),
            ("run", "reducer", SIGINT),
        ],
    ),
)
def test_a_killed_task_fails_the_job(name, role, ending, own_temp_dir):
    with launched([*SABOTEUR, "hang", role, *arguments(name)]) as launcher:
        os.kill(hanging()[0], ending)
        said = launcher.communicate()[1].decode()
    assert launcher.returncode == 1 and role in said and strsignal(ending) in said
    wait_until_nothing_is_left(own_temp_dir)


@pytest.mark.parametrize(
    ("name", "role", "ending"),
    cases(
        product(ANSWERS, ["mapper", "reducer"], SIGNALS),
        [
            ("wordcount", "mapper", SIGKILL),
            ("join", "reducer", SIGKILL),
            ("pagerank", "reducer", SIGKILL),
            ("pagerank", "reducer", SIGINT),
            ("join", "mapper", SIGTERM),
        ],
    ),
)
def test_a_killed_launcher_leaves_nothing(name, role, ending, own_temp_dir):
    with launched([*SABOTEUR, "hang", role, *arguments(name)]) as launcher:
        hanging()
        launcher.send_signal(ending)
        assert b"Traceback" not in launcher.communicate()[1]
    assert launcher.returncode == (-ending if ending == SIGKILL else 128 + ending)
    wait_until_nothing_is_left(own_temp_dir)


HANG = 'sleep 600 & touch "$1/hanging-$PPID"; wait'
STOCK_JOB = """
from mrjob.job import MRJob
class Job(MRJob):
    def mapper_cmd(self):
        return "sh -c 'sh {0}/hang.sh {0}; :'"
Job.run()
"""


@pytest.mark.parametrize("victim", ["launcher", "task"])
@pytest.mark.parametrize("kind", ["streaming", "stock step"])
def test_the_users_executables_end_too(kind, victim, tmp_path, own_temp_dir):
    Path("hang.sh").write_text(HANG)
    Path("job.py").write_text(STOCK_JOB.format(tmp_path))
    args = arguments("run", script="job.py")
    if kind == "streaming":
        args = ["streaming", "-mapper", f"sh hang.sh {tmp_path}", *arguments(kind)[1:]]
    with launched([*MRHASH, *args]) as launcher:
        task = hanging()[0]
        os.kill(task if victim == "task" else launcher.pid, SIGKILL)
        said = launcher.communicate()[1]
    assert victim == "launcher" or (launcher.returncode == 1 and b"killed" in said.lower())
    wait_until_nothing_is_left(own_temp_dir)


@pytest.mark.parametrize(
    ("command",),
    cases([("pagerank",), ("wordcount",), ("compare wordcount",)], [("pagerank",)]),
)
def test_a_launcher_killed_while_it_reads_stdin_leaves_no_copy(command, own_temp_dir):
    with launched([*MRHASH, *command.split()], stdin=subprocess.PIPE) as launcher:
        wait_until(lambda: any(own_temp_dir.glob("*/STDIN")))
        launcher.kill()
        wait_until_nothing_is_left(own_temp_dir)


@pytest.mark.parametrize("name", ["wordcount", "streaming"])
def test_a_rerun_takes_over_from_a_job_that_died_with_its_watcher(name):
    Path("out/_temporary-mrhash-0/parts").mkdir(parents=True)
    Path("out/_temporary-mrhash-0/parts/part-00007").write_text("stale\n")
    cli(*arguments(name))
    assert lines("out") == ANSWERS[name]
    assert set(os.listdir("out")) - {"_SUCCESS"} == {"part-00000"}


def test_a_launcher_killed_between_two_parts_still_publishes_all(own_temp_dir):
    script = (
        "import os, pathlib\n"
        "from mrhash.io import output\n"
        "rename = os.rename\n"
        "os.rename = lambda *paths: (rename(*paths), os.kill(os.getpid(), 9))\n"
        "with output.all_or_nothing('out') as parts:\n"
        "    os.mkdir(parts)\n"
        "    for name in 'abc': pathlib.Path(parts, name).touch()\n"
    )
    run([sys.executable, "-c", script], status=-SIGKILL)
    wait_until(lambda: not processes_in(Path.cwd()))
    assert sorted(os.listdir("out")) == ["a", "b", "c"]


def test_temporary_files_that_were_asked_for_are_kept(own_temp_dir):
    command = [*SABOTEUR, "hang", "mapper", *arguments("run"), "--cleanup-on-failure", "NONE"]
    with launched(command):
        hanging()
    wait_until(lambda: not processes_in(Path.cwd(), own_temp_dir))
    assert len(os.listdir(own_temp_dir)) == 1


def test_the_watcher_acts_only_on_standing_orders_and_takes_names_literally():
    odd = 'it\'s "a" $(name) *\n\udcff'
    for name in (odd, "it's", "withdrawn"):
        Path(name).touch()
    if not (child := os.fork()):
        with watcher.if_killed(watcher.removal(odd)):
            watcher.order(sys, watcher.removal("withdrawn"))()
            os._exit(0)
    os.waitpid(child, 0)
    wait_until(lambda: not processes_in(Path.cwd()))
    assert sorted(os.listdir()) == ["in", "it's", "withdrawn"]


def test_a_terminated_mapper_executable_tells_the_reducer():
    command = [sys.executable, "-m", "streaming_jobs.wordcount_mapper"]
    with launched(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as mapper:
        mapper.stdin.write(b"a\n" * (2 << 20))  # more than a pipe holds, so it has begun
        mapper.terminate()
        assert mapper.communicate()[0] == FAILURE_LINE
