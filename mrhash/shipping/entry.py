"""Which class a task runs: the one that the launcher chose, whatever its file's main block runs."""

import ast
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Self

from . import imports, modules

TASK_MODULE = "mrhash.dropin.script"  # what every task's process runs
NO_ROOM_STATUS = 74  # its exit status if the disk has no room even for its log
LAUNCHING = ("run", "execute", "make_runner")  # the methods by which a script starts a job

executions: Counter[tuple[str, str]] = Counter()  # of each job class, in this process


class JobEntry(NamedTuple):
    """How a task gets to its job's class. The launcher passes it on the task's command line."""

    module: str
    name: str
    runs_main: bool = False  # whether the file runs as `__main__`, as it does under stock mrjob
    in_package: bool = False  # whether the file is found by its module's name, and not shipped
    turn: int = 0  # how often the main block ran a class of this name before
    runs_only_it: bool = False  # whether the main block is known to run this class and no other
    is_pickled: bool = False  # whether the class has no name, and so is shipped in a file
    own_modules: str | None = None  # the folder with a copy of the user's modules

    @classmethod
    def of(cls, job_class: Any, script: str) -> Self:
        """Return the way to a class, whose source is in the file `script`."""
        module, name = job_class.__module__, job_class.__qualname__
        loaded = sys.modules.get(module)
        turns = executions[module, name] if module == "__main__" else 0
        if spec := getattr(loaded, "__spec__", None):
            module = spec.name
        if module.partition(".")[0] in imports.OUR_PACKAGES:
            return cls(module, name, in_package=True)
        if not turns and class_in(loaded, name) is not job_class:
            return cls(module, name, in_package="." in module, is_pickled=True)
        tree = imports.parse(Path(script).read_bytes())
        launches = _launches(tree)
        own = [
            each
            for each in launches
            if re.fullmatch(rf"{re.escape(name)}(\(.*\))?\.(run|execute)", each)
        ]
        is_used = any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(tree))
        is_driver = {each.rpartition(".")[2] for each in launches} == {"make_runner", "run"}
        runs_main = bool(turns or own or (is_used and not is_driver and launches))
        is_certain = (turns == 1 and len(executions) == 1) or (len(own) == len(launches) == 1)
        is_relative = any(each.module.startswith(".") for each in imports.imports_in(tree))
        in_package = "." in module and (is_relative or not runs_main)
        return cls(module, name, runs_main, in_package, max(turns - 1, 0), is_certain and turns < 2)

    @property
    def is_ours(self) -> bool:
        """Whether the job is one of mrhash's own, which every task can import."""
        return self.module.partition(".")[0] in imports.OUR_PACKAGES

    @property
    def is_plain_script(self) -> bool:
        """Whether running the job's file, as stock mrjob does, runs this class."""
        return self.runs_only_it and not self.in_package

    def to_argument(self) -> str:
        return json.dumps(self, separators=(",", ":"))

    @classmethod
    def from_argument(cls, argument: str) -> Self:
        return cls(*json.loads(argument))


class JobCode:
    """What the launcher finds out about a job's code by reading it."""

    def __init__(
        self, job_class: type, script: str, shipped: Mapping[str, str], py_files: list[str]
    ) -> None:
        """`shipped` has the path of each file or folder that tasks get, by its name."""
        self.entry, self._script = JobEntry.of(job_class, script), script
        finder = imports.ImportFinder(shipped, py_files)
        if not self.entry.is_ours:
            finder.add_script(script, self.entry.module.rpartition(".")[0])
        if self.entry.in_package:
            finder.add(imports.Import(self.entry.module, is_optional=True))
        self.imports = finder.found

    def own_modules(self) -> dict[str, ModuleSpec]:
        """Return the user's modules that tasks need, apart from the script."""
        own = (
            modules.loaded_from(os.path.dirname(os.path.realpath(self._script))) | self.imports.own
        )
        own.pop(self.entry.module, None)
        return {} if self.entry.is_ours else own


def class_in(module: ModuleType | None, qualified_name: str) -> Any:
    """Return the class that a module has under this name, or None."""
    found = module
    for name in qualified_name.split("."):
        found = getattr(found, name, None)
    return found


def _launches(tree: ast.Module) -> list[str]:
    """Return the calls in a file that may run a job, such as `Job.run()` or `job.execute()`."""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return [ast.unparse(call.func) for call in calls if getattr(call.func, "attr", "") in LAUNCHING]
