import bz2

import pytest

from mrhash.errors import FileError
from mrhash.model.plan import Plan
from mrhash.model.spec import MB
from mrhash.runners.cluster import settings, staging
from mrhash.runners.cluster.cluster import Cluster

FOLD, GROUP = Plan("fold", ""), Plan("group", "")
SPLIT, REDUCES = "mapreduce.input.fileinputformat.split.minsize", "mapreduce.job.reduces"
EMR = {
    "mapreduce.framework.name": "yarn",
    "mapreduce.map.memory.mb": "3072",
    "mapreduce.map.java.opts": "-Xmx2458m -XX:+UseG1GC",
}
FOUR_SLOTS = {
    "mapreduce.framework.name": "local",
    "mapreduce.local.map.tasks.maximum": "4",
    "mapreduce.local.reduce.tasks.maximum": "4",
}


@pytest.fixture(autouse=True)
def no_site_files(tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))


def for_step(site, plan=FOLD, users=None, memory=None, size=1000 * MB, batches=True):
    return settings.for_step(plan, Cluster(site), users or {}, memory, size, batches)


def test_site_files_are_read(tmp_path):
    (tmp_path / "core-site.xml").write_text(
        "<configuration><property><name>fs.defaultFS</name><value>file:///</value></property>"
        "</configuration>"
    )
    assert Cluster({}).is_local_runner
    assert not Cluster({"fs.defaultFS": "hdfs://name"}).is_local_runner


def test_the_sites_heap_shrinks_to_leave_python_room():
    jobconf, memory = for_step(EMR)
    assert jobconf["mapreduce.map.java.opts"] == "-XX:+UseG1GC -Xmx921m"
    assert (jobconf["mapreduce.map.memory.mb"], memory["mapper"] // MB) == ("3072", 1991)


def test_a_container_grows_to_hold_the_task_memory():
    jobconf, memory = for_step(EMR, memory=4096 * MB)
    assert (jobconf["mapreduce.map.memory.mb"], memory["mapper"] // MB) == ("5177", 4096)


def test_the_users_settings_win_under_any_name():
    users = {
        "mapred.reduce.tasks": "9",
        "mapred.min.split.size": "1",
        "mapreduce.map.java.opts": "-Xmx2g",
    }
    jobconf, memory = for_step(EMR, users=users)
    assert not {REDUCES, SPLIT, "mapreduce.map.java.opts"}.intersection(jobconf)
    assert memory["mapper"] // MB == 3072 - 2048 - 160


def test_splits_and_reducers_fill_the_slots():
    jobconf = for_step(FOUR_SLOTS).jobconf
    assert (int(jobconf[SPLIT]) // MB, jobconf[REDUCES]) == (250, "4")
    small = for_step(FOUR_SLOTS, size=100 * MB).jobconf
    assert (int(small[SPLIT]) // MB, small[REDUCES]) == (100, "1")


def test_an_unchanged_job_keeps_its_reducer_count_and_is_never_cut_finer():
    jobconf = for_step(FOUR_SLOTS, GROUP, batches=False).jobconf
    assert int(jobconf[SPLIT]) // MB == 50
    assert not {REDUCES, "mapreduce.job.maps"}.intersection(jobconf)


@pytest.mark.parametrize("batches", [False, True])
def test_a_mapper_that_may_keep_state_has_none_of_our_split_settings(batches):
    jobconf = for_step(FOUR_SLOTS, Plan("group", "", stock_splits="why"), batches=batches).jobconf
    assert not jobconf.keys() & settings.SPLIT_SETTINGS


@pytest.mark.parametrize("text", [b"", b"a", b"ab", b"abc" * 1000, bytes(range(256))])
def test_a_bzip2_file_must_start_and_end_properly(text, tmp_path):
    path, good = tmp_path / "a.bz2", bz2.compress(text) * 2
    path.write_bytes(good)
    staging.check_whole(str(path))
    for bad in (good[:-1], good + good[:8], b"plain text", good[:5] + b"?" + good[6:]):
        path.write_bytes(bad)
        with pytest.raises(FileError, match="truncated or damaged"):
            staging.check_whole(str(path))
