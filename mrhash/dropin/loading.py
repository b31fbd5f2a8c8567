"""Loading a job's file in a task, and running the class that the launcher chose."""

import importlib
import os
import sys
from contextlib import suppress
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NoReturn

from ..errors import MRHashError
from ..model.stock import StockJob
from ..shipping import modules
from ..shipping.entry import JobEntry, class_in
from ..system import importing
lazy from ..shipping import classes

# What a script is called when it is loaded without its main block. It is multiprocessing's name
# for that, so the launcher can unpickle what the tasks have pickled.
NOT_MAIN = "__mp_main__"

waiting: JobLoader | None = None  # set in a task, while the job's script runs


class TakeOver(BaseException):
    """Stops a script that would launch its job again from within one of that job's tasks."""


class JobLoader:
    """Runs a task's script, which may then run the launcher's class once and no other class."""

    def __init__(self, entry: JobEntry) -> None:
        self.has_run = False
        self._entry, self._turns_to_wait = entry, entry.turn

    def run_script(self, script: str, args: list[str]) -> None:
        """Load the job's file, and run the job with these arguments if the file has not."""
        global waiting
        entry, sys.argv = self._entry, [script, *args]
        if entry.is_ours:
            return class_in(importlib.import_module(entry.module), entry.name)().execute()
        put_first_on_path(os.path.dirname(os.path.realpath(script)))
        if entry.own_modules:
            modules.add_to_path(entry.own_modules)
        waiting, name = self, "__main__" if entry.runs_main else entry.module
        try:
            with suppress(TakeOver):
                if not entry.is_pickled or entry.module == "__main__":
                    self._load(script, name)
        except SystemExit as ending:
            if self.has_run or ending.code:
                raise
        if not self.has_run:
            found = class_in(sys.modules.get(name), entry.name)
            if not (job_class := classes.load(classes.FILE_NAME) if entry.is_pickled else found):
                raise MRHashError(f"{script} does not define {entry.name} when a task runs it")
            self._run(job_class())

    def _load(self, script: str, name: str) -> None:
        entry = self._entry
        if entry.in_package and not entry.runs_main:
            importlib.import_module(name)
            return
        spec = find_spec(entry.module) if entry.in_package else None
        path = os.path.abspath(str(spec.origin) if spec else script)
        module = ModuleType(NOT_MAIN if name == "__main__" and not entry.runs_main else name)
        loader = SourceFileLoader(module.__name__, path)
        vars(module).update(__file__=path, __loader__=loader, __spec__=spec)
        sys.modules[name] = sys.modules[module.__name__] = module
        exec(loader.source_to_code(loader.get_data(path), path), vars(module))

    def wants(self, job_class: type) -> bool:
        """Return whether a class has the name and the module of the launcher's."""
        is_local = job_class.__module__ == "__main__" or not self._entry.runs_main
        return job_class.__qualname__ == self._entry.name and is_local

    def refuse_to_launch(self) -> NoReturn:
        """Answer the script's call of a job's `make_runner`."""
        if self._entry.runs_main and not self.has_run:
            raise MRHashError(
                f"the script launches a job before it runs {self._entry.name}, and each task runs "
                "the script again: move that launch to another script"
            )
        raise TakeOver

    def offer(self, job: Any) -> None:
        """Answer the script's call of a job's `execute`."""
        if self.wants(type(job)):
            self._turns_to_wait -= 1
            if self._turns_to_wait == -1:
                self._run(job, is_in_execute=True)

    def _run(self, job: Any, is_in_execute: bool = False) -> None:
        global waiting
        waiting, self.has_run = None, True
        try:
            if is_in_execute and job.is_task():
                StockJob.execute(job)
            else:  # with the task's arguments, in case the script has given it others
                (job if job.is_task() else type(job)()).execute()
        finally:
            waiting = self


def put_first_on_path(folder: str) -> None:
    """Let a job import the modules in its folder, also by names that only the engine has loaded."""
    sys.path.insert(0, folder)
    stems = {name.removesuffix(".py") for name in os.listdir(folder)}
    for stem in (stems & sys.stdlib_module_names) - importing.loaded_by_mrjob:
        if (spec := PathFinder.find_spec(stem, [folder])) and spec.origin:
            sys.modules.pop(stem, None)
