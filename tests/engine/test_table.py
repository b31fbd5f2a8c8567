import random
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mrjob.protocol import StandardJSONProtocol

from mrhash.columns.rows import make_rows
from mrhash.engine.combine import kernels, sorting, spill, tally
from mrhash.engine.combine.table import CombiningTable
from tests.engine.test_codecs import codec_of

CODEC = codec_of(StandardJSONProtocol)
ONE = pa.scalar(1)


def totals(tables):
    found = Counter()
    for rows in tables:
        for row in rows.to_pylist():
            found[row["key"]] += row["value"] * row["count"]
    return found


@pytest.mark.parametrize("budget", [300_000, 100_000_000])
def test_tallied_keys_are_counted_exactly(budget, monkeypatch):
    monkeypatch.setattr(tally, "OFFERS_PER_SLOT", 0.01)
    stems = ["", "\0", *("x" * size for size in (11, 12, 27, 28, 59, 60))]
    chance, flushed, expected = random.Random(1), [], Counter()
    table = CombiningTable(CODEC, kernels.total, budget, flushed.append)
    for batch in range(30):
        numbers = (int(chance.paretovariate(0.2)) for _ in range(chance.choice([9, 5000])))
        keys = [chance.choice(stems) + str(n)[1:] for n in numbers]
        value = 2 if batch == 20 else 1
        expected.update(keys * value)
        column = pa.array(["before" * 9, *keys], pa.string_view() if batch % 2 else pa.string())
        table.add_columns(column[1:], pa.scalar(value))
    table.flush()
    assert totals(flushed) == expected
    assert (len(flushed) > 1) == (budget == 300_000)


def test_combining_pauses_on_distinct_keys_and_resumes_on_repeats():
    calls, flushed = [], []

    def kernel(rows):
        calls.append(len(rows))
        return kernels.total(rows)

    table = CombiningTable(CODEC, kernel, 10_000, flushed.append)
    for batch in range(18):
        table.add_columns(pa.array(range(batch * 200, batch * 200 + 200)), ONE)
    assert (len(flushed), len(calls), table.pauses) == (18, 2, 2)
    for _ in range(50):
        table.add_columns(pa.array([-1] * 200), ONE)
    table.flush()
    assert len(flushed) == 19
    assert totals(flushed)[-1] == 10_000


def test_an_eager_table_folds_rows_as_they_arrive():
    table = CombiningTable(CODEC, kernels.total, 1 << 30, pytest.fail, eager=True)
    for _ in range(20):
        table.add_rows(make_rows(pa.array(range(20_000)), pa.array([1] * 20_000)))
    assert len(table.drain()) <= 3 * 20_000


@pytest.mark.parametrize("values", [[2**62, 2**62], [-(2**63), -1], [1e308, 1e308]])
def test_the_sum_kernel_declines_what_could_overflow(values):
    assert kernels.total(make_rows(pa.array(["k", "k"]), pa.array(values))) is None


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 20)), min_size=1), min_size=1),
    st.booleans(),
    st.sampled_from([2, 64]),
)
def test_runs_merge_in_key_order_and_then_in_order_of_arrival(runs, by_value, fan_in):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spill, "FAN_IN", fan_in)
        spilled = spill.SpilledRuns(CODEC, by_value, budget=1 << 20, folder=None)
        spilled._slice_bytes = 100
        for run in runs:
            spilled.spill(make_rows(*map(pa.array, zip(*run))))
        rows = [row for piece in spilled.merged(None) for row in piece.to_pylist()]
    pairs = [pair for run in runs for pair in run]
    expected = sorted(pairs, key=lambda pair: (pair[0], str(pair[1]) * by_value))
    assert [(int(row["key"]), int(row["value"])) for row in rows] == expected


@pytest.mark.parametrize("keys", [50, 10**9])
@pytest.mark.parametrize("by_value", [False, True])
def test_large_tables_sort_alike_with_few_keys_and_with_many(keys, by_value):
    chance = random.Random(2)
    pairs = [(chance.randrange(keys), chance.randrange(1000)) for _ in range(15_000)] * 2
    rows = sorting.sort_rows(make_rows(*map(pa.array, zip(*pairs))), CODEC, by_value)
    found = list(zip(map(int, rows["key"].to_pylist()), map(int, rows["value"].to_pylist())))
    assert found == sorted(pairs, key=lambda pair: (str(pair[0]), str(pair[1]) * by_value))
