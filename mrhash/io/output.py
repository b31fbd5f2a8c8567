"""A job's output folder on this machine, which is written all or not at all."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ..errors import FileError
from ..system import watcher
from ..system.signals import deferred_endings
from . import local_files

DRAFT_PREFIX = "_temporary-mrhash-"  # tools know to skip a name that starts so


def already_exists(folder: str) -> FileError:
    return FileError(f"the output {folder} already exists: remove it, or name another folder")


def is_in_use(folder: str) -> FileError:
    return FileError(f"another job is writing the output {folder}: name another folder")


def require_empty(folder: str) -> None:
    """Raise if the path is in use. Drafts are allowed, since `all_or_nothing` deals with those."""
    if os.path.lexists(folder) and not (
        os.path.isdir(folder) and all(name.startswith(DRAFT_PREFIX) for name in os.listdir(folder))
    ):
        raise already_exists(folder)


def require_absent(folder: str) -> None:
    """Raise if the path exists. Like Hadoop, this refuses even an empty folder."""
    require_empty(folder)
    if os.path.isdir(folder) and not os.listdir(folder):
        raise already_exists(folder)


def lock(descriptor: int, output: str) -> bool:
    """Lock an output until the descriptor is closed. Return False where there are no locks."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise is_in_use(output) from None
    except OSError:
        return False
    return True


@contextmanager
def all_or_nothing(folder: str) -> Iterator[str]:
    """Yield a folder to write parts in. They move into `folder` only if the job succeeds."""
    require_empty(folder)
    folder = os.path.realpath(folder)
    draft = os.path.join(folder, DRAFT_PREFIX + uuid.uuid4().hex[:12])
    parts = os.path.join(draft, "parts")  # Spark insists on creating its own
    with ExitStack() as stack:
        if not os.path.exists(folder):
            stack.enter_context(watcher.if_killed(["rmdir", folder]))
        stack.enter_context(watcher.if_killed(watcher.removal(draft)))
        with _claimed(folder, draft):
            yield parts
            _publish(parts, folder)


@contextmanager
def removed_on_failure(folders: list[str]) -> Iterator[None]:
    """Remove these new folders unless the block succeeds, so that a job can be run again."""
    for folder in folders:
        require_empty(folder)
    with ExitStack() as undoing, watcher.if_killed(*map(watcher.removal, folders)):
        for folder in folders:
            undoing.callback(shutil.rmtree, folder, ignore_errors=True)
        yield
        undoing.pop_all()


@contextmanager
def _claimed(folder: str, draft: str) -> Iterator[None]:
    """Lock the folder and make the draft. Any other draft is a dead job's, and is removed."""
    is_new, descriptor = not os.path.exists(folder), None
    try:
        try:
            os.makedirs(draft)
            descriptor = os.open(folder, os.O_RDONLY)
        except OSError as error:
            raise FileError(f"cannot create the output {folder}: {error.strerror}") from None
        is_locked = lock(descriptor, folder)
        require_empty(folder)
        for name in set(os.listdir(folder)) - {os.path.basename(draft)}:
            if not is_locked:
                raise is_in_use(folder)
            shutil.rmtree(os.path.join(folder, name), ignore_errors=True)
        yield
        is_new = False
    finally:
        with deferred_endings():
            shutil.rmtree(draft, ignore_errors=True)
            if is_new:
                with suppress(OSError):
                    os.rmdir(folder)
            if descriptor is not None:
                os.close(descriptor)


def _publish(parts: str, folder: str) -> None:
    """Move the parts into the folder. If this process is killed, the watcher moves the rest."""
    move_the_rest = ["find", parts, "-mindepth", "1", "-maxdepth", "1"]
    move_the_rest += ["-exec", "mv", "{}", folder, ";"]
    names = sorted(os.listdir(parts), key=local_files.is_hidden)  # _SUCCESS goes last
    with deferred_endings(), watcher.if_killed(move_the_rest), ExitStack() as undoing:
        for name in names:
            paths = os.path.join(parts, name), os.path.join(folder, name)
            os.rename(*paths)
            undoing.callback(os.rename, *reversed(paths))
        undoing.pop_all()
