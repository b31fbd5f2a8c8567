import struct

import mmh3
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrhash.columns import keys as packed_keys

GOLDEN = 0x9E3779B97F4A7C15
# Lengths on both sides of each window's, and keys that differ only in trailing zeros.
STEMS = st.lists(st.sampled_from([0, 10, 26, 58, 200]), min_size=1, max_size=2)
TAILS = st.lists(st.sampled_from(b"\0a\xff"), max_size=4).map(bytes)
KEYS = STEMS.flatmap(
    lambda stems: st.lists(
        st.builds(lambda n, tail: b"p" * n + tail, st.sampled_from(stems), TAILS)
    )
)


def sliced(keys):
    return pa.array([b"before", *keys], pa.binary())[1:]


def documented_hash(key):
    if len(key) > 60:
        return mmh3.hash(key, signed=False)
    words = struct.unpack("<8Q", struct.pack("<I60s", len(key), key))
    return stir(sum(stir(word) * GOLDEN ** (at + 1) for at, word in enumerate(words))) % 2**32


def stir(word):
    word = word * GOLDEN % 2**64
    return word ^ word >> 32


@pytest.mark.parametrize("kind", [pa.string(), pa.large_binary(), pa.binary_view()])
def test_every_type_of_text_hashes_alike(kind):
    keys = [b"ab", b"c" * 61, b"ab"]
    found = packed_keys.hashes(pa.array(keys, pa.binary()).cast(kind))
    assert found.tolist() == list(map(documented_hash, keys))


@given(KEYS)
def test_a_keys_hash_is_the_documented_one_whatever_it_comes_with(keys):
    assert packed_keys.hashes(sliced(keys)).tolist() == list(map(documented_hash, keys))


@pytest.mark.parametrize(
    "form", ["{0}", "{0:016}", "user-{0:x}@example.org", "{0:<40}.", "abcd{1:04}{1:04}{2:04}{2:04}"]
)
def test_similar_keys_share_hashes_no_more_than_random_ones_do(form):
    found = packed_keys.hashes(pa.array(form.format(n, *divmod(n, 500)) for n in range(200_000)))
    assert len(found) - len(np.unique(found)) < 20  # 5 are to be expected
    for part in (found % 64, found >> 26):
        assert np.bincount(part).max() < 1.1 * len(found) / 64


@given(KEYS, st.sampled_from([1, 3, 1000]), st.sampled_from([0, 0.85]))
def test_numbering_gives_each_key_one_number(keys, batch_rows, share):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed_keys, "FEWEST_FOR_WINDOWS", 1)
        patch.setattr(packed_keys, "BATCH_ROWS", batch_rows)
        patch.setattr(packed_keys, "LEAST_FITTING_SHARE", share)
        distinct, numbers = packed_keys.number(sliced(keys))
    assert sorted(distinct.to_pylist()) == sorted(set(keys))
    assert distinct.take(numbers).to_pylist() == keys
