"""Our Hadoop runner, as a subclass of mrjob's.

mrjob builds the streaming command and starts a JVM for each file that it checks, copies or reads,
all in private methods. These overrides put the hash engine in the command and batch the rest.
"""

import logging
import os
import shutil
import tempfile
import time
from functools import cached_property
from typing import Any

from mrjob.hadoop import HadoopJobRunner
from mrjob.parse import is_uri, to_uri
from mrjob.setup import UploadDirManager
from mrjob.step import StepFailedException

from ...engine.ports import STAGED_FOLDER
from ...engine.reporter import COUNTER_GROUP
from ...errors import FileError, MRHashError
from ...io import listing, local_files, output
from ...model.limits import OUR_OPT_NAMES
from ...model.record import TaskRecord
from ...system import watcher
from ..cluster import failures, staging
from ..cluster.cluster import Cluster, version_of_jar
from ..cluster.cluster_run import Counters
from ..cluster.outcome import Outcome, WrongNodes
from ..cluster.runner import BUNDLE_LINK
from .claim import claiming
from .client import Client
from .environment import HadoopEnvironment
from .folders import HadoopFolders
from .watch import showing_splits

log = logging.getLogger(__name__)
# With -v, mrjob would log every variable, and those often hold credentials.
for name in ("mrjob.hadoop", "mrjob.bin"):
    logging.getLogger(name).addFilter(lambda record: "with environment" not in str(record.msg))


