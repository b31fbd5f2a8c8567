import io
import json
import math
from collections import defaultdict

import numpy as np
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mrjob.protocol import JSONValueProtocol, PickleProtocol, ReprProtocol

from mrhash import Fold, MRJob, MRStep, folds, testing
from mrhash.errors import MRHashError
from tests.helpers import run_class
from tests.strategies import INTEGERS, stretches

ORACLES = {
    folds.Sum: sum,
    folds.Count: len,
    folds.Min: min,
    folds.Max: max,
    folds.Mean: lambda values: sum(values) / len(values),
    folds.Distinct: lambda values: sorted(set(values)),
    folds.TopK(3): lambda values: sorted(values, reverse=True)[:3],
}
MEMORY = st.sampled_from(["8K", "64K", "512M"])


class Collect(Fold):
    def init(self, key):
        self.values = []

    def compute(self, value):
        self.values.append(value)

    def write(self, key):
        yield key, self.values


class MergingCollect(Collect):
    def merge(self, other):
        self.values += other.values


class Checksum(Fold):
    """Small state, no merge, and it depends on the order of the values."""

    __slots__ = ("checksum",)

    def init(self, key):
        self.checksum = 0

    def compute(self, value):
        self.checksum = (self.checksum * 31 + value) % 1_000_003

    def write(self, key):
        yield key, self.checksum


class Unpicklable(Fold):
    def init(self, key):
        self.seen = defaultdict(lambda: 0)

    def compute(self, value):
        self.seen[value % 2] += 1

    def merge(self, other):
        for value, count in other.seen.items():
            self.seen[value] += count

    def write(self, key):
        yield key, [self.seen[0], self.seen[1]]


class Pairs(MRJob):
    INPUT_PROTOCOL = JSONValueProtocol

    def mapper(self, _, pair):
        yield pair


def fold_pairs(fold, pairs, *args, **attributes):
    job = type("Job", (Pairs,), {"FOLD": fold, "__module__": __name__, **attributes})
    result = run_class(job, "".join(json.dumps(pair) + "\n" for pair in pairs).encode(), args)
    return [tuple(map(json.loads, line.split(b"\t"))) for line in result.lines], result


def grouped(pairs):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return sorted(groups.items(), key=lambda item: json.dumps(item[0]))


def keyed(values, keys=3):
    return [(f"k{number * number % keys}", value) for number, value in enumerate(values)]


@given(
    st.sampled_from(list(ORACLES)),
    stretches(INTEGERS, st.integers(0, 5), st.sampled_from([0.5, 2.25, 7.0]), max_size=150),
    MEMORY,
    st.sampled_from([1, 3]),
    st.sampled_from([MRJob.INTERNAL_PROTOCOL, ReprProtocol]),
)
def test_built_in_folds_agree_with_python(fold, values, memory, reducers, protocol):
    values = [abs(value) for value in values] if float in map(type, values) else values
    pairs, args = keyed(values, keys=7), ["--task-memory", memory, "--reducers", reducers]
    found, _ = fold_pairs(fold, pairs, *args, INTERNAL_PROTOCOL=protocol)
    expected = [(key, ORACLES[fold](values)) for key, values in grouped(pairs)]
    assert [key for key, _ in found] == [key for key, _ in expected]
    for (_, result), (_, wanted) in zip(found, expected):
        assert math.isclose(result, wanted) if type(wanted) is float else result == wanted
        assert type(result) is type(wanted) or fold not in (folds.Sum, folds.Count)


@pytest.mark.parametrize("fold", [folds.Min, folds.Max, folds.Distinct, folds.TopK(3)])
@pytest.mark.parametrize(
    "values", [["b", "é", "🐋", "\uffff", "a", "b"] * 9, [[2, "b"], [10, "a"]] * 30]
)
def test_folds_that_only_compare_take_strings_and_lists(fold, values):
    pairs = keyed(values)
    oracle = ORACLES.get(fold, lambda values: sorted(values, reverse=True)[:3])
    if fold is folds.Distinct:
        oracle = lambda values: sorted({json.dumps(v): v for v in values}.values())  # noqa: E731
    assert fold_pairs(fold, pairs)[0] == [(key, oracle(some)) for key, some in grouped(pairs)]


@given(stretches(st.integers(0, 9), INTEGERS, max_size=200), MEMORY, st.booleans())
def test_a_fold_sees_its_values_in_order_whatever_spills(values, memory, pickled):
    pairs = keyed(values)
    protocol = {"INTERNAL_PROTOCOL": PickleProtocol} if pickled else {}
    for fold in (Collect, MergingCollect, Checksum, Unpicklable):
        expected = [
            testing.check_fold(fold, some, key, trials=0)[0] for key, some in grouped(pairs)
        ]
        assert fold_pairs(fold, pairs, "--task-memory", memory, **protocol)[0] == expected


