import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrhash.columns import order

KEYS = st.lists(
    st.tuples(
        st.sampled_from([0, 6, 7, 8, 14, 80]), st.lists(st.sampled_from(b"\0a\xff"), max_size=9)
    ).map(lambda parts: b"p" * parts[0] + bytes(parts[1]))
)


@given(KEYS, st.sampled_from([1, 4, 4096]), st.booleans())
def test_bytes_sort_as_in_python_and_ties_keep_their_order(keys, fewest, grouped):
    groups = [random.Random(row).randrange(3) * grouped for row in range(len(keys))]
    sliced = pa.array([b"before", *keys], pa.binary())[1:]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(order, "FEWEST_FOR_INTEGERS", fewest)
        found = order.by_bytes(sliced, np.array(groups, np.int32) if grouped else None)
    assert found.tolist() == sorted(range(len(keys)), key=lambda row: (groups[row], keys[row]))


@given(st.lists(KEYS | st.lists(st.text("ab", max_size=40).map(str.encode)), max_size=4))
def test_sorted_runs_merge_in_the_same_order(runs):
    keys = [key for run in runs for key in sorted(run)]
    found = order.by_bytes(pa.array([b"before", *keys], pa.binary())[1:])
    assert found.tolist() == sorted(range(len(keys)), key=keys.__getitem__)


@given(st.lists(st.integers(0, 2**31 - 1) | st.integers(0, 3)))
def test_numbers_sort_stably(numbers):
    found = order.by_number(np.array(numbers, np.int32))
    assert found.tolist() == sorted(range(len(numbers)), key=numbers.__getitem__)
