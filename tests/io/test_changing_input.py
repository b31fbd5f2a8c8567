"""Input that changes after the job is planned, pipes, hidden names and few open files."""

import gzip
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from mrhash.errors import FileError
from mrhash.inputs import read_blocks
from mrhash.io import local_files, splits
from mrhash.io.reading import read_split
from mrhash.model.split import stamp_of
from tests.helpers import cli, count_words

OLD = b"".join(b"old %d\n" % number for number in range(150_000))
NEW = OLD.replace(b"old", b"new")


def append(path, text):
    with open(path, "ab") as file:
        file.write(text)


def rewrite_one_byte(path):
    with open(path, "r+b") as file:
        file.seek(5000)
        file.write(b"!")


def rewrite_keeping_its_time(path):
    before = path.stat()
    path.write_bytes(NEW)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(path):
    Path("next").write_bytes(OLD + b"more\n")
    os.replace("next", path)


CHANGES = [
    (lambda path: path.rename("log.1"), "moved or removed"),
    (replace, "replaced"),
    (lambda path: os.truncate(path, len(OLD) - 1), "truncated"),
    (lambda path: path.write_bytes(NEW * 2), "rewritten"),  # truncated, and then grown again
    (rewrite_one_byte, "rewritten"),
    (rewrite_keeping_its_time, "rewritten"),
]


@pytest.fixture
def log():
    Path("log").write_bytes(OLD)
    os.utime("log", (1, 1))
    return Path("log")


@pytest.mark.parametrize(("change", "said"), CHANGES)
def test_a_change_before_or_during_a_read_is_named(log, change, said):
    [[split]] = splits.even_splits(["log"], 1)
    next(begun := read_split(split))
    with pytest.raises(FileError, match=f"log was {said}"), local_files.unchanged(["log"]):
        change(log)
    for chunks in (begun, read_split(split)):
        with pytest.raises(FileError, match=f"log was {said}"):
            next(chunks)


@pytest.mark.parametrize("cut", [splits.even_splits, splits.stock_splits, splits.hadoop_splits])
def test_a_file_that_grows_is_read_to_its_planned_end(log, cut):
    Path("log.gz").write_bytes(gzip.compress(b"packed\n"))
    shares = cut(["log", "log.gz"], 400_000 if cut is splits.hadoop_splits else 3)
    with local_files.unchanged(["log", "log.gz"]):
        append("log", b"later\n")
        append("log.gz", gzip.compress(b"later\n")[:-3])
        os.chmod("log", 0o600)
    planned = sorted(split for share in shares for split in share)
    assert b"".join(chunk for split in planned for chunk in read_split(split)) == OLD + b"packed\n"


def test_a_broadcast_copy_has_to_match_its_original(log):
    stamp = stamp_of("log")
    append(shutil.copy("log", "copy"), b"later\n")
    assert b"".join(read_blocks("copy", "table", stamp)) == OLD
    for text in (OLD[:-9], NEW):
        Path("copy").write_bytes(text)
        with pytest.raises(FileError, match="table was"):
            list(read_blocks("copy", "table", stamp))


def test_a_streaming_job_fails_if_a_later_input_is_rotated(log):
    Path("second").write_bytes(b"a\n")
    mapper = f"sh -c 'cat; : > {Path.cwd()}/second'"
    flags = ["-input", "log", "-input", "second", "-mapper", mapper, "-output", "out"]
    done = cli("streaming", "-r", "local", "--num-cores", 1, *flags, status=1)
    assert b"second was truncated" in done.stderr and not os.path.exists("out")


def test_both_sides_of_a_join_from_one_writer():
    Path("table").write_text("".join(f"{n},{'x' * 50}\n" for n in range(5000)))
    os.mkdir("a")
    for name in ("a/b", "a-b"):
        os.mkfifo(name)
    with subprocess.Popen(["sh", "-c", "exec tee a/b a-b <table >/dev/null"]) as writer:
        try:
            done = cli("join", "--left", "a/b", "--right", "a-b", "--on", 1, timeout=60)
        finally:
            writer.kill()
    assert len(done.stdout.splitlines()) == 5000


def test_hidden_names_are_skipped_unless_they_are_asked_for():
    for name in ("lake/a", "lake/_b", "lake/.c", "lake/_draft/d"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    assert local_files.expand("lake") == local_files.expand("lake/*") == ["lake/a"]
    assert local_files.expand("lake/_*", tidy=True) == ["lake/_b", "lake/_draft/d"]


@pytest.mark.parametrize(
    "flags",
    [
        ["-r", "inline", "--reducers", 70],
        pytest.param(["--reducers", 70], marks=pytest.mark.thorough),
        pytest.param(["-D", "mapreduce.job.maps=70"], marks=pytest.mark.thorough),
        pytest.param(["--task-memory", "1M"], marks=pytest.mark.thorough),
    ],
)
def test_few_open_files(log, flags):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))

    assert cli("wordcount", "log", *flags, preexec_fn=limit).stdout == count_words(OLD)