def test_a_fold_with_merge_sends_one_row_for_each_key():
    class Mean(Fold):
        def init(self, key):
            self.total = self.count = 0

        def compute(self, value):
            self.total += value
            self.count += 1

        def merge(self, other):
            self.total += other.total
            self.count += other.count

        def write(self, key):
            yield key, self.total / self.count

    found, result = fold_pairs(Mean, [(n % 2, n) for n in range(4000)], "--num-cores", 2)
    assert found == [(0, 1999), (1, 2000)]
    assert result.statistics[0]["rows packed"] == 2 * 4


def test_a_fold_without_merge_switches_to_grouping_when_its_states_outgrow_memory():
    pairs = [(number // 20 % 300, number) for number in range(30_000)]
    found, result = fold_pairs(Checksum, pairs, "--task-memory", "1M")
    assert result.statistics[0]["spills"] > 1
    assert found == [testing.check_fold(Checksum, some, key, 0)[0] for key, some in grouped(pairs)]


def test_a_subclass_of_a_built_in_fold_is_obeyed():
    class Large(folds.Sum):
        def write(self, key):
            if self.total > 3:
                yield key, self.total

    class Squares(folds.Sum):
        def compute(self, value):
            self.total += value * value

    pairs = [("a", 1), ("a", 2), ("b", 2), ("b", 3)]
    assert fold_pairs(Large, pairs)[0] == [("b", 5)]
    assert fold_pairs(Squares, pairs)[0] == [("a", 5), ("b", 13)]


class Lengths(MRJob):
    """The mean length of the lines for each first letter, then the largest of those."""

    def lengths(self, lines):
        yield pc.utf8_slice_codeunits(lines, 0, 1), np.asarray(pc.utf8_length(lines))

    def together(self, _letter, mean):
        yield "longest", mean

    def steps(self):
        return [
            MRStep(mapper_batch=self.lengths, fold=folds.Mean),
            MRStep(mapper=self.together, fold=folds.Max),
        ]


@pytest.mark.parametrize("runner", ["inline", "local"])
@pytest.mark.parametrize("text", [b"a\nabc\nb\xc3\xa9cd", b"\xef\xbb\xbfa\r\nabc\rb\xe9cd\r\n"])
def test_steps_take_batch_mappers_and_folds(runner, text):
    assert run_class(Lengths, text, ["-r", runner]).output == b'"longest"\t4.0\n'


def test_hand_run_tasks_of_a_fold_use_plain_lines():
    def task(role, text):
        job = Lengths([role]).sandbox(stdin=io.BytesIO(text))
        job.execute()
        return job.stdout.getvalue()

    assert task("--mapper", b"a\nabc\n") == b'"a"\t1\n"a"\t3\n'
    assert task("--reducer", b'"a"\t1\n"a"\t3\n') == b'"a"\t2.0\n'
    assert list(Lengths([]).map_pairs([(None, "abc")])) == [("a", 3)]


def test_a_step_cannot_have_a_fold_and_a_reducer():
    with pytest.raises(ValueError, match="both a fold and reducer"):
        MRStep(fold=folds.Sum, reducer=print)
    with pytest.raises(MRHashError, match="is not a fold"):
        fold_pairs(sum, [])


def test_check_fold_finds_a_wrong_merge():
    class MeanOfMeans(folds.Mean):
        def merge(self, other):
            self.total, self.count = (self.total / self.count + other.total / other.count) / 2, 1

    for fold, oracle in ORACLES.items():
        assert testing.check_fold(fold, [3, 1, 4, 1, 5]) == [("key", oracle([3, 1, 4, 1, 5]))]
    with pytest.raises(AssertionError, match=r"gives \[\('key', 4.0\)\].*merge\("):
        testing.check_fold(MeanOfMeans, [1, 2, 9])


def test_a_batch_is_fixed_when_it_is_yielded():
    class Job(MRJob):
        FOLD = folds.Sum

        def mapper_batch(self, lines):
            reused = np.zeros(len(lines), np.int64)
            for value in (1, 2, 3):
                reused[:] = value
                yield lines, reused

    assert run_class(Job, b"a\n").output == b'"a"\t6\n'


def test_states_that_pickling_would_change_are_not_pickled():
    unset = object()

    class Histogram(Fold, dict):
        def compute(self, value):
            self[value % 2] = self.get(value % 2, 0) + 1

        def merge(self, other):
            pytest.fail("its items cannot have been kept")

        def write(self, key):
            yield key, sorted(self.values())

    class FirstNegative(Fold):
        def init(self, key):
            self.found = unset

        def compute(self, value):
            self.found = value if value < 0 and self.found is unset else self.found

        def write(self, key):
            yield key, self.found is unset

    pairs = [("k", number) for number in range(2000)]
    assert fold_pairs(Histogram, pairs)[0] == [("k", [1000, 1000])]
    assert fold_pairs(FirstNegative, pairs, "--task-memory", "1M")[0] == [("k", True)]


def test_each_value_is_computed_once():
    computed = []

    class Bulky(MergingCollect):
        def compute(self, value):
            computed.append(value)
            self.padding = "x" * 30_000

    fold_pairs(Bulky, keyed(range(500), keys=23))
    assert sorted(computed) == list(range(500))
