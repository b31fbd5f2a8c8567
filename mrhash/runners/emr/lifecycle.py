"""Starting and ending an EMR cluster. mrjob's way dates from release 6.0 and AWS's v1 policies."""

import hashlib
import json
import logging
import shlex
import time
from functools import cached_property
from pathlib import Path
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from mrjob.aws import _boto3_paginate
from mrjob.compat import version_gte
from mrjob.emr import EMRJobRunner
from mrjob.parse import is_s3_uri, parse_s3_uri

from ...system.signals import deferred_endings
from . import access
from .nodes import Workers

log = logging.getLogger(__name__)

DEFAULT_RELEASE = "7.13.0"
SHORTEST_IDLE_SECONDS, LONGEST_IDLE_SECONDS = 60, 7 * 86_400  # what EMR accepts
LOG_WAIT_SECONDS = 600  # EMR copies logs to S3 every five minutes
IAM_SECONDS = 15  # for a new role to become known
# Cancelling a step ends only its client, and leaves its application running.
KILL_APPLICATIONS = (
    "yarn application -list -appTags {tag} | grep -o '^ *application_[0-9_]*' "
    "| xargs -r -n 1 yarn application -kill"
)
REMOVE = "hadoop fs -rm -r -f -skipTrash {}"
OUR_STEPS = "mrhash: "


