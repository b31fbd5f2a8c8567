"""Learning a cluster's settings and size, without starting a JVM."""

import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from ...io.site_files import site_settings
from ...skew.job_state import ask, resource_managers


class Cluster:
    _slots: int | None = None

    def __init__(self, overrides: dict[str, str], hadoop: Sequence[str] = ()) -> None:
        """Read the site files of the `hadoop` command, and apply the user's `overrides`."""
        self.settings = {**site_settings(hadoop), **overrides}
        self.has_hdfs = not self.settings.get("fs.defaultFS", "hdfs:").startswith("file:")
        # Hadoop's default is local too, but a setting that is missing may only be out of sight.
        framework = self.settings.get("mapreduce.framework.name", "" if self.has_hdfs else "local")
        self.is_local_runner = framework == "local"

    @classmethod
    def described(cls, settings: dict[str, str], slots: int) -> Cluster:
        """Return a cluster with these settings, ignoring this machine's site files."""
        cluster = cls.__new__(cls)
        cluster.settings, cluster._slots = settings, slots
        cluster.has_hdfs, cluster.is_local_runner = True, False
        return cluster

    @property
    def name(self) -> str:
        return " ".join([self.settings.get("fs.defaultFS", ""), *self.resource_managers])

    def number(self, name: str) -> int | None:
        """Return a setting if it is a positive whole number. Hadoop uses -1 for "not set"."""
        text = self.settings.get(name, "")
        return int(text) or None if text.isdecimal() else None

    def slots(self, phase: str, container_mb: int) -> int | None:
        """Return how many "map" or "reduce" tasks can run at once, or None if that is unknown."""
        if self.is_local_runner:
            return self.number(f"mapreduce.local.{phase}.tasks.maximum") or 1
        if self._slots or not self._memory_mb:
            return self._slots
        master_mb = self.number("yarn.app.mapreduce.am.resource.mb") or 1536
        step_mb = self.number("yarn.scheduler.minimum-allocation-mb") or 1024
        allotted = [-(-size // step_mb) * step_mb for size in (master_mb, container_mb)]
        return max((self._memory_mb - allotted[0]) // allotted[1], 1)

    @cached_property
    def _memory_mb(self) -> int | None:
        with suppress(TypeError, LookupError, ValueError):
            return int(
                ask(self.resource_managers, "/ws/v1/cluster/metrics")["clusterMetrics"]["totalMB"]
            )
        return None

    @property
    def resource_managers(self) -> list[str]:
        return resource_managers(self.settings)


def version_of_jar(path: str) -> str | None:
    """Return the Hadoop release that a streaming jar is from."""
    try:
        with zipfile.ZipFile(path) as jar:
            text = jar.read("META-INF/maven/org.apache.hadoop/hadoop-streaming/pom.properties")
    except OSError, KeyError, zipfile.BadZipFile:
        return None
    match = re.search(rb"^version=([\d.]*\d)", text, re.MULTILINE)
    return match[1].decode() if match else None
