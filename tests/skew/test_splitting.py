"""Local tasks import this module for their job, so a patch here stops them at chosen records."""

import gzip
import json
import os
import random
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from mrjob.compat import jobconf_from_env
from mrjob.protocol import PickleProtocol
from mrjob.step import StepFailedException

from mrhash import Fold, MRJob, MRStep
from mrhash.skew import pace
from mrhash.skew.on_machine import LocalPieceRunner
from streaming_jobs.join import TableJoin
from streaming_jobs.wordcount import WordCount
from tests.helpers import JOBS, cli, run_class
from tests.tables import KINDS, as_csv, from_csv, made_up, sql_join


@contextmanager
def stopping(after, pieces=2, again=0.0):
    """Each task stops after that many records, and a piece by chance at each atom."""
    with (
        mock.patch.dict(os.environ, STOP_TASKS=json.dumps([after, pieces, again])),
        mock.patch("mrhash.runners.local.step_run.REFRESH_SECONDS", 0.01),
    ):
        yield


def patch_this_task(after, pieces, again):
    seen = []

    def offer(runner, estimate):
        seen.append(1)
        name = Path(runner._mailbox.stem).name
        is_piece = '"piece": [' in Path(runner.folder, f"{name}.json").read_text()
        is_due = (
            random.Random(f"{name} {len(seen)}").random() < again if is_piece else len(seen) > after
        )
        return [1 / pieces] * pieces if is_due and estimate.can_stop else None

    LocalPieceRunner.offer, LocalPieceRunner.poll_seconds, pace.STRIDE = offer, 0, 1


if "STOP_TASKS" in os.environ:
    patch_this_task(*json.loads(os.environ["STOP_TASKS"]))


class StoppedWordCount(WordCount):
    """Its tasks import this module."""


class Lists(MRJob):
    """Its output shows the order of its values, and keys that are equal in two spellings."""

    def mapper(self, _, line):
        self.increment_counter("lines", str(len(line) % 3))
        for word in line.split():
            yield (
                (len(word) if "a" in word else float(len(word))),
                [word, jobconf_from_env("map.input.start")],
            )

    def reducer(self, key, values):
        self.increment_counter("keys", "seen")
        yield key, [*values, jobconf_from_env("mapreduce.task.partition")]


class Pickled(Lists):
    INTERNAL_PROTOCOL = PickleProtocol


class Doubling(MRJob):
    """A combiner that must be called once for each key of each mapper."""

    def mapper(self, _, line):
        for word in line.split():
            yield word, len(line)

    def combiner(self, word, lengths):
        self.increment_counter("combiner", "calls")
        yield word, 2 * next(lengths)

    def reducer(self, word, lengths):
        yield word, list(lengths)


class Joined(Fold):
    def init(self, key):
        self.text = ""

    def compute(self, value):
        self.text += value

    def merge(self, other):
        self.text += other.text

    def write(self, key):
        yield key, self.text


class Steps(MRJob):
    def steps(self):
        return [MRStep(mapper=self.words), MRStep(mapper=self.initials, fold=Joined)]

    def words(self, _, line):
        yield from enumerate(line.split())

    def initials(self, _, word):
        yield word[0], word


LINES = st.lists(
    st.lists(st.text("abé", min_size=1, max_size=5), max_size=4).map(" ".join),
    min_size=8,
    max_size=40,
)


@pytest.mark.parametrize("job", [Lists, Pickled, Doubling, Steps])
@settings(  # each example forks many tasks, so only the deep profile makes any up
    max_examples=settings().max_examples // 25,
    phases=list(Phase) if settings().max_examples > 50 else [Phase.explicit],
)
@example(
    lines=["ab é a", "", "bb ab", "a bé éa b"] * 4,
    after=2,
    again=0.15,
    ending="\r\n",
    is_packed=True,
    memory="16K",
)
@given(
    lines=LINES,
    after=st.integers(0, 3),
    again=st.sampled_from([0, 0.15]),
    ending=st.sampled_from(["\n", "\r\n"]),
    is_packed=st.booleans(),
    memory=st.sampled_from(["16K", "512M"]),
)
def test_a_stop_anywhere_changes_nothing(job, lines, after, again, ending, is_packed, memory):
    text = ending.join(["a b", *lines, "é"]).encode()
    with tempfile.NamedTemporaryFile(suffix=".gz" * is_packed) as file:
        Path(file.name).write_bytes(gzip.compress(text) if is_packed else text)
        args = ["-r", "local", "--num-cores", 1, "--task-memory", memory, file.name]
        whole = run_class(job, args=[*args, "--no-rebalance"])
        with stopping(after * is_packed, again=again):
            split = run_class(job, args=args)
    assert split.statistics[0]["stragglers split"] and "pieces" not in whole.statistics[0]
    assert (split.output, split.counters) == (whole.output, whole.counters)


