"""Our Hadoop runner, as a subclass of mrjob's.

mrjob builds the streaming command and starts a JVM for each file that it checks, copies or reads,
all in private methods. These overrides put the hash engine in the command and batch the rest.
This is the only file of the runner that uses those names, and each override says why it is there.
"""

import logging
import os
import shutil
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any

from mrjob.conf import combine_cmds, load_opts_from_mrjob_confs
from mrjob.fs.hadoop import HadoopFilesystem
from mrjob.hadoop import HadoopJobRunner
from mrjob.parse import is_uri, to_uri
from mrjob.setup import UploadDirManager
from mrjob.step import StepFailedException

from ...engine.reporter import COUNTER_GROUP
from ...errors import FileError, MRHashError
from ...io import listing, local_files
from ...io.hadoop_fs import HadoopStorage
from ...io.storage import StoredFile
from ...model.job import Job
from ...model.record import TaskRecord
from ...shipping.choice import BundleSelector, given_python, mismatch
from ...shipping.target import NodeKind
from ...system import watcher
from ..cluster import failures, staging
from ..cluster.cluster import Cluster, version_of_jar
from ..cluster.outcome import JobOutcome, WrongNodes
from ..cluster.runner import BUNDLE_LINK, ClusterRunner, Counters
from . import environment
from .claim import claiming
from .client import JobClient
from .folders import PrivateFolder
from .watch import showing_splits

log = logging.getLogger(__name__)
# With -v, mrjob would log every variable, and those often hold credentials.
for name in ("mrjob.hadoop", "mrjob.bin"):
    logging.getLogger(name).addFilter(lambda record: "with environment" not in str(record.msg))

LOCAL_FOLDER_SETTINGS = ("mapreduce.cluster.local.dir", "mapred.local.dir", "hadoop.tmp.dir")


