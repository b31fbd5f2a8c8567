"""Which class a task runs: the one that the launcher chose, whatever its file's main block runs."""

import ast
import importlib
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Self

from ..errors import MRHashError
from ..model.stock import StockJob
from ..system import importing
from . import imports, modules
lazy from . import classes

# What a script is called when it is loaded without its main block. It is multiprocessing's name
# for that, so the launcher can unpickle what the tasks have pickled.
NOT_MAIN = "__mp_main__"

executions: Counter[tuple[str, str]] = Counter()  # of each job class, in this process
runners_made = 0
task_jobs: list[Any] | None = None
waiting: Chooser | None = None  # set in a task, while the job's script runs


class Entry(NamedTuple):
    """How a task gets to its job's class. The launcher passes it on the task's command line."""

    module: str
    name: str
    runs_main: bool = False  # whether the file runs as `__main__`, as it does under stock mrjob
    in_package: bool = False  # whether the file is found by its module's name, and not shipped
    turn: int = 0  # how often the main block ran a class of this name before
    is_pickled: bool = False  # whether the class has no name, and so is shipped in a file
    own_modules: str | None = None  # the folder with a copy of the user's modules

    @classmethod
    def of(cls, job_class: Any, script: str) -> Self:
        module, name = job_class.__module__, job_class.__qualname__
        loaded = sys.modules.get(module)
        turns = executions[module, name] if module == "__main__" else 0
        if spec := getattr(loaded, "__spec__", None):
            module = spec.name
        if module.partition(".")[0] in imports.OUR_PACKAGES:
            return cls(module, name, in_package=True)
        if not turns and _class_in(loaded, name) is not job_class:
            return cls(module, name, in_package="." in module, is_pickled=True)
        tree = imports.parse(Path(script).read_bytes())
        runs_main = bool(turns) or _runs(tree, name)
        is_relative = any(each.module.startswith(".") for each in imports.imports_in(tree))
        in_package = "." in module and (is_relative or not runs_main)
        return cls(module, name, runs_main, in_package, max(turns - 1, 0))

    @property
    def is_ours(self) -> bool:
        return self.module.partition(".")[0] in imports.OUR_PACKAGES

    @property
    def is_plain_script(self) -> bool:
        """Whether running the job's file, as stock mrjob does, runs this class."""
        return self.runs_main and not self.in_package and not self.turn and len(executions) < 2

    def run(self, script: str, args: list[str]) -> None:
        """Load the job's file in a task, and run the job with these arguments."""
        global waiting
        sys.argv = [script, *args]
        if self.is_ours:
            return _class_in(importlib.import_module(self.module), self.name)().execute()
        put_first_on_path(os.path.dirname(os.path.realpath(script)))
        if self.own_modules:
            modules.add_to_path(self.own_modules)
        waiting = chooser = Chooser(self)
        name = "__main__" if self.runs_main else self.module
        try:
            with suppress(TakeOver):
                if not self.is_pickled or self.module == "__main__":
                    self._load(script, name)
        except SystemExit as ending:
            if chooser.has_run or ending.code:
                raise
        if not chooser.has_run:
            job_class = _class_in(sys.modules.get(name), self.name)
            if not (job_class := classes.load(classes.FILE_NAME) if self.is_pickled else job_class):
                raise MRHashError(f"{script} does not define {self.name} when a task runs it")
            chooser.run(job_class())

    def _load(self, script: str, name: str) -> None:
        if self.in_package and not self.runs_main:
            importlib.import_module(name)
            return
        spec = find_spec(self.module) if self.in_package else None
        path = os.path.abspath(str(spec.origin) if spec else script)
        module = ModuleType(NOT_MAIN if name == "__main__" and not self.runs_main else name)
        loader = SourceFileLoader(module.__name__, path)
        vars(module).update(__file__=path, __loader__=loader, __spec__=spec)
        sys.modules[name] = sys.modules[module.__name__] = module
        exec(loader.source_to_code(loader.get_data(path), path), vars(module))

    def to_argument(self) -> str:
        return json.dumps(self, separators=(",", ":"))

    @classmethod
    def from_argument(cls, argument: str) -> Self:
        return cls(*json.loads(argument))


class TakeOver(BaseException):
    """Stops a script that would launch its job again from within one of that job's tasks."""


class Chooser:
    """Lets a task's script run the launcher's class once, and passes over any other."""

    def __init__(self, entry: Entry) -> None:
        self.has_run = False
        self._name, self._runs_main, self._turns_to_wait = entry.name, entry.runs_main, entry.turn

    def wants(self, job_class: type) -> bool:
        is_local = job_class.__module__ == "__main__" or not self._runs_main
        return job_class.__qualname__ == self._name and is_local

    def offer(self, job: Any) -> None:
        """Answer the script's call of a job's `execute`."""
        if self.wants(type(job)):
            self._turns_to_wait -= 1
            if self._turns_to_wait == -1:
                self.run(job, is_in_execute=True)

    def run(self, job: Any, is_in_execute: bool = False) -> None:
        global waiting
        waiting, self.has_run = None, True
        try:
            if is_in_execute and job.is_task():
                StockJob.execute(job)
            else:  # with the task's arguments, in case the script has given it others
                (job if job.is_task() else type(job)()).execute()
        finally:
            waiting = self


@contextmanager
def releasing_jobs() -> Iterator[None]:
    """Drop the attributes of every job that a task has made, once the task has ended.

    That closes the files which the job has left open, and frees its memory. The engine ties a job
    into cycles of objects, and Python does not flush a file that it finds in one.
    """
    global task_jobs
    earlier, task_jobs = task_jobs, (jobs := list[Any]())
    try:
        yield
    finally:
        task_jobs = earlier
    for job in jobs:
        vars(job).clear()


def put_first_on_path(folder: str) -> None:
    """Let a job import the modules in its folder, also by names that only the engine has loaded."""
    sys.path.insert(0, folder)
    stems = {name.removesuffix(".py") for name in os.listdir(folder) if name.endswith(".py")}
    for stem in (stems & sys.stdlib_module_names) - importing.loaded_by_mrjob:
        sys.modules.pop(stem, None)


def _class_in(module: ModuleType | None, qualified_name: str) -> Any:
    found = module
    for name in qualified_name.split("."):
        found = getattr(found, name, None)
    return found


def _runs(tree: ast.Module, name: str) -> bool:
    """Return whether a file has the call `NAME.run()`, `NAME().run()` or `NAME().execute()`."""
    calls = (ast.unparse(node) for node in ast.walk(tree) if _is_bare_method_call(node))
    return not {f"{name}.run()", f"{name}().run()", f"{name}().execute()"}.isdisjoint(calls)


def _is_bare_method_call(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("run", "execute")
