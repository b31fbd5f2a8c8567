"""Without Hadoop. tests/hadoop/test_streaming.py compares the local runner with it."""

import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from tests.helpers import MRHASH, cli, parts
from tests.runners.local.test_runner import wait_until

LOCAL = ["streaming", "-r", "local"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").write_text("b\na\nb\n")


def test_repeated_lines_are_shuffled_once():
    Path("in").write_text("".join(f"w{n % 50}\t1\n" for n in range(300_000)))
    done = cli(*LOCAL, "-input", "in", "-mapper", "cat", "-reducer", "uniq -c")
    assert done.stdout.split() == [
        x for n in sorted(map(str, range(50))) for x in (b"6000", f"w{n}".encode(), b"1")
    ]
    assert b"rows packed=50" in done.stderr


def test_aggregate_across_slices_and_spills():
    numbers = [n * n % 20_011 for n in range(60_000)]
    Path("in").write_text("".join(f"LongValueSum:{n}\t{at % 3}\n" for at, n in enumerate(numbers)))
    totals = Counter()
    for at, number in enumerate(numbers):
        totals[str(number)] += at % 3
    for memory in ("8M", "512M"):
        done = cli(
            *LOCAL,
            "--task-memory",
            memory,
            "-input",
            "in",
            "-mapper",
            "cat",
            "-reducer",
            "aggregate",
        )
        assert done.stdout.decode() == "".join(f"{key}\t{totals[key]}\n" for key in sorted(totals))


def test_an_executable_gets_the_users_variables_and_none_of_ours():
    env = {"PATH": os.environ["PATH"], "TMPDIR": os.environ["TMPDIR"]}  # the C locale
    args = [
        "-D",
        "stream.num.map.output.key.fields=2",
        "-cmdenv",
        "PYTHONHOME=/a b",
        "-input",
        "in",
    ]
    lines = cli(*LOCAL, *args, "-mapper", "env", "-reducer", "NONE", env=env).stdout.decode()
    found = dict(line.rstrip("\t").split("=", 1) for line in lines.splitlines())
    assert found["PYTHONHOME"] == "/a b" and found["stream_num_map_output_key_fields"] == "2"
    assert found["map_input_file"] == f"file:{Path('in').resolve()}"
    assert not {"LC_CTYPE", "MRHASH_TASK"} & set(found)


def test_a_failure_can_be_declared_harmless_and_empty_parts_left_out():
    args = ["-D", "stream.non.zero.exit.is.failure=false", "-numReduceTasks", 9, "-lazyOutput"]
    cli(*LOCAL, *args, "-input", "in", "-mapper", "sh -c 'cat; exit 3'", "-output", "out")
    assert sorted(parts("out")) == [b"a\t\n", b"b\t\nb\t\n"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-mapper", "absent.py"], "cannot start the mapper `absent.py`: No such file"),
        (["-mapper", "sh -c 'kill -9 $$'"], "failed (Killed)"),
        (["-mapper", "cat", "-reducer", "aggregate"], "needs keys such as LongValueSum:name"),
        (["-mapper", "sed s/^/LongValueSum:/", "-reducer", "aggregate"], "is not a whole number"),
        (["-mapper", "cat", "-io", "rawbytes"], "needs -r hadoop, because stream.map.output is"),
        (["-mapper", "cat", "-files", "absent"], "absent"),
        (["-mapper"], "-mapper needs a value"),
    ],
)
def test_an_error_is_explained(args, message):
    done = cli(*LOCAL, "-q", "-input", "in", "-output", "out", *args, status=1)
    assert message in done.stderr.decode() and b"Traceback" not in done.stderr
    assert not os.path.exists("out")


def test_an_ended_job_takes_its_executables_with_it(tmp_path):
    mapper = f"sh -c 'cd {tmp_path}; sleep 600 & echo $! > pid.new; mv pid.new pid; wait'"
    with subprocess.Popen([*MRHASH, *LOCAL, "-q", "-input", "in", "-mapper", mapper]) as launcher:
        wait_until(Path("pid").exists)
        launcher.send_signal(signal.SIGTERM)
    state = ["ps", "-o", "state=", "-p", Path("pid").read_text().strip()]
    wait_until(lambda: subprocess.run(state, capture_output=True).stdout.strip() in (b"", b"Z"))
