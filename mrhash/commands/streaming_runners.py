"""Our runners, changed so that paths and flags mean what they do in a hadoop-streaming command."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mrjob.parse import is_uri
from mrjob.util import save_current_environment, save_cwd

from ..errors import FileError, MRHashError
from ..io import local_files, output
from ..job import MRJob
from ..model.spec import MB
from ..runners.cluster.settings import SHUFFLE_FORMATS
from ..streaming.config import COMPRESS, HADOOPS_FLAGS
from ..streaming.input_files import input_files
from ..system import locales
lazy from ..streaming import pipe

# Hadoop Streaming's exit status when it cannot launch a job.
NOT_LAUNCHED = 5
# From this much input on, writing parts to HDFS through a JVM of their own is worth its start.
LEAST_INPUT_FOR_OWN_PARTS = 1024 * MB
STOCK_FLAGS = ("mapper", "combiner", "reducer", "partitioner", "cmdenv", "background")


class StreamingBridge(MRJob):
    def _runner_class(self) -> Any:
        runner = super()._runner_class()
        mixins = {
            "inline": OnThisMachine,
            "local": OnThisMachine,
            "hadoop": OnHadoop,
            "emr": OnCluster,
        }
        if runner.alias not in mixins:
            raise MRHashError(f"mrhash streaming has no -r {runner.alias}")
        return type(runner.__name__, (mixins[runner.alias], runner), {})


Runner: Any = object  # each of these is mixed into one of our runners


class OnThisMachine(Runner):
    def _check_input_paths(self) -> None:
        try:
            self._input_paths_for_step(0)
            if self._output_dir:
                output.require_absent(local_files.local_path(self._output_dir))
        except FileError as error:
            error.status = NOT_LAUNCHED
            raise

    def _input_paths_for_step(self, step_num: int) -> list[str]:
        return [file for path in self._get_input_paths() for file in input_files(path)]

    def _env_for_task(self, *args: Any, **kwargs: Any) -> dict[str, str]:
        return {**super()._env_for_task(*args, **kwargs), locales.SAVED: locales.saved()}

    def _run_step(self, step: dict[str, Any], step_num: int) -> None:
        super()._run_step(step, step_num)
        folder = self._output_dir_for_step(step_num)
        for path in local_files.parts(folder) if self.job.config.is_lazy else ():
            if not local_files.size(path):
                os.remove(path)
        Path(folder, "_SUCCESS").touch()

    def _run_stock_step(self, step: dict[str, Any], step_num: int) -> None:
        self._create_dist_cache_dir(step_num)
        paths, task = self._input_paths_for_step(step_num), self.prepare_task(0, "mapper", 0, None)
        scratch, folder = map(Path, self.step_folders(step_num))
        folder.mkdir()
        with (
            local_files.unchanged(paths),
            save_cwd(),
            save_current_environment(),
            open(folder / "part-00000", "wb") as part,
        ):
            os.chdir(task.cwd)
            os.environ.update(task.env)
            part.writelines(pipe.run(self.job.config, paths, scratch, self.job.stderr, self.record))


class OnCluster(Runner):
    def _hadoop_streaming_jar_args(self, step_num: int) -> list[str]:
        command = self.job.command
        passed_on = command.arguments(*HADOOPS_FLAGS, "lazyOutput")
        if self.plans[0].model != "stock":
            args = super()._hadoop_streaming_jar_args(0)
            return [*args, *(arg for arg in passed_on if arg != "-lazyOutput" or arg not in args)]
        args = [*command.arguments("tokenCacheFile"), *self._upload_args()]
        args += self._hadoop_args_for_step(0)
        args += [arg for uri in self._step_input_uris(0) for arg in ("-input", uri)]
        return [
            *args,
            "-output",
            self._step_output_uri(0),
            *passed_on,
            *command.arguments(*STOCK_FLAGS),
            *self._python_path_flag(),
        ]

    def _python_path_flag(self) -> list[str]:
        """Let a Python script that stock Streaming runs import the modules shipped with it.

        Python looks beside the script's real path, where Hadoop puts nothing else.
        """
        job, config = self.job, self.job.config
        commands = " ".join(filter(None, [config.mapper, config.combiner, config.reducer]))
        names = [path.rpartition("#")[2] for path in job.files()]
        has_module = any(name.endswith(".py") and name not in commands for name in names)
        settings = [*self.cluster.settings.values(), *config.settings.values()]
        if not (has_module or job.dirs()) or any("PYTHONPATH" in text for text in settings):
            return []
        inherited = {**(os.environ if config.home else {}), **config.variables}
        paths = filter(None, [inherited.get("PYTHONPATH"), os.curdir])
        return ["-cmdenv", f"PYTHONPATH={os.pathsep.join(paths)}"]

    def _jobconf_for_step(self, step_num: int) -> dict[str, Any]:
        config = self.job.config
        if self.plans[0].model == "stock":
            return {**self.stock_settings(), **self.site(0).jobconf}
        theirs = {k: v for k, v in self.site(0).jobconf.items() if not config.is_withheld(k)}
        lines = {"stream.reduce.output": "keyonlytext"} if config.writes_text else {}
        return {**theirs, **self.step_settings[0].jobconf, **SHUFFLE_FORMATS, **lines}


class OnHadoop(OnCluster):
    """A plain path is on the cluster's default file system, and Hadoop itself resolves it."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if kwargs.get("output_dir") and self.cluster.has_hdfs:
            self._output_dir = kwargs["output_dir"]

    def run(self) -> None:
        with save_current_environment():
            locales.restore(os.environ)  # LocalJobRunner's tasks inherit the client's variables
            super().run()

    def is_on_this_machine(self, uri: str) -> bool:
        return local_files.is_local(uri) and (is_uri(uri) or not self.cluster.has_hdfs)

    def files_on_disk(self, step_num: int) -> list[str] | None:
        uris = self.input_uris(0)
        if self._has_own_reader or not all(map(self.is_on_this_machine, uris)):
            return None
        try:
            return [file for uri in uris for file in input_files(uri)]
        except FileError:
            return None

    @property
    def _has_own_reader(self) -> bool:
        return bool({"inputformat", "inputreader"} & set(self.job.command.given))

    def input_uris(self, step_num: int) -> list[str]:
        given = self._input_paths if self.names_each_input else self.job.options.args
        paths = map(local_files.standard_uri, given)
        is_plain = not self.cluster.has_hdfs
        return [f"file://{os.path.abspath(p)}" if is_plain and not is_uri(p) else p for p in paths]

    def _step_output_uri(self, step_num: int) -> str:
        return str(self._output_dir)

    def _upload_local_files(self) -> None:
        pass

    def _check_input_paths(self) -> None:
        """Measure the input, and check compressed files. It is for Hadoop to refuse a path."""
        if self._has_own_reader or self.site(0).is_stock:
            return
        on_disk: list[str] = []
        remote, missing = [], (uris := self.input_uris(0))
        if all(map(self.is_on_this_machine, uris)):
            on_disk, missing = self.files_on_disk(0) or [], []
        else:
            with suppress(FileError):
                remote, missing = self.storage.look_at(uris, None)
        if not missing:
            self.take_inputs(self._input_paths, [], on_disk, remote)
        if self.plans[0].model != "stock" and self._may_write_own_parts():
            self.plans[0] = replace(self.plans[0], exact_output=True)

    def _may_write_own_parts(self) -> bool:
        """That spares the JVM every line of the output."""
        config, folder = self.job.config, self._output_dir
        is_plain = config.writes_text and not config.is_lazy and not config.is_on(COMPRESS)
        if not is_plain or not re.fullmatch(r"[\w/:.=+@-]+", folder, re.ASCII):
            return False
        if self.is_on_this_machine(folder):
            return True
        system = folder if is_uri(folder) else self.cluster.settings.get("fs.defaultFS", "")
        return system.startswith("hdfs:") and (self.input_bytes or 0) >= LEAST_INPUT_FOR_OWN_PARTS

    def has_checked_output(self) -> bool:
        """Another -outputformat need not mind if it exists."""
        return bool(self.job.config.writes_text)

    def failure(self, cause: str, status: int, step_num: int) -> Exception:
        error = MRHashError(cause)
        error.status = status
        return error
