"""Failures that are explained by one sentence, and so are shown without a traceback."""

import errno

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class MRHashError(Exception):
    """A failure whose message says what happened, where, and what to do about it."""

    status = 1  # for the command to exit with


class FileError(MRHashError, OSError):
    """An input cannot be read, or the output cannot be written. mrjob raises OSError for these."""


class SettingError(MRHashError, ValueError):
    """One of Hadoop's settings has a value that makes no sense."""


class FoldError(MRHashError, TypeError):
    """A job has named something as its fold that is not one."""


class SplitError(MRHashError):
    """A `mapper_split` cannot read its split without the rest of the file.

    The step is then run again, with every file whole.
    """

    status = 76  # a task that exits with this asks for that second run

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason}{self.ENDING}")

    ENDING = ", so the file cannot be cut there"


class PackError(MRHashError):
    """A pack did not arrive as it was sent."""


class EncodingError(TypeError):
    """A job yielded something that its protocol cannot write. It keeps its traceback."""


class BundleError(MRHashError):
    """The tasks' environment cannot be built for a cluster's nodes."""
