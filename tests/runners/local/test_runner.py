import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mrjob.step import StepFailedException

from mrhash import Fold, MRJob
from mrhash.io.reading import read_split
from mrhash.io.splits import even_splits, stock_splits
from tests.helpers import JOBS, MRHASH, awkward_text, cli, members, run, run_class

TROUBLED = ["run", JOBS / "troubled.py", "-q", "--trouble"]
RUNNERS = ["inline", "local"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_pdb_works_inline(tmp_path):
    (tmp_path / "input").write_text("first line\n")
    (tmp_path / "job.py").write_text(
        "from mrhash import MRJob\n"
        "class Job(MRJob):\n"
        "    def mapper(self, _, line):\n"
        "        breakpoint()\n"
        "        yield line, 1\n"
        "Job.run()\n"
    )
    done = run([sys.executable, "job.py", "-q", "input"], b"p line.upper()\nc\n", cwd=tmp_path)
    assert b"FIRST LINE" in done.stderr and done.stdout == b'"first line"\t1\n'


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(
    ("trouble", "expected"),
    [
        ("raise", ["in a mapper of step 1", "input.txt", 'raise KeyError("no such thing")']),
        ("divide", ["in a reducer of step 1", "yield line, 1 / 0", "ZeroDivisionError"]),
        ("set", ["key 'culprit'", "type set"]),
    ],
)
def test_a_failure_shows_the_users_own_code(runner, trouble, expected, tmp_path, own_temp_dir):
    (tmp_path / "input.txt").write_text("a\nbad\nz\n")
    done = cli(*TROUBLED, trouble, "-r", runner, "input.txt", "-o", "out", status=1, cwd=tmp_path)
    for text in expected:
        assert text in done.stderr.decode()
    assert not (tmp_path / "out").exists() and not os.listdir(own_temp_dir)


def test_the_api_raises_what_stock_raises():
    class Job(MRJob):
        def mapper(self, _, line):
            raise KeyError(line)

    with pytest.raises(KeyError):
        run_class(Job, b"a\n")
    with pytest.raises(StepFailedException, match="KeyError: 'a'"):
        run_class(Job, b"a\n", ["-r", "local"])
    with pytest.raises(OSError, match="does not exist"):
        run_class(Job, args=["missing"])


@pytest.mark.parametrize(("trouble", "expected"), [("killed", b"Killed"), ("vanish", b"status 0")])
def test_a_task_that_dies_fails_the_job(trouble, expected):
    done = cli(*TROUBLED, trouble, "-r", "local", stdin=b"a\n", status=1)
    assert b"ended before its work was done" in done.stderr and expected in done.stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("args", [[], ["--setup", "true"]])
def test_an_interrupted_job_leaves_nothing(ending, args, tmp_path, own_temp_dir):
    (pids := tmp_path / "pids").mkdir()
    (tmp_path / "input").write_text("a\nb\n")
    command = [*MRHASH, *TROUBLED, "hang", "--note", pids, "-r", "local", "--num-cores=2", *args]
    launcher = subprocess.Popen(
        [*command, "input", "-o", "out"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL),
    )
    wait_until(lambda: len(os.listdir(pids)) == 2)
    launcher.send_signal(ending)
    assert launcher.wait(60) == 128 + ending

    def is_gone(pid):
        status = Path("/proc", pid, "status")
        return not status.exists() or "zombie" in status.read_text()

    wait_until(lambda: all(map(is_gone, os.listdir(pids))))
    assert not (tmp_path / "out").exists() and not os.listdir(own_temp_dir)


@pytest.mark.parametrize("runner", RUNNERS)
def test_existing_output_is_never_overwritten(runner, tmp_path):
    (tmp_path / "part-00000").write_text("earlier")
    done = cli("wordcount", "-r", runner, "-o", tmp_path, stdin=b"a", status=1)
    assert b"already exists" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_closing_stdout_early_is_quiet(tmp_path, own_temp_dir):
    (tmp_path / "input").write_text(" ".join(map(str, range(200_000))))
    done = run(
        ["sh", "-c", '"$0" -m mrhash wordcount -q input | head -1', sys.executable], cwd=tmp_path
    )
    assert (done.stdout, done.stderr, os.listdir(own_temp_dir)) == (b"0\t1\n", b"", [])


def test_settings_reach_tasks_that_need_their_own_interpreter():
    args = ["--note", "it's ", "--cmdenv", "GREETING=a b", "-r", "local"]
    assert cli(*TROUBLED, "echo", *args, stdin=b"x\n").stdout == b'"it\'s a b"\t1\n'


def test_our_options_can_come_from_mrjob_conf(tmp_path):
    (tmp_path / "conf").write_text("runners: {local: {reducers: 3, task_memory: 300M}}")
    cli("wordcount", "-c", "conf", "-o", "out", stdin=b"a", cwd=tmp_path)
    assert len(os.listdir(tmp_path / "out")) == 3


def test_a_stock_step_reads_every_member_of_an_archive(tmp_path):
    (tmp_path / "two.gz").write_bytes(members(b"one\n", b"two\n"))
    done = cli("run", "-m", "mrjob.examples.mr_grep", "-r", "local", "-e", "o", tmp_path / "two.gz")
    assert done.stdout == b"one\ntwo\n" and b"model: stock: it has a mapper_cmd" in done.stderr


def test_reducers_fold_while_mappers_still_run(tmp_path):
    signal_file = tmp_path / "a reducer is folding"

    class Signalling(Fold):
        def compute(self, value):
            signal_file.touch()

        def write(self, key):
            yield key, None

    class Job(MRJob):
        FOLD = Signalling

        def mapper(self, _, line):
            if line == "z":
                wait_until(signal_file.exists)
            yield from ((line, number) for number in range(30_000))

    result = run_class(Job, b"a\nb\nc\nz\n", ["-r", "local", "--num-cores", 2])
    assert len(result.lines) == 4


def test_progress_is_drawn_only_on_a_terminal(tmp_path):
    (tmp_path / "input").write_bytes(awkward_text())
    command = [*MRHASH, "wordcount", tmp_path / "input"]
    leader, follower = pty.openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=follower, check=True)
    os.write(follower, b"the end")
    shown = b""
    while not shown.endswith(b"the end"):
        shown += os.read(leader, 1 << 16)
    assert b"map [####################] 100%" in shown and b"reduce 1/1" in shown
    assert b"\r" not in run(command).stderr


