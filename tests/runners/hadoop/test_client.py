"""Reading what Hadoop's commands print, with shell scripts in their place."""

import io

import pytest

from mrhash.errors import FileError
from mrhash.io.hadoop_fs import HadoopStorage
from mrhash.runners.cluster import failures
from mrhash.runners.cluster.outcome import JobOutcome
from mrhash.runners.hadoop.client import JobClient

COUNTERS = ["\tfirst", "\t\ta=b=1", "\t\tc=-2", "\tsecond", "\t\td=3"]
FAILED = (
    "Error: java.lang.RuntimeException: PipeMapRed.waitOutputThreads(): subprocess failed with code"
)
JVM_WARNINGS = [
    "Picked up JAVA_TOOL_OPTIONS: -Xss2m",
    "OpenJDK 64-Bit Server VM warning: Options -Xverify:none and -noverify were deprecated",
    "WARNING: A terminally deprecated method in sun.misc.Unsafe has been called",
    "WARNING: Restricted methods will be blocked in a future release unless access is enabled",
    "SLF4J: Class path contains multiple SLF4J bindings.",
]


def read(*lines):
    outcome, shown = JobOutcome(), io.BytesIO()
    outcome.read(lines, shown)
    return outcome, shown.getvalue().decode()


def script(path, code):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{code}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(
    "layout",
    [
        "27/01/02 10:00:00 INFO mapreduce.Job: {}",
        "2027-01-02T10:00:00.120Z [main] INFO  org.apache.hadoop.mapreduce.Job - {}",
        "INFO | main | {}",
        "{}",
    ],
)
def test_the_id_and_counters_are_found_in_any_layout(layout):
    outcome, shown = read(*map(layout.format, ["Running job: job_1_02", "Counters: 3"]), *COUNTERS)
    assert outcome.application_id == "application_1_02" and not shown
    assert outcome.counters == {"first": {"a=b": 1, "c": -2}, "second": {"d": 3}}


def test_some_of_the_counters_count_as_none():
    assert read("Counters: 3", *COUNTERS[:-1])[0].counters == {}


def test_a_jvms_warnings_are_not_shown_but_a_tasks_are(tmp_path):
    outcome, shown = read(*JVM_WARNINGS, "WARNING: row 7 is short")
    assert not outcome.errors and shown == "WARNING: row 7 is short\n"
    said = "\n".join(["rm: no way", *JVM_WARNINGS])
    with pytest.raises(FileError, match=r"failed: rm: no way$"):
        HadoopStorage([script(tmp_path / "hadoop", f"echo '{said}' >&2; exit 1")]).fs("-rm", "a")


@pytest.mark.parametrize(("status", "ending"), [(76, "cut there"), (77, "stock way"), (1, "None")])
def test_only_a_tasks_exit_status_asks_for_a_second_run(status, ending):
    chatter = "my tool failed with code 76, so the file cannot be cut there"
    outcome, _ = read(chatter, f"{FAILED} {status}")
    assert str(failures.reason_to_repeat(outcome.statuses, None)).endswith(ending)


@pytest.mark.parametrize("folder", ["in/.hive-staging_1", "in/2027"])
def test_only_a_hidden_folder_may_be_unreadable(folder, tmp_path):
    names = ["a", "_SUCCESS", "_temporary/0/b", "day/.c.crc", "day/c"]
    listed = [f"-rw-r--r--   1 u g 5 2027-01-02 10:00 hdfs:///_lake/in/{name}" for name in names]
    denied = f'ls: Permission denied: user=u, access=READ_EXECUTE, inode="/_lake/{folder}":h:g:d'
    code = "echo '{}'; echo '{}' >&2; exit 1".format("\n".join(listed), denied)
    storage = HadoopStorage([script(tmp_path / "hadoop", code)])
    if folder == "in/2027":
        with pytest.raises(FileError, match="Permission denied"):
            storage.list_files("hdfs:///_lake/in")
    else:
        found = storage.list_files("hdfs:///_lake/in")
        assert found == [("hdfs:///_lake/in/a", 5), ("hdfs:///_lake/in/day/c", 5)]


@pytest.mark.parametrize("has_yarn", [True, False])
def test_logs_are_fetched_on_bigtops_layout_and_with_no_yarn_script(has_yarn, tmp_path):
    reply = 'echo "LogType: _000002 ${0##*/} $1"'
    (tmp_path / "hadoop").symlink_to(script(tmp_path / "lib/hadoop/bin/hadoop", reply))
    if has_yarn:
        script(tmp_path / "lib/hadoop-yarn/bin/yarn", reply)
    logs = JobClient([str(tmp_path / "hadoop")]).task_logs("application_1_02")
    assert logs.endswith("yarn logs\n" if has_yarn else ".LogsCLI\n")
