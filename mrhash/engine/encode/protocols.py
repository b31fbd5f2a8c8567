"""Choosing the codec for each stage of a step."""

from functools import cached_property

from ...model.job import Job
from .codecs import Codec, codec_for


class StepCodecs:
    """Gives each stage of a step its codec, by asking the job's own `pick_protocols`."""

    def __init__(self, job: Job, step_num: int, hadoop_lines: bool = False) -> None:
        description = job.steps()[step_num].description(step_num)
        self.stages = [stage for stage in ("mapper", "combiner", "reducer") if stage in description]
        self._functions = [job.pick_protocols(step_num, stage) for stage in self.stages]
        self._hadoop_lines = hadoop_lines
        # Rows stay native through the shuffle only if all that write and read them agree.
        inner = [function for pair in self._functions for function in pair]
        first = 1 if "mapper" in self.stages else 0
        self.shuffle_kind = codec_for(*inner[first:-1])

    @cached_property
    def input(self) -> Codec:
        """Return the codec for reading the step's input."""
        read, write = self._functions[0]
        return codec_for(read)(read, write)

    def output(self, stage: str) -> Codec:
        """Return the codec for writing this stage's pairs as lines."""
        read, write = self._functions[self.stages.index(stage)]
        return codec_for(write)(read, write)

    def into(self, stage: str) -> Codec:
        """Return the codec of the rows on their way to the "combiner" or the "reducer"."""
        at = self.stages.index(stage)
        read, write = self._functions[at][0], self._functions[max(at - 1, 0)][1]
        return self.shuffle_kind(read, write, self._hadoop_lines)
