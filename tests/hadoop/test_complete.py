"""On sites that differ from the test cluster, exit 0 still means that the answer is whole."""

import gzip
import lzma
import os
import re
import shutil
import signal
import sys
import zlib
from pathlib import Path

import pytest

from mrhash.io.hadoop_fs import HadoopStorage
from tests.faults.scene import hanging, launched
from tests.hadoop.test_faults import hang, with_tasks
from tests.helpers import MRHASH, cli, run
from tests.runners.hadoop.test_client import script
from tests.streaming_jobs.test_pagerank import EDGES, as_text, assert_ranks

TWO_STEPS = """
import os
from mrhash import MRJob, MRStep

class Job(MRJob):
    def words(self, _, line):
        self.increment_counter("seen", "lines")
        yield line, 1

    def check(self, line, one):
        assert not os.environ.get("BREAK")
        yield line, one

    def steps(self):
        steps = [MRStep(mapper=self.words), MRStep(mapper=self.check)]
        return steps[: int(os.environ.get("STEPS", 1))]

if __name__ == "__main__":
    Job.run()
"""
DRIVER = """
import sys
from job import Job
with Job(["-r", "hadoop", *sys.argv[1:]]).make_runner() as runner:
    runner.run()
    print(runner.counters()[0]["seen"])
"""
# Like EMR's committer for S3, it takes nothing from an attempt's folder.
COMMITTER = """
import org.apache.hadoop.mapred.*;
public class Straight extends FileOutputCommitter {
  public boolean needsTaskCommit(TaskAttemptContext context) { return false; }
}
"""


@pytest.fixture(autouse=True)
def in_a_folder_with_a_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.py").write_text(TWO_STEPS)
    Path("in").write_text("a\nb\n")


def hadoop_without(pattern):
    """A client whose log has lost the lines that match."""
    code = f'[ "$1" = jar ] || exec hadoop "$@"; hadoop "$@" 2>&1 | grep -v "{pattern}" >&2'
    return ["--hadoop-bin", script(Path("lossy").absolute(), code)]


def modes(*uris):
    listed = run(["hadoop", "fs", "-ls", "-d", *uris]).stdout.decode()
    return [line[:10] for line in listed.splitlines()]


@pytest.mark.hadoop
def test_counters_survive_a_site_that_logs_only_warnings(monkeypatch):
    conf = shutil.copytree(os.environ["HADOOP_CONF_DIR"], Path("conf").absolute())
    quiet = conf / "log4j.properties"
    quiet.write_text(quiet.read_text().replace("INFO", "WARN"))
    monkeypatch.setenv("HADOOP_CONF_DIR", str(conf))
    monkeypatch.setenv("HADOOP_CLIENT_OPTS", f"-Dlog4j.configuration={quiet.as_uri()}")
    assert run([sys.executable, "-c", DRIVER, "in"]).stdout == b"{'lines': 2}\n"


@pytest.mark.hadoop
@pytest.mark.thorough
def test_counters_that_are_lost_are_an_error():
    done = run([sys.executable, "-c", DRIVER, *hadoop_without("lines="), "in"], status=1)
    assert b"counters of step 1 could not be read" in done.stderr


@pytest.mark.hadoop
@pytest.mark.thorough
def test_pagerank_needs_no_counters():
    Path("edges").write_bytes(as_text(EDGES))
    args = ["--damping", 0.001, "--partitions", 2, "--iterations", 2, "edges"]
    done = cli("pagerank", "-r", "hadoop", *hadoop_without("INFO"), *args)
    assert_ranks(done.stdout, EDGES, damping=0.001, within=1e-8)
    assert b"Iteration 2" in done.stderr


@pytest.mark.hadoop
@pytest.mark.thorough
def test_a_job_that_failed_with_a_step_output_dir_can_run_again(hadoop, monkeypatch):
    monkeypatch.setenv("STEPS", "2")
    args = ["run", "job.py", "-r", "hadoop", "in", "--step-output-dir", f"{hadoop.root}/steps"]
    cli(*args, "--cmdenv", "BREAK=1", status=1)
    assert cli(*args).stdout == b'"a"\t1\n"b"\t1\n' and hadoop.exists(f"{hadoop.root}/steps/0000")


