"""Getting the tasks' environment to the nodes of a Hadoop cluster."""

import getpass
import logging
import os
import sys

from mrjob.parse import to_uri

from ...errors import FileError
from ...io.hadoop_fs import HadoopStorage
from ...shipping.target import probe
from ..cluster.cluster import Cluster

log = logging.getLogger(__name__)

# This runs the launcher's own Python if the node has it, as on one machine or a shared disk.
# Otherwise it runs python3, which Red Hat's systems may have only under the last of these names.
CHOOSE_PYTHON = (
    'for python in "$0" "$(command -v python3)" /usr/libexec/platform-python; do '
    'if [ -x "$python" ]; then exec "$python" "$@"; fi; done; exec python3'
)
DEFAULT_PYTHON = ["/bin/sh", "-c", CHOOSE_PYTHON, sys.executable]
CACHE_FOLDER = "/.mrhash/"


def has_mrhash(python: list[str] | None) -> bool:
    """Return whether the Python that the user has named, if any, can import mrhash here."""
    found = probe(python) if python and python != [sys.executable] else None
    return not found or found[1]


def cached_uri(path: str, cluster: Cluster) -> str:
    """Return where a bundle is kept for later jobs, in the user's home on the cluster."""
    system = cluster.settings.get("fs.defaultFS", "hdfs://")
    root = system.removesuffix("/") if system.count("/") > 2 else system
    user = os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
    return f"{root}/user/{user}{CACHE_FOLDER}{os.path.basename(path)}"


def upload(path: str, uri: str, storage: HadoopStorage) -> str:
    """Upload a bundle, and return the URI for jobs to use. If that fails, it is the local one."""
    log.info("Uploading the tasks' environment to %s...", uri)
    try:
        storage.put_privately(path, uri)
    except FileError as error:
        log.warning("It cannot be kept there, so it goes with each job instead: %s", error)
        return str(to_uri(path))
    return uri
