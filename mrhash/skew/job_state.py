"""Asks YARN's own web services about a job. Nothing here listens on a port."""

import http.client
import json
import logging
import os
import re
import urllib.request
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..model.spec import jobconf
from .policy import RunningTask

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 2
ADDRESS = re.compile(r"yarn[._]resourcemanager[._](webapp[._]address|hostname)")


def resource_managers(settings: Mapping[str, str]) -> list[str]:
    """Return the resource managers' web addresses, from site files or a task's variables."""
    named = [(match[1], text) for name, text in settings.items() if (match := ADDRESS.match(name))]
    named = [
        (kind, text) for kind, text in named if "${" not in text and not text.startswith("0.0.0.0")
    ]
    addresses = [text for kind, text in named if kind != "hostname"]
    return addresses or [f"{host}:8088" for _, host in named]


def ask(addresses: list[str], path: str) -> Any:
    """Return the first JSON answer that any of the addresses gives for a path, or None."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for address in addresses:
        request = urllib.request.Request(
            f"http://{address}{path}", headers={"Accept": "application/json"}
        )
        try:
            with direct.open(request, timeout=TIMEOUT_SECONDS) as reply:
                return json.load(reply)
        except (OSError, ValueError, http.client.HTTPException) as error:
            log.debug("No answer from %s: %s", request.full_url, error)
    return None


class ClusterSlots(NamedTuple):
    idle: int  # after one more application master, and any speculative attempt
    waiting: int
    others: list[RunningTask]
    own_progress: float
    unknown_ages: list[float]  # the seconds so far of each other task whose time left is not known


class YarnJobState:
    def __init__(self, attempt: str) -> None:
        _, started, job, self._kind, task, _ = attempt.split("_")
        self._attempt, self._task = attempt, f"task_{started}_{job}_{self._kind}_{task}"
        self._application = f"application_{started}_{job}"
        self._tasks_path = (
            f"/proxy/{self._application}/ws/v1/mapreduce/jobs/job_{started}_{job}/tasks"
        )
        self._addresses = resource_managers(os.environ)

    def slots(self, container_mb: int) -> ClusterSlots | None:
        """Return the state of the cluster's slots, or None if none is idle or YARN does not say."""
        try:
            metrics = ask(self._addresses, "/ws/v1/cluster/metrics")["clusterMetrics"]
            master_mb = int(jobconf("yarn.app.mapreduce.am.resource.mb", "1536"))
            idle = (metrics["availableMB"] - master_mb) // container_mb
            if idle < 1 or metrics["appsPending"]:
                return None
            tasks = ask(self._addresses, f"{self._tasks_path}?type={self._kind}")["tasks"]["task"]
            (own,) = (task for task in tasks if task["id"] == self._task)
            running = [task for task in tasks if task["state"] == "RUNNING" and task is not own]
            others = list(map(_running, running))
            ages = [
                task["elapsedTime"] / 1000
                for task, other in zip(running, others)
                if other.seconds_left is None
            ]
            waiting = metrics["containersPending"] + sum(
                task["state"] in ("NEW", "SCHEDULED") for task in tasks
            )
            # Hadoop starts a second attempt of a task that lags behind others, and a piece that
            # had to wait for that slot would take as long again as the rest.
            phase = "map" if self._kind == "m" else "reduce"
            idle -= len(tasks) > 1 and jobconf(f"mapreduce.{phase}.speculative", "true") == "true"
            return ClusterSlots(idle, waiting, others, own["progress"] / 100, ages)
        except TypeError, LookupError, ValueError:
            return None

    def has_ended(self) -> bool:
        """Return whether the task attempt is known to have ended."""
        try:
            application = ask(self._addresses, f"/ws/v1/cluster/apps/{self._application}/state")
            if application["state"] != "RUNNING":
                return True
            attempt = ask(
                self._addresses, f"{self._tasks_path}/{self._task}/attempts/{self._attempt}"
            )
            return bool(attempt["taskAttempt"]["state"] != "RUNNING")
        except TypeError, LookupError:
            return False


def _running(task: dict[str, Any]) -> RunningTask:
    """Estimate a task's time left. Hadoop counts what it has fed the task, so 100% is unknown."""
    progress, seconds = task["progress"] / 100, task["elapsedTime"] / 1000
    is_telling = 0 < progress < 0.999 and task["type"] == "MAP"
    return RunningTask(task["id"], seconds * (1 - progress) / progress if is_telling else None)
