"""Whatever the bytes, a reader gives packs or a PackError, and sets little memory aside."""

import io
import random
import struct
import tracemalloc
from contextlib import suppress

import mmh3
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mrhash.errors import PackError
from mrhash.packs import framing
from mrhash.packs.cuckoo import CuckooIndex
from mrhash.packs.format import CHECKSUM_BYTES, HEADER, Pack

KEYS = pa.array([b"a", b"bb", b""])
ROWS = pa.table({"key": KEYS.dictionary_encode(), "value": [1, 2, None], "count": np.ones(3, int)})
PACK = Pack(0, 0, 0, ROWS, key_index=CuckooIndex.build(np.arange(3, dtype=np.uint32)))
CHECKED = PACK.to_bytes()[CHECKSUM_BYTES:]
EXTREMES = [b"\0\0\0\0", b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\1", b"\x80"]


def sealed(checked):
    """With a checksum that fits, as a faulty writer would give it."""
    return mmh3.mmh3_x64_128_digest(checked) + checked


def overwritten(content, at, new):
    return content[:at] + new + content[at + len(new) :]


def test_any_change_behind_a_good_checksum_gives_a_pack_or_an_error():
    chance, refused = random.Random(0), 0
    changed = [CHECKED[:end] for end in range(len(CHECKED))]
    for at in range(len(CHECKED)):
        changed += [overwritten(CHECKED, at, new) for new in (*EXTREMES, chance.randbytes(3))]
    for checked in changed:
        try:
            Pack.from_bytes(sealed(checked), "it")
        except PackError:
            refused += 1
    assert 0 < refused < len(changed)


@pytest.mark.parametrize(
    ("at", "number"),
    [(HEADER.size, 0), (HEADER.size, 3), (HEADER.size, 2**32 - 1), (HEADER.size + 8, 9)],
    ids=["no buckets", "buckets among the rows", "too many buckets", "a stash among the rows"],
)
def test_an_index_must_fit_its_own_bytes(at, number):
    with pytest.raises(PackError, match="it is damaged"):
        Pack.from_bytes(sealed(overwritten(CHECKED, at, struct.pack("<I", number))), "it")


def framed(write):
    write(stream := io.BytesIO(), PACK, 2)
    return stream.getvalue()


def changes_of(content):
    pieces = st.sampled_from(EXTREMES) | st.binary(max_size=6)
    places = st.integers(0, 40) | st.integers(0, len(content))
    return st.builds(overwritten, st.just(content), places, pieces) | st.binary()


@given(changes_of(framed(framing.write_record)))
@example(b"\x7f\xff\xff\xff")
@example(b"\0\0\0\1a\x7f\xff\xff\xff")
@example(b"\0\0\0\1\n\xff\xff\xff\xff")
def test_any_stream_gives_the_same_pack_or_an_error_in_little_memory(content):
    tracemalloc.start()
    try:
        packs = list(framing.read_records(io.BufferedReader(io.BytesIO(content))))
        assert [pack.rows for pack in packs] == [ROWS] * bool(content)
    except PackError as error:
        assert "\n" not in str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 2 * framing.READ_BYTES


@given(changes_of(framed(framing.write_line)))
def test_any_line_gives_the_same_pack_or_an_error(line):
    with suppress(PackError):
        assert framing.read_line(line, 1).rows == ROWS


def test_a_pack_is_read_in_pieces_and_refused_if_its_length_cannot_be_written(monkeypatch):
    monkeypatch.setattr(framing, "READ_BYTES", 7)
    (pack,) = framing.read_records(io.BytesIO(framed(framing.write_record)))
    assert pack.rows == ROWS
    monkeypatch.setattr(framing, "LARGEST_RECORD_BYTES", len(CHECKED))
    with pytest.raises(PackError, match="over 2 GB"):
        framed(framing.write_record)
