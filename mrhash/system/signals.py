"""The signals that end a launcher, which must first stop what it has started."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def _handling(
    endings: Iterable[int], handler: Callable[[int, FrameType | None], object]
) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    earlier = {ending: signal.signal(ending, handler) for ending in endings if is_main}
    try:
        yield
    finally:
        for ending, its_handler in earlier.items():
            signal.signal(ending, its_handler)


def heeded_endings() -> list[signal.Signals]:
    """Return the ending signals that this process does not ignore, as it would under `nohup`."""
    return [ending for ending in ENDINGS if signal.getsignal(ending) != signal.SIG_IGN]


def ending_by_exit() -> AbstractContextManager[None]:
    """Let `kill` or a lost terminal unwind the process, as Ctrl-C usually does."""
    unhandled = [ending for ending in ENDINGS if signal.getsignal(ending) == signal.SIG_DFL]
    return _handling(unhandled, lambda number, _: sys.exit(128 + number))


@contextmanager
def deferred_endings() -> Iterator[None]:
    """Hold back any ending signal until the block has finished."""
    received: list[int] = []
    try:
        with _handling(heeded_endings(), lambda number, _: received.append(number)):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])
