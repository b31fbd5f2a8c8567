"""One line of progress that redraws itself, shown only on a terminal."""

import logging
import shutil
import time

from ..model.job import Job

log = logging.getLogger(__name__)

BAR_WIDTH = 20
ERASE_LINE = "\r\x1b[K"


class ProgressLine:
    """Draws a step's progress on stderr, and clears it before anything else is printed."""

    def __init__(self, job: Job, title: str) -> None:
        self._stream, self._title = job.stderr, title
        self._started = time.monotonic()
        self._is_drawn = False
        self.is_shown = self._stream.isatty() and not job.options.quiet

    def show(
        self, read_bytes: int, total_bytes: int, reduced: int, reducers: int, pieces: int
    ) -> None:
        # The total is an estimate where the input is compressed.
        share = min(read_bytes / total_bytes, 1) if total_bytes else 0
        bar = ("#" * int(share * BAR_WIDTH)).ljust(BAR_WIDTH, ".")
        seconds = time.monotonic() - self._started
        line = f"{self._title}  map [{bar}] {share:4.0%} {read_bytes / 1e6:,.0f} MB"
        line += f"  reduce {reduced}/{reducers}" if reducers else ""
        line += f"  {pieces} pieces" if pieces else ""
        self._write(ERASE_LINE + f"{line}  {seconds:.0f} s"[: shutil.get_terminal_size()[0] - 1])
        self._is_drawn = True

    def say(self, news: str) -> None:
        self.clear()
        log.info("  %s", news)

    def print(self, text: str) -> None:
        self.clear()
        self._write(text)

    def clear(self) -> None:
        if self._is_drawn:
            self._write(ERASE_LINE)
            self._is_drawn = False

    def _write(self, text: str) -> None:
        self._stream.write(text.encode(errors="replace"))
        self._stream.flush()
