"""What the Hadoop and EMR runners both do to be sure that a job's answer is complete."""

from ...errors import MRHashError
from ...io import compression, listing, local_files
from . import staging
from .committer import committer_settings
from .runner import ClusterBridge

type Counters = dict[str, dict[str, int]]

# Streaming puts the input paths in each task's environment, where a value may have 128 KB.
SHORT_VARIABLES = {"stream.jobconf.truncate.limit": "100000"}


class ClusterRun(ClusterBridge):
    _input_paths: list[str]
    names_each_input = False

    def prepare_inputs(self, on_disk: list[str], uris: list[str], found: listing.Listing) -> None:
        """Refuse the inputs that Hadoop would misread, and leave out those that it would fail on.

        `on_disk` has the files to be uploaded. `found` has those of `uris`, which are the input
        paths that were listed where they lie.
        """
        first, extra_args = self._get_step(0), self._opts["hadoop_extra_args"]
        has_own_format = self._hadoop_input_format or "-inputformat" in extra_args
        if has_own_format or first["type"] != "streaming" or "input_manifest" in first:
            return
        settings = {**self.cluster.settings, **self.site(0).jobconf}
        if "xz" not in str(settings.get("io.compression.codecs")).lower():
            compression.refuse_for_hadoop([*on_disk, *(name for name, _ in found)])
        if (kept := listing.without_empty_compressed(found)) is None:
            return
        others = [path for path in self._input_paths if path not in uris]
        named = [name if local_files.is_local(name) else staging.escape_glob(name) for name in kept]
        self._input_paths = [*others, *named] or [self.empty_input()]
        self.names_each_input = True

    def empty_input(self) -> str:
        """Return an input path with no records."""
        raise NotImplementedError

    def added_settings(self, step_num: int) -> dict[str, str]:
        """Return the settings that follow, and so override, all others of a step."""
        known = {**self.cluster.settings, **self.site(step_num).jobconf}
        added = committer_settings(self.plans[step_num], known)
        return added | (SHORT_VARIABLES if self.names_each_input and not step_num else {})

    def _hadoop_generic_args_for_step(self, step_num: int) -> list[str]:
        added = self.added_settings(step_num).items()
        flags = (arg for name, text in added for arg in ("-D", f"{name}={text}"))
        return [*super()._hadoop_generic_args_for_step(step_num), *flags]

    def checked_counters(self, counters: list[Counters], succeeded: int) -> list[Counters]:
        """Return each step's counters, or raise if those of a step that succeeded are missing."""
        for step_num, read in enumerate(counters[:succeeded]):
            if not read and self._get_step(step_num)["type"] == "streaming":
                raise MRHashError(
                    f"the counters of step {step_num + 1} could not be read from Hadoop's log"
                )
        return counters
