import bz2
import os
import shlex
import shutil
import sys
from itertools import product
from pathlib import Path
from signal import SIGINT, SIGKILL, SIGTERM

import pytest

from tests.faults.conftest import in_a_folder_with_input  # noqa: F401
from tests.faults.scene import (
    ANSWERS,
    SCRIPT,
    TEXT,
    arguments,
    cases,
    commands,
    hanging,
    launched,
    on_a_small_disk,
    wait_until_nothing_is_left,
    write_many_lines,
)
from tests.helpers import MRHASH, ROOT, cli, run

ODD = 'it\'s a "b", $c'
ONE_ATTEMPT = ["-D", "mapreduce.map.maxattempts=1", "-D", "mapreduce.reduce.maxattempts=1"]


def with_tasks(**faults):
    """Options that run shell code, in which `task` is the real task, in the named attempts.

    `r_000000_1` is the first reducer's second attempt.
    """
    branches = "".join(f"*_{attempt}) {code};;\n" for attempt, code in faults.items())
    Path("python").write_text(
        f"#!/bin/bash\nexport PYTHONPATH={shlex.quote(str(ROOT))}\n"
        f'args=("$@"); task() {{ {shlex.quote(sys.executable)} "${{args[@]}}"; }}\n'
        f"case $mapreduce_task_attempt_id in\n{branches}*) task;;\nesac\n"
    )
    Path("python").chmod(0o755)
    return ["--environment", "nodes", "--python-bin", os.path.abspath("python")]


def hang(folder):
    return f"cd {folder}; touch hanging-$$; until [ -e 'carry on' ]; do sleep 0.1; done; cd -"


def answer(hadoop, uri):
    return sorted(b"".join(hadoop.parts(uri)).splitlines())


def odd_job(name, hadoop, scratch):
    """Its arguments and its output, with every path awkward."""
    (scratch / ODD).mkdir()
    source, output = f"{hadoop.put(**{ODD: TEXT})}/{ODD}", f"{hadoop.root}/{ODD}"
    if name == "streaming":  # to Hadoop, a comma separates inputs
        source = source.replace(",", "?")
    args = arguments(name, source, output, "hadoop", shutil.copy(SCRIPT, f"{ODD}.py"))
    if name == "streaming":
        Path("a b's").write_text("cat")
        args[1:1] = ["-files", "a b's", "-mapper", 'sh "a b\'s"']
    return [*args, "--local-tmp-dir", scratch / ODD], output


@pytest.mark.hadoop
@commands("run")
def test_odd_paths(name, hadoop, own_temp_dir):
    args, output = odd_job(name, hadoop, own_temp_dir)
    cli(*args)
    assert answer(hadoop, output) == ANSWERS[name] and not os.listdir(own_temp_dir / ODD)


@pytest.mark.yarn
@pytest.mark.parametrize(("name",), cases(product(["join", "run", "streaming"]), [("join",)]))
def test_a_job_outlasts_killed_tasks_a_cut_pack_and_a_rival(name, hadoop, tmp_path, own_temp_dir):
    """Each killed task has written all its output, which must not count."""
    args, output = odd_job(name, hadoop, own_temp_dir)
    args += with_tasks(
        m_000000_0=f"{hang(tmp_path)} >&2; task; kill -KILL $$",
        r_000000_0="head -c -9 | task",
        r_000000_1="task; kill -TERM $$",
    )
    with launched([*MRHASH, *args]) as first:
        hanging()
        rival = cli(*arguments("wordcount", output=output, runner="hadoop"), status=1)
        assert b"another job is writing the output" in rival.stderr
        Path("carry on").touch()
        assert (first.stderr.read(), first.wait()) == (b"", 0)
    assert answer(hadoop, output) == ANSWERS[name] and not os.listdir(own_temp_dir / ODD)


