"""Unchanged jobs, with stock mrjob on the same Hadoop giving the expected output."""

import os
import re
import signal
import subprocess
import sys

import pytest

from tests import examples
from tests.helpers import JOBS, MRHASH, cli, parts, run

TROUBLED = ["run", JOBS / "troubled.py", "-r", "hadoop", "--trouble"]

ALWAYS_RUN = ("mr_next_word_stats", "mr_grep")


def stock_args(tmp_path):
    quick = [
        f"mapreduce.client.{name}.pollinterval=100" for name in ("completion", "progressmonitor")
    ]
    args = ["--python-bin", sys.executable, "--no-bootstrap-mrjob", "-D", quick[0], "-D", quick[1]]
    return [*args, "--hadoop-tmp-dir", f"file://{tmp_path}/stock", "--cleanup", "NONE"]


@pytest.mark.hadoop
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in ALWAYS_RUN else pytest.mark.thorough)
        for name in (*examples.PLAIN_JOBS, *examples.JOBS_WITH_COMMANDS, "mr_jar_step_example")
    ],
)
def test_an_example_gives_stocks_output_and_counters(name, tmp_path):
    args = [
        f"file://{arg}" if os.path.isabs(arg) else arg for arg in examples.arguments(name, tmp_path)
    ]
    if name == "mr_jar_step_example":
        args = ["--examples-jar", os.environ["HADOOP_EXAMPLES_JAR"], args[0]]
    elif name == "mr_nick_nack_input_format":  # its Java input format reads a list of files
        (tmp_path / "manifest").write_text("\n".join(args))
        args = [f"file://{tmp_path}/manifest"]
    args = ["-r", "hadoop", *args]
    examples.assert_same(*examples.run_both(name, tmp_path, args, stock_args(tmp_path), "file://"))


@pytest.mark.hadoop
@pytest.mark.parametrize("mode", ["json", "sort-values", "raw"])
def test_each_part_is_stocks_to_the_byte(mode, tmp_path):
    (tmp_path / "text").write_text("".join(f"é{n % 40} w{n * n % 97} the\n" for n in range(900)))
    job = [JOBS / "awkward.py", "--mode", mode, "-r", "hadoop", "-D", "mapreduce.job.reduces=3"]
    job.append(f"file://{tmp_path}/text")
    done = cli("run", *job, "--task-memory", "1M", "-o", tmp_path / "ours")
    run([sys.executable, *job, *stock_args(tmp_path), "-o", f"file://{tmp_path}/out"], cwd=tmp_path)
    assert parts(tmp_path / "ours") == parts(tmp_path / "out") and all(parts(tmp_path / "out"))
    assert b"model: group" in done.stderr and b"\tspills=" in done.stderr


@pytest.mark.hadoop
def test_stray_prints_corrupt_nothing():
    done = cli(*TROUBLED, "print", stdin=b"a\n")
    assert done.stdout == b'printed by the reducer\t\n"a"\t1\n'
    assert b"printed on import" in done.stderr


@pytest.mark.hadoop
@pytest.mark.yarn
def test_a_failure_shows_the_users_traceback_and_input(tmp_path):
    (tmp_path / "input.txt").write_text("bad\n")
    args = ["-q", "-D", "mapreduce.map.maxattempts=1", "input.txt"]
    message = cli(*TROUBLED, "raise", *args, status=1, cwd=tmp_path).stderr.decode()
    assert "in a mapper of step 1, reading input.txt" in message
    assert 'raise KeyError("no such thing")' in message


@pytest.mark.yarn
def test_a_job_of_several_steps_on_yarn(hadoop):
    args = ["run", "-m", "mrjob.examples.mr_most_used_word", "-r", "hadoop"]
    done = cli(*args, hadoop.put(text=b"the whale the sea the whale\n"))
    assert done.stdout == b'"whale"\t\n'  # Hadoop adds the tab, as it does to stock's
    assert not hadoop.exists(re.search(r"output is in (\S+)/output", done.stderr.decode())[1])


@pytest.mark.yarn
@pytest.mark.thorough
def test_heartbeats_outlast_the_task_timeout(hadoop):
    settings = ["task.timeout=6000", "task.timeout.check-interval-ms=500", "reduce.maxattempts=1"]
    flags = [arg for setting in settings for arg in ("-D", f"mapreduce.{setting}")]
    done = cli(*TROUBLED, "slow", "--note", 12, *flags, hadoop.put(text=b"bad"))
    assert done.stdout == b'"bad"\t1\n' and hadoop.counter(done, "heartbeats") >= 5


@pytest.mark.yarn
def test_a_small_container_holds_the_jvm_and_a_spilling_task(hadoop):
    text = b"".join(b"%d\n" % (number * 7919) for number in range(2_000_000))
    settings = [
        "map.memory.mb=640",
        "reduce.memory.mb=640",
        "map.maxattempts=1",
        "reduce.maxattempts=1",
    ]
    flags = [arg for setting in settings for arg in ("-D", f"mapreduce.{setting}")]
    done = cli(
        "wordcount", "-r", "hadoop", *flags, hadoop.put(text=text), "-o", f"{hadoop.root}/out"
    )
    assert hadoop.counter(done, "Reduce output records") == 2_000_000
    assert hadoop.counter(done, "spills") > 1


@pytest.mark.yarn
def test_an_interrupted_launcher_kills_its_job(hadoop, tmp_path):
    command = [*MRHASH, *TROUBLED, "hang", "--note", tmp_path, hadoop.put(text=b"a")]
    with subprocess.Popen(
        [*command, "-o", f"{hadoop.root}/out"], stderr=subprocess.PIPE
    ) as launcher:
        started = next(line for line in launcher.stderr if b"Running job" in line)
        next(line for line in launcher.stderr if b"map 0%" in line)
        launcher.terminate()
        launcher.communicate()
    assert launcher.returncode == 128 + signal.SIGTERM
    application = started.split()[-1].decode().replace("job", "application")
    assert b"State : KILLED" in run(["yarn", "application", "-status", application]).stdout
    assert not hadoop.exists(f"{hadoop.root}/out")
