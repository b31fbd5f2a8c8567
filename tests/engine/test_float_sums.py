import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mrjob.protocol import ReprProtocol

from mrhash import folds, testing
from mrhash.columns.floatsums import exact_sums
from tests.jobs.pieces import summed
from tests.test_folds import fold_pairs


@given(st.lists(st.tuples(st.integers(0, 2), st.floats(-1e290, 1e290), st.integers(1, 10**9))))
def test_nothing_is_lost(rows):
    keys, values, counts = (np.array([row[at] for row in rows]) for at in range(3))
    rounded, numbers, remainders = exact_sums(values, counts, keys, 3)
    for key in range(3):
        exact = sum(Fraction(value) * count for own, value, count in rows if own == key)
        assert sum(map(Fraction, [rounded[key], *remainders[numbers == key]])) == exact
        assert abs(rounded[key] - float(exact)) <= math.ulp(float(exact))


class Doubled(folds.Sum):
    def write(self, key):
        yield key, 2 * self.total


SUMS = {
    "fold": ({"FOLD": folds.Sum}, sum),
    "in Python": ({"FOLD": folds.Sum, "INTERNAL_PROTOCOL": ReprProtocol}, sum),
    "subclass": ({"FOLD": Doubled}, lambda values: 2 * sum(values)),
    "mean": ({"FOLD": folds.Mean}, lambda values: sum(values) / len(values)),
    "combiner": ({"FOLD": None, "combiner": summed, "reducer": summed}, sum),
}


@pytest.mark.parametrize("memory", ["16K", "512M"])
@pytest.mark.parametrize("way", SUMS)
def test_small_floats_survive_between_large_ones_in_any_task(way, memory):
    attributes, oracle = SUMS[way]
    values = [3e17, 0.5, 1.25, 7.0, 0.125, -3e17]
    pairs = [(key, value) for value in values for key in range(100, 400)]
    found, _ = fold_pairs(None, pairs, "--task-memory", memory, "--num-cores", 2, **attributes)
    assert found == [(key, oracle(values)) for key in range(100, 400)]


@pytest.mark.parametrize("fold", [folds.Sum, Doubled, folds.Mean])
@pytest.mark.parametrize(
    "values",
    [
        [1e17, 3, 1, 2, 5, -1e17] * 4,
        [-1e17, 10**17, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1],
        [0.1] * 30 + [-3.0],
        [1.5, math.inf, 2.5] * 4,
        [math.inf, 1.0, -math.inf] * 4,
        [1e308, 1e308, 1.0] * 4,
    ],
)
def test_folds_agree_with_sum_on_mixed_and_infinite_values(fold, values):
    total = sum(values)
    expected = {folds.Sum: total, Doubled: 2 * total, folds.Mean: total / len(values)}[fold]
    assert repr(fold_pairs(fold, [("k", value) for value in values])[0]) == repr([("k", expected)])
    assert repr(testing.check_fold(fold, values, "k")) == repr([("k", expected)])
