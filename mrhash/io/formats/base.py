"""The `Format` interface, and the table from which a job's input protocol picks one."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import pyarrow as pa


class Format(Protocol):
    """Turns the bytes of a split into batches, and columns back into bytes."""

    def blocks(self, chunks: Iterator[bytes], name: str, starts_file: bool) -> Iterator[bytes]:
        """Yield a split's bytes in blocks that can each be read alone.

        The engine may join two blocks, or cut one after any newline to share it among tasks.
        """

    def batch(self, block: bytes) -> pa.Array:
        """Return the array that `mapper_batch` is called with for one block."""

    def to_bytes(self, columns: Iterable[pa.Array | bytes]) -> memoryview:
        """Return the records that these columns make up. Plain bytes stand for every row."""


# The entry for None serves every protocol that has no format of its own.
FORMATS: dict[type | None, Format] = {}


def chosen_by[F: Format](protocol: type | None) -> Callable[[type[F]], type[F]]:
    """Return a class decorator that makes a format the one for jobs with this input protocol."""

    def register(format_class: type[F]) -> type[F]:
        FORMATS[protocol] = format_class()
        return format_class

    return register


def format_for(protocol: type | None) -> Format:
    """Return the format for a job's input protocol."""
    return FORMATS.get(protocol, FORMATS[None])
