"""Our EMR runner, as a subclass of mrjob's, whose every stage is a private method.

`EMRLaunch`, in emr_cluster.py, starts and ends the cluster. This prepares and follows the steps.
"""

import json
import logging
import os
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from mrjob.parse import is_s3_uri, is_uri
from mrjob.step import StepFailedException

from ...engine.ports import STAGED_FOLDER
from ...engine.reporter import COUNTER_GROUP
from ...errors import MRHashError
from ...io import compression, listing, local_files, output
from ...io.s3 import S3Storage
from ...model.limits import OUR_OPT_NAMES
from ...model.record import TaskRecord
from ...model.spec import Plan
from ..cluster import failures, staging
from ..cluster.cluster import Cluster
from ..cluster.cluster_run import ClusterRun, Counters
from ..cluster.outcome import task_statuses
from .environment import EMREnvironment
from .lifecycle import LOG_WAIT_SECONDS, EMRLaunch, folder_marker

log = logging.getLogger(__name__)

LONGEST_STEP_CHARACTERS = 10_240  # EMR's limit, for all of a step's strings
MOST_TASK_LOGS = 5000  # each is a request to S3


class EMRRunner(EMREnvironment, ClusterRun, EMRLaunch):
    OPT_NAMES = EMRLaunch.OPT_NAMES | OUR_OPT_NAMES

    def __init__(self, **kwargs: Any) -> None:
        self._built_steps: dict[int, dict[str, Any]] = {}
        self._step_seconds = 0.0
        self._steps_done = 0
        try:
            super().__init__(**kwargs)
        except (ValueError, BotoCoreError, ClientError) as error:
            raise MRHashError(f"cannot use EMR: {error}") from None

    @cached_property
    def store(self) -> S3Storage:
        return S3Storage(self.fs.s3)

    @cached_property
    def cluster(self) -> Cluster:  # type: ignore[override]
        return Cluster.described(self.workers.settings(), slots=self.workers.processors())

    # Before the cluster

    def run(self) -> None:
        started = time.monotonic()
        try:
            super().run()
        except (BotoCoreError, ClientError) as error:
            raise MRHashError(f"AWS refused, or could not be reached: {error}") from None
        if self.side:  # starting a cluster and waiting for logs say nothing about either side
            self.job._mrhash.run.reporting_seconds += (
                time.monotonic() - started - self._step_seconds
            )

    def _check_input_paths(self) -> None:
        paths = self._get_input_paths()
        plain = [path for path in paths if not is_uri(path)]
        on_disk = [file for path in plain for file in local_files.expand(path, tidy=True)]
        may_list = self._opts["check_input_paths"]
        uris = [path for path in paths if may_list and is_s3_uri(path) and "{" not in path]
        found = [
            file for uri in uris for file in listing.visible([*self.store.list_files(uri)], [uri])
        ]
        sizes = [*map(local_files.size, on_disk), *(size for _, size in found)]
        self._input_files = len(sizes)
        self._input_bytes = sum(sizes) if len(plain) + len(uris) == len(paths) else None
        self.prepare_inputs(on_disk, uris, found)
        if may_list:
            for path in on_disk:
                staging.check_whole(path)

    def empty_input(self) -> str:
        (path := Path(self._get_local_tmp_dir(), "empty")).touch()
        return str(path)

    def _check_output_not_exists(self) -> None:
        if self.fs.exists(self._output_dir) or self.fs.exists(folder_marker(self._output_dir)):
            raise output.already_exists(self._output_dir)

    def _add_input_files_for_upload(self) -> None:
        if self.uploads_as_stock:
            super()._add_input_files_for_upload()

    def _prepare_for_launch(self) -> None:
        """All that can fail here does so before there is a cluster to pay for."""
        super()._prepare_for_launch()
        paths = [path for path in self._get_input_paths() if not is_uri(path)]
        if paths and not self.uploads_as_stock:
            folder = os.path.join(self._get_local_tmp_dir(), STAGED_FOLDER)
            self._staged = staging.stage_inputs(paths, folder)
            self._staged_uri = f"{self._cloud_tmp_dir}{STAGED_FOLDER}"
            with local_files.unchanged(
                [file for path in paths for file in local_files.expand(path, tidy=True)]
            ):
                for path in local_files.expand(folder):
                    self.fs.put(path, self._staged_uri + path.removeprefix(folder))
        self._steps_to_submit()

    def uploads_at_once(self) -> bool:
        return True

    def buckets(self) -> tuple[list[str], list[str]]:
        shipped = [
            *self._working_dir_mgr.paths(),
            *self._bootstrap_dir_mgr.paths(),
            *self._opts["libjars"],
        ]
        actions = [action["path"] for action in self._bootstrap_actions()]
        jars = [step.get(name) for step in self._get_steps() for name in ("jar", "script")]
        shipped.append(self._opts["hadoop_streaming_jar"])
        read = [*self._input_paths, *shipped, *actions, *jars, self._opts["environment"]]
        written = [
            self._output_dir,
            self._step_output_dir,
            self._opts["cloud_tmp_dir"],
            self._opts["cloud_log_dir"],
        ]
        return list(filter(None, read)), list(filter(None, written))

    # The steps

    def get_hadoop_version(self) -> str:
        """mrjob asks the cluster, but the steps are written before there is one."""
        return str((self._cluster_id and super().get_hadoop_version()) or "3.4")

    def _get_streaming_jar_and_step_arg_prefix(self) -> tuple[str, list[str]]:
        if self._opts["hadoop_streaming_jar"] or (
            self._cluster_id and not self.release_is_at_least("4")
        ):
            return super()._get_streaming_jar_and_step_arg_prefix()
        return "command-runner.jar", ["hadoop-streaming"]

    def _build_step(self, step_num: int) -> dict[str, Any]:
        if self._get_step(step_num)["type"] != "streaming":
            return super()._build_step(step_num) if self._cluster_id else {}
        if step_num not in self._built_steps:
            measured, self._input_bytes = self._input_bytes, None if step_num else self._input_bytes
            step = self._built_steps[step_num] = super()._build_step(step_num)
            self._input_bytes = measured
            if len(json.dumps(step["HadoopJarStep"])) > LONGEST_STEP_CHARACTERS:
                raise MRHashError(
                    f"step {step_num + 1} is over EMR's limit of {LONGEST_STEP_CHARACTERS:,} "
                    "characters: name folders or globs in place of so many files"
                )
        return self._built_steps[step_num]

    def _hadoop_generic_args_for_step(self, step_num: int) -> list[str]:
        return [
            *super()._hadoop_generic_args_for_step(step_num),
            "-D",
            f"mapreduce.job.tags={self._job_tags(step_num)}",
        ]

    def _spark_submit_args(self, step_num: int) -> list[str]:
        return [
            "--conf",
            f"spark.yarn.tags={self.application_tag}",
            *super()._spark_submit_args(step_num),
        ]

    def _job_tags(self, step_num: int) -> str:
        users = self.site(step_num).jobconf.get("mapreduce.job.tags")
        return ",".join(filter(None, [users, self.application_tag]))

    def _wait_for_step_to_complete(self, step_id: str, step_num: int) -> None:
        if step_num < 0:
            return super()._wait_for_step_to_complete(step_id, step_num)
        self.announce(step_num)
        try:
            super()._wait_for_step_to_complete(step_id, step_num)
        except StepFailedException:
            cause = self._attempt("read the tasks' logs", self._failure)
            reason = self._attempt("read the step's logs", self._reason_to_repeat, step_num, cause)
            if reason and self.keep_files_whole(step_num, reason):
                return self._run_again(step_num)
            raise StepFailedException(cause, step_num, self._num_steps()) from None
        self._steps_done = step_num + 1
        self._complete_record(step_id, self.plans[step_num])

    def _reason_to_repeat(self, step_num: int, cause: str | None) -> str | None:
        """Return why the latest step should run again, going by the exit statuses of its tasks."""
        step_id, plan = self._step_ids[-1], self.plans[step_num]
        if (
            self._action_on_failure() != "CONTINUE"
            or self._describe_step(step_id)["State"] != "FAILED"
        ):
            return None
        if plan.model != "stock" and not plan.whole_files:  # even with --no-read-logs
            self._wait_for_logs_on_s3()
        statuses = task_statuses("".join(self._logs(f"steps/{step_id}/s*")))  # syslog and stderr
        # The step's own log does not show a task's last attempt, which may be its only one.
        statuses = statuses or set().union(*map(task_statuses, self._task_logs("syslog")))
        return failures.reason_to_repeat(statuses, cause)

    def counters(self) -> list[Counters]:
        return self.checked_counters(self._counters_read(), self._steps_done)

    def _counters_read(self) -> list[Counters]:
        return list(super().counters())

    def _run_again(self, step_num: int) -> None:
        del self._built_steps[step_num]
        self.step_settings.pop(step_num, None)
        if self.has_made_its_output():
            self.remove_output(self._step_output_uri(step_num))
        self._log_interpretations.pop()
        self._step_ids.pop()
        self._add_steps_to_cluster([self._build_step(step_num)])
        self._wait_for_step_to_complete(self._step_ids[-1], step_num)

    def _log_counters(self, *args: Any) -> None:
        self._attempt("read the step's logs", super()._log_counters, *args)

    def _pick_error(self, *args: Any) -> Any:
        return self._attempt("read the step's logs", super()._pick_error, *args)

    def _complete_record(self, step_id: str, plan: Plan) -> None:
        timeline = self._describe_step(step_id)["Timeline"]
        if {"StartDateTime", "EndDateTime"} <= set(timeline):
            self.record.started = timeline["StartDateTime"].timestamp()
            self._step_seconds += timeline["EndDateTime"].timestamp() - self.record.started
        self.record.take_figures(self._counters_read()[-1], COUNTER_GROUP)
        if self.wants_tasks() and plan.model != "stock":
            texts = self._attempt("read the tasks' logs", list, self._task_logs()) or []
            lines = (line for text in texts for line in text.splitlines())
            self.record.tasks = TaskRecord.all_in(lines)

    # Logs and output

    def _wait_for_logs_on_s3(self) -> None:
        """Until the step's own log has ended. mrjob sleeps for ten minutes, and swallows Ctrl-C."""
        step_id = self._log_interpretations[-1]["step_id"] if self._log_interpretations else None
        if not step_id or step_id in self._waited_for_logs_on_s3 or not self._s3_log_dir():
            return
        self._waited_for_logs_on_s3.add(step_id)
        if self._describe_step(step_id)["State"] == "CANCELLED":
            if self.is_ending():
                self._wait_for_cluster_to_terminate()
            return
        hint = ", which --no-read-logs skips" if self._read_logs() else ""
        log.info("Waiting for the step's logs to reach S3%s...", hint)
        deadline = time.monotonic() + LOG_WAIT_SECONDS
        while time.monotonic() < deadline:
            controller = self.store.find(f"{self._s3_log_dir()}steps/{step_id}/controller*")
            if any(b"exitCode" in self._read(uri) for uri, _ in controller):
                return
            time.sleep(self._opts["check_cluster_every"])

    def _task_logs(self, name: str = "stderr") -> Iterator[str]:
        if application := self._log_interpretations[-1].get("step", {}).get("application_id"):
            yield from self._logs(f"containers/{application}/*/{name}*")

    def _logs(self, pattern: str) -> Iterator[str]:
        if folder := self._s3_log_dir():
            for uri, _ in list(self.store.find(folder + pattern))[:MOST_TASK_LOGS]:
                yield self._read(uri).decode(errors="replace")

    def _failure(self) -> str | None:
        return failures.cause_in(self._task_logs())

    def fetch_output(self) -> str:
        folder = os.path.join(self._get_local_tmp_dir(), "fetched")
        if not os.path.exists(folder):
            self.store.get(self._output_dir, folder)
        return folder

    def _read(self, uri: str) -> bytes:
        with self.store.open(uri) as stream:
            return b"".join(compression.decode(stream, uri))
