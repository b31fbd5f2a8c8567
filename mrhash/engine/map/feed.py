"""A mapper's input as one stream of blocks, which knows how much of itself is left."""

import os
from collections import deque
from collections.abc import Callable, Iterator

from ...io.reading import gathered, is_compressed
from ...skew.pace import Progress
from ..ports import Port, Source

# An archive's length is not known until its end has been seen, so a long task looks this far ahead.
LOOKAHEAD_BYTES = 4 << 20
# What a piece must be told, for its mapper to see what the straggler's would have.
VARIABLES = [
    f"{prefix}map_input_{name}"
    for prefix in ("mapreduce_", "")
    for name in ("file", "start", "length")
]
NAME = "mrhash_input_name"


class Feed:
    def __init__(
        self, port: Port, blocks_of: Callable[[Source], Iterator[bytes]], spans_files: bool
    ) -> None:
        self.name, self.block = "its input", b""
        self._port, self._blocks_of = port, blocks_of
        self._done = 0
        self._ahead: deque[bytes] = deque()
        self._blocks: Iterator[bytes] = iter(())
        self._stream = self._counted(gathered(self._read()) if spans_files else self._read())

    def __iter__(self) -> Iterator[bytes]:
        return self._stream

    def __str__(self) -> str:
        return f"reading {self.name}"

    def _read(self) -> Iterator[bytes]:
        for source in self._port.sources():
            self.name, self._blocks = source.name, self._blocks_of(source)
            while (
                block := self._ahead.popleft() if self._ahead else next(self._blocks, None)
            ) is not None:
                yield block

    def _counted(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        for block in blocks:
            self._done, self.block = self._done + len(self.block), block
            yield block

    def progress(self, lines_done: int) -> Progress:
        """`lines_done` is of the current block."""
        while is_compressed(self.name) and sum(map(len, self._ahead)) < LOOKAHEAD_BYTES:
            if (block := next(self._blocks, None)) is None:
                break
            self._ahead.append(block)
        done = len(self.block) * lines_done / max(self.block.count(b"\n"), 1) if lines_done else 0
        left = len(self.block) - done + sum(map(len, self._ahead)) + self._port.unread_bytes()
        return Progress(self._done + done, max(left, 0), is_packed=is_compressed(self.name))

    def remainder(self, lines_done: int) -> Iterator[tuple[bytes, dict[str, str]]]:
        """The rest, each block with the variables that say where it is from."""
        yield b"".join(self.block.split(b"\n", lines_done)[lines_done:]), self._about()
        yield from ((block, self._about()) for block in self._stream)

    def _about(self) -> dict[str, str]:
        return {
            NAME: self.name,
            **{name: os.environ[name] for name in VARIABLES if name in os.environ},
        }
