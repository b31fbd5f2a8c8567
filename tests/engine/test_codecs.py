import io
import json
from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mrjob.protocol import BytesValueProtocol, StandardJSONProtocol, TextValueProtocol

from mrhash.engine.collect import Collector, LineWriter
from mrhash.engine.encode.codecs import codec_for
from mrhash.errors import EncodingError, MRHashError
from tests.strategies import FLOATS, INTEGERS, JSON, SCALARS, TEXT, stretches

ITEMS = stretches(
    TEXT, INTEGERS, FLOATS, JSON, st.tuples(TEXT, INTEGERS), st.lists(SCALARS, max_size=3)
)


def codec_of(protocol_class):
    protocol = protocol_class()
    return codec_for(protocol.read, protocol.write)(protocol.read, protocol.write)


def collected(fill):
    stream = io.BytesIO()
    collector = Collector(LineWriter(codec_of(StandardJSONProtocol), stream))
    fill(collector)
    collector.finish()
    return stream.getvalue()


@given(ITEMS, ITEMS)
def test_columns_are_written_and_read_as_mrjob_would(keys, values):
    pairs, stock = list(zip(keys, values)), StandardJSONProtocol()
    block = collected(lambda collector: collector.add_pairs(pairs))
    assert block == b"".join(stock.write(*pair) + b"\n" for pair in pairs)
    read = list(codec_of(StandardJSONProtocol).read_block(block))
    assert repr(read) == repr([stock.read(line) for line in block.splitlines()])


def test_counting_survives_a_change_of_value_or_key_at_any_point():
    for odd_one in (("w", 2), ("w", True), ("w", 1.0), (("w",), 1), (7, 1)):
        for at in (15, 16, 17, 79, 80, 81, 200):
            pairs = [(f"w{number}", 1) for number in range(400)]
            pairs[at] = odd_one
            expected = "".join(f"{json.dumps(k)}\t{json.dumps(v)}\n" for k, v in pairs).encode()
            assert collected(lambda collector, pairs=pairs: collector.add_pairs(pairs)) == expected


@given(st.lists(st.sampled_from([b"a", b"\r", b"\n", b"\xe9", "é\u2028\f".encode()]), min_size=1))
def test_raw_lines_are_read_as_mrjob_would(pieces):
    block = b"".join(pieces)
    for protocol in (TextValueProtocol, BytesValueProtocol):
        expected = [protocol().read(line.rstrip(b"\r\n")) for line in io.BytesIO(block)]
        assert list(codec_of(protocol).read_block(block)) == expected


@pytest.mark.parametrize(
    "line", [b'"a"\t1,2\n', b'"a"\t\n', b"no tab\n", b'"a"\t0x10\n', b'"a"\t01\n']
)
def test_a_line_that_is_not_json_is_refused(line):
    with pytest.raises(ValueError):
        list(codec_of(StandardJSONProtocol).read_block(b'"z"\t1\n' + line))


@pytest.mark.parametrize(
    ("value", "named"),
    [({1}, "set"), (b"x", "bytes"), ((1, b"x"), "bytes"), ([{1}], "set"), ([date.min], "date")],
)
def test_a_value_that_cannot_be_encoded_names_its_key_and_type(value, named):
    pairs = [("fine", (1, 2))] * 500 + [("culprit", value)]
    with pytest.raises(EncodingError, match=f"key 'culprit'.*{named}"):
        collected(lambda collector: collector.add_pairs(pairs))


@pytest.mark.parametrize(
    ("keys", "values", "expected"),
    [
        (pa.array(["a", "é"]), np.array([1, 2], np.uint8), '"a"\t1\n"\\u00e9"\t2\n'),
        (pa.array(["a", None]), 0, '"a"\t0\nnull\t0\n'),
        (
            pa.array(["a"]).dictionary_encode(),
            np.array([2**64 - 1], np.uint64),
            f'"a"\t{2**64 - 1}\n',
        ),
        (pa.chunked_array([[1], [2]]), [1, 2.5], "1\t1\n2\t2.5\n"),
        (np.array(["a", "b"]), np.array([np.nan, -0.0]), '"a"\tNaN\n"b"\t-0.0\n'),
        ("all", pa.array([[1], []]), '"all"\t[1]\n"all"\t[]\n'),
        (7, pa.array([True]), "7\ttrue\n"),
        (pa.array(["a"], pa.large_string()), pa.array([0.5], pa.float32()), '"a"\t0.5\n'),
        (pa.array([], pa.string()), 1, ""),
    ],
)
def test_what_a_batch_mapper_may_yield(keys, values, expected):
    assert collected(lambda collector: collector.add_arrays(keys, values)).decode() == expected


def test_a_batch_of_unequal_lengths_is_refused():
    with pytest.raises(MRHashError, match="2 keys and 1 values"):
        collected(lambda collector: collector.add_arrays(pa.array([1, 2]), pa.array([1])))