@pytest.mark.hadoop
@pytest.mark.yarn
@pytest.mark.parametrize(
    ("name", "ending"),
    cases(
        [*product(["wordcount"], [SIGKILL, SIGINT, SIGTERM]), ("streaming", SIGKILL)],
        [("wordcount", SIGKILL)],
    ),
)
@pytest.mark.thorough
def test_a_killed_launcher_leaves_nothing(name, ending, hadoop, tmp_path, own_temp_dir):
    source = hadoop.put(text=TEXT) if name == "streaming" else "in"
    args = arguments(name, source, f"{hadoop.root}/out", "hadoop")
    args += ["--hadoop-tmp-dir", f"{hadoop.root}/tmp", *with_tasks(m_000000_0=hang(tmp_path))]
    with launched([*MRHASH, *args]) as launcher:
        hanging()
        launcher.send_signal(ending)
        launcher.wait()
    wait_until_nothing_is_left(own_temp_dir)
    left = run(["sh", "-c", 'hadoop fs -ls -d "$0/out" "$0/tmp/*"; true', hadoop.root])
    assert left.stderr.count(b"No such file") == 2


@pytest.mark.hadoop
@pytest.mark.yarn
@pytest.mark.thorough
@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ({"m_000000_0": "kill -KILL $$"}, "killed"),
        ({"r_000000_0": "task; kill -TERM $$"}, "killed"),
        ({"r_000000_0": "tr H h | task"}, "is damaged"),
    ],
)
def test_a_tasks_last_attempt_fails_the_job(faults, message, hadoop, own_temp_dir):
    args = arguments("wordcount", "in", f"{hadoop.root}/out", "hadoop")
    done = cli(*args, *ONE_ATTEMPT, *with_tasks(**faults), status=1)
    assert message in done.stderr.decode() and b"Traceback" not in done.stderr
    wait_until_nothing_is_left(own_temp_dir)
    assert not hadoop.exists(f"{hadoop.root}/out")


@pytest.mark.hadoop
@pytest.mark.thorough
@pytest.mark.parametrize("name", ["wordcount", "join"])
def test_a_full_output_disk(name, own_temp_dir):
    write_many_lines()
    on_a_small_disk("64k", [*MRHASH, *arguments(name, output="disk/out", runner="hadoop")])
    wait_until_nothing_is_left(own_temp_dir)


@pytest.mark.yarn
@pytest.mark.thorough
@pytest.mark.parametrize("name", ["wordcount", "join"])
def test_output_past_its_quota(name, hadoop):
    source, admin = hadoop.put(text=TEXT), ["hadoop", "org.apache.hadoop.hdfs.tools.DFSAdmin"]
    run([*admin, "-setSpaceQuota", "1k", hadoop.root])
    done = cli(*arguments(name, source, f"{hadoop.root}/out", "hadoop"), *ONE_ATTEMPT, status=1)
    assert b"quota" in done.stderr and not hadoop.exists(f"{hadoop.root}/out")


@pytest.mark.yarn
@pytest.mark.thorough
def test_a_node_with_no_room_for_spills(hadoop):
    write_many_lines()
    small = "export TMPDIR=$PWD/disk; mkdir disk; unshare -rm sh -c "
    small += f"""'mount -t tmpfs -o size=64k small disk; exec "$@"' - {sys.executable} "$@" """
    args = [*arguments("wordcount", "in", f"{hadoop.root}/out", "hadoop"), "--task-memory", "16M"]
    done = cli(*args, *ONE_ATTEMPT, *with_tasks(r_000000_0=small), status=1)
    assert b"/disk: No space left" in done.stderr and not hadoop.exists(f"{hadoop.root}/out")


@pytest.mark.yarn
@commands("wordcount")
def test_bzip2_that_hadoop_would_read_only_part_of_is_refused(name, hadoop):
    whole = bz2.compress(TEXT)
    lost = whole + whole.replace(b"1AY&SY", b"1AY&Sy") + whole
    source = hadoop.put(a_bz2=whole, b_bz2=lost)
    done = cli(*arguments(name, source, None, "hadoop"), status=1)
    assert done.stderr.endswith(b"/in/b.bz2: it is truncated or damaged\n") and not done.stdout