class HadoopRunner(ClusterRunner, HadoopJobRunner):
    # In a streaming command, Hadoop itself resolves a plain path, on its default file system.
    PLAIN_PATHS_ARE_ON_CLUSTER = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        overrides = {name: str(text) for name, text in self._opts["jobconf"].items()}
        self.cluster = Cluster(overrides, self._opts["hadoop_bin"] or ())
        self._outcomes: list[JobOutcome] = []
        self._if_failed = ExitStack()
        self._private_tmp: PrivateFolder | None = None
        self._bundle_to_upload: str | None = None
        self._copies: dict[str, str] = {}  # of the shipped files, by their paths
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
                staging.file_uri(kwargs.get("output_dir")) or f"{self._hadoop_tmp_dir}/output"
            )
            self._step_output_dir = staging.file_uri(kwargs.get("step_output_dir"))
        elif self.PLAIN_PATHS_ARE_ON_CLUSTER and kwargs.get("output_dir"):
            self._output_dir = kwargs["output_dir"]

    @classmethod
    def storage_for(cls, job: Job) -> HadoopStorage:
        confs = load_opts_from_mrjob_confs(cls.alias, job.options.conf_paths)
        given = combine_cmds(*(opts.get("hadoop_bin") for _, opts in confs), job.options.hadoop_bin)
        return HadoopStorage(HadoopFilesystem(given).get_hadoop_bin())

    @cached_property
    def storage(self) -> HadoopStorage:
        hadoop = self.get_hadoop_bin()
        if not (program := shutil.which(hadoop[0])):
            raise MRHashError(f"cannot find {hadoop[0]}: set HADOOP_HOME, or pass --hadoop-bin")
        return HadoopStorage([os.path.abspath(program), *hadoop[1:]])

    @cached_property
    def client(self) -> JobClient:
        return JobClient(self.storage.hadoop)

    def get_hadoop_version(self) -> str:
        """Read the version from the streaming jar, where mrjob would start a JVM to ask."""
        if not self.fs.hadoop._hadoop_version:
            self.fs.hadoop._hadoop_version = version_of_jar(self.get_hadoop_streaming_jar() or "")
        return str(super().get_hadoop_version())

    # Input and output

    @property
    def input_paths(self) -> list[str]:
        return self._input_paths

    @property
    def output_uri(self) -> str:
        return str(self._output_dir)

    def is_on_this_machine(self, uri: str) -> bool:
        plain_is_remote = self.PLAIN_PATHS_ARE_ON_CLUSTER and self.cluster.has_hdfs
        return local_files.is_local(uri) and (is_uri(uri) or not plain_is_remote)

    def check_inputs(self) -> None:
        _ = self.storage  # a missing `hadoop` command is reported first
        super().check_inputs()

    def output_to_check(self) -> str | None:
        """Return the output's URI, unless checking it would cost a JVM and gain nothing.

        Hadoop checks the output too, but only at the last step, and only for its own formats.
        """
        uri = self.output_uri
        if uri.startswith(self._hadoop_tmp_dir) or self.is_on_this_machine(uri):
            return None
        uris = filter(is_uri, self._get_input_paths())
        lists_input = not all(map(self.is_read_in_place, uris))
        has_own_format = self._hadoop_output_format or self._opts["hadoop_extra_args"]
        return uri if lists_input or self._num_steps() > 1 or has_own_format else None

    def take_inputs(
        self, uris: list[str], uploaded: list[str], in_place: list[str], remote: list[StoredFile]
    ) -> None:
        """Also read the files on the cluster whose damage Hadoop would miss."""
        super().take_inputs(uris, uploaded, in_place, remote)
        if self._opts["check_input_paths"]:
            self.storage.check_whole(listing.to_check(remote))

    def empty_input(self) -> str:
        """Return an empty local folder. It has no splits, so only the client looks at it."""
        return f"file://{tempfile.mkdtemp(prefix='empty-', dir=self._get_local_tmp_dir())}"

    def _upload_local_files(self) -> None:
        """Replace mrjob's upload, which starts a JVM for each file."""
        self.upload_inputs()

    def upload_inputs(self) -> None:
        if self.uploads_as_stock:
            self._make_private_tmp()
            with local_files.unchanged(self._on_disk):
                super()._upload_local_files()
        else:
            self.stage_inputs()

    def tmp_for_tasks(self) -> str:
        if self.cluster.is_local_runner:
            return f"file://{self._get_local_tmp_dir()}/"
        self._make_private_tmp()
        return f"{self._hadoop_tmp_dir}/"

    def _step_input_uris(self, step_num: int) -> list[str]:
        """Escape the commas in paths, which mrjob passes to Streaming as they are."""
        uris = self.input_uris(step_num)
        is_streaming = self._get_step(step_num)["type"] == "streaming"
        return list(map(staging.as_one_input, uris)) if is_streaming else uris

    def _step_output_uri(self, step_num: int) -> str:
        """Leave a streaming command's plain path alone, which mrjob would take to be local."""
        if self.PLAIN_PATHS_ARE_ON_CLUSTER:
            return self.output_uri
        return str(super()._step_output_uri(step_num))

    # Files for the tasks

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
        """Skip mrjob's upload of each shipped file, which only Spark needs."""
        if self._has_spark_steps():
            super()._copy_files_to_wd_mirror()

    def _libjar_paths(self) -> list[str]:
        """Make mrjob's paths absolute, since the client may run in another folder."""
        return [path if is_uri(path) else os.path.abspath(path) for path in self._opts["libjars"]]

    def uploads_at_once(self) -> bool:
        return bool(self._has_spark_steps())

    # The tasks' environment

    def default_python(self) -> list[str]:
        return environment.DEFAULT_PYTHON

    def needs_no_environment(self) -> bool:
        """Return whether the node is this machine, and its Python has all that is needed."""
        is_here = self.cluster.is_local_runner and not self._opts["requirements"]
        return is_here and environment.has_mrhash(given_python(self._opts))

    def make_selector(self) -> BundleSelector:
        return BundleSelector(self._opts, self.cluster.name)

    def place_environment(self, path: str, is_named_by_hash: bool) -> str:
        """Assume that the cluster has the bundle. If it does not, submitting the job says so."""
        if not (is_named_by_hash and self.cluster.has_hdfs):
            return str(to_uri(path))
        self._bundle_to_upload = path
        return environment.cached_uri(path, self.cluster)

    def _upload_missing_bundle(self, outcome: JobOutcome) -> bool:
        """Upload the bundle if the job was refused for lack of it, and return whether it was."""
        is_missing = any(environment.CACHE_FOLDER in error for error in outcome.errors)
        if not self._bundle_to_upload or outcome.job_id or not is_missing:
            return False
        path, self._bundle_to_upload = self._bundle_to_upload, None
        self.environment = environment.upload(path, str(self.environment), self.storage)
        return True

    def _adapt_to(self, wrong: WrongNodes) -> None:
        """Plan again for the nodes that a task has described."""
        nodes = NodeKind.from_status(wrong.status)
        if not self.shipment:
            raise mismatch("is for other nodes", nodes, f"build {self._opts['environment']} with")
        self.selector.adapt(nodes)
        del self.environment, self.shipment
        if self.obstacle:
            del self.plans
            log.info("Running the stock way, because %s", self.obstacle)

    # Running the steps

    def run(self) -> None:
        with claiming(self._output_dir, self.cluster), self._if_failed:
            super().run()
            self._steps_done = self._num_steps()

    def _args_for_step(self, step_num: int) -> list[str]:
        """Start a step's record, and measure its input. mrjob calls this before each step."""
        self.announce(step_num)
        self._steps_done = step_num
        if step_num and self._step_output_dir:
            self._remove_if_failed(self._step_output_uri(step_num - 1))
        if step_num:
            written = self._outcomes[-1].counters.get("File Output Format Counters ", {})
            self.input_bytes = written.get("Bytes Written")
        return list(super()._args_for_step(step_num))

    def _run_job_in_hadoop(self) -> None:
        """Make the temporary folder private before mrjob's steps write to it."""
        outputs = map(self._step_output_uri, range(self._num_steps()))
        if any(uri.startswith(self._hadoop_tmp_dir) for uri in outputs):
            is_streaming = all(step["type"] == "streaming" for step in self._get_steps())
            self._make_private_tmp(steps_may=is_streaming)
        super()._run_job_in_hadoop()

    def _run_spark_submit(self, *args: Any, **kwargs: Any) -> Any:
        """Keep one outcome for each step, since mrjob runs Spark's by another path."""
        self._outcomes.append(JobOutcome())
        return super()._run_spark_submit(*args, **kwargs)

    def _run_hadoop(
        self, hadoop_args: list[str], env: Any, record_callback: Any
    ) -> tuple[int, Any]:
        """Run a step, again if need be. mrjob's way neither kills a job nor names a failure."""
        step_num, outcome = len(self._outcomes), JobOutcome()
        self._outcomes.append(outcome)
        is_streaming = self._get_step(step_num)["type"] == "streaming"
        cwd, scratch = None, self._get_local_tmp_dir()
        if is_streaming and self.cluster.is_local_runner and not self._opts["hadoop_extra_args"]:
            # Its tasks share the client's folder, and would use any file there with their names.
            cwd = tempfile.mkdtemp(prefix="cwd-", dir=scratch)
            jar, *rest = hadoop_args[len(self.storage.hadoop) + 1 :]
            hadoop_args = [*self.storage.hadoop, "jar", os.path.abspath(jar), *rest]
        outcome.watches_nodes = any(arg.endswith(f"#{BUNDLE_LINK}") for arg in hadoop_args)
        status, cause, must_repeat = 1, None, False
        is_new = is_streaming and self.has_checked_output()
        made = self._step_output_uri(step_num) if is_new else None
        undo = self.storage.removal(made) if made else None
        is_light = is_streaming and not self.cluster.is_local_runner  # or it runs the tasks too
        read = self._on_disk if self.cluster.is_local_runner and not step_num else []
        try:
            with (
                showing_splits(self.cluster.resource_managers, outcome),
                local_files.unchanged(read),
            ):
                ended_with = self.client.run_job(
                    hadoop_args, cwd, outcome, self.job.stderr, undo, is_light, scratch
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
        must_repeat = must_repeat or bool(status and self._upload_missing_bundle(outcome))
        if status and not must_repeat:
            fetch_logs = self.client.task_logs if self._has_logs else None
            cause = failures.explain(outcome, self._on_disk, fetch_logs)
            if reason := failures.reason_to_repeat(outcome.statuses, cause):
                must_repeat, cause = self.plan_second_run(step_num, reason), cause or reason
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
        """Return whether the output is known not to have existed before the job."""
        return True

    def failure(self, cause: str, status: int, step_num: int) -> Exception:
        return StepFailedException(cause, step_num, self._num_steps())

    def _complete_record(self, outcome: JobOutcome, has_tasks: bool) -> None:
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

    def read_counters(self) -> list[Counters]:
        return [outcome.counters for outcome in self._outcomes]

    # Temporary folders, and what a failed job has written

    def _make_private_tmp(self, steps_may: bool = False) -> None:
        if not self._private_tmp:
            uri = self._hadoop_tmp_dir
            self.tidy_if_killed("HADOOP_TMP", self.storage.removal(uri))
            self._private_tmp = PrivateFolder(self.storage, self.cluster.name, uri, steps_may)

    def added_settings(self, step_num: int) -> dict[str, str]:
        added = super().added_settings(step_num)
        if self._private_tmp:
            added |= self._private_tmp.settings(self._step_output_uri(step_num))
        known = self.known_settings(step_num)
        if self.cluster.is_local_runner and not known.keys() & LOCAL_FOLDER_SETTINGS:
            # By default LocalJobRunner keeps the shuffle where any user can read it.
            added[LOCAL_FOLDER_SETTINGS[0]] = os.path.join(self._get_local_tmp_dir(), "mapred")
        return added

    def _remove_if_failed(self, uri: str) -> None:
        """Have a step's output removed unless the job succeeds, so that it can be run again."""
        self._if_failed.enter_context(watcher.if_killed(self.storage.removal(uri)))
        self._if_failed.push(lambda failed, *_: self._remove(uri) if failed else None)

    def _remove(self, uri: str) -> None:
        with suppress(FileError):
            self.storage.remove(uri)

    def _cleanup_hadoop_tmp(self) -> None:
        """Remove the temporary folder only if it was made. mrjob would always start a JVM."""
        if self._private_tmp:
            self._private_tmp = None
            self._remove(self._hadoop_tmp_dir)

    def _cleanup_local_tmp(self) -> None:
        """Remove the link to the local temporary folder too, once mrjob is done with it."""
        super()._cleanup_local_tmp()
        if link := self._scratch_link:
            self._scratch_link = None
            os.remove(link)
