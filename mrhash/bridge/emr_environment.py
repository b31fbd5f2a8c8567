"""Getting the tasks' environment to the nodes of an EMR cluster."""

import logging
import os
from dataclasses import replace
from typing import Any

from ..shipping.choice import Choice
from ..shipping.target import Target
from .cluster import ClusterBridge

log = logging.getLogger(__name__)

SYSTEM_PYTHON, SYSTEM_MINOR = "/usr/bin/python3", 9  # on every 7.x release


class EMREnvironment(ClusterBridge):
    @property
    def _has_old_python(self) -> bool:
        is_chosen = any(map(self._opts.get, ("python_bin", "task_python_bin", "python_version")))
        return not (is_chosen or self.release_is_at_least("7"))

    def site(self, step_num: int) -> Any:
        reason = "releases before emr-7 have no Python 3.9" if self._has_old_python else None
        return replace(super().site(step_num), obstacle=reason)

    def _bootstrap_mrjob(self) -> bool:
        return self._has_old_python or self._has_spark_steps() or bool(super()._bootstrap_mrjob())

    def default_python(self) -> list[str]:
        return [SYSTEM_PYTHON]

    def needs_no_environment(self) -> bool:
        return self._has_old_python

    def choose_environment(self) -> Choice:
        return Choice(self._opts, "emr", Target(SYSTEM_MINOR, self.workers.machine()))

    def place_environment(self, path: str, is_named_by_hash: bool) -> str:
        folder = self._opts["cloud_tmp_dir"] if is_named_by_hash else self._cloud_tmp_dir
        uri = f"{folder}mrhash-environments/{os.path.basename(path)}"
        if not self.store.find(uri):
            log.info("Uploading the tasks' environment to %s...", uri)
            self.fs.put(path, uri)
        return uri
