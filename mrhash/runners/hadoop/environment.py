"""Getting the tasks' environment to the nodes of a Hadoop cluster."""

import getpass
import logging
import os
import sys

from mrjob.parse import to_uri

from ...errors import FileError
from ...shipping.choice import BundleSelector, given_python, mismatch
from ...shipping.target import Target, probe
from ..cluster.outcome import Outcome, WrongNodes
from ..cluster.runner import ClusterBridge

log = logging.getLogger(__name__)

# The launcher's own Python where the node has it, as on one machine or a shared disk. Otherwise
# python3, which Red Hat's systems may have only under the last of these names.
CHOOSE_PYTHON = (
    'for python in "$0" "$(command -v python3)" /usr/libexec/platform-python; do '
    'if [ -x "$python" ]; then exec "$python" "$@"; fi; done; exec python3'
)


class HadoopEnvironment(ClusterBridge):
    _bundle_to_upload: str | None = None

    def default_python(self) -> list[str]:
        return ["/bin/sh", "-c", CHOOSE_PYTHON, sys.executable]

    def needs_no_environment(self) -> bool:
        """Under LocalJobRunner the node is this machine."""
        if not self.cluster.is_local_runner or self._opts["requirements"]:
            return False
        python = given_python(self._opts)
        found = probe(python) if python and python != [sys.executable] else None
        return not found or found[1]

    def make_selector(self) -> BundleSelector:
        return BundleSelector(self._opts, self.cluster.name)

    def place_environment(self, path: str, is_named_by_hash: bool) -> str:
        """It is taken to be there already. If it is not, submitting the job will say so."""
        if not (is_named_by_hash and self.cluster.has_hdfs):
            return str(to_uri(path))
        system = self.cluster.settings.get("fs.defaultFS", "hdfs://")
        root = system.removesuffix("/") if system.count("/") > 2 else system
        user = os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
        self._bundle_to_upload = path
        return f"{root}/user/{user}/.mrhash/{os.path.basename(path)}"

    def _has_uploaded_missing_bundle(self, outcome: Outcome) -> bool:
        path = self._bundle_to_upload
        if not path or outcome.job_id or not any("/.mrhash/" in e for e in outcome.errors):
            return False
        log.info("Uploading the tasks' environment to %s...", self.environment)
        self._bundle_to_upload = None
        try:
            self.client.put_privately(path, str(self.environment))
        except FileError as error:
            log.warning("It cannot be kept there, so it goes with each job instead: %s", error)
            self.environment = to_uri(path)
        return True

    def _adapt_to(self, wrong: WrongNodes) -> None:
        """Plan again for the nodes that a task has described."""
        nodes = Target.from_status(wrong.status)
        if not self.shipment:
            raise mismatch("is for other nodes", nodes, f"build {self._opts['environment']} with")
        self.selector.adapt(nodes)
        del self.environment, self.shipment
        if self.obstacle:
            del self.plans
            log.info("Running the stock way, because %s", self.obstacle)
