"""`MRJob`, which takes the place of mrjob's."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from .dropin.unchanged import UnchangedJob, end_lease_of, steps_with
from .model.traits import JobTraits
from .system import watcher


class MRJob(JobTraits, UnchangedJob):
    """mrjob's `MRJob`, on the hash engine.

    A job may also set `FOLD` in place of a reducer, or define `mapper_batch` in place of a mapper.
    """

    def steps(self) -> list[Any]:
        return steps_with(self, self.FOLD, getattr(self, "mapper_batch", None))

    def with_more_args(self, *args: str) -> Self:
        """Return another instance, for a later phase of this job.

        It shares this one's stderr and its report.
        """
        job: Self = type(self)([*self._mrhash.args, *args]).sandbox(stderr=self.stderr)
        job._mrhash.run, job._mrhash.lease = self._mrhash.run, self._mrhash.lease
        return job

    @contextmanager
    def sharing_a_cluster(self) -> Iterator[None]:
        """On EMR, run the jobs from `with_more_args` on one cluster, which ends with this block."""
        if self._mrhash.lease:
            yield
            return
        with watcher.temporary(tempfile.TemporaryDirectory(prefix="mrhash-lease-")) as folder:
            self._mrhash.lease, has_failed = Path(folder, "cluster"), True
            try:
                yield
                has_failed = False
            finally:
                end_lease_of(self, has_failed)
