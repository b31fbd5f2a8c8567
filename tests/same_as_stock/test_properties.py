"""Generated keys and values, with stock mrjob's inline runner giving the expected result."""

import re
from functools import partial

import pytest
from hypothesis import assume, given, reject, settings
from hypothesis import strategies as st
from mrjob import protocol

import mrhash
from mrhash.model.stock import StockJob
from tests.helpers import run_class
from tests.jobs.pieces import counted, first, largest, listed, smallest, summed
from tests.strategies import FLOATS, INTEGERS, JSON, TEXT, stretches

MEMORY = st.sampled_from(["4K", "64K", "512M"])


class OneStockReducer(StockJob):
    """Whether 1 and 1.0 meet depends on where stock cuts its reducers' input, so it must not."""

    def make_runner(self):
        runner = super().make_runner()
        runner._num_reducers = lambda step_num: 0.25
        return runner


def run_with(base, attributes, text, args):
    result = run_class(type("Job", (base,), {"__module__": __name__, **attributes}), text, args)
    return result.output, result.counters


def compare_on(pairs, memory, may_raise=(), **attributes):
    """Any crash fails the test, unless the caller has foreseen it from the values.

    Then both sides must raise the same error, and the example does not count towards the total.
    """

    def mapper(self, _, line):
        yield pairs[int(line)]

    text = b"".join(b"%d\n" % number for number in range(len(pairs)))
    attributes["mapper"] = mapper
    ours = partial(run_with, mrhash.MRJob, attributes, text, ["--task-memory", memory])
    try:
        expected = run_with(OneStockReducer, attributes, text, [])
    except may_raise as error:
        with pytest.raises(type(error)):
            ours()
        reject()
    assert ours() == expected


@pytest.mark.parametrize("error", [NameError, TypeError, OverflowError, UnicodeError])
def test_a_job_that_crashes_on_both_sides_fails_the_comparison(error):
    def broken(self, key, values):
        raise error

    with pytest.raises(error):
        compare_on([("k", 1)], "512M", reducer=broken)


@given(
    stretches(TEXT, INTEGERS, FLOATS, JSON, st.sampled_from([1, 1.0, True, (1, 2), [1, 2]])),
    stretches(TEXT, INTEGERS, FLOATS, JSON),
    st.sampled_from([protocol.JSONProtocol, protocol.PickleProtocol, protocol.ReprProtocol]),
    st.sampled_from([listed, listed, counted, first]),
    st.booleans(),
    MEMORY,
)
def test_any_keys_and_values(keys, values, internal, reducer, sort_values, memory):
    # Pickled keys that are equal but for NaN, which equals only itself, depend on stock's cache.
    assume(internal is protocol.JSONProtocol or "nan" not in repr(keys))
    pairs = list(zip(keys * 3, values * 3))
    # ReprProtocol cannot read back a name.
    assume(internal is not protocol.ReprProtocol or not re.search("inf|nan|Point", repr(pairs)))
    compare_on(pairs, memory, reducer=reducer, INTERNAL_PROTOCOL=internal, SORT_VALUES=sort_values)


@given(
    st.lists(st.sampled_from(["a", "b", 1, 1.0]), min_size=1, max_size=5),
    stretches(INTEGERS, st.integers(0, 3), FLOATS, TEXT, st.booleans(), max_size=90),
    st.sampled_from([summed, smallest, largest, counted]),
    st.booleans(),
    MEMORY,
)
def test_translated_reducers_give_identical_results(keys, values, reducer, sort_values, memory):
    texts = sum(isinstance(value, str) for value in values)
    has_wrong_types = texts and (reducer is summed or texts < len(values))
    may_raise = (TypeError,) if has_wrong_types and reducer is not counted else ()
    pairs = list(zip(keys * 300, values))
    compare_on(pairs, memory, may_raise, reducer=reducer, SORT_VALUES=sort_values)


@given(
    st.lists(TEXT | st.tuples(INTEGERS), min_size=1, max_size=5),
    stretches(INTEGERS, st.integers(0, 3), st.booleans(), max_size=90),
    st.sampled_from([(summed, summed), (smallest, smallest), (counted, summed), (first, first)]),
    st.sampled_from([protocol.JSONProtocol, protocol.PickleProtocol]),
    MEMORY,
)
def test_combiners(keys, values, functions, internal, memory):
    pairs, (combiner, reducer) = list(zip(keys * 300, values)), functions
    compare_on(pairs, memory, combiner=combiner, reducer=reducer, INTERNAL_PROTOCOL=internal)


RAW = ["", "a", "b", "a\tb", "e\r", "é"]
# Stock's two runners order a line without a tab differently among its like, so those are unique.
RAW_PAIRS = st.tuples(st.sampled_from([*RAW, "k1\nk2"]), st.sampled_from([*RAW, "v1\nv2"]))


@given(st.lists(RAW_PAIRS | st.sampled_from([("only key", None), (None, "only value")])), MEMORY)
def test_raw_protocol_splits_at_tabs_and_line_breaks(pairs, memory):
    compare_on(pairs, memory, reducer=listed, INTERNAL_PROTOCOL=protocol.RawProtocol)


@given(
    st.lists(st.sampled_from(["a", "b"]), min_size=1, max_size=3),
    stretches(st.sampled_from([1e16, -1e16, 1.0, 0.25, -3.0]), st.integers(0, 3), max_size=90),
    st.sampled_from([summed, listed]),
    MEMORY,
)
def test_a_combiner_sums_floats_as_stock_does(keys, values, reducer, memory):
    def mapper(self, _, line):  # one line, so that stock rounds only once too
        yield from zip(keys * 300, [0.5] * len(keys) + values)

    attributes = {"mapper": mapper, "combiner": summed, "reducer": reducer}
    ours = run_with(mrhash.MRJob, attributes, b"x\n", ["--task-memory", memory])
    assert ours == run_with(OneStockReducer, attributes, b"x\n", [])


@pytest.mark.parametrize("reducer", [summed, smallest, largest, counted])
@settings(max_examples=6)
@given(st.lists(st.integers(-99, 99), min_size=20, max_size=60, unique=True), MEMORY)
def test_every_kernel_on_a_column_that_it_takes(reducer, values, memory):
    """Mixed columns are left to Python, so the tests above seldom reach some kernels."""
    compare_on(list(zip("ab" * 30, values)), memory, reducer=reducer)
