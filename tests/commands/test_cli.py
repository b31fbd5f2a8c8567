import os
import sys

import pytest

from tests.helpers import cli, parts, run


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "name a command"),
        (["count"], "invalid choice"),
        (["run"], "needs JOB.py"),
        (["run", "missing.py"], "no job script at missing.py"),
        (["run", "-m", "missing.job"], "no module named missing.job"),
        (["wordcount", "--reducers", "0"], "not a number from 1"),
        (["wordcount", "--task-memory", "lots"], "not a size"),
    ],
)
def test_a_wrong_command_is_explained(args, message):
    done = cli(*args, status=2)
    assert message in done.stderr.decode() and b"Traceback" not in done.stderr


def test_help_lists_the_options():
    shown = cli("wordcount", "--help").stdout.decode()
    assert all(
        option in shown for option in ("--lower", "--pattern", "--reducers", "--task-memory")
    )


def test_help_for_run_leads_to_the_options_of_the_job():
    assert b"--help after the job" in b" ".join(cli("run", "--help").stdout.split())
    assert b"--reducers" in cli("run", "-m", "streaming_jobs.stock.mr_wordcount", "--help").stdout


def test_cluster_paths_need_the_hadoop_runner():
    assert b"add -r hadoop" in cli("wordcount", "hdfs:///text", status=1).stderr


def test_a_missing_hadoop_is_explained():
    done = cli("wordcount", "-r", "hadoop", "--hadoop-bin", "/no/hadoop", status=1)
    assert b"cannot find /no/hadoop" in done.stderr


def test_a_job_may_import_the_modules_beside_it(tmp_path):
    (tmp_path / "beside.py").write_text("WEIGHT = 3")
    (tmp_path / "job.py").write_text(
        "from mrjob.job import MRJob\n"
        "from beside import WEIGHT\n"
        "class Job(MRJob):\n"
        "    def mapper(self, _, line):\n"
        "        yield line, WEIGHT\n"
        "if __name__ == '__main__':\n"
        "    Job.run()\n"
    )
    assert cli("run", tmp_path / "job.py", "-r", "local", stdin=b"a").stdout == b'"a"\t3\n'


@pytest.mark.parametrize("runner", ["inline", "local", "hadoop"])
def test_help_for_a_runner(runner):
    assert b"--cleanup" in cli("wordcount", "--help", "-r", runner).stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-D", "mapreduce.job.reduces=many"], "mapreduce.job.reduces is 'many'"),
        (["--num-cores=-1"], "cannot be negative"),
        (["--files", "absent"], "absent"),
        (["--py-files", "absent.zip"], "absent.zip"),
        (["--archives", "text"], "Unknown archive type"),
        (["--python-bin", "absent"], "cannot start absent"),
        (["--local-tmp-dir", "text"], "Not a directory"),
        (["-c", "absent.conf"], "absent.conf"),
        (["-c", "text"], "text"),
        (["-o", "out", "--step-output-dir", "out/steps"], "cannot be inside"),
    ],
)
def test_a_wrong_option_is_explained(args, message, tmp_path):
    (tmp_path / "text").write_text("a: b: [")
    done = cli("wordcount", "-q", *args, "text", status=1, cwd=tmp_path)
    assert message in done.stderr.decode() and b"Traceback" not in done.stderr
    assert os.listdir(tmp_path) == ["text"]


def test_a_full_disk_is_explained():
    done = run(
        ["sh", "-c", '"$0" -m mrhash wordcount -q >/dev/full', sys.executable], b"a", status=1
    )
    assert done.stderr == b"mrhash: [Errno 28] No space left on device\n"


def test_a_negative_number_of_reducers_means_any():
    assert cli("wordcount", "-D", "mapred.reduce.tasks=-1", stdin=b"a").stdout == b"a\t1\n"


def test_output_paths_mean_what_they_do_to_the_shell_and_to_hadoop(tmp_path):
    (tmp_path / "real/inner").mkdir(parents=True)
    (tmp_path / "link").symlink_to("real/inner")
    cli("wordcount", "-o", "link/../one", stdin=b"a", cwd=tmp_path)
    cli("wordcount", "-o", f"file:{tmp_path}/real/two", "link/../one", cwd=tmp_path)
    assert parts(tmp_path / "real/two") == [b"1\t1\na\t1\n"]
    assert sorted(os.listdir(tmp_path)) == ["link", "real"]
