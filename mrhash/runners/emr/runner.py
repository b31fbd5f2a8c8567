"""Our EMR runner, and the only file of this folder that uses mrjob's private names.

Every stage of mrjob's runner is a private method, and its way of starting a cluster dates from
release 6.0 and AWS's v1 policies. Each override says what it changes and why.
"""

import hashlib
import json
import logging
import os
import time
from functools import cached_property
from pathlib import Path
from typing import Any

from mrjob.compat import version_gte
from mrjob.emr import EMRJobRunner
from mrjob.parse import is_s3_uri
from mrjob.step import StepFailedException

from ...engine.reporter import COUNTER_GROUP
from ...errors import MRHashError
from ...io.s3 import AWS_ERRORS, S3Storage, reporting_aws_errors
from ...model.job import Job
from ...model.limits import OUR_OPT_NAMES
from ...shipping import node
from ...shipping.choice import BundleSelector
from ...shipping.target import NodeKind
from ...system.signals import deferred_endings
from ..cluster import failures
from ..cluster.cluster import Cluster
from ..cluster.runner import ClusterRunner
from . import access
from .lifecycle import Lease, RunningCluster, attempt, end_when_idle, plain_runner
from .logs import LOG_WAIT_SECONDS, StepLogs
from .nodes import Workers

log = logging.getLogger(__name__)

DEFAULT_RELEASE = "7.13.0"
SYSTEM_PYTHON, SYSTEM_MINOR = "/usr/bin/python3", 9  # on every 7.x release
LONGEST_STEP_CHARACTERS = 10_240  # EMR's limit, for all of a step's strings


class _NonTerminatingRunner(EMRJobRunner):
    """mrjob's runner without the last part of `cleanup`, which would end even a shared cluster."""

    def cleanup(self, mode: Any = None) -> None:
        self._kill_ssh_tunnel()
        super(EMRJobRunner, self).cleanup(mode)


