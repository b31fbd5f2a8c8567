"""Generated keys and values, with stock mrjob's inline runner giving the expected result."""

from hypothesis import assume, given
from hypothesis import strategies as st
from mrjob import protocol

import mrhash
from mrhash.bridge.job import StockJob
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


def outcome(base, attributes, text, args):
    try:
        result = run_class(type("Job", (base,), {"__module__": __name__, **attributes}), text, args)
    except TypeError, OverflowError, UnicodeError, NameError:
        return "fails"
    return result.output, result.counters


def compare_on(pairs, memory, **attributes):
    def mapper(self, _, line):
        yield pairs[int(line)]

    text = b"".join(b"%d\n" % number for number in range(len(pairs)))
    attributes["mapper"] = mapper
    ours = outcome(mrhash.MRJob, attributes, text, ["--task-memory", memory])
    assert ours == outcome(OneStockReducer, attributes, text, [])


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
    compare_on(pairs, memory, reducer=reducer, INTERNAL_PROTOCOL=internal, SORT_VALUES=sort_values)


@given(
    st.lists(st.sampled_from(["a", "b", 1, 1.0]), min_size=1, max_size=5),
    stretches(INTEGERS, st.integers(0, 3), FLOATS, TEXT, st.booleans(), max_size=90),
    st.sampled_from([summed, smallest, largest, counted]),
    st.booleans(),
    MEMORY,
)
def test_translated_reducers_give_identical_results(keys, values, reducer, sort_values, memory):
    compare_on(list(zip(keys * 300, values)), memory, reducer=reducer, SORT_VALUES=sort_values)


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
