"""Copying standard input and other pipes to files, so that tasks can read them."""

import hashlib
import io
import logging
import os
import shutil
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from queue import SimpleQueue

from ..model.record import ComparisonSide

log = logging.getLogger(__name__)


def is_pipe(path: str) -> bool:
    """Return whether a path can be read only once, or only by this process."""
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    # The kernel makes these files up as they are read, so their sizes mean nothing.
    is_special = is_special or (path.startswith(("/proc/", "/sys/")) and os.path.isfile(path))
    return path == "-" or is_special or path.startswith(("/dev/stdin", "/dev/fd/"))


def copy_pipe(pipe: str, stdin: Iterable[bytes], folder: str) -> str:
    """Copy a pipe to a file, once, and return its path. Both sides of a comparison share it."""
    side = ComparisonSide.current()
    digest = hashlib.sha256(os.fsencode(pipe)).hexdigest()[:12]
    name = "STDIN" if pipe == "-" else f"pipe-{digest}-{os.path.basename(pipe)[-100:]}"
    path = os.path.join(side.folder if side else folder, name)
    if not os.path.exists(path):
        log.info("reading from %s", "STDIN" if pipe == "-" else pipe)
        with open(path, "wb") as copy, ExitStack() as stack:
            source = stdin if pipe == "-" else stack.enter_context(open(pipe, "rb"))
            if isinstance(source, io.Reader):  # type: ignore[misc]
                shutil.copyfileobj(source, copy)
            else:  # a test may pass a list of lines
                copy.writelines(line.removesuffix(b"\n") + b"\n" for line in source)
    return path


def copy_pipes(paths: list[str], stdin: Iterable[bytes], folder: str) -> list[str]:
    """Return the paths, with each pipe replaced by a file of its content.

    The pipes are read at the same time, since one process such as `tee` may be writing them all.
    """
    pipes = dict.fromkeys(filter(is_pipe, paths))
    if len(pipes) < 2:
        return [copy_pipe(path, stdin, folder) if path in pipes else path for path in paths]
    results: SimpleQueue[dict[str, str] | Exception] = SimpleQueue()

    def copy(pipe: str) -> None:
        try:
            results.put({pipe: copy_pipe(pipe, stdin, folder)})
        except Exception as error:
            results.put(error)

    # They are daemons, so that a pipe that nobody writes cannot keep a failed launcher alive.
    threads = [threading.Thread(target=copy, args=[pipe], daemon=True) for pipe in pipes]
    for thread in threads:
        thread.start()
    copies: dict[str, str] = {}
    for _ in pipes:
        if isinstance(result := results.get(), Exception):
            raise result
        copies |= result
    for thread in threads:
        thread.join()
    return [copies.get(path, path) for path in paths]
