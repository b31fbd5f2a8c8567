"""`Runner`, the base of our runners, with the overrides of mrjob that all of them share."""

import argparse
import logging
import os
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from mrjob.conf import combine_jobconfs
from mrjob.runner import MRJobRunner

from ..errors import MRHashError
from ..io import local_files
from ..io.pipes import copy_pipes, is_pipe
from ..io.storage import Storage
from ..model.job import Job
from ..model.limits import OUR_OPT_NAMES, memory_size, reducer_count
from ..model.plan import Plan
from ..model.record import ComparisonSide, StepRecord
from ..model.spec import MB, RESIDENT_BYTES
from ..plan.steps import StepSite, describe
from ..shipping import modules
from ..shipping.entry import TASK_MODULE, JobCode, JobEntry
from ..shipping.imports import Imports
from ..shipping.target import NodeKind
from ..system import watcher
from ..task.steps import plan_step, step_of
from . import parts
lazy from ..shipping import classes

log = logging.getLogger(__name__)


class Runner(MRJobRunner):
    """Plans a job's steps, and fixes its code. A subclass carries the steps out.

    A subclass also derives from one of mrjob's runners, which runs the steps that stay stock. It
    sets `alias`, calls `announce` as each step begins, and defines `fetch_output`.
    """

    is_cluster = False  # whether tasks run on Hadoop, and so follow its rules
    has_task_processes = True  # False if tasks run in the launcher
    _local_tmp_dir: str | None

    def __init_subclass__(cls) -> None:
        """Accept our options, and those of whichever of mrjob's runners the class derives from."""
        cls.OPT_NAMES = OUR_OPT_NAMES.union(
            *(vars(base).get("OPT_NAMES", ()) for base in cls.__mro__)
        )

    @classmethod
    def storage_for(cls, job: Job) -> Storage:
        """Return where this runner finds the paths that are not on this machine."""
        return local_files.LocalStorage()

    def __init__(self, job: Job, **kwargs: Any) -> None:
        self.job = job
        self._orders: dict[str, Callable[[], object]] = {}  # each withdraws one from the watcher
        self.side = ComparisonSide.current()
        for name in ("output_dir", "step_output_dir"):
            kwargs[name] = kwargs.get(name) and local_files.standard_uri(kwargs[name])
        kwargs["input_paths"] = list(map(local_files.standard_uri, kwargs.get("input_paths") or []))
        super().__init__(**kwargs)
        if (self._opts.get("num_cores") or 0) < 0:
            raise MRHashError("--num-cores cannot be negative: leave it out to use them all")
        try:
            self.reducers = self._opts["reducers"] and reducer_count(self._opts["reducers"])
            self.task_memory = self._opts["task_memory"] and memory_size(self._opts["task_memory"])
            version = self._opts["python_version"]
            NodeKind.here().changed(version and str(version), self._opts["platform"])
        except argparse.ArgumentTypeError as error:
            raise MRHashError(f"in mrjob.conf, {error}") from None
        if self.task_memory and self.task_memory < 1.5 * RESIDENT_BYTES:
            log.warning(
                "Tasks may exceed --task-memory: they need %d MB for Python and its libraries",
                RESIDENT_BYTES // MB,
            )

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        return {
            **super()._default_opts(),
            # The tasks' environment has mrjob. A zipped copy only slows their start.
            "bootstrap_mrjob": False,
            # The cause of a failure is printed, so there is no need to leave the files behind.
            "cleanup_on_failure": ["TMP"],
        }

    def _make_unique_job_key(self, *args: Any, **kwargs: Any) -> str:
        """Return a key with no odd characters, since mrjob puts it in shell code unquoted."""
        return re.sub(r"[^\w.+-]", "_", super()._make_unique_job_key(*args, **kwargs), flags=re.A)

    def _setup_wrapper_script_content(self, *args: Any, **kwargs: Any) -> list[str]:
        """Quote the task's folder in mrjob's script, since its path may have a space."""
        lines = super()._setup_wrapper_script_content(*args, **kwargs)
        return ['cd "$__mrjob_PWD"' if line == "cd $__mrjob_PWD" else line for line in lines]

    def _default_sh_bin(self) -> list[str]:
        return ["/bin/sh", "-e"]  # without mrjob's -x, since what tasks print is shown

    @cached_property
    def plans(self) -> list[Plan]:
        return [
            plan_step(self.job, number, self.site(number)) for number in range(self._num_steps())
        ]

    def site(self, step_num: int) -> StepSite:
        """Return the user's settings for a step, without those that mrjob adds for SORT_VALUES."""
        count = {"mapreduce.job.reduces": self.reducers} if self.reducers else {}
        jobconf = combine_jobconfs(
            self._opts["jobconf"], count, self._get_step(step_num).get("jobconf")
        )
        return StepSite(
            is_hadoop=self.is_cluster,
            jobconf=jobconf,
            hadoop_extra_args=self._opts.get("hadoop_extra_args") or [],
            sort_bin=self._opts.get("sort_bin"),
            has_task_processes=self.has_task_processes,
            rebalances=self.has_task_processes and not self._opts["no_rebalance"],
            side=self.side and self.side.name,
        )

    def announce(self, step_num: int) -> None:
        """Say how a step will run, and start its record."""
        self.record = StepRecord(describe(self.plans[step_num]))
        self.job._mrhash.run.steps.append(self.record)
        log.info("Step %d model: %s", step_num + 1, self.record.model)

    def takes_batches(self, step_num: int) -> bool:
        return step_of(self.job, step_num).takes_batches

    def plan_second_run(self, step_num: int, reason: str) -> bool:
        """Plan the second run that a task has asked for. Return False if none could help."""
        if not (plan := self.plans[step_num].for_second_run(reason)):
            return False
        how = "the stock way" if plan.model == "stock" else "with its files whole"
        log.info("Running step %d again %s: %s", step_num + 1, how, reason)
        self.plans[step_num], self.record.model = plan, describe(plan)
        return True

    def cat_output(self) -> Iterator[bytes]:
        if self.get_output_dir() is None:
            raise ValueError("Run the job before streaming output")
        # A fold's parts overlap in their keys, and so have to be merged to be read in order.
        merge = self.plans[-1].model == "fold" and self.plans[-1].sort_keys
        return parts.read(self.fetch_output(), self.job, merge)

    def fetch_output(self) -> str:
        """Return a folder on this machine that holds the output."""
        raise NotImplementedError

    def wants_tasks(self) -> bool:
        """Return whether the tasks' records are worth fetching from their logs."""
        return bool(self.side.wants_tasks if self.side else self.job._mrhash.report_path)

    def python_command(self) -> list[str]:
        """Return the command that runs a script, or `-m MODULE`, in a task."""
        return list(self._task_python_bin())

    def _script_args_for_step(
        self, step_num: int, mrc: str, input_manifest: bool = False
    ) -> list[str]:
        """Return mrjob's command for a task, with its set-up wrapper, through our own module."""
        command = super()._script_args_for_step(step_num, mrc, input_manifest)
        script_at = len(command) - len(self._args_for_task(step_num, mrc)) - 1
        wrapper = command[: script_at - len(self._task_python_bin())]
        ours = ["-m", TASK_MODULE, self.entry.to_argument()]
        ours *= not self.runs_plain_script()
        return [*wrapper, *self.python_command(), *ours, *command[script_at:]]

    def runs_plain_script(self) -> bool:
        """Return whether tasks run the job's file as mrjob would, with nothing of ours."""
        is_stock_side = bool(self.side and self.side.name == "stock")
        return is_stock_side and self.entry.is_plain_script and not self.entry.own_modules

    # The job's code

    @cached_property
    def entry(self) -> JobEntry:
        """How tasks get to the job's class. Asking for it ships what they need for that."""
        entry, folder = self._code.entry, Path(self._get_local_tmp_dir())
        if entry.is_pickled:
            (path := folder / classes.FILE_NAME).write_bytes(classes.dumps(type(self.job)))
            self._working_dir_mgr.add("file", str(path), path.name)
        if own := self._code.own_modules():
            modules.copy(own, folder / modules.FOLDER)
            return entry._replace(own_modules=self.ship_modules(folder / modules.FOLDER))
        return entry

    @property
    def imports(self) -> Imports:
        return self._code.imports

    @cached_property
    def _code(self) -> JobCode:
        folder_of = {archive: folder for folder, archive in self._dir_to_archive_path.items()}
        named = self._working_dir_mgr.name_to_path().items()
        shipped = {name: folder_of.get(path, path) for name, path in named}
        return JobCode(type(self.job), self._script_path, shipped, self._opts["py_files"])

    def ship_modules(self, folder: Path) -> str:
        """Send tasks a folder of modules, and return the path by which they will find it."""
        return str(folder)

    def _get_local_tmp_dir(self) -> str:
        is_new = not self._local_tmp_dir
        path: str = super()._get_local_tmp_dir()
        if is_new:  # it holds the user's data, and tasks use it from other working directories
            os.chmod(path, 0o700)
            path = self._local_tmp_dir = os.path.abspath(path)
            self.tidy_if_killed("LOCAL_TMP", watcher.removal(path))
        return path

    def tidy_if_killed(self, kind: str, command: list[str]) -> None:
        """Have a path removed, unless the user wants to keep its kind of temporary files."""
        modes = self._opts["cleanup"], self._opts["cleanup_on_failure"]
        is_wanted = all({"ALL", "TMP", kind} & set(mode) for mode in modes)
        if is_wanted and command[-1] not in self._orders:
            self._orders[command[-1]] = watcher.order(self, command)

    def cleanup(self, mode: Any = None) -> None:
        super().cleanup(mode)
        while self._orders:
            self._orders.popitem()[1]()

    def _get_input_paths(self) -> list[str]:
        if self._input_manifest_path:
            return [self._input_manifest_path]
        # mrjob copies a line at a time, and only stdin.
        if not any(map(is_pipe, self._input_paths)):
            return list(self._input_paths)
        return copy_pipes(self._input_paths, self._stdin, self._get_local_tmp_dir())

    def run(self) -> None:
        for kind in ("file", "archive"):
            for path in self._working_dir_mgr.name_to_path(kind).values():
                is_yet_to_be_made = path in self._dir_to_archive_path.values()
                if local_files.is_local(path) and not is_yet_to_be_made:
                    local_files.size(local_files.local_path(path))  # raises if it is missing
        super().run()

    def _create_dir_archives(self) -> None:
        """Fix the job's code against later edits too, since mrjob begins each run with this."""
        super()._create_dir_archives()
        if self.has_task_processes:
            _ = self.entry
        self.take_snapshot()

    def take_snapshot(self) -> None:
        """Copy the script and the shipped files, if the runner would otherwise read them later."""