class EMRLaunch(EMRJobRunner):
    job: Any
    _cluster_id: str | None

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._roles: access.Roles | None = None
        self._lease: Path | None = self.job._mrhash.lease
        self._is_leased = bool(self._lease and self._lease.exists())
        if self._lease and self._is_leased:
            self._cluster_id = self._opts["cluster_id"] = json.loads(self._lease.read_text())["id"]

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        # S3 has been consistent since 2020.
        return {
            **super()._default_opts(),
            "image_version": DEFAULT_RELEASE,
            "cloud_fs_sync_secs": 0,
        }

    def buckets(self) -> tuple[list[str], list[str]]:
        """The URIs that the nodes read, and those that they write."""
        raise NotImplementedError

    def release_is_at_least(self, version: str) -> bool:
        if self._opts["cluster_id"]:
            return bool(version_gte(self.get_image_version(), version))
        return bool(self._image_version_gte(version))

    def is_ending(self) -> bool:
        return str(self._describe_cluster()["Status"]["State"]).startswith("TERMINAT")

    def _describe_step(self, step_id: str) -> dict[str, Any]:
        described = self.make_emr_client().describe_step(ClusterId=self._cluster_id, StepId=step_id)
        return dict(described["Step"]["Status"])

    def _default_step_output_dir(self) -> str:
        """Not on HDFS: a cluster that holds much there never counts as idle."""
        return f"{self._cloud_tmp_dir}step-output"

    def _check_for_pooled_cluster_self_termination(self, cluster: Any, step: Any) -> None:
        """mrjob starts again if a pooled cluster has just ended, but knows only its own words."""
        reason = cluster["Status"]["StateChangeReason"]
        if "auto-termination" in (reason.get("Message") or "").lower():
            reason["Message"] = "The master node was terminated"
        super()._check_for_pooled_cluster_self_termination(cluster, step)

    @cached_property
    def workers(self) -> Workers:
        if not self._opts["cluster_id"]:
            return Workers.of(self._opts["instance_fleets"] or self._instance_groups())
        kind = "Fleets" if self._get_collection_type() == "INSTANCE_FLEET" else "Groups"
        call = f"list_instance_{kind.lower()}"
        return Workers.of(
            list(
                _boto3_paginate(
                    f"Instance{kind}", self.make_emr_client(), call, ClusterId=self._cluster_id
                )
            )
        )

    @property
    def application_tag(self) -> str:
        return "mrhash-" + hashlib.sha256(self._job_key.encode()).hexdigest()[:16]

    # Starting

    @property
    def _has_idle_policy(self) -> bool:
        return self.release_is_at_least("6.1") or (
            self.release_is_at_least("5.30") and not self.release_is_at_least("6")
        )

    def _applications(self, add_spark: bool = True) -> set[str]:
        return set(super()._applications(add_spark)) or (
            {"Hadoop"} if self._opts["release_label"] else set()
        )

    def _add_bootstrap_files_for_upload(self, persistent: bool = False) -> None:
        super()._add_bootstrap_files_for_upload(persistent=True)

    def _pool_hash_dict(self) -> dict[str, Any]:
        """So that a job never joins a cluster whose processor its bundle does not suit."""
        return {**super()._pool_hash_dict(), "mrhash": self.workers.machine()}

    def _bucket_names(self) -> tuple[set[str], set[str]]:
        read, written = (
            {parse_s3_uri(uri)[0] for uri in uris if is_s3_uri(uri)} for uris in self.buckets()
        )
        return read | {"elasticmapreduce", f"{self._opts['region']}.elasticmapreduce"}, written

    def _prepare_access(self) -> None:
        given = self._opts["iam_service_role"], self._opts["iam_instance_profile"]
        self._roles = access.roles(self.make_iam_client(), *given, *self._bucket_names())
        if self._roles.service in (access.SERVICE_ROLE, access.DEFAULT_SERVICE_ROLE):
            subnets = self._opts["subnet"] or []
            access.tag_network(
                self.make_ec2_client(), [subnets] if isinstance(subnets, str) else subnets
            )
        if self._roles.are_new:
            self._wait_for_iam()

    def _extend_access(self) -> None:
        """For a cluster that an earlier job of ours started."""
        profile = (
            self._describe_cluster().get("Ec2InstanceAttributes", {}).get("IamInstanceProfile")
        )
        if profile == access.NODE_ROLE and access.node_role(
            self.make_iam_client(), *self._bucket_names()
        ):
            self._wait_for_iam()

    def _wait_for_iam(self) -> None:
        time.sleep(min(IAM_SECONDS, self._opts["check_cluster_every"]))

    def _service_role(self) -> str:
        return self._roles.service if self._roles else str(super()._service_role())

    def _instance_profile(self) -> str:
        return self._roles.node if self._roles else str(super()._instance_profile())

    def _add_extra_cluster_params(self, params: dict[str, Any]) -> dict[str, Any]:
        """The v2 policies want their tag in the request, where mrjob adds tags afterwards."""
        own_tags = [{"Key": name, "Value": text} for name, text in self._opts["tags"].items()]
        params["Tags"] = [tag for tag in own_tags if tag["Key"] != access.MANAGED_TAG["Key"]] + [
            access.MANAGED_TAG
        ]
        if self._has_idle_policy:  # in place of mrjob's script, which does not work with IMDSv2
            seconds = int(self._opts["max_mins_idle"] * 60)
            if self._lease or self._num_steps() > 1:  # it is idle while a step's logs are awaited
                seconds += LOG_WAIT_SECONDS
            seconds = min(max(seconds, SHORTEST_IDLE_SECONDS), LONGEST_IDLE_SECONDS)
            params["AutoTerminationPolicy"] = {"IdleTimeout": seconds}
            params["BootstrapActions"] = [
                a for a in params["BootstrapActions"] if a["Name"] != "idle timeout"
            ]
        return dict(super()._add_extra_cluster_params(params))

    def _create_cluster(self, persistent: bool = False) -> str:
        """Always persistent: steps are added one by one, and it must not end between them."""
        self._prepare_access()
        with deferred_endings():  # or there could be a cluster whose id was never learnt
            return str(super()._create_cluster(persistent=True))

    def _add_tags(self, tags: dict[str, str], cluster_id: str) -> None:
        """This is the first that mrjob does with a new cluster, and it can fail."""
        self._cluster_id, self._created_cluster = cluster_id, True
        self._share()
        super()._add_tags(tags, cluster_id)

    def _add_steps_to_cluster(self, steps: list[Any]) -> None:
        self._share()
        if not self._created_cluster and not self._step_ids:
            self._attempt("let the nodes reach this job's buckets", self._extend_access)
        with deferred_endings():
            super()._add_steps_to_cluster(steps)

    def _share(self) -> None:
        if self._lease and not self._is_leased:
            lease = {
                "id": self._cluster_id,
                "is_ours": self._created_cluster,
                "is_pooled": self._opts["pool_clusters"],
            }
            self._lease.write_text(json.dumps(lease))

    def add_shell_step(self, name: str, script: str) -> None:
        step = {"Jar": "command-runner.jar", "Args": ["bash", "-c", script]}
        steps = [{"Name": OUR_STEPS + name, "ActionOnFailure": "CONTINUE", "HadoopJarStep": step}]
        self.make_emr_client().add_job_flow_steps(JobFlowId=self._cluster_id, Steps=steps)

    # Ending

    def cleanup(self, mode: Any = None) -> None:
        """The cluster comes first, so that no other failure can leave it running."""
        with deferred_endings():
            if self._cluster_id and not self._closed:
                unfinished = self._attempt("look at the step", self._unfinished_outputs) or []
                self._leave_cluster(unfinished)
                for uri in unfinished:
                    self._attempt("remove the unfinished output", self.remove_output, uri)
            self._kill_ssh_tunnel()
            # mrjob's own would end a cluster that is shared.
            super(EMRJobRunner, self).cleanup(mode)

    def has_made_its_output(self) -> bool:
        """Whether the latest step got past Hadoop's check that its output did not exist."""
        state = self._describe_step(self._step_ids[-1])["State"]
        was_submitted = any(
            each.get("step", {}).get("application_id") for each in self._log_interpretations[-1:]
        )
        return bool(state == "RUNNING" or (state != "COMPLETED" and was_submitted))

    def _unfinished_outputs(self) -> list[str]:
        """Return the folders that a failed job has made, and that would stop it running again."""
        step_ids = self._step_ids[bool(self._master_node_setup_script_path) :]
        if self._ran_job or not step_ids:
            return []
        states = [self._describe_step(step_id)["State"] for step_id in step_ids]
        is_made = [state in ("COMPLETED", "RUNNING") for state in states]
        is_made[-1] |= self.has_made_its_output()
        made = [self._step_output_uri(number) for number, each in enumerate(is_made) if each]
        if self._output_dir in made and (
            states[-1] == "COMPLETED" or self.fs.exists(f"{self._output_dir}_SUCCESS")
        ):
            return []
        return [uri for uri in made if self._step_output_dir or uri == self._output_dir]

    def remove_output(self, uri: str) -> None:
        if is_s3_uri(uri):
            self.fs.rm(uri)
            self.fs.rm(folder_marker(uri))
        else:
            self.add_shell_step("remove unfinished output", REMOVE.format(shlex.quote(uri)))

    def _leave_cluster(self, unfinished: list[str]) -> None:
        client, is_pooled = self.make_emr_client(), self._opts["pool_clusters"]
        is_kept = (is_pooled or self._lease) and self._ran_job
        if (
            self._created_cluster
            and not is_kept
            and not (is_pooled and _is_busy(client, self._cluster_id, self._step_ids))
        ):
            return terminate(client, str(self._cluster_id))
        self._attempt("unlock the cluster", self._release_cluster_lock)
        if self._step_ids and not self._ran_job:
            self._attempt(
                "cancel the step",
                client.cancel_steps,
                ClusterId=self._cluster_id,
                StepIds=self._step_ids,
            )
            script = [KILL_APPLICATIONS.format(tag=self.application_tag)]
            # Its tasks may write more parts until they are killed.
            script += [REMOVE.format(shlex.quote(uri)) for uri in unfinished]
            self._attempt("tidy the cluster", self.add_shell_step, "tidy up", "; ".join(script))

    def _attempt(self, purpose: str, call: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return call(*args, **kwargs)
        except (BotoCoreError, ClientError) as error:
            log.warning("Could not %s: %s", purpose, error)
            return None

    def _cleanup_logs(self) -> None:
        """Those of a cluster that lives on are not this job's to remove."""
        if not self._lease and self._cluster_id:
            super()._cleanup_logs()


def folder_marker(uri: str) -> str:
    """EMRFS makes this key beside a folder, and takes it for the folder."""
    return f"{uri.rstrip('/')}_$folder$"


def _is_busy(client: Any, cluster_id: str | None, own_steps: list[str]) -> bool:
    """Whether another job has joined a pooled cluster."""
    try:
        steps = _boto3_paginate(
            "Steps", client, "list_steps", ClusterId=cluster_id, StepStates=["PENDING", "RUNNING"]
        )
        return any(s["Id"] not in own_steps and not s["Name"].startswith(OUR_STEPS) for s in steps)
    except BotoCoreError, ClientError:
        return False


def terminate(client: Any, cluster_id: str) -> None:
    log.info("Terminating cluster %s", cluster_id)
    try:
        client.terminate_job_flows(JobFlowIds=[cluster_id])
    except (BotoCoreError, ClientError) as error:
        log.error(
            "mrhash: could not terminate %s, which will end once it is idle: %s", cluster_id, error
        )


def plain_runner(job: Any) -> Any:
    """One that only makes clients, with the job's credentials, region and endpoints."""
    opts = job._kwargs_from_switches(EMRJobRunner.OPT_NAMES)
    opts.update(conf_paths=job.options.conf_paths, cloud_tmp_dir="s3://unused/")
    quiet = logging.getLogger("mrjob.runner")  # it does not know our options, and would say so
    was_disabled, quiet.disabled = quiet.disabled, True
    try:
        return EMRJobRunner(**opts)
    finally:
        quiet.disabled = was_disabled


def end_lease(job: Any, lease: Path, has_failed: bool) -> None:
    """End a cluster that was started for several jobs. A pooled one stays if they went well."""
    held = json.loads(lease.read_text())
    if held["is_ours"] and (has_failed or not held["is_pooled"]):
        with deferred_endings():
            client = plain_runner(job).make_emr_client()
            if not (held["is_pooled"] and _is_busy(client, held["id"], [])):
                terminate(client, held["id"])
