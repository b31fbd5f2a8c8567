"""Keeping two launchers on this machine from sending jobs to one output.

Hadoop looks for the folder when a job is submitted, and makes it seconds later. Two jobs that
start within those seconds both pass, and then mix their parts.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mrjob.hadoop import fully_qualify_hdfs_path

from ...io import output
from ...shipping.bundle import cache_folder
from ...system import watcher
from ..cluster.cluster import Cluster


@contextmanager
def claiming(uri: str, cluster: Cluster) -> Iterator[None]:
    """Hold a lock on an output for the block, or raise if another launcher holds it."""
    system = cluster.settings.get("fs.defaultFS", "hdfs://").removesuffix("/")
    place = os.path.normpath(fully_qualify_hdfs_path(uri).replace("hdfs:///", f"{system}/", 1))
    name = f"output-{hashlib.sha256(os.fsencode(place)).hexdigest()[:32]}.lock"
    with ExitStack() as stack:
        try:
            file = stack.enter_context(open(cache_folder().parent / name, "wb"))
        except OSError:  # a home that cannot be written is no reason to refuse a job
            pass
        else:
            output.lock(file.fileno(), uri)
            stack.enter_context(watcher.if_killed(watcher.removal(file.name)))
            stack.callback(Path(file.name).unlink, missing_ok=True)
        yield
