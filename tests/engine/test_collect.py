import io
import pickle

import numpy as np
import pyarrow as pa
import pytest
from mrjob.protocol import PickleProtocol, StandardJSONProtocol

from mrhash import MRJob, MRStep, batches, folds, testing
from mrhash.columns import arrays
from mrhash.columns.rows import make_rows
from mrhash.engine.collect import Collector, LineWriter
from mrhash.engine.encode.codecs import codec_for
from mrhash.engine.ports import LinePort
from mrhash.errors import PackError
from mrhash.packs import framing
from mrhash.packs.format import Pack
from mrhash.protocol import RawKeyProtocol
from tests.helpers import run_class
from tests.test_folds import fold_pairs


def collector_for(protocol, stream):
    protocol = protocol()
    return Collector(LineWriter(codec_for(protocol.write)(protocol.read, protocol.write), stream))


@pytest.mark.parametrize("side", [1, -1])
def test_a_circular_item_is_refused_and_forgotten(side):
    ring = ["x" * 100]
    ring.append((ring,))
    with pytest.raises(ValueError, match="Circular reference"):
        collector_for(StandardJSONProtocol, io.BytesIO()).add_pairs([(1, ring)[::side]])
    ring[:] = [7]
    collector = collector_for(StandardJSONProtocol, stream := io.BytesIO())
    collector.add_pairs([(ring, [ring, ring])])
    collector.finish()
    assert stream.getvalue() == b"[7]\t[[7], [7]]\n"


def test_folds_take_a_frozendict_as_they_take_a_dict():
    values = [frozendict(a=[1]), {"a": [1]}, frozendict(a=[2])]
    assert testing.check_fold(folds.Distinct, values) == [("key", [{"a": [1]}, {"a": [2]}])]

    class Rough(folds.Count):
        def merge(self, other):
            self.count += other.count + 1e-12

        def write(self, key):
            yield key, frozendict(count=float(self.count))

    testing.check_fold(Rough, range(9))

    def mapper(self, _, pair):
        for value in values * 3:
            yield frozendict(k=1), value

    for protocol in (StandardJSONProtocol, PickleProtocol):
        found, _ = fold_pairs(folds.Distinct, [0], mapper=mapper, INTERNAL_PROTOCOL=protocol)
        assert found == [({"k": 1}, [{"a": [1]}, {"a": [2]}])]


@pytest.mark.parametrize("protocol", [StandardJSONProtocol, PickleProtocol])
@pytest.mark.parametrize("shape", [lambda s: (s, 1), lambda s: ("k", s), lambda s: ([s], [s])])
def test_records_that_suddenly_grow_are_passed_on_at_once(protocol, shape):
    stream, large = io.BytesIO(), "x" * 1_000_000

    def pairs():
        yield from [shape("x")] * 30_000
        for number in range(8):
            assert stream.tell() >= (number - 3) * len(large)
            yield from (shape(large), shape("x"))

    collector_for(protocol, stream).add_pairs(pairs())


def strings_over(buffer):
    return arrays.from_offsets(np.array([0, len(buffer)]), buffer).view(pa.string())


COLUMNS = {
    "string": strings_over,
    "large": lambda buffer: strings_over(buffer).cast(pa.large_string()),
    "view": lambda buffer: batches.views(buffer, np.array([0]), np.array([len(buffer)])).view(
        pa.string_view()
    ),
    "dictionary": lambda buffer: pa.DictionaryArray.from_arrays([0], strings_over(buffer)),
    "chunked": lambda buffer: pa.chunked_array([strings_over(buffer)]),
}


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("protocol", [StandardJSONProtocol, RawKeyProtocol])
@pytest.mark.parametrize(("hook", "has_values"), [("mapper_batch", True), ("mapper_split", False)])
def test_a_batch_mapper_may_refill_and_resize_its_buffer(kind, protocol, hook, has_values):
    words, column = [b"a" * 20, b"b" * 20, b"c" * 30], COLUMNS[kind]

    def mapper(*_):
        buffer = bytearray()
        for word in words:
            buffer[:] = word
            yield column(buffer), column(buffer) if has_values else 1

    class Job(MRJob):
        INTERNAL_PROTOCOL, OUTPUT_PROTOCOL = protocol, RawKeyProtocol

        def steps(self):
            return [MRStep(fold=folds.Max, **{hook: mapper})]

    expected = [word + (b'\t"%b"' % word if has_values else b"\t1") for word in words]
    assert run_class(Job, b"x\n").lines == expected


def test_a_line_that_poses_as_a_pack_is_never_unpickled():
    rows = make_rows(pa.array([b'"k"']), pa.nulls(1, pa.binary()))
    rows = rows.append_column("state", pa.array([pickle.dumps(("k", {"total": 5}))]))
    framing.write_line(line := io.BytesIO(), Pack(0, 0, 0, rows), 1)
    port = LinePort(io.BytesIO(line.getvalue()), io.BytesIO(), StandardJSONProtocol().read)
    with pytest.raises(PackError, match="pickled folds"):
        list(port.receive())