def test_batches_of_several_files(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(f"\ufeff{name} b\n".encode() * 50_000))
    with stopping(after=1, pieces=3):
        split = run_class(StoppedWordCount, args=["-D", "mapreduce.job.maps=1", tmp_path])
    assert split.statistics[0]["pieces"] == 3
    assert split.output == run_class(WordCount, args=["--no-rebalance", tmp_path]).output


class Header(MRJob):
    names = None

    def mapper(self, _, line):
        if self.names is None:
            self.names = line.split(",")
        else:
            yield from zip(self.names, line.split(","))


class Numbering(MRJob):
    number = 0

    def mapper(self, _, line):
        yield line, 1

    def reducer(self, line, _):
        self.number += 1
        yield self.number, line


def test_a_mapper_with_state_stays_whole(tmp_path, caplog):
    (tmp_path / "table.gz").write_bytes(gzip.compress(b"a\n1\n2\n3\n"))
    with stopping(after=2), caplog.at_level("INFO"):
        result = run_class(Header, args=["-r", "local", tmp_path / "table.gz"])
    assert result.output == b'"a"\t"1"\n"a"\t"2"\n"a"\t"3"\n'
    assert "pieces" not in result.statistics[0]
    assert "mapper 0 is slow but stays whole, because mapper changes self.names" in caplog.text


@pytest.mark.thorough
def test_a_reducer_with_state_stays_whole_and_keeps_its_keys(tmp_path, caplog):
    (tmp_path / "table.gz").write_bytes(gzip.compress("\n".join("abcdefghijkl").encode()))
    args = ["-r", "local", "--num-cores", 1, tmp_path / "table.gz"]
    with stopping(after=2), caplog.at_level("INFO"):
        result = run_class(Numbering, args=args)
    assert result.output == run_class(Numbering, args=[*args, "--no-rebalance"]).output
    assert "reducer 0 is slow but stays whole, because reducer changes self.number" in caplog.text


class Printing(MRJob):
    STATELESS = True

    def mapper_init(self):
        self.out = open(1, "w", closefd=False)  # noqa: SIM115

    def mapper(self, _, line):
        print(line, file=self.out)


def test_a_piece_keeps_what_it_prints_through_a_stream_of_its_own(tmp_path):
    numbers = b"".join(b"%d\n" % number for number in range(40))
    (tmp_path / "numbers.gz").write_bytes(gzip.compress(numbers))
    with stopping(after=1):
        result = run_class(Printing, args=["-r", "local", tmp_path / "numbers.gz"])
    assert result.statistics[0]["pieces"] > 0
    assert sorted(result.output.split()) == sorted(numbers.split())


class Dividing(MRJob):
    def mapper(self, _, line):
        yield line, 1 / int(line)


def test_a_failure_in_a_piece_fails_the_job(tmp_path):
    (tmp_path / "numbers.gz").write_bytes(gzip.compress(b"1\n2\n3\n0\n"))
    with (
        stopping(after=1),
        pytest.raises(StepFailedException, match=r"(?s)numbers.gz.*ZeroDivisionError"),
    ):
        run_class(Dividing, args=["-r", "local", tmp_path / "numbers.gz"])


def test_the_launcher_splits_a_slow_task_by_itself_and_shows_it(tmp_path):
    (tmp_path / "slow.gz").write_bytes(gzip.compress(b"a 0.02 0\n" * 1500))
    args = [
        "run",
        JOBS / "waiting.py",
        "-r",
        "local",
        "--num-cores",
        16,
        "--report",
        "r.html",
        "slow.gz",
    ]
    done = cli(*args, cwd=tmp_path)
    assert done.stdout == b'"a"\t1500\n' and b"mapper 0 was split after" in done.stderr
    assert "a piece of mapper 0" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("how", KINDS)
@pytest.mark.parametrize("is_left_larger", [False, True])
def test_a_hot_key_is_spread_in_every_kind_of_join(how, is_left_larger, tmp_path):
    small = made_up(40, 30, "s", 1, ["", "hot", "hot", "hot"])
    large = made_up(900, 60, "l", 2, ["", *["hot", "lonely"] * 90])
    left, right = (large, small) if is_left_larger else (small, large)
    (tmp_path / "l").write_bytes(as_csv(left))
    (tmp_path / "r").write_bytes(as_csv(right))
    args = ["--left", tmp_path / "l", "--right", tmp_path / "r", "--on", "id", "--how", how]
    result = run_class(TableJoin, args=[*args, "--strategy", "shuffle", "--reducers", 3])
    assert sorted(from_csv(result.output)[1:]) == sql_join(left[1:], right[1:], [0], [0], how)
    assert result.statistics[0]["hot keys spread"] == 2
