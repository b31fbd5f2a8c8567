"""Tasks run on a Python of another version than the launcher's, which has no packages."""

import gzip
import re
import subprocess
import sys

import pytest

from tests.helpers import awkward_text, cli, count_words, node_python, run
from tests.runners.emr.aws import EMR, aws, moto_server  # noqa: F401
from tests.tables import as_csv, from_csv, made_up, sql_join

pytestmark = pytest.mark.yarn
TEXT = awkward_text(2000)
LEFT, RIGHT = made_up(100, 80, "l", 1), made_up(300, 90, "r", 2)


@pytest.fixture
def bare_python():
    python = node_python()
    run([python, "-c", "import mrjob"], status=1, cwd="/")
    return python


def test_the_nodes_are_found_out_and_their_bundle_is_uploaded_once(hadoop, bare_python, tmp_path):
    # As on a real cluster, the launcher cannot try this interpreter out.
    (python := tmp_path / "python").write_text(
        f'#!/bin/sh\n[ -n "$CONTAINER_ID" ] && exec {bare_python} "$@"\n'
    )
    (counting := tmp_path / "hadoop").write_text(
        f'#!/bin/sh\necho $1 >> {tmp_path}/calls\nexec hadoop "$@"\n'
    )
    python.chmod(0o755), counting.chmod(0o755)
    folder, on_it = hadoop.put(text=TEXT), ["-r", "hadoop", "--python-bin", python]

    first = cli("wordcount", *on_it, folder)
    assert first.stdout == count_words(TEXT) and b"The nodes have Python 3.9" in first.stderr
    listed = run(["hadoop", "fs", "-ls", ".mrhash"]).stdout.decode()
    assert set(re.findall(r"^\S+(?= +1 )", listed, re.MULTILINE)) == {"-rw-------"}

    # It has new syntax, a package that the nodes lack, and a module that it does not ship.
    (tmp_path / "helper.py").write_text("def size[T](line: T) -> int: return len(line)")
    (tmp_path / "job.py").write_text(
        "from mrjob.job import MRJob\nlazy import helper, sortedcontainers\n"
        "class Job(MRJob):\n"
        "    def mapper(self, _, line): yield 'lines', 1 + 0 * helper.size(line)\n"
        "    def reducer(self, key, values):\n"
        "        yield key, [sum(values), *[*s for s in [sortedcontainers.SortedSet('ba')]]]\n"
        "if __name__ == '__main__': Job.run()\n"
    )
    second = cli("run", tmp_path / "job.py", *on_it, folder)
    assert second.stdout == b'"lines"\t[%d, "a", "b"]\n' % len(TEXT.splitlines())
    assert b"nodes have" not in second.stderr and b"model: fold" in second.stderr

    third = cli("wordcount", *on_it, "--hadoop-bin", counting, folder, "-o", f"{hadoop.root}/out")
    assert b"environment" not in third.stderr
    assert (tmp_path / "calls").read_text().split() == ["fs", "jar"]


@pytest.mark.thorough
def test_a_job_that_imports_what_only_the_nodes_have_runs_the_stock_way(bare_python, tmp_path):
    run([bare_python, "-m", "venv", "--without-pip", tmp_path / "nodes"])
    (tmp_path / "nodes/lib/python3.9/site-packages/theirs.py").write_text("NAME = 'theirs'")
    (python := tmp_path / "python").write_text(
        f'#!/bin/sh\n[ -n "$CONTAINER_ID" ] && exec {tmp_path}/nodes/bin/python "$@"\n'
    )
    python.chmod(0o755)
    (tmp_path / "mine.py").write_text("NAME = 'mine'")
    (tmp_path / "job.py").write_text(
        "from mrjob.job import MRJob\nimport mine\n"
        "class Job(MRJob):\n"
        "    def mapper(self, _, line):\n"
        "        import theirs\n"
        "        yield theirs.NAME, mine.NAME\n"
        "if __name__ == '__main__': Job.run()\n"
    )
    done = cli("run", tmp_path / "job.py", "-r", "hadoop", "--python-bin", python, stdin=b"a\n")
    assert done.stdout == b'"theirs"\t"mine"\n'
    assert b"the stock way, because it imports theirs" in done.stderr