class HadoopRunner(HadoopEnvironment, HadoopFolders, HadoopJobRunner):
    OPT_NAMES = HadoopJobRunner.OPT_NAMES | OUR_OPT_NAMES

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        overrides = {name: str(text) for name, text in self._opts["jobconf"].items()}
        self.cluster = Cluster(overrides, self._opts["hadoop_bin"] or ())
        self._outcomes: list[Outcome] = []
        self._steps_done = 0
        self._copies: dict[str, str] = {}  # of the shipped files, by their paths
        self._on_disk: list[str] = []  # the input files on this machine
        scratch = os.path.abspath(self._opts["local_tmp_dir"] or tempfile.gettempdir())
        self._scratch_link = staging.plain_way_to(scratch)
        if self._scratch_link:
            self._opts["local_tmp_dir"] = self._scratch_link
            self.tidy_if_killed("LOCAL_TMP", watcher.removal(self._scratch_link))
        if not self.cluster.has_hdfs:  # mrjob would take every plain path to be on HDFS
            if not is_uri(self._opts["hadoop_tmp_dir"]):
                self._hadoop_tmp_dir = f"file://{self._get_local_tmp_dir()}/hadoop"
                self._upload_mgr = UploadDirManager(f"{self._hadoop_tmp_dir}/files/")
            self._output_dir = (
                _file_uri(kwargs.get("output_dir")) or f"{self._hadoop_tmp_dir}/output"
            )
            self._step_output_dir = _file_uri(kwargs.get("step_output_dir"))

    @cached_property
    def client(self) -> Client:
        hadoop = self.get_hadoop_bin()
        if not (program := shutil.which(hadoop[0])):
            raise MRHashError(f"cannot find {hadoop[0]}: set HADOOP_HOME, or pass --hadoop-bin")
        return Client([os.path.abspath(program), *hadoop[1:]])

    @cached_property
    def _version(self) -> str | None:
        return version_of_jar(self.get_hadoop_streaming_jar() or "")

    def get_hadoop_version(self) -> str:
        self.fs.hadoop._hadoop_version = self.fs.hadoop._hadoop_version or self._version
        return str(super().get_hadoop_version())

    # Input, and files for the tasks

    def _check_input_paths(self) -> None:
        """Check and measure the input, and check the output, with one JVM at most."""
        client = self.client
        paths = self._get_input_paths()
        remote = [path for path in paths if not _is_on_disk(path)]
        uploaded: list[str] = []
        in_place: list[str] = []
        for path in filter(_is_on_disk, paths):
            (in_place if is_uri(path) else uploaded).extend(local_files.expand(path, tidy=True))
        found: listing.Listing = []
        if local_files.is_local(self._output_dir) and os.path.lexists(
            local_files.local_path(self._output_dir)
        ):
            raise output.already_exists(self._output_dir)
        is_ours = self._output_dir.startswith(self._hadoop_tmp_dir)
        target = None if is_ours or local_files.is_local(self._output_dir) else self._output_dir
        # Hadoop checks the output too, but only at the last step, and only for its own formats.
        has_own_format = self._hadoop_output_format or self._opts["hadoop_extra_args"]
        if remote or (target and (self._num_steps() > 1 or has_own_format)):
            found, missing = client.look_at(remote, target)
            for path in missing:
                if path != target and self._opts["check_input_paths"]:
                    raise FileError(f"Input path {path} does not exist!")
            if target and target not in missing:
                raise output.already_exists(target)
        self.take_inputs(list(filter(is_uri, paths)), uploaded, in_place, found)

    def take_inputs(
        self, uris: list[str], uploaded: list[str], in_place: list[str], remote: listing.Listing
    ) -> None:
        """Note the size of the input, and read the files whose damage Hadoop would miss.

        The files of `uris` are either `in_place` on this machine, or `remote`.
        """
        listed = [(f"file://{path}", local_files.size(path)) for path in in_place]
        self.prepare_inputs(uploaded, uris, [*listed, *remote])
        on_disk = [*uploaded, *in_place]
        sizes = [*map(local_files.size, on_disk), *(size for _, size in remote)]
        self._input_bytes, self._input_files, self._on_disk = sum(sizes), len(sizes), on_disk
        if self._opts["check_input_paths"]:
            for path in on_disk:
                staging.check_whole(path)
            self.client.check_whole(listing.to_check(remote))

    def empty_input(self) -> str:
        """A folder with no files has no splits, so only the client ever looks at it."""
        return f"file://{tempfile.mkdtemp(prefix='empty-', dir=self._get_local_tmp_dir())}"

    def _add_input_files_for_upload(self) -> None:
        if self.uploads_as_stock:
            super()._add_input_files_for_upload()

    def _upload_local_files(self) -> None:
        if self.uploads_as_stock:
            self._make_hadoop_tmp()
            with local_files.unchanged(self._on_disk):
                super()._upload_local_files()
        elif paths := [path for path in self._get_input_paths() if not is_uri(path)]:
            folder = os.path.join(self._get_local_tmp_dir(), STAGED_FOLDER)
            self._staged = staging.stage_inputs(paths, folder)
            self._staged_uri = f"file://{folder}"
            if not self.cluster.is_local_runner:
                self._make_hadoop_tmp()
                self._staged_uri = f"{self._hadoop_tmp_dir}/{STAGED_FOLDER}"
                with local_files.unchanged(self._on_disk):
                    self.client.fs("-put", "-d", to_uri(folder), self._staged_uri)

    def _step_input_uris(self, step_num: int) -> list[str]:
        if self._get_step(step_num)["type"] != "streaming":
            return self.input_uris(step_num)
        return list(map(staging.as_one_input, self.input_uris(step_num)))

    def _dest_in_wd_mirror(self, path: str, name: str) -> str | None:
        """Name local files in `-files`: the JVM that submits the job then uploads them itself."""
        if self._has_spark_steps() or is_uri(path):
            return super()._dest_in_wd_mirror(path, name)
        link = os.path.join(self._get_local_tmp_dir(), "wd", name)
        if not os.path.lexists(link):
            staging.link(self._copies.get(path, path), link)
        return str(to_uri(link))

    def take_snapshot(self) -> None:
        """Copy the shipped files, because each step's client uploads them again."""
        for path in filter(os.path.isfile, self._working_dir_mgr.paths()):
            self._copies[path] = shutil.copy(path, tempfile.mkdtemp(dir=self._get_local_tmp_dir()))

    def _copy_files_to_wd_mirror(self) -> None:
        if self._has_spark_steps():
            super()._copy_files_to_wd_mirror()

    def _libjar_paths(self) -> list[str]:
        return [path if is_uri(path) else os.path.abspath(path) for path in self._opts["libjars"]]

    def uploads_at_once(self) -> bool:
        return bool(self._has_spark_steps())

    # Running it

    def run(self) -> None:
        with claiming(self._output_dir, self.cluster), self._if_failed:
            super().run()
            self._steps_done = self._num_steps()

    def _args_for_step(self, step_num: int) -> list[str]:
        self.announce(step_num)
        self._steps_done = step_num
        if step_num and self._step_output_dir:
            self._remove_if_failed(self._step_output_uri(step_num - 1))
        if step_num:
            written = self._outcomes[-1].counters.get("File Output Format Counters ", {})
            self._input_bytes = written.get("Bytes Written")
        return list(super()._args_for_step(step_num))

    def _run_job_in_hadoop(self) -> None:
        outputs = map(self._step_output_uri, range(self._num_steps()))
        if any(uri.startswith(self._hadoop_tmp_dir) for uri in outputs):
            is_streaming = all(step["type"] == "streaming" for step in self._get_steps())
            self._make_hadoop_tmp(jobs_may=is_streaming)
        super()._run_job_in_hadoop()

    def _run_spark_submit(self, *args: Any, **kwargs: Any) -> Any:
        self._outcomes.append(Outcome())
        return super()._run_spark_submit(*args, **kwargs)

    def _run_hadoop(
        self, hadoop_args: list[str], env: Any, record_callback: Any
    ) -> tuple[int, Any]:
        step_num, outcome = len(self._outcomes), Outcome()
        self._outcomes.append(outcome)
        is_streaming = self._get_step(step_num)["type"] == "streaming"
        cwd = None
        if is_streaming and self.cluster.is_local_runner and not self._opts["hadoop_extra_args"]:
            # Its tasks share the client's directory, and would use any file there with their names.
            cwd = tempfile.mkdtemp(prefix="cwd-", dir=self._get_local_tmp_dir())
            jar, *rest = hadoop_args[len(self.client.hadoop) + 1 :]
            hadoop_args = [*self.client.hadoop, "jar", os.path.abspath(jar), *rest]
        outcome.watches_nodes = any(arg.endswith(f"#{BUNDLE_LINK}") for arg in hadoop_args)
        status, cause, must_repeat = 1, None, False
        is_new = is_streaming and self.has_checked_output()
        made = self._step_output_uri(step_num) if is_new else None
        is_light = is_streaming and not self.cluster.is_local_runner  # or it runs the tasks too
        read = self._on_disk if self.cluster.is_local_runner and not step_num else []
        try:
            with (
                showing_splits(self.cluster.resource_managers, outcome),
                local_files.unchanged(read),
            ):
                ended_with = self.client.run_job(
                    hadoop_args,
                    cwd,
                    outcome,
                    self.job.stderr,
                    made,
                    is_light,
                    self._get_local_tmp_dir(),
                )
            status = ended_with
        except WrongNodes as wrong:
            self._adapt_to(wrong)
            must_repeat = True
        finally:
            # Hadoop accepted the job, so its folder is new and is ours to remove. But if only the
            # client failed, the job may yet succeed.
            has_ended = outcome.has_ended_badly or self.cluster.is_local_runner
            if status and made and outcome.job_id and has_ended:
                self._remove(made)
        if status and not (
            must_repeat := must_repeat or self._has_uploaded_missing_bundle(outcome)
        ):
            cause = self._explain(outcome)
            if reason := failures.reason_to_repeat(outcome.statuses, cause):
                must_repeat, cause = self.keep_files_whole(step_num, reason), cause or reason
        if must_repeat:
            self._outcomes.pop()
            self.step_settings.pop(step_num, None)
            return self._run_hadoop(super()._args_for_step(step_num), env, record_callback)
        if cause:
            raise self.failure(cause, status, step_num)
        self._complete_record(
            outcome, has_tasks=not status and self.plans[step_num].model != "stock"
        )
        known = {"counters": outcome.counters, "job_id": outcome.job_id}
        return status, {**known, "application_id": outcome.application_id}

    def has_checked_output(self) -> bool:
        """Whether the output is known not to have existed before the job."""
        return True

    def failure(self, cause: str, status: int, step_num: int) -> Exception:
        return StepFailedException(cause, step_num, self._num_steps())

    def _complete_record(self, outcome: Outcome, has_tasks: bool) -> None:
        record = self.record
        record.take_figures(outcome.counters, COUNTER_GROUP)
        if outcome.started and outcome.maps_ended:
            record.started = outcome.started
            record.time_phases(outcome.maps_ended)
        record.tasks = outcome.tasks
        if has_tasks and self.wants_tasks() and outcome.application_id and self._has_logs:
            log.info("Fetching the tasks' times from the logs of %s...", outcome.application_id)
            started = time.monotonic()
            lines = self.client.task_logs(outcome.application_id, "stderr").splitlines()
            record.tasks = TaskRecord.all_in(lines)
            self.job._mrhash.run.reporting_seconds += time.monotonic() - started

    @property
    def _has_logs(self) -> bool:
        return (
            self.cluster.settings.get("yarn.log-aggregation-enable") == "true" and self._read_logs()
        )

    def _explain(self, outcome: Outcome) -> str | None:
        return failures.explain(outcome, self.client, self._on_disk, self._has_logs)

    def counters(self) -> list[Counters]:
        return self.checked_counters([each.counters for each in self._outcomes], self._steps_done)

    # Output and cleaning up

    def fetch_output(self) -> str:
        if self.is_on_this_machine(self._output_dir):
            folder = local_files.local_path(self._output_dir)
        elif not os.path.exists(folder := os.path.join(self._get_local_tmp_dir(), "fetched")):
            self.client.fs("-get", staging.escape_glob(self._output_dir), to_uri(folder))
        return folder

    def _cleanup_local_tmp(self) -> None:
        super()._cleanup_local_tmp()
        if link := self._scratch_link:
            self._scratch_link = None
            os.remove(link)


def _file_uri(path: str | None) -> str | None:
    path = path and local_files.standard_uri(path)
    return path if not path or is_uri(path) else f"file://{os.path.realpath(path)}"


def _is_on_disk(path: str) -> bool:
    """Only Hadoop can expand a glob with braces."""
    return not is_uri(path) or (local_files.is_local(path) and "{" not in path)
