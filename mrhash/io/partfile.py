"""Writing a task's part of the output byte for byte, without Hadoop Streaming.

Streaming splits what a task prints at every CR, adds tabs, and spends longer on each line than a
join does. A file in the attempt's work folder avoids all that, and Hadoop commits it just the same.
Another committer may ignore that folder, so under one the task moves the file into the output.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, BinaryIO, cast

from ..errors import FileError
from ..model.spec import jobconf
from ..system import jvm

COMMITTER_SETTING = "mapred.output.committer.class"
STANDARD_COMMITTER = "org.apache.hadoop.mapred.FileOutputCommitter"


def speculation_setting(is_map: bool) -> str:
    return f"mapreduce.{'map' if is_map else 'reduce'}.speculative"


@contextmanager
def part_file(number: int) -> Iterator[BinaryIO]:
    """Yield the stream for a task's part, which joins the output only if the block succeeds."""
    name = f"part-{number:05d}"
    if (committer := jobconf(COMMITTER_SETTING, STANDARD_COMMITTER)) == STANDARD_COMMITTER:
        with _writing(jobconf("mapreduce.task.output.dir", ""), name) as stream:
            yield stream
        return
    speculation = speculation_setting(is_map=jobconf("mapreduce.task.ismap", "") == "true")
    if jobconf(speculation, "true") == "true":
        raise FileError(
            f"two attempts could write one part under {committer}: set {speculation}=false"
        )
    folder, draft = jobconf("mapreduce.output.fileoutputformat.outputdir", ""), f"_{name}"
    with _writing(folder, draft) as stream:  # a failed attempt's draft is overwritten
        yield stream
    _replace(f"{folder}/{draft}", f"{folder}/{name}")


def _replace(draft: str, part: str) -> None:
    """Rename a file. An attempt that failed late may have left the part, which is not trusted."""

    def succeeds(*arguments: str) -> bool:
        return not jvm.start(jvm.fs_shell(*arguments), stdout=2).wait()

    if part.startswith("file:"):
        os.replace(draft.removeprefix("file:"), part.removeprefix("file:"))
    elif not succeeds("-mv", draft, part) and not (
        succeeds("-rm", "-f", "-skipTrash", part) and succeeds("-mv", draft, part)
    ):
        raise FileError(f"cannot rename {draft} to {part}")


@contextmanager
def _writing(folder: str, name: str) -> Iterator[BinaryIO]:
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
def _uploading(folder: str, name: str, log: IO[bytes]) -> Iterator[BinaryIO]:
    """Yield a stream to a file on the cluster, which Hadoop's own shell writes."""
    jvm.start(jvm.fs_shell("-mkdir", "-p", folder), stdout=2).wait()
    upload = jvm.fs_shell("-put", "-f", "-d", "-", f"{folder}/{name}")
    uploader = jvm.start(upload, stdin=subprocess.PIPE, stdout=log, stderr=log)
    assert uploader.stdin
    try:
        yield cast(BinaryIO, uploader.stdin)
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