@pytest.mark.yarn
@pytest.mark.parametrize("named_by", ["user", pytest.param("site", marks=pytest.mark.thorough)])
def test_a_join_of_compressed_tables_survives_a_direct_committer(named_by, hadoop):
    Path("Straight.java").write_text(COMMITTER)
    build = 'javac -proc:none -cp "$(hadoop classpath)" Straight.java; jar cf s.jar Straight.class'
    run(["sh", "-ec", build])
    left = {"l1_gz": gzip.compress(b"1,a\n2,b\n"), "l2_gz": b""}
    folder = hadoop.put(**left, right_deflate=zlib.compress(b"2,x\n"))
    args = ["--left", f"{folder}/l*", "--right", f"{folder}/right.deflate", "--on", 1]
    args += ["--strategy", "broadcast", "--libjars", "s.jar", "-o", f"{hadoop.root}/out"]
    setting = "mapred.output.committer.class=Straight"
    unseen = f'[ "$1" = jar ] && j=$2 && shift 2 && set -- jar "$j" -D {setting} "$@"; hadoop "$@"'
    if named_by == "site":
        args += ["--hadoop-bin", script(Path("site").absolute(), unseen)]
    else:
        args += ["-D", setting]
    cli("join", "-r", "hadoop", *args, *with_tasks(m_000000_0="task </dev/null; exit 1"))
    assert hadoop.parts(f"{hadoop.root}/out") == [b"2,b,x\n"]


@pytest.mark.yarn
@pytest.mark.thorough
def test_temporary_files_are_private_but_their_parents_and_the_output_are_not(hadoop, monkeypatch):
    monkeypatch.setenv("STEPS", "2")
    root, keep = hadoop.root, ["--cleanup", "NONE", "--cmdenv", "STEPS=2", *with_tasks()]
    cli(
        "run",
        "job.py",
        "-r",
        "hadoop",
        "in",
        "--hadoop-tmp-dir",
        f"{root}/tmp",
        "-o",
        f"{root}/out",
        *keep,
    )
    assert modes(f"{root}/tmp/*", root, f"{root}/tmp", f"{root}/out", f"{root}/out/part-00000") == [
        "drwx------",
        *["drwxr-xr-x"] * 3,
        "-rw-r--r--",
    ]


@pytest.mark.yarn
@pytest.mark.thorough
def test_each_phase_of_pagerank_is_private(hadoop):
    Path("edges").write_bytes(as_text(EDGES))
    temporary = ["--hadoop-tmp-dir", f"{hadoop.root}/tmp", "--cleanup", "NONE"]
    done = cli("pagerank", "-r", "hadoop", "edges", *temporary, *with_tasks())
    assert_ranks(done.stdout, EDGES)
    assert modes(f"{hadoop.root}/tmp", f"{hadoop.root}/tmp/*") == [
        "drwxr-xr-x",
        *["drwx------"] * 2,
    ]


@pytest.mark.yarn
def test_a_private_file_leaves_its_new_parents_open(hadoop):
    HadoopStorage(["hadoop"]).put_privately("in", f"{hadoop.root}/ann/.mrhash/a")
    found = modes(*(hadoop.root + path for path in ("", "/ann", "/ann/.mrhash", "/ann/.mrhash/a")))
    assert found == ["drwxr-xr-x", "drwxr-xr-x", "drwx------", "-rw-------"]


@pytest.mark.yarn
@pytest.mark.thorough
def test_an_interrupted_job_is_killed_with_no_yarn_beside_hadoop(hadoop, tmp_path):
    alone = script(tmp_path / "lib/hadoop/bin/hadoop", 'exec hadoop "$@"')
    args = ["--hadoop-bin", alone, "in", *with_tasks(m_000000_0=hang(tmp_path))]
    with launched([*MRHASH, "wordcount", "-r", "hadoop", *args]) as launcher:
        hanging()
        launcher.send_signal(signal.SIGTERM)
        application = re.search(rb"Killing (\w+)", launcher.stderr.read())[1].decode()
    assert b"Final-State : KILLED" in run(["yarn", "application", "-status", application]).stdout


@pytest.mark.hadoop
@pytest.mark.yarn
@pytest.mark.thorough
@pytest.mark.parametrize("text", [b"", b"a a\n"])
@pytest.mark.parametrize("command", ["wordcount", "streaming"])
def test_empty_compressed_files_are_skipped(command, text, hadoop):
    folder = hadoop.put(a_gz=b"", b_deflate=b"", c_gz=text and gzip.compress(text), _d=b"hidden")
    args = (
        [folder]
        if command == "wordcount"
        else ["-input", folder, "-mapper", "cat", "-reducer", "cat"]
    )
    done = cli(command, "-r", "hadoop", *with_tasks(), *args)
    assert done.stdout == (text and (b"a\t2\n" if command == "wordcount" else b"a a\t\n"))


@pytest.mark.hadoop
@pytest.mark.yarn
@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "content"),
    [("a_xz", lzma.compress(b"a")), ("a_snappy", b"\0\0\0\x09\0\0\0\x0b\x09")],
    ids=["xz", "cut"],
)
def test_input_that_hadoop_would_misread_is_refused(name, content, hadoop):
    done = cli("wordcount", "-r", "hadoop", hadoop.put(**{name: content}), status=1)
    assert name.replace("_", ".").encode() in done.stderr.splitlines()[-1]
