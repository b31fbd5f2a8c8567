"""What the launcher has decided about a step."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ..errors import SplitError


class StockWayError(SplitError):
    """A task has found that its plan is not safe for the job. The step is run again by mrjob."""

    status = 77
    ENDING = ", so the step has to run the stock way"


@dataclass(frozen=True, slots=True)
class Plan:
    """How one step runs."""

    model: Literal["fold", "group", "join", "broadcast", "map", "stock"]
    why: str
    # The kernels that shrink a table on each side (see kernels.py), for the model "group".
    map_kernel: str = "repeats"
    reduce_kernel: str = "repeats"
    # "kernel": the job's combiner need only be called on values that the kernel could not take.
    combiner: Literal["none", "kernel", "call"] = "none"
    sort_keys: bool = True
    sort_values: bool = False
    partitioner: str = "hash"
    # Whether mapper output follows Hadoop's rules: a CR ends a line, and every line has a tab.
    hadoop_lines: bool = False
    # Whether bytes must get past Hadoop's handling of lines, on the way in and on the way out.
    exact_input: bool = False
    exact_output: bool = False
    whole_files: bool = False
    spans_files: bool = False  # whether one batch may hold the lines of several
    primary_bytes: int = 0  # the text of a join's primary table, if that is known
    reducers: int | None = None  # if the user has set their number
    splittable: Sequence[str] = ()  # the roles whose stragglers may be split
    # Why the mappers must have stock's splits, and the local reducers stock's ranges of keys.
    stock_splits: str | None = None
    stock_ranges: str | None = None
    # What tasks must confirm: that the "mapper" or "reducer" is stateless, and the "translation".
    to_confirm: Sequence[str] = ()
    reverses_values: bool = False  # to find out whether their order matters to a job
    details: dict[str, Any] = field(default_factory=dict)  # for a step that runs its own tasks

    @property
    def shuffles(self) -> bool:
        return self.model not in ("map", "broadcast")

    def for_second_run(self, failure: str) -> Plan | None:
        """Return the plan for a step whose task asked for another run, or None if there is none."""
        if StockWayError.ENDING not in failure:
            can_help = self.exact_input and not self.whole_files
            return replace(self, whole_files=True) if can_help else None
        if self.model == "stock" or self.exact_input or self.exact_output:
            return None
        why = failure.partition(StockWayError.ENDING)[0].rpartition(" failed: ")[2]
        return Plan("stock", why, reducers=self.reducers)
