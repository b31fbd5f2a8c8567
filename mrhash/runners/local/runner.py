"""Our inline and local runners, as subclasses of mrjob's.

mrjob prepares each task's working directory and environment, and runs the steps that stay stock.
All of that is private. step_run.py does the rest, through the public methods here.
"""

import os
import re
import shlex
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import mrjob.sim
from mrjob.compat import jobconf_from_dict
from mrjob.inline import InlineMRJobRunner
from mrjob.local import LocalMRJobRunner, _TaskFailedException
from mrjob.step import StepFailedException

from ...errors import MRHashError, SettingError, SplitError
from ...io import local_files, output
from ...io.compression import is_compressed
from ...io.reading import read_split, stored_size
from ...model.limits import MOST_LOCAL_MAPPERS
from ...model.plan import StockWayError
from ...model.split import Split
from ...system import archives, watcher
from ...system.processes import Processes
from ..base import Runner
from . import step_run
from .launch import LocalTask, describe_status

# A fork has the launcher's interpreter and start-up, so it will not do if one of these is set.
START_UP_OPTS = ("setup", "py_files", "cmdenv", "python_bin", "task_python_bin", "bootstrap_mrjob")
REPLACEMENTS = {
    # mrjob knows only gzip and bzip2, stops after the first member, and misses truncation.
    "is_compressed": is_compressed,
    "decompress": lambda _file, path: read_split(Split(path)),
    # mrjob refuses an absolute link in an archive, and changes the mode of what a link points to.
    "unarchive": archives.unpack,
    "_chmod_u_rx": archives.make_runnable,
}


@contextmanager
def _our_file_handling() -> Iterator[None]:
    """Have mrjob use our functions while a job runs."""
    stock = {name: getattr(mrjob.sim, name) for name in REPLACEMENTS}
    vars(mrjob.sim).update(REPLACEMENTS)
    try:
        yield
    finally:
        vars(mrjob.sim).update(stock)


