"""Getting the tasks' environment to the nodes of a Hadoop cluster."""

import getpass
import logging
import os
import sys

from mrjob.parse import to_uri

from ..errors import FileError
from ..runners.hadoop.outcome import Outcome, WrongNodes
from ..shipping.choice import Choice, given_bundle_mismatch, given_python
from ..shipping.target import Target, probe
from .cluster import ClusterBridge

log = logging.getLogger(__name__)

# The launcher's own Python where the node has it, as on one machine or a shared disk, else python3.
CHOOSE_PYTHON = 'if [ -x "$0" ]; then exec "$0" "$@"; else exec python3 "$@"; fi'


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

    def choose_environment(self) -> Choice:
        return Choice(self._opts, self.cluster.name)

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
        if not self.choice:
            raise given_bundle_mismatch(self._opts["environment"], Target.from_status(wrong.status))
        self.choice.adapt(Target.from_status(wrong.status))
        del self.environment
