"""Getting the tasks' environment to the nodes of an EMR cluster."""

import logging
import os

from ...shipping import node
from ...shipping.choice import BundleSelector
from ...shipping.target import Target
from ..cluster.runner import ClusterBridge

log = logging.getLogger(__name__)

SYSTEM_PYTHON, SYSTEM_MINOR = "/usr/bin/python3", 9  # on every 7.x release


class EMREnvironment(ClusterBridge):
    def _bootstrap_mrjob(self) -> bool:
        return self._has_spark_steps() or bool(super()._bootstrap_mrjob())

    def default_python(self) -> list[str]:
        return [SYSTEM_PYTHON]

    def needs_no_environment(self) -> bool:
        return False

    def make_selector(self) -> BundleSelector:
        glibc = node.GLIBC_MINOR if self.release_is_at_least("7") else node.OLDER_GLIBC_MINOR
        return BundleSelector(
            self._opts, "emr", Target(SYSTEM_MINOR, self.workers.machine(), glibc)
        )

    def place_environment(self, path: str, is_named_by_hash: bool) -> str:
        folder = self._opts["cloud_tmp_dir"] if is_named_by_hash else self._cloud_tmp_dir
        uri = f"{folder}mrhash-environments/{os.path.basename(path)}"
        if not any(self.store.find(uri)):
            log.info("Uploading the tasks' environment to %s...", uri)
            self.fs.put(path, uri)
        return uri
