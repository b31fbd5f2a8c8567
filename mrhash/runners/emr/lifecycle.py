"""Asking about a running EMR cluster, sharing it between jobs, and ending it."""

import json
import logging
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from mrjob.emr import EMRJobRunner

from ...errors import FileError
from ...io.s3 import AWS_ERRORS
from ...model.job import Job
from ...system.signals import deferred_endings
from .nodes import Workers

log = logging.getLogger(__name__)

SHORTEST_IDLE_SECONDS, LONGEST_IDLE_SECONDS = 60, 7 * 86_400  # what EMR accepts
# Cancelling a step ends only its client, and leaves its application running.
KILL_APPLICATIONS = (
    "yarn application -list -appTags {tag} | grep -o '^ *application_[0-9_]*' "
    "| xargs -r -n 1 yarn application -kill"
)
REMOVE = "hadoop fs -rm -r -f -skipTrash {}"
OUR_STEPS = "mrhash: "  # how the names of our shell steps start


def attempt[T](purpose: str, call: Callable[..., T], *args: object) -> T | None:
    """Make a call that the job can do without. If AWS fails it, warn and return None."""
    try:
        return call(*args)
    except (*AWS_ERRORS, FileError) as error:
        log.warning("Could not %s: %s", purpose, error)
        return None


def end_when_idle(request: dict[str, Any], seconds: int) -> None:
    """Change the request for a cluster so that EMR itself ends the cluster once it is idle.

    This replaces mrjob's script, which does not work with IMDSv2.
    """
    seconds = min(max(seconds, SHORTEST_IDLE_SECONDS), LONGEST_IDLE_SECONDS)
    request["AutoTerminationPolicy"] = {"IdleTimeout": seconds}
    actions = request["BootstrapActions"]
    request["BootstrapActions"] = [each for each in actions if each["Name"] != "idle timeout"]


@dataclass(frozen=True, slots=True)
class RunningCluster:
    """The requests that mrhash makes about a cluster that has been started."""

    client: Any  # boto3's, for EMR
    id: str

    def describe(self) -> Any:
        return self.client.describe_cluster(ClusterId=self.id)["Cluster"]

    def step_status(self, step_id: str) -> Any:
        return self.client.describe_step(ClusterId=self.id, StepId=step_id)["Step"]["Status"]

    def workers(self) -> Workers:
        has_fleets = self.describe().get("InstanceCollectionType") == "INSTANCE_FLEET"
        kind = "Fleets" if has_fleets else "Groups"
        return Workers.of(self._list(f"list_instance_{kind.lower()}", f"Instance{kind}"))

    def is_busy(self, own_steps: Sequence[str] = ()) -> bool:
        """Return whether another job has joined this cluster from the pool."""
        try:
            steps = self._list("list_steps", "Steps", StepStates=["PENDING", "RUNNING"])
        except AWS_ERRORS:
            return False
        return any(s["Id"] not in own_steps and not s["Name"].startswith(OUR_STEPS) for s in steps)

    def remove(self, uri: str) -> None:
        """Remove a folder that only the cluster can reach, such as one on its HDFS."""
        self._add_shell_step("remove unfinished output", REMOVE.format(shlex.quote(uri)))

    def cancel(self, step_ids: list[str], tag: str, unfinished: list[str]) -> None:
        """Stop a job's steps and their YARN applications, and remove its unfinished folders."""
        request = {"ClusterId": self.id, "StepIds": step_ids}
        attempt("cancel the step", lambda: self.client.cancel_steps(**request))
        script = [KILL_APPLICATIONS.format(tag=tag)]
        # The job's tasks may write more parts until they are killed.
        script += [REMOVE.format(shlex.quote(uri)) for uri in unfinished]
        attempt("tidy the cluster", self._add_shell_step, "tidy up", "; ".join(script))

    def terminate(self) -> None:
        log.info("Terminating cluster %s", self.id)
        try:
            self.client.terminate_job_flows(JobFlowIds=[self.id])
        except AWS_ERRORS as error:
            log.error(
                "mrhash: could not terminate %s, which will end once it is idle: %s", self.id, error
            )

    def _add_shell_step(self, name: str, script: str) -> None:
        step = {"Jar": "command-runner.jar", "Args": ["bash", "-c", script]}
        steps = [{"Name": OUR_STEPS + name, "ActionOnFailure": "CONTINUE", "HadoopJarStep": step}]
        self.client.add_job_flow_steps(JobFlowId=self.id, Steps=steps)

    def _list(self, call: str, field: str, **filters: list[str]) -> list[dict[str, Any]]:
        pages = self.client.get_paginator(call).paginate(ClusterId=self.id, **filters)
        return list(pages.search(field))


class Lease(NamedTuple):
    """A note of the cluster that several jobs share. The first of them writes it to a file."""

    id: str
    is_ours: bool
    is_pooled: bool

    @classmethod
    def read(cls, path: Path) -> Lease:
        return cls(*json.loads(path.read_text()))

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(self))


def end_lease(job: Job, path: Path, has_failed: bool) -> None:
    """End a cluster that was started for several jobs. A pooled one stays if they went well."""
    lease = Lease.read(path)
    if lease.is_ours and (has_failed or not lease.is_pooled):
        with deferred_endings():
            cluster = RunningCluster(plain_runner(job).make_emr_client(), lease.id)
            if not (lease.is_pooled and cluster.is_busy()):
                cluster.terminate()


def plain_runner(job: Job) -> EMRJobRunner:
    """Return a runner that only makes clients, with the job's credentials, region and endpoints."""
    opts = {
        name: each for name, each in vars(job.options).items() if name in EMRJobRunner.OPT_NAMES
    }
    opts.update(conf_paths=job.options.conf_paths, cloud_tmp_dir="s3://unused/")
    quiet = logging.getLogger("mrjob.runner")  # it does not know our options, and would say so
    was_disabled, quiet.disabled = quiet.disabled, True
    try:
        return EMRJobRunner(**opts)
    finally:
        quiet.disabled = was_disabled