class OneMachineRunner(Runner):
    _output_dir: str
    _step_output_dir: str | None

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.statistics: list[dict[str, int]] = []  # for each step, the engine's own counters

    def _check_input_path(self, path: str) -> None:
        if path != "-":
            self.input_files(path)

    def _run(self) -> None:
        final = self._output_dir or os.path.join(self._get_local_tmp_dir(), "output")
        folder = local_files.local_path(final)
        with ExitStack() as stack:
            if self._step_output_dir:
                steps = os.path.realpath(local_files.local_path(self._step_output_dir))
                if Path(steps).is_relative_to(os.path.realpath(folder)):
                    raise MRHashError("--step-output-dir cannot be inside the output folder")
                self._step_output_dir = steps
                earlier = list(map(self._output_dir_for_step, range(self._num_steps() - 1)))
                stack.enter_context(output.removed_on_failure(earlier))
            stack.callback(setattr, self, "_output_dir", final)
            self._output_dir = stack.enter_context(output.all_or_nothing(folder))
            stack.enter_context(_our_file_handling())
            super()._run()

    def _dist_cache_dir(self, step_num: int | None) -> str:
        """Return the folder of a step's shipped files. None stands for the snapshot of them."""
        if step_num is None or self._num_steps() == 1:
            return os.path.join(self._get_local_tmp_dir(), "snapshot")
        return str(super()._dist_cache_dir(step_num))

    def take_snapshot(self) -> None:
        with _our_file_handling():
            super()._create_dist_cache_dir(None)
        _ = self.plans  # which come from the source

    def _create_dist_cache_dir(self, step_num: int) -> None:
        """Copy a step's files from the snapshot, where mrjob would copy the originals again."""
        if not os.path.exists(folder := self._dist_cache_dir(step_num)):
            shutil.copytree(self._dist_cache_dir(None), folder, symlinks=True)

    def _run_step(self, step: dict[str, Any], step_num: int) -> None:
        self.announce(step_num)
        self.statistics.append({})
        is_raw = step.get("input_manifest")  # its tasks read the files that a manifest names
        raw_inputs = Path(self._input_manifest_path).read_text().splitlines() if is_raw else []
        raw_inputs = list(map(local_files.local_path, raw_inputs))
        folder = self._output_dir_for_step(step_num)
        try:
            self._create_dist_cache_dir(step_num)
            with watcher.if_killed(watcher.removal(folder)), local_files.unchanged(raw_inputs):
                if self.plans[step_num].model == "stock":
                    self.run_stock_step(step_num)
                else:
                    self._run_hash_step(step_num)
                self.finish_step(step_num)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def finish_step(self, step_num: int) -> None:
        """Do anything more to the output of a step that has succeeded."""

    def run_stock_step(self, step_num: int) -> None:
        """Have mrjob run a step."""
        step = self._get_step(step_num)
        self._maps_ended = time.time()
        with local_files.unchanged([] if step_num else self._input_paths_for_step(0)):
            super()._run_step(step, step_num)
        self.record.time_phases(self._maps_ended)
        if self.side and step["type"] == "streaming":
            self._measure_stock_shuffle(step_num)

    def _run_mappers_and_combiners(self, *args: Any) -> None:
        super()._run_mappers_and_combiners(*args)
        self._maps_ended = time.time()

    def _measure_stock_shuffle(self, step_num: int) -> None:
        started, path = time.monotonic(), self._sorted_reducer_input_path(step_num)
        self.record.records_shuffled = self.record.bytes_shuffled = 0
        for chunk in read_split(Split(path)) if os.path.exists(path) else ():
            self.record.records_shuffled += chunk.count(b"\n")
            self.record.bytes_shuffled += len(chunk)
        self.job._mrhash.run.reporting_seconds += time.monotonic() - started

    def _run_hash_step(self, step_num: int) -> None:
        asked = str(jobconf_from_dict(self.site(step_num).jobconf, "mapreduce.job.maps") or 0)
        if not re.fullmatch(r"\s*[+-]?\d{1,9}\s*", asked) or int(asked) > MOST_LOCAL_MAPPERS:
            raise SettingError(f"mapreduce.job.maps is {asked!r}: use 1 to {MOST_LOCAL_MAPPERS}")
        try:
            step_run.StepRun(self, step_num).run()
        except (SplitError, StepFailedException) as error:
            is_asked = any(kind.ENDING in str(error) for kind in (SplitError, StockWayError))
            if not is_asked or not self.plan_second_run(step_num, str(error)):
                raise
            for folder in self.step_folders(step_num):
                shutil.rmtree(folder)
            self._counters[step_num].clear()
            self.statistics[step_num].clear()
            self.record.tasks.clear()
            if self.plans[step_num].model == "stock":
                return self.run_stock_step(step_num)
            self._create_dist_cache_dir(step_num)
            step_run.StepRun(self, step_num).run()
        finally:
            if self.plans[step_num].model != "stock":  # which has logged its own
                self._log_counters(step_num)

    def _input_paths_for_step(self, step_num: int) -> list[str]:
        if step_num:
            return local_files.parts(self._output_dir_for_step(step_num - 1))
        return [file for path in self._get_input_paths() for file in self.input_files(path)]

    def input_files(self, path: str) -> list[str]:
        """Return the files that one of the job's input paths names."""
        return local_files.expand(path, self.takes_batches(0))

    def fetch_output(self) -> str:
        return local_files.local_path(self._output_dir)

    def step_inputs(self, step_num: int) -> list[str]:
        return self._input_paths_for_step(step_num)

    def step_folders(self, step_num: int) -> tuple[str, str]:
        """Return where the step may keep its own files, and where its output goes."""
        return self._step_dir(step_num), self._output_dir_for_step(step_num)

    def step_counters(self, step_num: int) -> dict[str, dict[str, int]]:
        return self._counters[step_num]

    def cores(self) -> int:
        return int(self._num_cores())

    def prepare_task(self, step_num: int, role: str, number: int, split: Split | None) -> LocalTask:
        described = None
        if split:
            described = {
                "file": split.path,
                "start": split.start,
                "length": stored_size(split),
            }
        is_manifest = role == "mapper" and self._get_step(step_num).get("input_manifest")
        needs_command = self.has_task_processes and (is_manifest or not self.forks_tasks)
        return LocalTask(
            job_class=type(self.job),
            entry=self.entry if self.has_task_processes else None,
            script=self._working_dir_mgr.name("file", self._script_path),
            args=self._args_for_task(step_num, role),
            command=self._script_args_for_step(step_num, role, is_manifest)
            if needs_command
            else None,
            cwd=self._setup_working_dir(role, step_num, number),
            env=self._env_for_task(role, step_num, number, described),
            log_path=self._task_stderr_path(role, step_num, number),
            manifest_line=b"".join(read_split(split)) if is_manifest and split else None,
        )


class InlineRunner(OneMachineRunner, InlineMRJobRunner):
    """Runs every task in the launcher."""

    has_task_processes = forks_tasks = False


class LocalRunner(OneMachineRunner, LocalMRJobRunner):
    """Runs each task in a process of its own, on all cores."""

    @property
    def forks_tasks(self) -> bool:
        return not any(map(self._opts.get, START_UP_OPTS))

    def take_snapshot(self) -> None:
        self._create_setup_wrapper_scripts()
        super().take_snapshot()

    def _setup_cmd_content(self, setup: Any) -> list[str]:
        """Move the file that `--setup` commands lock, which mrjob would leave in /tmp."""
        own = shlex.quote(os.path.join(self._get_local_tmp_dir(), "setup.lock"))
        stock = f"/tmp/wrapper.lock.{self._job_key}"
        return [line.replace(stock, own) for line in super()._setup_cmd_content(setup)]

    def _run_multiple(self, funcs: Iterable[Any], num_processes: int | None = None) -> None:
        """Run a stock step's tasks from threads.

        mrjob's pool imports the job's script again, waits for ever for a killed worker, and leaves
        commands running.
        """
        self._processes = Processes()
        self._processes.run_all(funcs, self.cores())

    def _invoke_task_func(self, task_type: str, step_num: int, task_num: int) -> Any:
        command = self._substep_args(step_num, task_type)

        def invoke(stdin: Any, stdout: Any, stderr: Any, cwd: str, env: dict[str, str]) -> None:
            streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
            try:
                status = self._processes.call(command, cwd=cwd, env=env, **streams)
                reason = describe_status(status, command) if status else None
            except OSError as error:
                reason = str(error)
            if reason:
                where = {"step_num": step_num, "task_type": task_type, "task_num": task_num}
                raise _TaskFailedException(reason=reason, num_steps=self._num_steps(), **where)

        return invoke