class EMRRunner(ClusterRunner, _NonTerminatingRunner):
    """Runs a job on a new, a pooled or a given EMR cluster."""

    OPT_NAMES = EMRJobRunner.OPT_NAMES | OUR_OPT_NAMES
    _cluster_id: Any  # None until there is a cluster

    def __init__(self, **kwargs: Any) -> None:
        try:
            super().__init__(**kwargs)
        except (ValueError, *AWS_ERRORS) as error:
            raise MRHashError(f"cannot use EMR: {error}") from None
        self._built_steps: dict[int, dict[str, Any]] = {}
        self._step_seconds = 0.0
        self._roles: access.Roles | None = None
        self._application_tag = "mrhash-" + hashlib.sha256(self._job_key.encode()).hexdigest()[:16]
        self._lease: Path | None = self.job._mrhash.lease
        self._is_leased = bool(self._lease and self._lease.exists())
        if self._lease and self._is_leased:
            self._cluster_id = self._opts["cluster_id"] = Lease.read(self._lease).id

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        """Use a current release, and do not wait for S3, which has been consistent since 2020."""
        ours = {"image_version": DEFAULT_RELEASE, "cloud_fs_sync_secs": 0}
        return super()._default_opts() | ours

    def run(self) -> None:
        started = time.monotonic()
        with reporting_aws_errors():
            super().run()
        if self.side:  # starting a cluster and waiting for logs say nothing about either side
            waited = time.monotonic() - started - self._step_seconds
            self.job._mrhash.run.reporting_seconds += waited

    # What the shared cluster runner asks for

    @classmethod
    def storage_for(cls, job: Job) -> S3Storage:
        return S3Storage(plain_runner(job).fs.s3)

    @cached_property
    def storage(self) -> S3Storage:
        return S3Storage(self.fs.s3)

    @cached_property
    def cluster(self) -> Cluster:  # type: ignore[override]
        return Cluster.described(self._workers.settings(), slots=self._workers.processors())

    def can_list(self, uri: str) -> bool:
        return bool(self._opts["check_input_paths"] and is_s3_uri(uri) and "{" not in uri)

    def output_to_check(self) -> str:
        return str(self._output_dir)  # mrjob has made sure that it is on S3

    def tmp_for_tasks(self) -> str:
        return str(self._cloud_tmp_dir)

    def empty_input(self) -> str:
        (path := Path(self._get_local_tmp_dir(), "empty")).touch()
        return str(path)

    def uploads_at_once(self) -> bool:
        return True

    def default_python(self) -> list[str]:
        return [SYSTEM_PYTHON]

    def make_selector(self) -> BundleSelector:
        glibc = node.GLIBC_MINOR if self._release_is_at_least("7") else node.OLDER_GLIBC_MINOR
        target = NodeKind(SYSTEM_MINOR, self._workers.machine(), glibc)
        return BundleSelector(self._opts, "emr", target)

    def place_environment(self, path: str, is_named_by_hash: bool) -> str:
        folder = self._opts["cloud_tmp_dir"] if is_named_by_hash else self._cloud_tmp_dir
        uri = f"{folder}mrhash-environments/{os.path.basename(path)}"
        if not any(self.storage.find(uri)):
            log.info("Uploading the tasks' environment to %s...", uri)
            self.storage.put(path, uri)
        return uri

    # Starting or joining a cluster

    @property
    def _running(self) -> RunningCluster:
        return RunningCluster(self.make_emr_client(), self._cluster_id)

    @cached_property
    def _workers(self) -> Workers:
        if self._opts["cluster_id"]:
            return self._running.workers()
        return Workers.of(self._opts["instance_fleets"] or self._instance_groups())

    def _release_is_at_least(self, version: str) -> bool:
        if self._opts["cluster_id"]:
            return bool(version_gte(self.get_image_version(), version))
        return bool(self._image_version_gte(version))

    def _role_manager(self) -> access.RoleManager:
        """Return a manager that knows the buckets which this job's nodes read and write."""
        opts = self._opts
        read = [*self._input_paths, *opts["libjars"], opts["hadoop_streaming_jar"]]
        read += [*self._working_dir_mgr.paths(), *self._bootstrap_dir_mgr.paths()]
        read += [opts["environment"], *(action["path"] for action in self._bootstrap_actions())]
        read += [step.get(name) for step in self._get_steps() for name in ("jar", "script")]
        read += ["s3://elasticmapreduce/", f"s3://{opts['region']}.elasticmapreduce/"]
        written = [self._output_dir, self._step_output_dir]
        written += [opts["cloud_tmp_dir"], opts["cloud_log_dir"]]
        buckets = access.bucket_names(read), access.bucket_names(written)
        return access.RoleManager(self.make_iam_client(), *buckets, opts["check_cluster_every"])

    def _prepare_for_launch(self) -> None:
        """Also upload the input and write the steps, so that they fail before a cluster starts."""
        super()._prepare_for_launch()
        self.stage_inputs()
        self._steps_to_submit()

    def _bootstrap_mrjob(self) -> bool:
        """Install mrjob for Spark steps, which do not use the tasks' environment."""
        return self._has_spark_steps() or bool(super()._bootstrap_mrjob())

    def _applications(self, add_spark: bool = True) -> set[str]:
        """Ask for Hadoop if mrjob names no application."""
        named = set(super()._applications(add_spark))
        return named or ({"Hadoop"} if self._opts["release_label"] else set())

    def _add_bootstrap_files_for_upload(self, persistent: bool = False) -> None:
        """Upload the files of a persistent cluster, since `_create_cluster` starts no other."""
        super()._add_bootstrap_files_for_upload(persistent=True)

    def _pool_hash_dict(self) -> dict[str, Any]:
        """Add the kind of processor, so that a job joins only a cluster that its bundle suits."""
        return {**super()._pool_hash_dict(), "mrhash": self._workers.machine()}

    def _create_cluster(self, persistent: bool = False) -> str:
        """Prepare the roles, and start a cluster that does not end between one step and another."""
        given = self._opts["iam_service_role"], self._opts["iam_instance_profile"]
        self._roles = self._role_manager().choose(*given)
        if self._roles.service in (access.SERVICE_ROLE, access.DEFAULT_SERVICE_ROLE):
            access.tag_network(self.make_ec2_client(), self._opts["subnet"])
        with deferred_endings():  # or there could be a cluster whose id was never learnt
            return str(super()._create_cluster(persistent=True))

    def _service_role(self) -> str:
        """Return the role that we chose. mrjob would create one with a v1 policy."""
        return self._roles.service if self._roles else str(super()._service_role())

    def _instance_profile(self) -> str:
        """Return the role that we chose. mrjob would create one that reaches every bucket."""
        return self._roles.node if self._roles else str(super()._instance_profile())

    def _add_extra_cluster_params(self, params: dict[str, Any]) -> dict[str, Any]:
        """Add tags, which the v2 policies need in the request itself, and an idle policy."""
        params["Tags"] = access.request_tags(self._opts["tags"])
        at_least = self._release_is_at_least
        if at_least("6.1") or (at_least("5.30") and not at_least("6")):
            # The cluster is idle while the launcher waits for a step's logs.
            waits = LOG_WAIT_SECONDS if self._lease or self._num_steps() > 1 else 0
            end_when_idle(params, int(self._opts["max_mins_idle"] * 60) + waits)
        return dict(super()._add_extra_cluster_params(params))

    def _add_tags(self, tags: dict[str, str], cluster_id: str) -> None:
        """Note the new cluster first. mrjob does so only after this request, which can fail."""
        self._cluster_id, self._created_cluster = cluster_id, True
        self._write_lease()
        super()._add_tags(tags, cluster_id)

    def _write_lease(self) -> None:
        if self._lease and not self._is_leased:
            lease = Lease(self._cluster_id, self._created_cluster, self._opts["pool_clusters"])
            lease.write(self._lease)

    def _check_for_pooled_cluster_self_termination(self, cluster: Any, step: Any) -> None:
        """Reword the idle policy's message, so that mrjob sees that it must find a new cluster."""
        reason = cluster["Status"]["StateChangeReason"]
        if "auto-termination" in (reason.get("Message") or "").lower():
            reason["Message"] = "The master node was terminated"
        super()._check_for_pooled_cluster_self_termination(cluster, step)

    # Writing the steps

    def get_hadoop_version(self) -> str:
        """Assume a current version until there is a cluster to ask."""
        return str((self._cluster_id and super().get_hadoop_version()) or "3.4")

    def _get_streaming_jar_and_step_arg_prefix(self) -> tuple[str, list[str]]:
        """Assume release 4 or later until there is a cluster to ask."""
        is_old = self._cluster_id and not self._release_is_at_least("4")
        if is_old or self._opts["hadoop_streaming_jar"]:
            return super()._get_streaming_jar_and_step_arg_prefix()
        return "command-runner.jar", ["hadoop-streaming"]

    def _default_step_output_dir(self) -> str:
        """Keep the steps' output on S3, since a cluster with much on HDFS never counts as idle."""
        return f"{self._cloud_tmp_dir}step-output"

    def _build_step(self, step_num: int) -> dict[str, Any]:
        """Write each streaming step once, since that uploads its files, and check its length."""
        if self._get_step(step_num)["type"] != "streaming":
            return super()._build_step(step_num) if self._cluster_id else {}
        if step_num not in self._built_steps:
            measured, self.input_bytes = self.input_bytes, None if step_num else self.input_bytes
            step = self._built_steps[step_num] = super()._build_step(step_num)
            self.input_bytes = measured
            if len(json.dumps(step["HadoopJarStep"])) > LONGEST_STEP_CHARACTERS:
                raise MRHashError(
                    f"step {step_num + 1} is over EMR's limit of {LONGEST_STEP_CHARACTERS:,} "
                    "characters: name folders or globs in place of so many files"
                )
        return self._built_steps[step_num]

    def added_settings(self, step_num: int) -> dict[str, str]:
        """Tag the step's YARN application, so that it can be found and killed."""
        tags = [self.site(step_num).jobconf.get("mapreduce.job.tags"), self._application_tag]
        return super().added_settings(step_num) | {
            "mapreduce.job.tags": ",".join(filter(None, tags))
        }

    def _spark_submit_args(self, step_num: int) -> list[str]:
        """Tag a Spark step's application in the same way."""
        tag = f"spark.yarn.tags={self._application_tag}"
        return ["--conf", tag, *super()._spark_submit_args(step_num)]

    def _add_steps_to_cluster(self, steps: list[Any]) -> None:
        """Prepare a cluster that this job has joined, and never lose the id of a step."""
        self._write_lease()
        if not self._created_cluster and not self._step_ids:
            purpose = "let the nodes reach this job's buckets"
            attempt(purpose, lambda: self._role_manager().extend(self._running.describe()))
        with deferred_endings():
            super()._add_steps_to_cluster(steps)

    # Following the steps

    def _wait_for_step_to_complete(self, step_id: str, step_num: int) -> None:
        """Also record the step, and explain its failure or run it again."""
        if step_num < 0:  # mrjob's step that sets up the master
            return super()._wait_for_step_to_complete(step_id, step_num)
        self.announce(step_num)
        try:
            super()._wait_for_step_to_complete(step_id, step_num)
        except StepFailedException:
            cause = attempt("read the tasks' logs", lambda: self._logs().cause_of_failure())
            reason = attempt("read the step's logs", self._reason_to_repeat, step_num, cause)
            if reason and self.plan_second_run(step_num, reason):
                return self._run_again(step_num)
            raise StepFailedException(cause, step_num, self._num_steps()) from None
        self._steps_done = step_num + 1
        timeline = self._running.step_status(step_id)["Timeline"]
        if {"StartDateTime", "EndDateTime"} <= set(timeline):
            self.record.started = timeline["StartDateTime"].timestamp()
            self._step_seconds += timeline["EndDateTime"].timestamp() - self.record.started
        self.record.take_figures(self.read_counters()[-1], COUNTER_GROUP)
        if self.wants_tasks() and self.plans[step_num].model != "stock":
            tasks = attempt("read the tasks' logs", lambda: self._logs().task_records())
            self.record.tasks = tasks or []

    def _state(self, step_id: str) -> str:
        return str(self._running.step_status(step_id)["State"])

    def _reason_to_repeat(self, step_num: int, cause: str | None) -> str | None:
        """Return why the latest step should run again, going by the exit statuses of its tasks."""
        if self._action_on_failure() != "CONTINUE" or self._state(self._step_ids[-1]) != "FAILED":
            return None
        if self.plans[step_num].model != "stock" and not self.plans[step_num].whole_files:
            self._wait_for_logs_on_s3()  # even with --no-read-logs
        return failures.reason_to_repeat(self._logs().exit_statuses(), cause)

    def _run_again(self, step_num: int) -> None:
        del self._built_steps[step_num]
        if self._has_made_its_output():
            self._remove_output(self._step_output_uri(step_num))
        self._log_interpretations.pop()
        self._step_ids.pop()
        self._add_steps_to_cluster([self._build_step(step_num)])
        self._wait_for_step_to_complete(self._step_ids[-1], step_num)

    def _application_id(self) -> str | None:
        """Return the latest step's YARN application, if mrjob has found it in the step's log."""
        latest = self._log_interpretations[-1] if self._log_interpretations else {}
        return latest.get("step", {}).get("application_id")

    def _logs(self) -> StepLogs:
        step_id = self._log_interpretations[-1]["step_id"]
        return StepLogs(self.storage, self._s3_log_dir(), step_id, self._application_id())

    def _log_counters(self, *args: Any) -> None:
        """Only warn if the logs cannot be read, where mrjob would fail the job."""
        attempt("read the step's logs", super()._log_counters, *args)

    def _pick_error(self, *args: Any) -> Any:
        """Only warn if the logs cannot be read, so that the step's own failure is shown."""
        return attempt("read the step's logs", super()._pick_error, *args)

    def _wait_for_logs_on_s3(self) -> None:
        """Wait until the step's log has ended. mrjob sleeps ten minutes, and swallows Ctrl-C."""
        step_id = self._log_interpretations[-1]["step_id"] if self._log_interpretations else None
        if not step_id or step_id in self._waited_for_logs_on_s3 or not self._s3_log_dir():
            return
        self._waited_for_logs_on_s3.add(step_id)
        if self._state(step_id) != "CANCELLED":
            hint = ", which --no-read-logs skips" if self._read_logs() else ""
            log.info("Waiting for the step's logs to reach S3%s...", hint)
            self._logs().wait(self._opts["check_cluster_every"])
        elif self._running.describe()["Status"]["State"].startswith("TERMINAT"):
            self._wait_for_cluster_to_terminate()

    # Ending

    def cleanup(self, mode: Any = None) -> None:
        """Deal with the cluster first, so that no other failure can leave it running."""
        with deferred_endings():
            if self._cluster_id and not self._closed:
                unfinished = attempt("look at the step", self._unfinished_outputs) or []
                self._leave_cluster(unfinished)
                for uri in unfinished:
                    attempt("remove the unfinished output", self._remove_output, uri)
            super().cleanup(mode)

    def _has_made_its_output(self) -> bool:
        """Return whether the latest step got past Hadoop's check that its output did not exist."""
        state = self._state(self._step_ids[-1])
        return state == "RUNNING" or (state != "COMPLETED" and bool(self._application_id()))

    def _unfinished_outputs(self) -> list[str]:
        """Return the folders that a failed job has made, and that would stop it running again."""
        step_ids = self._step_ids[bool(self._master_node_setup_script_path) :]
        if self._ran_job or not step_ids:
            return []
        states = list(map(self._state, step_ids))
        is_made = [state in ("COMPLETED", "RUNNING") for state in states]
        is_made[-1] |= self._has_made_its_output()
        made = [self._step_output_uri(number) for number, each in enumerate(is_made) if each]
        if self._output_dir in made and (
            states[-1] == "COMPLETED" or self.fs.exists(f"{self._output_dir}_SUCCESS")
        ):
            return []
        return [uri for uri in made if self._step_output_dir or uri == self._output_dir]

    def _remove_output(self, uri: str) -> None:
        (self.storage if is_s3_uri(uri) else self._running).remove(uri)

    def _leave_cluster(self, unfinished: list[str]) -> None:
        """End a cluster that only this job needs. On any other, stop what is left of the job."""
        running, is_pooled = self._running, self._opts["pool_clusters"]
        may_end = self._created_cluster and not ((is_pooled or self._lease) and self._ran_job)
        if may_end and not (is_pooled and running.is_busy(self._step_ids)):
            return running.terminate()
        attempt("unlock the cluster", self._release_cluster_lock)
        if self._step_ids and not self._ran_job:
            running.cancel(self._step_ids, self._application_tag, unfinished)

    def _cleanup_logs(self) -> None:
        """Keep the logs of a shared cluster, which mrjob would take to be this job's alone."""
        if not self._lease and self._cluster_id:
            super()._cleanup_logs()
