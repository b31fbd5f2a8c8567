"""The old name of the shared cluster runner."""

from .runner import ClusterBridge
from .runner import Counters as Counters


class ClusterRun(ClusterBridge):
    @property
    def _input_bytes(self) -> int | None:
        return self.input_bytes

    @_input_bytes.setter
    def _input_bytes(self, size: int | None) -> None:
        self.input_bytes = size

    def prepare_inputs(self, on_disk: list[str], uris: list[str], found: list) -> None:
        self._screen_inputs(on_disk, uris, found)

    def checked_counters(self, counters: list[Counters], succeeded: int) -> list[Counters]:
        return counters
