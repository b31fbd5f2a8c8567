"""A pack's bytes: a checksum, a header, perhaps an index, and Arrow rows. See docs/packs.md."""

import io
import struct
from typing import NamedTuple

import mmh3
import pyarrow as pa

from ..errors import PackError
from .cuckoo import CuckooIndex

MAGIC = b"MRHP"
VERSION = 2
CHECKSUM_BYTES = 16
HEADER = struct.Struct("<4sHHIIII")


class Pack(NamedTuple):
    """Holds some rows that one mapper sends to one reducer."""

    partition: int
    mapper: int
    sequence: int  # counts this mapper's packs, over all partitions
    rows: pa.Table
    priority: int = 0  # the table that the rows belong to: 0 is the primary one
    key_index: CuckooIndex | None = None  # if the reducer may probe the keys where they lie

    def to_bytes(self) -> bytes:
        fields = (self.priority, self.partition, self.mapper, self.sequence)
        index = self.key_index.to_bytes() if self.key_index else b""
        sink = io.BytesIO()  # which hands over its bytes without a copy
        sink.write(bytes(CHECKSUM_BYTES) + HEADER.pack(MAGIC, VERSION, *fields, len(index)) + index)
        with pa.ipc.new_stream(sink, self.rows.schema) as writer:
            writer.write_table(self.rows)
        with sink.getbuffer() as content:
            content[:CHECKSUM_BYTES] = mmh3.mmh3_x64_128_digest(content[CHECKSUM_BYTES:])
        return sink.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> Pack:
        """Check and open a pack, whose rows then point into `content`. `name` is for errors."""
        checked = memoryview(content)[CHECKSUM_BYTES:]
        checksum = mmh3.mmh3_x64_128_digest(checked)
        if len(checked) < HEADER.size or checksum != content[:CHECKSUM_BYTES]:
            raise damaged(name, "its checksum does not match")
        magic, version, priority, partition, mapper, sequence, indexed = HEADER.unpack_from(checked)
        if (magic, version) != (MAGIC, VERSION):
            raise PackError(
                f"{name} has format {version} and this reducer reads format {VERSION}: "
                "run the same release of mrhash in every task"
            )
        body = checked[HEADER.size :]
        try:
            rows = pa.ipc.open_stream(pa.py_buffer(body[indexed:])).read_all()
            rows.validate()
            index = CuckooIndex.from_buffer(body[:indexed]) if indexed else None
        except (pa.ArrowException, OSError, ValueError, struct.error) as error:
            if isinstance(error, MemoryError):
                raise
            raise damaged(name, f"it cannot be read ({error})") from None
        if index and not len(index.tags):
            raise damaged(name, "its index has no buckets")
        return cls(partition, mapper, sequence, rows, priority, index)


def damaged(name: str, reason: str) -> PackError:
    """Return the error for a pack that was changed on its way."""
    return PackError(
        f"{name} is damaged: {reason}. Something between the mapper and the reducer changed it"
    )
