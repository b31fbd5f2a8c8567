"""Making a job's temporary folder on the cluster, so that only its user can enter it."""

import os
from typing import ClassVar
from weakref import WeakSet

from ...io.hadoop_fs import PRIVATE_UMASK, HadoopStorage


class PrivateFolder:
    """A folder that is made at once, or that the job's steps will make.

    Making it takes a JVM. So if `steps_may`, the steps make it under a private umask instead,
    provided that another job's folder shows that they will not make its parents too.
    """

    _in_use: ClassVar[WeakSet[PrivateFolder]] = WeakSet()
    _place: tuple[list[str], str, str]

    def __init__(self, storage: HadoopStorage, cluster: str, uri: str, steps_may: bool) -> None:
        self._uri, self._place = uri, (storage.hadoop, cluster, os.path.dirname(uri))
        has_parent = any(other._place == self._place for other in self._in_use)
        self._is_made_by_steps = steps_may and has_parent
        if not self._is_made_by_steps:
            storage.make_private_folder(uri)
        self._in_use.add(self)

    def settings(self, output: str) -> dict[str, str]:
        """Return the settings for a step that writes to `output`."""
        return PRIVATE_UMASK if self._is_made_by_steps and output.startswith(self._uri) else {}
