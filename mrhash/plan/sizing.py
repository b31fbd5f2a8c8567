"""Chooses the size of splits, the number of reducers, and the shares of a container's memory.

Splits and reducers follow the model in Chadha's thesis: a split is the input divided by the slots,
but no larger than keeps its intermediate data in memory, and reducers come in whole waves.
"""

import math
import os
import re
from typing import NamedTuple

from ..model.limits import MOST_REDUCERS, memory_size
from ..model.plan import Plan
from ..model.spec import DEFAULT_MEMORY, MB, RESIDENT_BYTES, TaskSpec

# Below these, starting a task costs about as much as its work.
SMALLEST_HADOOP_SPLIT = 64 * MB
SMALLEST_LOCAL_SPLIT = 4 * MB
# The share of its input that a mapper is taken to send on, when it folds and when it does not.
FOLDED_SHARE, GROUPED_SHARE = 1 / 8, 1.3
# A reducer's share of the intermediate data before a further wave of reducers is added.
BYTES_PER_REDUCER = 1024 * MB
# Indexing a table of short rows takes this many times its text.
INDEXED_TEXT_COPIES = 6

DEFAULT_CONTAINER_MB = 1024  # Hadoop's own default
DEFAULT_SORT_MB = 100  # likewise
SORT_BUFFER_SPILLS_AT = 0.8
JVM_OVERHEAD_MB = 160  # a task JVM's memory outside its heap: classes, compiled code, threads
# The heap holds the sort buffer and a few packs. The rest of the work is Python's.
HEAP_SHARE, SMALLEST_HEAP_MB = 0.3, 128


def output_share(plan: Plan) -> float:
    """Estimate the share of its input that a mapper sends on."""
    combines = plan.model == "fold" or plan.map_kernel != "repeats" or plan.combiner != "none"
    combines = combines or bool(plan.details)  # a streaming command's lines are counted
    # A broadcast sends nothing, and each of its mappers has to build the index.
    return FOLDED_SHARE if combines or plan.model == "broadcast" else GROUPED_SHARE


def split_count(plan: Plan, input_bytes: int, slots: int, smallest: int, buffer_bytes: int) -> int:
    """Return the number of splits: the fewest whole waves at which each one's output fits.

    >>> fold = Plan("fold", "")
    >>> [split_count(fold, size * MB, 4, 64 * MB, 80 * MB) for size in (1, 130, 1000, 3000)]
    [1, 2, 4, 8]
    """
    waves = math.ceil(input_bytes * output_share(plan) / (buffer_bytes * slots))
    return max(1, min(waves * slots, input_bytes // smallest))


def reducer_count(
    plan: Plan, input_bytes: int, slots: int, smallest: int, memory: int = DEFAULT_MEMORY
) -> int:
    """Return the number of reducers, in whole waves. Only a join may have more than its splits.

    >>> [reducer_count(Plan("fold", ""), size * MB, 4, 64 * MB) for size in (1, 1000, 40_000)]
    [1, 4, 8]
    """
    count = split_count(plan, input_bytes, slots, smallest, BYTES_PER_REDUCER)
    share = max(TaskSpec(plan, memory).index_bytes // INDEXED_TEXT_COPIES, SMALLEST_LOCAL_SPLIT)
    needed = math.ceil(plan.primary_bytes / share)
    return count if needed <= count else min(math.ceil(needed / slots) * slots, MOST_REDUCERS)


class ContainerMemory(NamedTuple):
    """How a YARN container's memory is shared, in MB."""

    total: int
    heap: int
    python: int

    @classmethod
    def share(
        cls,
        total: int | None = None,
        heap: int | None = None,
        python: int | None = None,
        least_heap: int = 0,
        is_fixed: bool = False,
    ) -> ContainerMemory:
        """Fill in whichever the user left open. The total grows to fit, unless it `is_fixed`.

        >>> ContainerMemory.share()
        ContainerMemory(total=1024, heap=307, python=557)
        >>> ContainerMemory.share(python=2048)
        ContainerMemory(total=2515, heap=307, python=2048)
        >>> ContainerMemory.share(total=512, is_fixed=True)
        ContainerMemory(total=512, heap=153, python=199)
        """
        total = total or DEFAULT_CONTAINER_MB
        heap = heap or max(int(total * HEAP_SHARE), SMALLEST_HEAP_MB, least_heap)
        least_python = (1.5 if is_fixed else 2) * RESIDENT_BYTES // MB
        python = python or int(max(total - heap - JVM_OVERHEAD_MB, least_python))
        return cls(total if is_fixed else max(total, heap + JVM_OVERHEAD_MB + python), heap, python)


def heap_mb(java_opts: str) -> int | None:
    """Return the heap size in Java's options. Like Java, this takes the last -Xmx.

    >>> heap_mb("-Xmx1g -ea -Xmx300m"), heap_mb("-ea")
    (300, None)
    """
    sizes = re.findall(r"-Xmx(\d+[kKmMgG]?)", java_opts)
    return memory_size(sizes[-1]) // MB if sizes else None


def memory_beside_jvm(role: str, asked: str | None) -> int:
    """Return the memory for an executable in a streaming command that mrhash did not write.

    There the heap may take 80% of the container. It seldom grows that far when all it holds is
    packs, so in a small container the executable takes the least that it works well in.
    """
    if asked or "CONTAINER_ID" not in os.environ:
        return memory_size(asked) if asked else DEFAULT_MEMORY
    phase = "map" if role == "mapper" else "reduce"
    total = max(int(os.environ.get(f"mapreduce_{phase}_memory_mb", "-1")), 0) or None
    heap = heap_mb(os.environ.get(f"mapreduce_{phase}_java_opts", ""))
    return (
        ContainerMemory.share(total, heap or int((total or DEFAULT_CONTAINER_MB) * 0.8)).python * MB
    )
