"""Runs one step on this machine, for the inline and local runners."""

import logging
import os
import shutil
import time
from collections import deque
from contextlib import ExitStack
from typing import Protocol

from mrjob.compat import jobconf_from_dict
from mrjob.parse import parse_mr_job_stderr
from mrjob.step import StepFailedException

from ...engine.file_port import index_path, progress_path, read_index
from ...engine.reporter import COUNTER_GROUP, TaskFailure
from ...io import reading
from ...model.job import Job
from ...model.plan import Plan
from ...model.record import StepRecord, TaskRecord
from ...model.spec import DEFAULT_MEMORY, VARIABLE, TaskFiles, TaskSpec
from ...model.split import Split
from ...plan import sizing
from ...plan.steps import StepSite
from ...report.progress import ProgressLine
from ...system.processes import POLL_SECONDS, Process, Processes
from ...task.steps import SplitGoal, step_of
from . import forkserver, launch
from .ranges import KeyRange, choose_ranges, stock_ranges
from .rebalancer import Rebalancer

log = logging.getLogger(__name__)

REFRESH_SECONDS = 0.1


class StepHost(Protocol):
    """What a `StepRun` needs from the inline or local runner."""

    job: Job
    alias: str
    task_memory: int | None
    plans: list[Plan]
    record: StepRecord  # of the step that is running
    statistics: list[dict[str, int]]  # the engine's own counters, for each step

    @property
    def forks_tasks(self) -> bool: ...
    def cores(self) -> int: ...
    def site(self, step_num: int) -> StepSite: ...
    def step_inputs(self, step_num: int) -> list[str]: ...
    def step_folders(self, step_num: int) -> tuple[str, str]: ...
    def step_counters(self, step_num: int) -> dict[str, dict[str, int]]: ...
    def prepare_task(
        self, step_num: int, role: str, n: int, s: Split | None, /
    ) -> launch.LocalTask: ...


