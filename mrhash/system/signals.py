"""The signals that end a launcher, which must first stop what it has started."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def _handling(endings: Iterable[int], handler: Callable[[int, Any], Any]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    earlier = {ending: signal.signal(ending, handler) for ending in endings if is_main}
    try:
        yield
    finally:
        for ending, its_handler in earlier.items():
            signal.signal(ending, its_handler)


def heeded_endings() -> list[signal.Signals]:
    """Those that this process was not told to ignore, as by `nohup`."""
    return [ending for ending in ENDINGS if signal.getsignal(ending) != signal.SIG_IGN]


def ending_by_exit() -> AbstractContextManager[None]:
    """Let `kill` or a lost terminal unwind the process, as Ctrl-C usually does."""
    unhandled = [ending for ending in ENDINGS if signal.getsignal(ending) == signal.SIG_DFL]
    return _handling(unhandled, lambda number, _: sys.exit(128 + number))


@contextmanager
def deferred_endings() -> Iterator[None]:
    """Finish something before acting on any of them."""
    received: list[int] = []
    try:
        with _handling(heeded_endings(), lambda number, _: received.append(number)):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])
