"""A mapper's input as one stream of blocks, which knows how much of itself is left."""

from collections import deque
from collections.abc import Callable, Iterator

from ...io.compression import is_compressed
from ...io.reading import gathered
from ..hooks import TaskProgress
from ..ports import InputSource, Port

# The length of a compressed file's text is known only at its end, so a task reads this far ahead.
LOOKAHEAD_BYTES = 4 << 20


class BlockFeed:
    """Passes on the blocks of all a mapper's files, and counts them."""

    def __init__(
        self, port: Port, blocks_of: Callable[[InputSource], Iterator[bytes]], spans_files: bool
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

    def progress(self, lines_done: int) -> TaskProgress:
        """Measure the task's progress, given the lines that it has done of the current block."""
        while is_compressed(self.name) and sum(map(len, self._ahead)) < LOOKAHEAD_BYTES:
            if (block := next(self._blocks, None)) is None:
                break
            self._ahead.append(block)
        done = len(self.block) * lines_done / max(self.block.count(b"\n"), 1) if lines_done else 0
        left = len(self.block) - done + sum(map(len, self._ahead)) + self._port.unread_bytes()
        return TaskProgress(self._done + done, max(left, 0), is_compressed=is_compressed(self.name))

    def remainder(self, lines_done: int) -> Iterator[tuple[bytes, str]]:
        """Yield the blocks that are still to be mapped, each with the name of its file."""
        yield b"".join(self.block.split(b"\n", lines_done)[lines_done:]), self.name
        yield from ((block, self.name) for block in self._stream)
