"""Runs a streaming command on a cluster, with the meaning that Hadoop gives to its paths."""

import os
import re
from contextlib import suppress
from dataclasses import replace

from mrjob.parse import is_uri
from mrjob.util import save_current_environment

from ..errors import FileError, MRHashError
from ..io import local_files
from ..io.storage import StoredFile
from ..model.spec import MB
from ..runners.cluster.runner import ClusterRunner
from ..runners.cluster.settings import SHUFFLE_FORMATS
from ..runners.hadoop.runner import HadoopRunner
from ..streaming.config import COMPRESS, HADOOPS_FLAGS
from ..streaming.input_files import input_files
from ..system import locales
from .streaming import StreamingJob

# From this much input on, writing parts to HDFS through a JVM of their own is worth its start.
LEAST_INPUT_FOR_OWN_PARTS = 1024 * MB
# The engine's tasks do what these flags ask, so Hadoop is given them only for a stock step.
STOCK_FLAGS = ("mapper", "combiner", "reducer", "partitioner", "cmdenv", "background")


class ClusterStreaming(ClusterRunner):
    """What the Hadoop and EMR runners do differently for a streaming command."""

    job: StreamingJob

    def streaming_args(self, step_num: int) -> list[str]:
        command = self.job.command
        passed_on = command.arguments(*HADOOPS_FLAGS, "lazyOutput")
        if self.plans[0].model != "stock":
            args = super().streaming_args(0)
            return [*args, *(arg for arg in passed_on if arg != "-lazyOutput" or arg not in args)]
        args = [*command.arguments("tokenCacheFile"), *self.args_without_commands(0), *passed_on]
        return [*args, *command.arguments(*STOCK_FLAGS), *self._python_path_flag()]

    def _python_path_flag(self) -> list[str]:
        """Return the flag that lets a script under stock Streaming import the shipped modules.

        Python looks for them beside the script's real path, where Hadoop puts nothing else.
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

    def step_jobconf(self, step_num: int) -> dict[str, str]:
        config = self.job.config
        if self.plans[0].model == "stock":
            return {**self.stock_settings(), **self.site(0).jobconf}
        theirs = {k: v for k, v in self.site(0).jobconf.items() if not config.is_withheld(k)}
        lines = {"stream.reduce.output": "keyonlytext"} if config.writes_text else {}
        return {**theirs, **self.step_settings[0].jobconf, **SHUFFLE_FORMATS, **lines}


class HadoopStreamingRunner(ClusterStreaming, HadoopRunner):
    """The runner for `mrhash streaming -r hadoop`, which leaves Hadoop to resolve plain paths."""

    PLAIN_PATHS_ARE_ON_CLUSTER = True

    def run(self) -> None:
        with save_current_environment():
            locales.restore(os.environ)  # LocalJobRunner's tasks inherit the client's variables
            super().run()

    def input_uris(self, step_num: int) -> list[str]:
        given = self.input_paths if self.names_each_input else self.job.options.args
        paths = map(local_files.standard_uri, given)
        is_plain = not self.cluster.has_hdfs
        return [f"file://{os.path.abspath(p)}" if is_plain and not is_uri(p) else p for p in paths]

    def upload_inputs(self) -> None:
        """Do nothing, since Hadoop reads a command's input where it is."""

    def check_inputs(self) -> None:
        """Measure the input, and check its compressed files. Hadoop itself refuses a bad path."""
        if {"inputformat", "inputreader"} & self.job.command.given.keys() or self.site(0).is_stock:
            return
        uris, on_disk = self.input_uris(0), []
        remote: list[StoredFile] = []
        is_local = all(map(self.is_on_this_machine, uris))
        missing = [] if is_local else uris
        with suppress(FileError):
            if is_local:
                on_disk = [file for uri in uris for file in input_files(uri)]
            else:
                remote, missing = self.storage.look_at(uris, None)
        if not missing:
            self.take_inputs(self.input_paths, [], on_disk, remote)
        if self.plans[0].model != "stock" and self._may_write_own_parts():
            self.plans[0] = replace(self.plans[0], exact_output=True)

    def _may_write_own_parts(self) -> bool:
        """Return whether the reducers should write their parts, so that no line passes the JVM."""
        config, folder = self.job.config, self.output_uri
        is_plain = config.writes_text and not config.is_lazy and not config.is_on(COMPRESS)
        if not is_plain or not re.fullmatch(r"[\w/:.=+@-]+", folder, re.ASCII):
            return False
        if self.is_on_this_machine(folder):
            return True
        system = folder if is_uri(folder) else self.cluster.settings.get("fs.defaultFS", "")
        return system.startswith("hdfs:") and (self.input_bytes or 0) >= LEAST_INPUT_FOR_OWN_PARTS

    def has_checked_output(self) -> bool:
        """Return False for another -outputformat, which may accept a folder that exists."""
        return self.job.config.writes_text

    def failure(self, cause: str, status: int, step_num: int) -> Exception:
        error = MRHashError(cause)
        error.status = status
        return error
