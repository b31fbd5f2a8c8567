"""What a job can declare to mrhash, beyond what mrjob knows."""

from typing import Any


class JobTraits:
    """Declares the attributes and methods that mrhash reads from a subclass of its `MRJob`."""

    FOLD: Any = None
    SORT_KEYS = True
    EXACT_OUTPUT = False  # whether to keep Hadoop from splitting at CRs and adding tabs
    STATELESS = False  # True vouches that no record affects how another is mapped or reduced
    BATCHES_SPAN_FILES = False  # True vouches that `mapper_batch` never asks for its file's name
    DEFAULT_RUNNER = "inline"

    def sort_keys(self) -> bool:
        """Return whether a fold's output must be in key order. The default is `SORT_KEYS`."""
        return self.SORT_KEYS

    def part_header(self) -> bytes:
        """Return the lines that start each part of the output. Stdout gets them only once."""
        return b""


def traits(job: object) -> JobTraits:
    """Return what a job has declared.

    An unchanged mrjob job gets the defaults, since it may use these names for things of its own.
    """
    return job if isinstance(job, JobTraits) else JobTraits()