@pytest.mark.thorough
def test_a_driver_gets_its_class_from_a_package_that_it_does_not_ship(bare_python, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").write_text("UNIT = 'kg'")
    (tmp_path / "app/jobs.py").write_text(
        "from mrhash import MRJob\nfrom . import UNIT\n"
        "class A(MRJob):\n    def mapper(self, _, line): yield 'wrong', 0\n"
        "class B(MRJob):\n    def mapper(self, _, line): print(line, UNIT, sep='\\t')\n"
        "if __name__ == '__main__': A.run()\n"
    )
    (tmp_path / "main.py").write_text("from app.jobs import B\nB.run()")
    args = ["main.py", "-r", "hadoop", "--python-bin", bare_python]
    assert run([sys.executable, *args], b"5\n", cwd=tmp_path).stdout == b"5\tkg\n"


@pytest.mark.thorough
def test_a_mismatch_names_both_sides_and_the_flag(hadoop, bare_python):
    version = f"3.{sys.version_info[1]}"
    args = ["-q", "-r", "hadoop", "--python-bin", bare_python, "--python-version", version]
    message = cli("wordcount", *args, hadoop.put(text=b"a"), status=1).stderr.decode()
    assert f"is for Python {version} on " in message and "the nodes have Python 3.9 on " in message
    assert "pass --python-version 3.9" in message


def test_a_streaming_command_with_paths_in_the_users_home(bare_python, tmp_path):
    (tmp_path / "in").write_bytes(b"b a\nb\n")
    (tmp_path / "words.sh").write_text("tr ' ' '\\n'; printf %s \"$PYTHONPATH\"")
    run(["hadoop", "fs", "-mkdir", "-p", tmp_path.name])
    run(["hadoop", "fs", "-put", tmp_path / "in", tmp_path.name])
    args = [
        "-files",
        "words.sh",
        "-mapper",
        "words.sh",
        "-reducer",
        "uniq -c",
        "--python-bin",
        bare_python,
    ]
    cli(
        "streaming",
        *args,
        "-input",
        f"{tmp_path.name}/in",
        "-output",
        f"{tmp_path.name}/out",
        cwd=tmp_path,
    )
    found = run(["hadoop", "fs", "-cat", f"{tmp_path.name}/out/part-*"]).stdout
    assert found == b"      1 a\t\n      2 b\t\n"


def run_on_yarn(aws, root, scratch, cluster, step):  # noqa: F811
    """Run the very arguments that EMR was given, with S3's files moved to HDFS and back."""
    for bucket in ("work", "data"):
        for key in aws.files(bucket):
            (scratch / "s3" / bucket / key).parent.mkdir(parents=True, exist_ok=True)
            aws.s3.download_file(bucket, key, str(scratch / "s3" / bucket / key))
    moved = f"hdfs://localhost:8020{root.removeprefix('hdfs://')}/"
    for path in scratch.glob("s3/**/join-setup.json"):
        path.write_text(path.read_text().replace("s3://", moved))
    run(["hadoop", "fs", "-put", scratch / "s3", root])
    assert (step.jar, step.args[0]) == ("command-runner.jar", "hadoop-streaming")
    args = [arg.replace("s3://", moved) for arg in step.args[1:]]
    done = subprocess.run(["mapred", "streaming", *args], capture_output=True)
    assert not done.returncode, done.stderr.decode()
    run(["hadoop", "fs", "-get", args[args.index("-output") + 1], scratch / "out"])
    for path in (scratch / "out").glob("part-*"):
        aws.put(f"{step.args[step.args.index('-output') + 1]}{path.name}", path.read_bytes())
    aws.write_logs(cluster, step, done.stderr.decode())
    return "COMPLETED"


@pytest.mark.thorough
def test_the_step_that_emr_is_given_gives_the_right_answer(hadoop, bare_python, aws, tmp_path):  # noqa: F811
    aws.put("s3://data/left.csv.gz", gzip.compress(as_csv(LEFT)))
    (tmp_path / "right.csv").write_bytes(as_csv(RIGHT, delimiter=";"))
    aws.on_step = lambda *args: run_on_yarn(aws, hadoop.root, tmp_path, *args)
    small = [
        arg for phase in ("map", "reduce") for arg in ("-D", f"mapreduce.{phase}.memory.mb=1024")
    ]
    args = [
        "--left",
        "s3://data/left.csv.gz",
        "--right",
        tmp_path / "right.csv",
        "--on",
        "id",
        "--how",
        "full",
    ]
    done = cli("join", *EMR, "--python-bin", bare_python, *small, *args)
    assert sorted(from_csv(done.stdout)[1:]) == sql_join(LEFT[1:], RIGHT[1:], [0], [0], "full")
    assert not aws.bodies("RunJobFlow")[0]["BootstrapActions"]
