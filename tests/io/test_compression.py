"""Every codec gives back what was written, and refuses a file that is cut short."""

import bz2
import gzip
import io
import lzma
import random
import tarfile
import zlib
from compression import zstd
from functools import partial
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import orc, parquet

from mrhash.errors import FileError
from mrhash.io import compression, reading
from mrhash.model.split import Split
from mrhash.runners import parts
from mrhash.runners.cluster import staging
from tests.helpers import cli


def hadoop_block(codec, text):
    """Frame text as Hadoop frames one long write: as a block of several pieces."""
    pieces = (
        pa.compress(text[at : at + 218_422], codec, asbytes=True)
        for at in range(0, len(text), 218_422)
    )
    return len(text).to_bytes(4) + b"".join(len(piece).to_bytes(4) + piece for piece in pieces)


WRITERS = {
    "a.gz": gzip.compress,
    "a.deflate": zlib.compress,
    "a.bz2": bz2.compress,
    "a.xz": partial(lzma.compress, preset=0),
    "a.zst": zstd.compress,
    "a.snappy": partial(hadoop_block, "snappy"),
    "a.lz4": partial(hadoop_block, "lz4_raw"),
    "frame.lz4": partial(pa.compress, codec="lz4", asbytes=True),
}
codecs = pytest.mark.parametrize("name", WRITERS)


def decoded(stored, name):
    return b"".join(compression.decode(io.BytesIO(stored), name))


@codecs
def test_every_member_is_read(name):
    texts = [b"first\n", b"", random.Random(0).randbytes(200_000) + b"ab" * 400_000, b"z"]
    stored = b"".join(map(WRITERS[name], texts))
    assert decoded(stored, name) == b"".join(texts)
    assert next(compression.decode(io.BytesIO(stored), name))[:4] == b"firs"
    assert decoded(b"", name) == b""


@codecs
def test_a_file_cut_anywhere_or_followed_by_rubbish_is_named(name):
    member = WRITERS[name](b"some words\n" * 9)
    for tail in [*(member[:end] for end in range(1, len(member))), b"rubbish, and more of it"]:
        if tail.strip(b"\0") or len(tail) % 4:
            with pytest.raises(FileError, match=f"{name}: it is truncated or damaged"):
                decoded(member + tail, name)


def test_compressed_parts_are_printed_with_one_header(monkeypatch):
    Path("out").mkdir()
    for name, write in WRITERS.items():
        Path("out", name).write_bytes(write(b"head\nrow\n"))
    monkeypatch.setattr(parts, "traits", lambda job: job)
    job = type("Job", (), {"part_header": lambda: b"head\n"})
    assert b"".join(parts.read("out", job, False)) == b"head\n" + b"row\n" * len(WRITERS)


def test_word_count_reads_every_codec():
    for name, write in WRITERS.items():
        Path(name).write_bytes(write(b"x y\nx"))
    assert cli("wordcount", *WRITERS).stdout == b"x\t16\ny\t8\n"


def write_tar(table, path):
    Path(path).write_bytes(tarfile.TarInfo("words.txt").tobuf())


@pytest.mark.parametrize(
    ("write", "kind"),
    [
        (parquet.write_table, "Parquet"),
        (orc.write_table, "ORC"),
        (partial(orc.write_table, compression="zlib"), "ORC"),
        (write_tar, "tar"),
    ],
)
def test_a_container_is_refused(write, kind):
    write(pa.table({"word": ["a", "b"]}), "data")
    with pytest.raises(FileError, match=f"data is an? {kind}"):
        list(reading.as_utf8_file(reading.read_split(Split("data")), "data"))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_wide_text_without_a_byte_order_mark_is_refused(encoding):
    with pytest.raises(FileError, match="is UTF-16 or UTF-32"):
        reading.check_start("id,name\n".encode(encoding), "text")


@pytest.mark.parametrize(
    ("name", "stored", "said"),
    [
        ("a.xz", lzma.compress(b"a"), "Hadoop cannot read a.xz"),
        ("a.lz4", WRITERS["frame.lz4"](b"a"), "Hadoop cannot read the `lz4` command's"),
        ("a.snappy", WRITERS["a.snappy"](b"some words")[:-1], "a.snappy: it is truncated"),
    ],
)
def test_what_hadoop_would_misread_is_refused(name, stored, said):
    Path(name).write_bytes(stored)
    with pytest.raises(FileError, match=said):
        staging.check_whole(name)


@pytest.mark.parametrize("text", [b"ORC\nELF\n", b"SEQ\tID\n", b"PAR1,PAR2\n", b"ustar " * 99])
def test_text_that_starts_like_a_container_is_read(text):
    reading.check_start(text, "text")


COMMAND_JOB = """
from mrjob.job import MRJob
class Job(MRJob):
    def mapper_cmd(self):
        return "cat"
if __name__ == "__main__":
    Job.run()
"""


def test_a_step_that_runs_the_stock_way_reads_every_codec():
    for name, write in WRITERS.items():
        Path(name).write_bytes(write(b"x\n") * 2)
    Path("job.py").write_text(COMMAND_JOB)
    assert cli("run", "job.py", "-r", "local", *WRITERS).stdout == b"x\n" * 2 * len(WRITERS)
