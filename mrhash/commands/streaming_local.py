"""Runs a streaming command on this machine, with the meaning that Hadoop gives to its paths."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from mrjob.util import save_current_environment

from ..errors import FileError
from ..io import local_files, output
from ..model.split import Split
from ..runners.local.launch import LocalTask
from ..runners.local.runner import InlineRunner, LocalRunner, OneMachineRunner
from ..streaming.input_files import input_files, plain_path
from ..system import locales
from .streaming import StreamingJob
lazy from ..streaming import pipe

NOT_LAUNCHED = 5  # Hadoop Streaming's exit status when it cannot launch a job


class LocalStreaming(OneMachineRunner):
    """What the inline and local runners do differently for a streaming command."""

    job: StreamingJob

    def run(self) -> None:
        if folder := self.job.options.output_dir:
            with _launching():
                output.require_absent(local_files.local_path(plain_path(folder)))
        super().run()

    def input_files(self, path: str) -> list[str]:
        with _launching():
            return input_files(path)

    def prepare_task(self, step_num: int, role: str, number: int, split: Split | None) -> LocalTask:
        """Also tell the task the user's locale, which it restores for their programs."""
        task = super().prepare_task(step_num, role, number, split)
        task.env[locales.SAVED] = locales.saved()
        return task

    def finish_step(self, step_num: int) -> None:
        """Remove empty parts for -lazyOutput, and mark the output as Hadoop does."""
        _, folder = self.step_folders(step_num)
        for path in local_files.parts(folder) if self.job.config.is_lazy else ():
            if not local_files.size(path):
                os.remove(path)
        Path(folder, "_SUCCESS").touch()

    def run_stock_step(self, step_num: int) -> None:
        """Run the command as `mapper | sort | reducer`, for a comparison."""
        paths, task = self.step_inputs(step_num), self.prepare_task(0, "mapper", 0, None)
        scratch, folder = map(Path, self.step_folders(step_num))
        folder.mkdir()
        with (
            local_files.unchanged(paths),
            open(folder / "part-00000", "wb") as part,
            save_current_environment(),
            chdir(task.cwd),
        ):
            os.environ.update(task.env)
            part.writelines(pipe.run(self.job.config, paths, scratch, self.job.stderr, self.record))


class InlineStreamingRunner(LocalStreaming, InlineRunner):
    """The runner for `mrhash streaming -r inline`."""


class LocalStreamingRunner(LocalStreaming, LocalRunner):
    """The runner for `mrhash streaming -r local`."""


@contextmanager
def _launching() -> Iterator[None]:
    """Give an error about a file the exit status that Hadoop Streaming would give it."""
    try:
        yield
    except FileError as error:
        error.status = NOT_LAUNCHED
        raise