class StepRun:
    """Cuts a step's input, starts its tasks as slots become free, and gathers what they report."""

    def __init__(self, runner: StepHost, step_num: int) -> None:
        self._runner, self._step_num = runner, step_num
        self._plan = runner.plans[step_num]
        self._memory = runner.task_memory or DEFAULT_MEMORY
        self._is_inline = runner.alias == "inline"
        self._slots = 1 if self._is_inline else runner.cores()
        scratch, self._output_dir = runner.step_folders(step_num)
        self._shuffle_dir = os.path.join(scratch, "shuffle")

        typed = runner.step_inputs(step_num)
        paths = [os.path.join(os.getcwd(), path) for path in typed]
        self._as_typed = dict(zip(paths, typed))  # which is how mrjob tells a mapper its file
        self._input_bytes = sum(reading.text_size(Split(path)) for path in paths)
        self._splits = self._cut(paths)
        self._reducers_set = runner.site(step_num).reducers_set()
        self._partitions = self._reducers_set or sizing.reducer_count(
            self._plan, self._input_bytes, self._slots, sizing.SMALLEST_LOCAL_SPLIT, self._memory
        )

        self._waiting: dict[str, deque[int]] = {"mapper": deque(), "reducer": deque()}
        self._running: dict[Process, tuple[str, int, launch.LocalTask]] = {}
        self._processes = Processes()
        self._server: forkserver.ForkServer | None = None
        self._rebalancers: dict[str, Rebalancer] = {}
        self._variables: dict[tuple[str, int], dict[str, str]] = {}
        self._launched: dict[tuple[str, int], float] = {}
        self._ranges: list[KeyRange] | None = None
        self._finished_bytes = self._finished_reducers = 0
        self._progress = ProgressLine(runner.job, f"step {step_num + 1}")

    def _cut(self, paths: list[str]) -> list[list[Split]]:
        table_bytes = TaskSpec(self._plan, self._memory).table_bytes
        asked = jobconf_from_dict(self._runner.site(self._step_num).jobconf, "mapreduce.job.maps")
        tasks = max(int(asked or 0), 0) or sizing.split_count(
            self._plan, self._input_bytes, self._slots, sizing.SMALLEST_LOCAL_SPLIT, table_bytes
        )
        goal = SplitGoal(self._runner.cores(), tasks, self._plan.whole_files)
        return step_of(self._runner.job, self._step_num).splits(paths, goal)

    def run(self) -> None:
        os.makedirs(self._shuffle_dir)
        os.makedirs(self._output_dir, exist_ok=True)
        with ExitStack() as stack:
            stack.callback(shutil.rmtree, self._shuffle_dir, ignore_errors=True)
            if self._runner.forks_tasks:
                self._server = stack.enter_context(forkserver.borrowed())
            stack.enter_context(self._processes)
            stack.callback(self._progress.clear)
            self._waiting["mapper"].extend(range(len(self._splits)))
            if self._plan.model == "fold":  # these reducers start now, and fold as mappers finish
                self._waiting["reducer"].extend(range(self._partitions))
            self._run_all()
            if self._plan.partitioner == "range":
                self._ranges = self._choose_ranges()
                self._partitions = len(self._ranges)
                self._rebalancers.pop("reducer", None)  # its pieces are numbered from there on
            if self._plan.shuffles and self._plan.model != "fold":
                self._waiting["reducer"].extend(range(self._partitions))
                self._run_all()
        statistics, record = self._runner.statistics[self._step_num], self._runner.record
        if statistics:
            log.info("  %s", ", ".join(f"{name}={statistics[name]}" for name in sorted(statistics)))
        mappers = [task for task in record.tasks if task.role == "mapper"]
        record.time_phases(max((task.ended for task in mappers), default=record.started))
        record.bytes_shuffled = sum(task.bytes_out for task in mappers)
        record.records_shuffled, record.spills = (statistics.get(n, 0) for n in ("packs", "spills"))

    def _choose_ranges(self) -> list[KeyRange]:
        runner, mappers = self._runner, len(self._splits)
        if self._plan.stock_ranges:
            return stock_ranges(
                runner.job, self._step_num, self._shuffle_dir, mappers, runner.cores()
            )
        packs = [pack for n in range(mappers) for pack in read_index(self._shuffle_dir, n)]
        return choose_ranges(packs, self._slots, self._reducers_set)

    def _run_all(self) -> None:
        while self._running or any(self._waiting.values()):
            for role, waiting in self._waiting.items():
                rebalancer = self._rebalancer(role)
                while waiting and len(set(self._numbers(role)) - rebalancer.stopped) < self._slots:
                    self._start(role, waiting.popleft())
                if role in self._plan.splittable:
                    rebalancer.consider(self._numbers(role), len(waiting))
            if self._running and not self._ended():
                self._wait()
            ended = self._ended()
            for role in set(self._waiting).intersection(self._plan.splittable):
                self._waiting[role] += self._rebalancer(role).collect(self._numbers(role))
            for process, status in ended.items():
                self._finish(*self._running[process], status)
                del self._running[process]
                self._processes.forget(process)
            self._show_progress()

    def _ended(self) -> dict[Process, int]:
        return {each: status for each in self._running if (status := each.poll()) is not None}

    def _wait(self) -> None:
        if not self._server or any(task.command for _, _, task in self._running.values()):
            return time.sleep(POLL_SECONDS)
        is_asking = any(each.is_asking for each in self._rebalancers.values())
        self._server.wait(REFRESH_SECONDS / (10 if is_asking else 1))

    def _numbers(self, role: str) -> list[int]:
        return [number for each, number, _ in self._running.values() if each == role]

    def _rebalancer(self, role: str) -> Rebalancer:
        if role not in self._rebalancers:
            tasks = len(self._splits) if role == "mapper" else self._partitions
            self._rebalancers[role] = Rebalancer(
                self._shuffle_dir, role, tasks, self._slots, self._progress.say
            )
        return self._rebalancers[role]

    def _start(self, role: str, number: int) -> None:
        piece = self._rebalancer(role).pieces.get(number)
        own = piece.straggler if piece else number
        splits = self._splits[own] if role == "mapper" else []
        first = splits[0]._replace(path=self._as_typed[splits[0].path]) if splits else None
        task = self._runner.prepare_task(self._step_num, role, number, first)
        task.env = dict(self._variables.setdefault((role, own), task.env))  # a piece has its task's
        if piece:
            output_path = piece.results_path
        elif role == "mapper" and self._plan.shuffles:
            output_path = os.path.join(self._shuffle_dir, f"{number}.packs")
        else:
            output_path = os.path.join(self._output_dir, f"part-{number:05d}")
        key_range = self._ranges[own] if self._ranges else None
        counts = (number, len(self._splits), self._partitions, os.getpid())
        where = TaskFiles(self._shuffle_dir, output_path, *counts, splits, key_range)
        task.env[VARIABLE] = os.path.join(self._shuffle_dir, f"{role}-{number}.json")
        TaskSpec(self._plan, self._memory, where, piece=piece[:2] if piece else None).save(
            task.env[VARIABLE]
        )

        self._launched[role, number] = time.time()
        if not self._is_inline:
            process = self._processes.add(lambda: launch.start_process(task, self._server))
            self._running[process] = (role, number, task)
            return
        try:
            launch.run_inline(task)
        except BaseException:
            self._read_log(task)
            raise
        self._finish(role, number, task, 0)

    def _finish(self, role: str, number: int, task: launch.LocalTask, status: int) -> None:
        failure = self._read_log(task)
        if status or not index_path(self._shuffle_dir, number, role).exists():
            ending = launch.ending(task, status)
            reason = str(failure or f"{role} {number} ended before its work was done ({ending})")
            raise StepFailedException(reason, self._step_num, len(self._runner.plans))
        rebalancer = self._rebalancer(role)
        rebalancer.finish(number)
        self._variables.pop((role, number), None)
        for record in self._runner.record.tasks[-1:]:
            rebalancer.note_start_up(record.started - self._launched[record.role, record.number])
        if number in rebalancer.pieces:
            statistics = self._runner.statistics[self._step_num]
            statistics["pieces"] = statistics.get("pieces", 0) + 1
        elif role == "mapper":
            self._finished_bytes += sum(map(reading.text_size, self._splits[number]))
        else:
            self._finished_reducers += 1

    def _read_log(self, task: launch.LocalTask) -> TaskFailure | None:
        """Add up a task's counters, pass on what it printed, and find why it failed."""
        counters = self._runner.step_counters(self._step_num)
        failures = []
        with open(task.log_path, "rb") as file:
            while lines := file.readlines(1 << 20):
                for line in parse_mr_job_stderr(lines, counters)["other"]:
                    if failure := TaskFailure.from_line(line):
                        failures.append(failure)
                    elif record := TaskRecord.from_line(line):
                        self._runner.record.tasks.append(record)
                    elif line != "\n":  # tasks put one before their counters
                        self._progress.print(line)
        statistics = self._runner.statistics[self._step_num]
        for name, amount in counters.pop(COUNTER_GROUP, {}).items():
            statistics[name] = statistics.get(name, 0) + amount
        return next(iter(failures), None)

    def _show_progress(self) -> None:
        if self._progress.is_shown:
            done = self._finished_bytes
            for role, number, _ in self._running.values():
                path = progress_path(self._shuffle_dir, number)
                done += int(path.read_bytes() or 0) if role == "mapper" and path.exists() else 0
            pieces = sum(len(each.pieces) for each in self._rebalancers.values())
            reducers = self._partitions if self._plan.shuffles else 0
            self._progress.show(done, self._input_bytes, self._finished_reducers, reducers, pieces)
