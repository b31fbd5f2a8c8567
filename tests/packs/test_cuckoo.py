import mmap

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrhash.columns.keys import hashes as key_hashes
from mrhash.packs import cuckoo
from mrhash.packs.cuckoo import CuckooIndex


def keys_of(numbers):
    return pa.array([b"key%d" % number for number in numbers], pa.binary())


@given(st.integers(0, 300), st.sampled_from([1, 3, 40, 2**32]), st.integers(0, 10**6))
def test_keys_are_found_and_others_not_however_hashes_collide(count, hash_range, offset):
    keys = keys_of(range(2 * count))
    hashes = (key_hashes(keys).astype(np.int64) % hash_range).astype(np.uint32)
    index = CuckooIndex.build(hashes[:count], offset)
    assert index.probe(hashes, keys, keys[:count]).tolist() == [*range(count), *[-1] * count]


def test_the_table_is_about_95_percent_full():
    hashes = key_hashes(keys_of(range(300_000)))
    index = CuckooIndex.build(hashes[hashes % 3 == 1])  # as one partition's hashes are
    assert 0.94 < np.count_nonzero(index.tags) / len(index.tags) <= 0.95
    assert len(index.stash) <= cuckoo.LARGEST_STASH


def test_identical_hashes_do_not_make_it_grow_without_end():
    keys, hashes = keys_of(range(20_000)), np.full(20_000, 7, np.uint32)
    index = CuckooIndex.build(hashes)
    assert len(index.tags) < 1.3 * len(keys)
    assert index.probe(hashes, keys, keys).tolist() == list(range(len(keys)))


def test_it_is_probed_where_it_lies_in_a_mapped_file(tmp_path):
    keys = keys_of(range(1000))
    hashes = key_hashes(keys) % 100
    (tmp_path / "index").write_bytes(CuckooIndex.build(hashes, offset=5).to_bytes())
    with open(tmp_path / "index", "rb") as file:
        index = CuckooIndex.from_buffer(
            memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        )
    assert not index.tags.flags.owndata and len(index.stash)
    assert index.probe(hashes, keys, keys).tolist() == list(range(1000))


@pytest.mark.parametrize("offset", [0, 11])
def test_the_documented_arithmetic_finds_every_key(offset):
    """A reader written from docs/packs.md alone."""
    hashes = key_hashes(keys_of(range(500)))
    content = CuckooIndex.build(hashes, offset).to_bytes()

    def word(at):
        return int.from_bytes(content[at : at + 4], "little")

    buckets, stashed = word(0), word(8)
    stash = [word(16 + 16 * buckets + 8 * n) for n in range(stashed)]
    for number, hash_ in enumerate(hashes.tolist()):
        spread = hash_ * 0x9E3779B97F4A7C15 % 2**64
        tag = max(spread >> 24 & 255, 1)
        first = (((spread >> 32) * buckets >> 32) + word(4)) % buckets
        slots = [4 * b + n for b in (first, (tag * 0x5BD1E995 - first) % buckets) for n in range(4)]
        tagged = [slot for slot in slots if content[16 + 16 * buckets + 8 * stashed + slot] == tag]
        assert number in [word(16 + 4 * slot) for slot in tagged] + stash
