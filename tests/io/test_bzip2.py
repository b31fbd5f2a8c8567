import bz2
import random

import pytest

from mrhash.errors import FileError
from mrhash.io import bzip2

NOISE = random.Random(0).randbytes(1_700_000)
BLOCKS = bz2.compress(NOISE, compresslevel=1)  # of 100 KB each, which start at any bit
SMALL = bz2.compress(b"one") + bz2.compress(b"") + bz2.compress(b"two")


def check(content, size=1 << 16):
    bzip2.check((content[at : at + size] for at in range(0, len(content), size)), "a.bz2")


def test_whole_files_pass_however_they_are_read():
    for content in (b"", BLOCKS, SMALL + BLOCKS + SMALL):
        check(content, size=4099)
    for size in range(1, 30):
        check(SMALL, size)
    for length in range(200):  # the end mark falls at every bit
        check(bz2.compress(NOISE[:length]))


def test_a_cut_is_noticed_unless_it_is_between_streams():
    for end in range(1, len(SMALL)):
        if SMALL[end : end + 4] != b"BZh9":
            with pytest.raises(FileError, match=r"a\.bz2: it is truncated or damaged"):
                check(SMALL[:end])


def test_a_damaged_mark_is_noticed_wherever_it_is():
    content = SMALL + BLOCKS
    marks = list(bzip2._marks([content]))
    assert len(marks) == 5 + 18 + 1
    for bit, _, _ in marks:
        damaged = bytearray(content)
        damaged[bit // 8 + 2] ^= 4
        with pytest.raises(FileError):
            check(bytes(damaged))


@pytest.mark.parametrize("content", [b"plain text", SMALL + b"more", b"x" + SMALL])
def test_anything_else_in_the_file_is_refused(content):
    with pytest.raises(FileError):
        check(content)
