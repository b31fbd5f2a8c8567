"""Running one task of a job."""

import gc
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from ..report.record import TaskRecord
from ..step import takes_batches
from ..traits import traits
from . import disks, inputs, joining, mapper, reducer, reporter
from .files import FilePort
from .partfile import part_file
from .ports import CombinedPort, DirectPort, Port, RecordPort
from .spec import COMBINED_SETTING, TaskSpec, jobconf
from .stragglers import is_piece

SCRATCH_BYTES = 8 << 20  # more than any array made from one batch


def run_task(job: Any, step_num: int, role: str, spec: TaskSpec, port: Port | None = None) -> None:
    """Run a "mapper" or a "reducer"."""
    started, step = time.time(), job.steps()[step_num]
    _keep_freed_memory()
    if port is None and spec.files:
        port = FilePort(spec.files, role)
    if spec.direct and role == "mapper":
        is_by_line = not (takes_batches(step) or hasattr(step, "run_task"))
        port = DirectPort(job.stdin, job.stdout, spec.direct, as_lines=is_by_line)
    streamed = CombinedPort if jobconf(COMBINED_SETTING, "") else RecordPort
    port = port or streamed(job.stdin, job.stdout, spec.staged)
    with (
        reporter.located(f"in a {role} of step {step_num + 1}"),
        reporter.heartbeats(job.stderr),
        inputs.lines_within(spec.memory),
        disks.naming_a_full_one(spec),
        _cheap_collections(),
        ExitStack() as stack,
    ):
        is_last = step_num == len(job.steps()) - 1 and (role == "reducer" or not spec.plan.shuffles)
        if is_last and not is_piece(spec):
            if spec.plan.exact_output:
                port.output = stack.enter_context(part_file(port.number))
            if header := traits(job).part_header():
                port.output.write(header)
        if hasattr(step, "run_task"):
            step.run_task(role, spec, port)
        elif spec.plan.model in ("join", "broadcast"):
            joining.run(job, step_num, role, spec, port)
        else:
            (mapper if role == "mapper" else reducer).run(job, step_num, spec, port)
        port.commit()
    record = TaskRecord(
        role, port.number, started, time.time(), port.bytes_in, port.bytes_out, port.stopped
    )
    record.origin = spec.piece[1] if spec.piece else None
    reporter.say(job.stderr, record.to_line())


def _keep_freed_memory() -> None:
    """Spare every batch its page faults.

    glibc returns freed blocks to the system, until it has seen a block of their size freed.
    """
    np.empty(SCRATCH_BYTES, np.uint8)


@contextmanager
def _cheap_collections() -> Iterator[None]:
    """Batches set off many full collections, so keep the imported modules out of them."""
    if gc.get_freeze_count():  # a forked task starts so
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
