"""The streaming command for a step on the hash engine, which mrjob writes in private methods."""

import os
import shlex
import shutil
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mrjob.parse import is_uri

from ...io import local_files
from ...model.spec import VARIABLE, Plan, TaskSpec
from ...plan.steps import plan_step
from ...shipping import modules
from ...shipping.choice import BundleSelector, Shipment, given_python
from ...system import locales
from ..base import RunnerBridge
from . import settings
from .cluster import Cluster
from .staging import plain_name

STEP_FILE = "mrhash-step-"
BUNDLE_LINK = "mrhash-environment"
MODULES_PATH = ":".join(f"$PWD/{modules.FOLDER}/{side}" for side in (modules.EARLY, modules.LATE))


class ClusterBridge(RunnerBridge):
    cluster: Cluster

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.step_settings: dict[int, settings.StepSettings] = {}
        self._input_bytes: int | None = None  # of the step that is about to be written
        self._input_files = 0  # of the first step
        self._staged: list[str] = []
        self._staged_uri: str | None = None
        self._step_being_written = 0

    def stock_settings(self) -> dict[str, str]:
        """A comparison should not count the time that Hadoop's client spends asleep."""
        return settings.QUICK_CLIENT if self.side else {}

    def _hadoop_streaming_jar_args(self, step_num: int) -> list[str]:
        self.step_settings.pop(step_num, None)  # a second run may be a stock one
        self._step_being_written, flags = step_num, []
        if (plan := self.plans[step_num]).model != "stock":
            is_sized = not self._get_step(step_num).get("input_manifest")
            self.step_settings[step_num] = settings.for_step(
                plan,
                self.cluster,
                self.site(step_num).jobconf,
                self.task_memory,
                self._input_bytes if is_sized else None,
                self.takes_batches(step_num),
            )
            if self._has_plain_reader(step_num):
                flags += self._combine_small_files(step_num)
        # Tasks then write their parts themselves, so Hadoop must not start empty ones.
        flags += ["-lazyOutput"] * plan.exact_output
        return [*super()._hadoop_streaming_jar_args(step_num), *flags]

    def _step_input_uris(self, step_num: int) -> list[str]:
        return self.input_uris(step_num)

    def input_uris(self, step_num: int) -> list[str]:
        if step_num or self.uploads_as_stock:
            return list(super()._step_input_uris(step_num))
        return [*filter(None, [self._staged_uri]), *filter(is_uri, self._get_input_paths())]

    def _has_plain_reader(self, step_num: int) -> bool:
        has_own_format = self._hadoop_input_format or self._opts["hadoop_extra_args"]
        is_custom = has_own_format or settings.changes_reading(self.site(step_num).jobconf)
        return not (is_custom or self.uploads_as_stock)

    def _combine_small_files(self, step_num: int) -> list[str]:
        if step_num or not self.plans[0].spans_files or self._input_bytes is None:
            return []
        jobconf = self.step_settings[0].jobconf
        combining = settings.for_small_files(self._input_bytes, self._input_files, jobconf)
        jobconf.update(combining)
        return ["-inputformat", settings.COMBINING_FORMAT] if combining else []

    def _jobconf_for_step(self, step_num: int) -> dict[str, Any]:
        jobconf = {"mapreduce.input.fileinputformat.input.dir.recursive": "true"}
        jobconf.update(self.site(step_num).jobconf)
        if step_num in self.step_settings:
            jobconf.update(self.step_settings[step_num].jobconf)
        else:
            jobconf = {**self.stock_settings(), **jobconf, **super()._jobconf_for_step(step_num)}
        if "reducer" not in self._get_step(step_num):  # mrjob has asked for none
            jobconf.pop("mapreduce.job.reduces", None)
        return jobconf

    def _sort_values_partitioner(self) -> str | None:
        is_stock = self.plans[self._step_being_written].model == "stock"
        return super()._sort_values_partitioner() if is_stock else None

    def _render_substep(self, step_num: int, mrc: str) -> str | None:
        """Put each task's command in a script: Hadoop cannot parse every quoted argument."""
        plan, step = self.plans[step_num], self._get_step(step_num)
        if plan.model == "stock":
            if step.get(mrc, {}).get("type") != "script":
                return super()._render_substep(step_num, mrc)
        elif mrc == "combiner" or (mrc == "reducer" and not plan.shuffles):
            return None

        lines = [locales.SHELL_LINE]
        # Without this, an installed setuptools adds a tenth of a second to importing mrjob.
        command = ["env", "SETUPTOOLS_USE_DISTUTILS=stdlib"]
        if (
            self.obstacle and self.entry.own_modules
        ):  # `mrhash.dropin.script` is not there to add them
            lines.append(f'export PYTHONPATH="{MODULES_PATH}${{PYTHONPATH:+:$PYTHONPATH}}"')
        stem = os.path.join(self._get_local_tmp_dir(), f"{STEP_FILE}{step_num}-{mrc}")
        if plan.model == "stock":
            command += self._substep_args(step_num, mrc)
        else:
            memory = self.step_settings[step_num].memory[mrc]
            TaskSpec(plan, memory, staged=self._staged).save(f"{stem}.json")
            command.append(f"{VARIABLE}={self._ship(f'{stem}.json')}")
            command += self._script_args_for_step(step_num, mrc, bool(step.get("input_manifest")))
        lines += [
            f"ln -s -- {shlex.join(pair[::-1])} 2>/dev/null" for pair in self._aliases().items()
        ]
        self._write_script([*lines, f"exec {shlex.join(command)}"], f"{stem}.sh", "task script")
        return f"/bin/sh {self._ship(f'{stem}.sh')}"

    def _aliases(self) -> dict[str, str]:
        """What files go by whose names Hadoop cannot take. A task's script links to them."""
        names = () if self.uploads_at_once() else self._working_dir_mgr.name_to_path("file")
        return {name: plain_name(name) for name in names if plain_name(name) != name}

    def _ship(self, path: str) -> str:
        name = os.path.basename(path)
        self._working_dir_mgr.add("file", path, name)
        if self.uploads_at_once():
            self._copy_file_to_wd_mirror(path, name)
        return name

    def uploads_at_once(self) -> bool:
        """False if the client that submits a step uploads its files."""
        raise NotImplementedError

    @property
    def uploads_as_stock(self) -> bool:
        """Spark, jar steps and `mapper_raw` rely on the way that mrjob lays files out."""
        first = self._get_step(0)
        return self._has_spark_steps() or first["type"] != "streaming" or "input_manifest" in first

    def _upload_args(self) -> list[str]:
        """With only this step's scripts, and with the environment if its tasks use that."""
        own = f"{STEP_FILE}{self._step_being_written}-"
        named = sorted(self._working_dir_mgr.name_to_path("file").items())
        named = [
            pair for pair in named if pair[0].startswith(own) or not pair[0].startswith(STEP_FILE)
        ]
        if any(name.startswith(own) for name, _ in named):
            named = [(self._aliases().get(name, name), path) for name, path in named]
        archives = list(self._archive_arg_hash_paths())
        if any(name.startswith(own) for name, _ in named) and self.environment:
            archives.append(f"{self.environment}#{BUNDLE_LINK}")
        lists = {"-files": list(self._file_arg_hash_paths(named)), "-archives": archives}
        return [arg for flag, uris in lists.items() if uris for arg in (flag, ",".join(uris))]

    # The tasks' environment

    def python_command(self) -> list[str]:
        python = given_python(self._opts) or self.default_python()
        return [*python, *[BUNDLE_LINK] * bool(self.environment)]

    @cached_property
    def plans(self) -> list[Plan]:
        plans = super().plans
        if any(plan.model != "stock" for plan in plans) and self.obstacle:
            sites = (replace(self.site(n), obstacle=self.obstacle) for n in range(len(plans)))
            return [plan_step(self.job, number, site) for number, site in enumerate(sites)]
        return plans

    @cached_property
    def shipment(self) -> Shipment | None:
        """The bundle that mrhash has built, or None if tasks need none or were given one."""
        if (self._opts["environment"] or "auto") != "auto" or self.needs_no_environment():
            return None
        is_command = hasattr(self.job.steps()[0], "run_task")  # which Hadoop can run by itself
        needs_engine = self.imports.has_mrhash or not self.entry.is_plain_script
        return self.selector.shipment(self.imports, needs_engine and not is_command)

    @cached_property
    def selector(self) -> BundleSelector:
        return self.make_selector()

    @property
    def obstacle(self) -> str | None:
        """Why no step can run on the engine on these nodes, if none can."""
        return self.shipment.obstacle if self.shipment else None

    def runs_plain_script(self) -> bool:
        return bool(self.obstacle) or super().runs_plain_script()

    def ship_modules(self, folder: Path) -> str:
        archive = shutil.make_archive(str(folder), "tar", folder)
        self._working_dir_mgr.add("archive", archive, folder.name)
        return folder.name

    @cached_property
    def environment(self) -> str | None:
        """The URI of the bundle, or None if tasks use what the nodes have."""
        if self.shipment:
            return self.place_environment(str(self.shipment.archive), is_named_by_hash=True)
        if (which := self._opts["environment"] or "auto") in ("auto", "nodes"):
            return None
        if not local_files.is_local(which):
            return str(which)
        local_files.size(path := local_files.local_path(which))  # raises if it is missing
        return self.place_environment(path, is_named_by_hash=False)

    def default_python(self) -> list[str]:
        raise NotImplementedError

    def needs_no_environment(self) -> bool:
        raise NotImplementedError

    def make_selector(self) -> BundleSelector:
        raise NotImplementedError

    def place_environment(self, path: str, is_named_by_hash: bool) -> str:
        """The URI that the nodes will fetch it from."""
        raise NotImplementedError
