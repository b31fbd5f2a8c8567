"""What the Hadoop and EMR runners share: checking and staging input, and each step's command.

mrjob does all of this in private methods. The shared code's uses of them are all in this file, and
each override says why it is there.
"""

import os
import shutil
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mrjob.parse import is_uri

from ...engine.ports import STAGED_FOLDER
from ...errors import FileError, MRHashError
from ...io import compression, listing, local_files, output
from ...io.storage import ClusterStorage, StoredFile
from ...model.plan import Plan
from ...model.spec import VARIABLE, TaskSpec
from ...shipping.choice import BundleSelector, Shipment, given_python
from ...task.steps import plan_step, step_of
from ..base import Runner
from . import settings, staging, task_script
from .cluster import Cluster

STEP_FILE = "mrhash-step-"
BUNDLE_LINK = "mrhash-environment"

type Counters = dict[str, dict[str, int]]


class ClusterRunner(Runner):
    """The base of the runners that submit steps to Hadoop Streaming."""

    is_cluster = True
    cluster: Cluster
    _input_paths: list[str]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.step_settings: dict[int, settings.StepSettings] = {}
        self.input_bytes: int | None = None  # of the step that is about to be written
        self.names_each_input = False  # whether folders and globs were replaced by their files
        self._input_files = 0  # of the first step
        self._on_disk: list[str] = []  # the input files on this machine
        self._staged: list[str] = []
        self._staged_uri: str | None = None
        self._step_being_written = 0
        self._steps_done = 0

    # What each runner supplies

    @cached_property
    def storage(self) -> ClusterStorage:
        raise NotImplementedError

    def is_on_this_machine(self, uri: str) -> bool:
        return False

    def can_list(self, uri: str) -> bool:
        """Return whether `storage` should list this input."""
        return True

    def output_to_check(self) -> str | None:
        """Return the output's URI, if `storage` should check that it is absent."""
        raise NotImplementedError

    def empty_input(self) -> str:
        """Return an input path with no records."""
        raise NotImplementedError

    def tmp_for_tasks(self) -> str:
        """Return the URI, with a final slash, of a temporary folder that the tasks can read."""
        raise NotImplementedError

    def uploads_at_once(self) -> bool:
        """Return True to upload a file when it is shipped, or False if each step's client does."""
        raise NotImplementedError

    def default_python(self) -> list[str]:
        """Return the command that starts Python on a node, unless the user names another."""
        raise NotImplementedError

    def needs_no_environment(self) -> bool:
        """Return whether the nodes are known to have all that the tasks import."""
        return False

    def make_selector(self) -> BundleSelector:
        raise NotImplementedError

    def place_environment(self, path: str, is_named_by_hash: bool) -> str:
        """Return the URI from which the nodes will fetch this bundle."""
        raise NotImplementedError

    # Input and output

    def _check_input_paths(self) -> None:
        """Replace mrjob's check, which starts a JVM for each path and measures nothing."""
        self.check_inputs()

    def check_inputs(self) -> None:
        """Check and measure the input, and check that the output is absent, with one listing."""
        paths = self._get_input_paths()
        uris = list(filter(is_uri, paths))
        here = list(filter(self.is_read_in_place, uris))
        listed = [uri for uri in uris if uri not in here and self.can_list(uri)]
        uploaded, in_place = (
            _files_in([path for path in paths if path not in uris]),
            _files_in(here),
        )
        if self.is_on_this_machine(self._output_dir) and os.path.lexists(
            local_files.local_path(self._output_dir)
        ):
            raise output.already_exists(self._output_dir)
        target = self.output_to_check()
        found, missing = self.storage.look_at(listed, target) if listed or target else ([], [])
        for path in missing:
            if path != target and self._opts["check_input_paths"]:
                raise FileError(f"Input path {path} does not exist!")
        if target and target not in missing:
            raise output.already_exists(target)
        self.take_inputs([*here, *listed], uploaded, in_place, found)
        if len(here) + len(listed) < len(uris):
            self.input_bytes = None

    def is_read_in_place(self, uri: str) -> bool:
        """Return whether an input URI can be listed from here. Only Hadoop can expand braces."""
        return self.is_on_this_machine(uri) and "{" not in uri

    def take_inputs(
        self, uris: list[str], uploaded: list[str], in_place: list[str], remote: list[StoredFile]
    ) -> None:
        """Note the size of the input, and read the local files whose damage Hadoop would miss.

        The files of `uris` are either `in_place` on this machine, or `remote`.
        """
        found = [StoredFile(f"file://{path}", local_files.size(path)) for path in in_place] + remote
        self._screen_inputs(uploaded, uris, found)
        sizes = [*map(local_files.size, uploaded), *(file.size for file in found)]
        self.input_bytes, self._input_files = sum(sizes), len(sizes)
        self._on_disk = [*uploaded, *in_place]
        if self._opts["check_input_paths"]:
            for path in self._on_disk:
                staging.check_whole(path)

    def _screen_inputs(self, uploaded: list[str], uris: list[str], found: list[StoredFile]) -> None:
        """Refuse the inputs that Hadoop would misread, and skip those that it would fail on."""
        first, extra_args = self._get_step(0), self._opts["hadoop_extra_args"]
        has_own_format = self._hadoop_input_format or "-inputformat" in extra_args
        if has_own_format or first["type"] != "streaming" or "input_manifest" in first:
            return
        if "xz" not in str(self.known_settings(0).get("io.compression.codecs")).lower():
            compression.refuse_for_hadoop([*uploaded, *(uri for uri, _ in found)])
        if (kept := listing.without_empty_compressed(found)) is None:
            return
        others = [path for path in self._input_paths if path not in uris]
        named = [name if local_files.is_local(name) else listing.escape_glob(name) for name in kept]
        self._input_paths = [*others, *named] or [self.empty_input()]
        self.names_each_input = True

    def _add_input_files_for_upload(self) -> None:
        """Keep mrjob from uploading the input files one by one, if `stage_inputs` will do it."""
        if self.uploads_as_stock:
            super()._add_input_files_for_upload()

    def stage_inputs(self) -> None:
        """Link the local input into one folder, and upload that unless the tasks can read it."""
        paths = [path for path in self._get_input_paths() if not is_uri(path)]
        if paths and not self.uploads_as_stock:
            folder = os.path.join(self._get_local_tmp_dir(), STAGED_FOLDER)
            self._staged = staging.stage_inputs(paths, folder)
            self._staged_uri = self.tmp_for_tasks() + STAGED_FOLDER
            if self._staged_uri != f"file://{folder}":
                with local_files.unchanged(self._on_disk):
                    self.storage.put(folder, self._staged_uri)

    def fetch_output(self) -> str:
        if self.is_on_this_machine(self._output_dir):
            folder = local_files.local_path(self._output_dir)
        elif not os.path.exists(folder := os.path.join(self._get_local_tmp_dir(), "fetched")):
            self.storage.get(self._output_dir, folder)
        return folder

    def counters(self) -> list[Counters]:
        """Return each step's counters, or raise if those of a step that succeeded are missing."""
        counters = self.read_counters()
        for step_num, read in enumerate(counters[: self._steps_done]):
            if not read and self._get_step(step_num)["type"] == "streaming":
                raise MRHashError(
                    f"the counters of step {step_num + 1} could not be read from Hadoop's log"
                )
        return counters

    def read_counters(self) -> list[Counters]:
        """Return each step's counters, which are empty if its log could not be read."""
        return list(super().counters())

    # Each step's command

    def stock_settings(self) -> dict[str, str]:
        """Return the settings for a stock step. A comparison should not time the client's sleep."""
        return settings.QUICK_CLIENT if self.side else {}

    def known_settings(self, step_num: int) -> dict[str, str]:
        """Return the site's settings, overridden by the user's for this step."""
        return {**self.cluster.settings, **self.site(step_num).jobconf}

    def added_settings(self, step_num: int) -> dict[str, str]:
        """Return the settings that follow, and so override, all others of a step."""
        added = settings.for_committer(self.plans[step_num], self.known_settings(step_num))
        return added | (settings.SHORT_VARIABLES if self.names_each_input and not step_num else {})

    def _hadoop_generic_args_for_step(self, step_num: int) -> list[str]:
        """Put `added_settings` after mrjob's own, where they also reach jar steps."""
        added = self.added_settings(step_num).items()
        flags = (arg for name, text in added for arg in ("-D", f"{name}={text}"))
        return [*super()._hadoop_generic_args_for_step(step_num), *flags]

    def _hadoop_streaming_jar_args(self, step_num: int) -> list[str]:
        """Size a step as mrjob starts to write its command, when its input has been measured."""
        return self.streaming_args(step_num)

    def streaming_args(self, step_num: int) -> list[str]:
        """Choose a step's settings, and return its arguments for Hadoop Streaming."""
        self.step_settings.pop(step_num, None)  # a second run may be a stock one
        self._step_being_written, flags = step_num, []
        if (plan := self.plans[step_num]).model != "stock":
            is_sized = not self._get_step(step_num).get("input_manifest")
            self.step_settings[step_num] = settings.for_step(
                plan,
                self.cluster,
                self.site(step_num).jobconf,
                self.task_memory,
                self.input_bytes if is_sized else None,
                self.takes_batches(step_num),
            )
            if self._has_plain_reader(step_num):
                flags += self._combine_small_files(step_num)
        # Tasks then write their parts themselves, so Hadoop must not start empty ones.
        flags += ["-lazyOutput"] * plan.exact_output
        return [*super()._hadoop_streaming_jar_args(step_num), *flags]

    def args_without_commands(self, step_num: int) -> list[str]:
        """Return the arguments for a step's files, settings, input and output."""
        inputs = [arg for uri in self._step_input_uris(step_num) for arg in ("-input", uri)]
        shared = [*self._upload_args(), *self._hadoop_args_for_step(step_num)]
        return [*shared, *inputs, "-output", self._step_output_uri(step_num)]

    def _step_input_uris(self, step_num: int) -> list[str]:
        """Give the first step the staged folder, in place of mrjob's copy of each file."""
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
        if step_num or not self.plans[0].spans_files or self.input_bytes is None:
            return []
        jobconf = self.step_settings[0].jobconf
        combining = settings.for_small_files(self.input_bytes, self._input_files, jobconf)
        jobconf.update(combining)
        return ["-inputformat", settings.COMBINING_FORMAT] if combining else []

    def _jobconf_for_step(self, step_num: int) -> dict[str, Any]:
        """Add our settings, and leave out mrjob's for SORT_VALUES where the engine sorts."""
        return self.step_jobconf(step_num)

    def step_jobconf(self, step_num: int) -> dict[str, Any]:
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
        """Leave out mrjob's partitioner for SORT_VALUES, which cannot read packs."""
        is_stock = self.plans[self._step_being_written].model == "stock"
        return super()._sort_values_partitioner() if is_stock else None

    def _render_substep(self, step_num: int, mrc: str) -> str | None:
        """Replace mrjob's command for a task by a script, and ship that with the task's spec."""
        plan, step = self.plans[step_num], self._get_step(step_num)
        if plan.model == "stock":
            if step.get(mrc, {}).get("type") != "script":
                return super()._render_substep(step_num, mrc)
        elif mrc == "combiner" or (mrc == "reducer" and not plan.shuffles):
            return None

        stem = os.path.join(self._get_local_tmp_dir(), f"{STEP_FILE}{step_num}-{mrc}")
        if plan.model == "stock":
            command = self._substep_args(step_num, mrc)
        else:
            memory = self.step_settings[step_num].memory[mrc]
            TaskSpec(plan, memory, staged=self._staged).save(f"{stem}.json")
            command = [f"{VARIABLE}={self._ship(f'{stem}.json')}"]
            command += self._script_args_for_step(step_num, mrc, bool(step.get("input_manifest")))
        # With an obstacle the nodes have only mrjob, so nothing of ours can add the modules.
        adds_modules = bool(self.obstacle and self.entry.own_modules)
        lines = task_script.lines(command, self._aliases(), adds_modules)
        self._write_script(lines, f"{stem}.sh", "task script")
        return f"/bin/sh {self._ship(f'{stem}.sh')}"

    def _aliases(self) -> dict[str, str]:
        names = () if self.uploads_at_once() else self._working_dir_mgr.name_to_path("file")
        return task_script.aliases(names)

    def _ship(self, path: str) -> str:
        name = os.path.basename(path)
        self._working_dir_mgr.add("file", path, name)
        if self.uploads_at_once():
            self._copy_file_to_wd_mirror(path, name)
        return name

    @property
    def uploads_as_stock(self) -> bool:
        """Whether mrjob uploads the files. Spark, jar steps and `mapper_raw` need its layout."""
        first = self._get_step(0)
        return self._has_spark_steps() or first["type"] != "streaming" or "input_manifest" in first

    def _upload_args(self) -> list[str]:
        """Ship only this step's scripts, where mrjob would ship all, and add the bundle."""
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
        is_command = step_of(self.job, 0).is_command  # which Hadoop can run by itself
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


def _files_in(paths: list[str]) -> list[str]:
    return [file for path in paths for file in local_files.expand(path, tidy=True)]
