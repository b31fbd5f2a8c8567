from decimal import Decimal

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from mrhash.columns.rows import make_rows
from mrhash.streaming import keyfields, keyspec
from mrhash.streaming.lines import KeyRule, Spans


def in_order(keys, options):
    texts = keyfields.sortable(pa.array(keys, pa.binary()), keyspec.parse(options), b",").sort()
    return keyfields.restored(make_rows(texts, texts))["key"].to_pylist()


NUMBERS = st.decimals(-(10**30), 10**30, places=3).map(lambda n: f"{n.normalize() + 0:f}".encode())


@given(
    st.lists(
        st.tuples(NUMBERS, st.binary(min_size=1, max_size=3).filter(lambda b: b"\n" not in b)),
        min_size=1,
    )
)
def test_numbers_fall_and_then_bytes_rise(pairs):
    expected = sorted(pairs, key=lambda pair: (Decimal(pair[0].decode()).copy_negate(), pair[1]))
    assert in_order(list(map(b",".join, pairs)), "-k1,1nr -k2") == list(map(b",".join, expected))


def test_a_key_without_the_field_comes_first_and_equal_numbers_tie():
    keys = [b"e,2", b"b,1.5", b"a,1.50", b"c,1.5x", b"none"]
    assert in_order(keys, "-k2,2n") == [b"none", b"a,1.50", b"b,1.5", b"c,1.5x", b"e,2"]


def test_digits_after_the_fraction_count_too():
    keys = [b"10.0.0.1,1", b"10.0.0.1,3", b"10.0.0.2,2", b"10.0.0.2,4"]
    assert in_order(keys[::-1], "-k1,1n -k2,2n") == keys


@given(
    st.lists(st.text("a:", max_size=8), min_size=1),
    st.sampled_from([":", "::", "a:"]),
    st.integers(1, 3),
)
def test_a_line_is_parted_at_its_nth_separator(lines, separator, fields):
    block = "".join(f"{line}\n" for line in lines).encode()
    keys, values = KeyRule(separator.encode(), fields).split(Spans.of_lines(block))
    parts = [line.split(separator, fields) for line in lines]
    assert [key.decode() for key in keys.to_pylist()] == [separator.join(p[:fields]) for p in parts]
    assert [value.decode() for value in values.to_pylist()] == ["".join(p[fields:]) for p in parts]