@given(
    st.lists(st.lists(st.sampled_from([b"a", b"\n", b"long line"])), max_size=4), st.integers(1, 9)
)
def test_splits_hold_every_line_once(tmp_path_factory, contents, tasks):
    folder = tmp_path_factory.mktemp("splits")
    paths = [str(folder / str(number)) for number in range(len(contents))]
    for path, pieces in zip(paths, contents):
        Path(path).write_bytes(b"".join(pieces))
    expected = [line for pieces in contents for line in b"".join(pieces).splitlines()]
    for shares in (even_splits(paths, tasks), stock_splits(paths, tasks)):
        texts = [b"".join(read_split(split)) for splits in shares for split in splits]
        assert [line for text in texts for line in text.splitlines()] == expected
    assert len(even_splits(paths, tasks)) <= tasks


def test_a_task_starts_and_ends_as_a_new_interpreter_would(tmp_path):
    (tmp_path / "input").write_text("a\n" * 20)
    (tmp_path / "seeding.py").write_text("import random\nrandom.seed(42)\n")
    (tmp_path / "job.py").write_text(
        "import atexit, random, sys\n"
        "from mrjob.job import MRJob\n"
        "import seeding\n"
        "class Job(MRJob):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "    def mapper_init(self):\n"
        "        atexit.register(self.increment_counter, 'tasks', 'ended')\n"
        "    def mapper(self, _, line):\n"
        "        sys.stdout.buffer.write(b'\"raw\"\\t1\\n')\n"
        "        yield line, random.randrange(1000)\n"
        "    def combiner(self, key, values):\n"
        "        yield key, 2 * sum(values)\n"
        "    def reducer(self, key, values):\n"
        "        yield key, list(values)\n"
        "if __name__ == '__main__': Job.run()\n"
    )
    args = ["job.py", "-r", "local", "--num-cores=2", "--files=seeding.py", "input"]
    ours, stock = cli("run", *args, cwd=tmp_path), run([sys.executable, *args], cwd=tmp_path)
    assert sorted(ours.stdout.splitlines()) == sorted(stock.stdout.splitlines())
    assert b"ended=4" in ours.stderr and b"model: fold" in ours.stderr


def test_tasks_do_not_share_numpys_random_numbers():
    class Job(MRJob):
        def mapper(self, _, line):
            yield int(np.random.randint(2**60)), None

    np.random.seed(1)
    assert len(set(run_class(Job, b"a\nb\nc\nd\n", ["-r", "local"]).lines)) == 4


def test_a_helper_function_that_reads_stdin_is_noticed():
    class Job(MRJob):
        def mapper(self, _, line):
            yield line, skip_a_line()

    assert run_class(Job, b"a\nb\n" * 8).plans[0].why == "the job reads stdin itself"


def skip_a_line():
    return len(sys.stdin.readline())
