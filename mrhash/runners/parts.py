"""Reading a job's parts back, as one stream."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..columns import arrays, order
from ..columns.rows import field_bounds
from ..engine.combine import spill
from ..engine.encode.codecs import Codec, codec_for
from ..io import local_files, reading
from ..model.job import Job
from ..model.split import Split
from ..model.traits import traits


def read(folder: str, job: Job, merge: bool) -> Iterator[bytes]:
    """Yield the parts one after another. With `merge`, sorted parts are merged in key order."""
    paths = local_files.parts(folder)
    header = traits(job).part_header()
    if merge and len(paths) > 1 and not header:
        protocol = job.output_protocol()
        codec = codec_for(protocol.write)(protocol.read, protocol.write)
        if codec.columnar and all(_is_sorted(path, codec) for path in paths):
            runs = [_keyed_lines(path, codec) for path in paths]
            for rows in spill.merge(runs, codec, by_value=False):
                yield arrays.joined(arrays.whole(rows["value"])).tobytes()
            return
    for number, path in enumerate(paths):
        if number:
            yield b""  # how mrjob marks the end of a file
        skipped = len(header) if number else 0
        for chunk in reading.read_split(Split(path)):
            yield from filter(None, [chunk[skipped:]])
            skipped = max(skipped - len(chunk), 0)


def _keyed_lines(path: str, codec: Codec) -> Iterator[pa.Table]:
    for block in reading.blocks(reading.read_split(Split(path)), path):
        block += b"" if block.endswith(b"\n") else b"\n"
        starts, key_ends, _ = field_bounds(block, codec.key_ends_at_last_tab)
        keys = arrays.cut(block, arrays.interleave(starts, key_ends))
        lines = arrays.from_offsets(np.append(starts, len(block)), block)
        yield pa.table({"key": keys, "value": lines})


def _is_sorted(path: str, codec: Codec) -> bool:
    last = b""
    for rows in _keyed_lines(path, codec):
        keys = arrays.whole(rows["key"])
        if keys[0].as_py() < last or order.descents(keys):
            return False
        last = keys[-1].as_py()
    return True
