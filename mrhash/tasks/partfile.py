"""Writing a task's part of the output past Hadoop Streaming, and so byte for byte.

Streaming splits what a task prints at every CR, adds tabs, and spends longer on each line than a
join does. A file in the attempt's work folder avoids all that, and Hadoop commits it just the same.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from ..errors import FileError
from . import jvm
from .spec import jobconf


@contextmanager
def part_file(number: int) -> Iterator[Any]:
    folder, name = jobconf("mapreduce.task.output.dir", ""), f"part-{number:05d}"
    if not folder or re.search(r"[?*\[{]", folder):  # a JVM in the C locale writes é as ?
        raise FileError(f"cannot write to {folder!r}: name the output in plain ASCII, with no glob")
    if folder.startswith("file:"):
        folder = folder.removeprefix("file:")
        os.makedirs(folder, exist_ok=True)
        with open(os.path.join(folder, name), "wb") as file:
            yield file
        return
    with tempfile.TemporaryFile() as log, _uploading(folder, name, log) as stream:
        yield stream


@contextmanager
def _uploading(folder: str, name: str, log: IO[bytes]) -> Iterator[Any]:
    """A cluster's file system is reached through Hadoop's own shell."""
    jvm.start(jvm.fs_shell("-mkdir", "-p", folder), stdout=2).wait()
    upload = jvm.fs_shell("-put", "-f", "-d", "-", f"{folder}/{name}")
    uploader = jvm.start(upload, stdin=subprocess.PIPE, stdout=log, stderr=log)
    assert uploader.stdin
    try:
        yield uploader.stdin
    except BaseException as error:
        uploader.kill()  # on S3 the folder may be the output itself, so it must not finish the part
        if not isinstance(error, BrokenPipeError):
            raise
    finally:
        with suppress(BrokenPipeError):
            uploader.stdin.close()
        status = uploader.wait()
    if status:
        log.seek(0)
        sys.stderr.write(said := log.read().decode(errors="replace"))
        reason = re.search(r"^-?put: (.*)", said, re.MULTILINE)
        raise FileError(f"cannot write {folder}/{name}: {reason[1] if reason else 'see stderr'}")
