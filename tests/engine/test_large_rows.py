"""Rows that are large take paths of their own. Most tests here make "large" small."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from mrjob import protocol

from mrhash import folds
from mrhash.columns import arrays
from mrhash.engine import collect
from mrhash.engine.combine import spill
from mrhash.engine.encode import jsontext
from mrhash.engine.map import sender
from mrhash.errors import MRHashError
from mrhash.packs import partition
from tests.helpers import MRHASH, same_as_stock
from tests.jobs.pieces import listed, summed
from tests.test_folds import fold_pairs, grouped

LONG = 'é"🐋' * 2000
KEYS = ["a", LONG, "b", LONG + "x", "é", LONG[:-1], LONG, "a"]


@pytest.fixture
def small_is_large(monkeypatch):
    monkeypatch.setattr(arrays, "LARGE_BYTES", 4000)
    monkeypatch.setattr(arrays, "CACHE_BYTES", 1000)
    monkeypatch.setattr(jsontext, "PIECE_CHARACTERS", 500)
    monkeypatch.setattr(collect, "HEAVIEST_BATCH_BYTES", 1000)
    monkeypatch.setattr(spill, "slice_bytes", lambda budget: 1000)


@pytest.mark.usefixtures("small_is_large")
@pytest.mark.parametrize("sort_values", [False, True])
@pytest.mark.parametrize("internal", [protocol.JSONProtocol, protocol.PickleProtocol])
def test_large_rows_keep_their_place_among_small_ones(internal, sort_values):
    class Job:
        INTERNAL_PROTOCOL, SORT_VALUES, reducer = internal, sort_values, listed

        def mapper(self, _, line):
            for number, key in enumerate(KEYS):
                yield from ((key, number), (key, line), (key, [line]))

    same_as_stock(Job, f"z\n{LONG}\r\ny\n".encode())


@pytest.mark.usefixtures("small_is_large")
@pytest.mark.parametrize(
    "attributes", [{"FOLD": folds.Sum}, {"FOLD": None, "combiner": summed, "reducer": summed}]
)
def test_large_keys_are_summed(attributes):
    pairs = [(key, 1) for key in KEYS * 3]
    expected = [(key, len(ones)) for key, ones in grouped(pairs)]
    assert fold_pairs(None, pairs, **attributes)[0] == expected


@pytest.mark.usefixtures("small_is_large")
def test_a_pair_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(sender, "DEFAULT_MEMORY", 0)
    with pytest.raises(MRHashError, match=r"take 2 MB .* raise --task-memory"):
        fold_pairs(folds.Max, [("k", "x" * (2 << 20))], "--task-memory", "64M")


def test_a_long_key_hashes_as_in_java():
    key = np.random.default_rng(0).bytes(600_000)
    alone, with_another = (partition.java_hash(pa.array(keys), 1) for keys in ([key], [key, b""]))
    assert alone[0] == with_another[0]


JOB = """
from mrjob.job import MRJob
class Job(MRJob):
    def mapper(self, _, line):
        for letter in "abc":
            yield "small", 1
            yield "large", letter * (int(line) << 20)
    def reducer(self, key, values):
        for value in values:
            yield key, value
if __name__ == "__main__":
    Job.run()
"""


@pytest.mark.thorough
def test_the_largest_values_that_are_allowed_fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.py").write_text(JOB)
    Path("in").write_text("64\n")
    job = subprocess.Popen([*MRHASH, "run", "job.py", "-q", "-r", "local", "in", "-o", "out"])
    _, status, usage = os.wait4(job.pid, 0)
    job.returncode = status
    assert status == 0 and usage.ru_maxrss < 512 << 10
