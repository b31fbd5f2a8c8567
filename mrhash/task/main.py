"""Runs one task: opens its port, and hands that to its step.

This module imports the whole engine, so that tasks forked from a process that has it start at once.
"""

import time
from contextlib import ExitStack, nullcontext
from functools import cache, partial

import numpy as np

from ..engine import disks, reporter
from ..engine.file_port import FilePort
from ..engine.join import joining  # noqa: F401
from ..engine.ports import CombinedPort, Port, RecordPort
from ..engine.printed import capturing, to_stderr
from ..engine.stdin import guarding_stdin
from ..io import reading
from ..io.partfile import part_file
from ..model.job import Job, Read
from ..model.record import TaskRecord
from ..model.spec import COMBINED_SETTING, TaskSpec, jobconf
from ..model.traits import traits
from ..skew import hot_keys, stragglers  # noqa: F401
from .steps import step_of

SCRATCH_BYTES = 8 << 20  # more than any array made from one batch


def run_task(job: Job, step_num: int, role: str, spec: TaskSpec, port: Port | None = None) -> None:
    """Run one "mapper" or "reducer" of a step, and write its record to standard error."""
    started, step = time.time(), step_of(job, step_num)
    ends_step = role == "reducer" or not spec.plan.shuffles
    is_last = ends_step and step_num == len(job.steps()) - 1 and not spec.is_piece
    _keep_freed_memory()
    with (
        reporter.located(f"in a {role} of step {step_num + 1}"),
        capturing(job) as printed,
        nullcontext() if port or step.is_command else guarding_stdin(job, spec),
        reporter.heartbeats(job.stderr),
        reading.lines_within(spec.memory),
        disks.naming_a_full_one(spec),
        ExitStack() as stack,
    ):
        port = port or _port(job, role, spec)
        if is_last and spec.plan.exact_output:
            port.output = stack.enter_context(part_file(port.number))
        if is_last and (header := traits(job).part_header()):
            port.output.write(header)
        printed.next_read = _next_read(job, step_num) if ends_step else None
        if not step.keeps_prints or spec.is_piece:  # its straggler has printed the same already
            printed.destination = to_stderr
            printed.drain()
        step.run_task(role, spec, port)
        port.commit()
        if step.keeps_prints and is_last and not spec.plan.exact_output:
            printed.destination = partial(_append, spec, port)  # for what follows `run()`
    record = TaskRecord(
        role, port.number, started, time.time(), port.bytes_in, port.bytes_out, port.stopped
    )
    record.origin = spec.piece[1] if spec.piece else None
    reporter.say(job.stderr, record.to_line())


def _port(job: Job, role: str, spec: TaskSpec) -> Port:
    if spec.files:
        return FilePort(spec.files, role)
    streamed = CombinedPort if jobconf(COMBINED_SETTING, "") else RecordPort
    return streamed(job.stdin, job.stdout, spec.staged)


def _next_read(job: Job, step_num: int) -> Read | None:
    """Return how the next step decodes a line, or None if any line will do."""
    for step in job.steps()[step_num + 1 :][:1]:
        described = step.description(step_num + 1)
        stage = "mapper" if "mapper" in described else "reducer"
        if (
            described.get(stage, {}).get("type") == "script"
            and "pre_filter" not in described[stage]
        ):
            protocols = cache(partial(job.pick_protocols, step_num + 1, stage))
            return lambda line: protocols()[0](line)
    return None


def _append(spec: TaskSpec, port: Port, lines: bytes) -> None:
    """Add lines to the output of a task that has finished."""
    with open(spec.files.output_path, "ab") if spec.files else nullcontext(port.output) as output:
        output.write(lines)
        output.flush()


def _keep_freed_memory() -> None:
    """Make glibc keep the memory that a batch frees, so that the next has no page faults.

    glibc returns freed blocks to the system, until it has seen a block of their size freed.
    """
    np.empty(SCRATCH_BYTES, np.uint8)
