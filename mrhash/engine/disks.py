"""Says which disk is full, since a failed write does not name its file."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import NO_ROOM, FileError
from ..model.spec import MB, TaskSpec, jobconf

# By the time that it is measured, a disk that was full may have lost another task's spills.
FULL_BELOW_BYTES = 256 * MB


@contextmanager
def naming_a_full_one(spec: TaskSpec) -> Iterator[None]:
    """Turn an error from a full disk into one that names the task's fullest folder.

    If the task's own folders have room, the error is the job's, and keeps its traceback.
    """
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM or error.filename:
            raise
        files = spec.files
        folders = [files.shuffle_dir, os.path.dirname(files.output_path)] if files else []
        folders.append(jobconf("mapreduce.task.output.dir", "").removeprefix("file:"))
        folders.append(os.environ.get("TMPDIR") or tempfile.gettempdir())
        free = {each: shutil.disk_usage(each).free for each in folders if os.path.isdir(each)}
        if min(free.values(), default=FULL_BELOW_BYTES) >= FULL_BELOW_BYTES:
            raise
        fullest = min(free, key=free.__getitem__)
        raise FileError(f"cannot write in {fullest}: {error.strerror}") from None
