"""What a task is told: the plan for its step, and its own share of the work."""

import json
import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from .plan import Plan
from .split import Split

# A task runs on the hash engine when this variable names the file of its spec. Without it,
# `--mapper` and `--reducer` read and print plain protocol lines, as in mrjob.
VARIABLE = "MRHASH_TASK"
# On YARN this makes a task a piece. It holds its straggler's own variables.
PIECE_VARIABLE = "MRHASH_PIECE"
# Set if Hadoop feeds a mapper many files. Each line then comes after its offset and a tab.
COMBINED_SETTING = "mrhash.input.is.combined"

MB = 1 << 20
DEFAULT_MEMORY = 512 * MB
# Python, mrjob, NumPy and Arrow, with a batch of records in flight.
RESIDENT_BYTES = 128 * MB
# Arrow and NumPy each keep some of what they have freed, and more so as a task goes on.
ALLOCATOR_BYTES = 24 * MB
# Combining, sorting or packing a table takes up to this many times its weight (see table.py).
WORKING_COPIES = 4
# Arrow's binary arrays hold 2 GB, and encoding can make keys several times longer.
LARGEST_TABLE_BYTES = 256 * MB


def straggler_variables() -> str:
    """Return this task's Hadoop variables, quoted for `PIECE_VARIABLE`, which takes no space."""
    names = r"(mapreduce_|mapred_)?(task_(id|attempt_id|partition|is_?map)|tip_id|map_input_\w+"
    names += r"|job_(id|reduces|maps)|reduce_tasks)"
    return quote(
        json.dumps({name: text for name, text in os.environ.items() if re.fullmatch(names, name)})
    )


def take_straggler_variables() -> None:
    """Give a piece its straggler's variables. Call this before any of the job's code runs.

    Afterwards `PIECE_VARIABLE` holds the piece's own number.
    """
    if PIECE_VARIABLE in os.environ:
        theirs = json.loads(unquote(os.environ[PIECE_VARIABLE]))
        os.environ.update({**theirs, PIECE_VARIABLE: jobconf("mapreduce.task.partition", "0")})


def jobconf(name: str, default: str) -> str:
    """Return one of the job's Hadoop settings, which a task finds in its environment."""
    return os.environ.get(name.replace(".", "_"), default)


@dataclass(frozen=True, slots=True)
class TaskFiles:
    """Where a task on this machine finds its input and leaves its output."""

    shuffle_dir: str
    output_path: str
    number: int
    mappers: int
    partitions: int
    launcher_pid: int
    splits: list[Split] = field(default_factory=list)
    # A reducer's first key, and the next reducer's, in hexadecimal. None is open-ended.
    key_range: tuple[str | None, str | None] | None = None


@dataclass(frozen=True, slots=True)
class TaskSpec:
    """All that a runner tells one task."""

    plan: Plan
    memory: int = DEFAULT_MEMORY
    files: TaskFiles | None = None  # without it, the task uses stdin and stdout, as under Hadoop
    # The user's paths for the inputs that were uploaded.
    staged: list[str] = field(default_factory=list)
    piece: tuple[str, int] | None = None  # on this machine: its file, and the task that dealt it

    @property
    def is_piece(self) -> bool:
        """Whether the task does a part of a straggler's work, here or on YARN."""
        return bool(self.piece or PIECE_VARIABLE in os.environ)

    @property
    def table_bytes(self) -> int:
        """The size to which a table may grow. Even a limit that is too low allows a small one."""
        room = (self.memory - RESIDENT_BYTES - ALLOCATOR_BYTES) // WORKING_COPIES
        return min(max(room, self.memory // 32, 1), LARGEST_TABLE_BYTES)

    @property
    def index_bytes(self) -> int:
        """The memory that a join's primary table may take, with all its working copies."""
        return self.table_bytes * (2 * WORKING_COPIES - 1) // 2

    def save(self, path: str) -> None:
        Path(path).write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: str) -> TaskSpec:
        spec = json.loads(Path(path).read_text())
        if files := spec["files"]:
            files = TaskFiles(**{**files, "splits": [Split(*split) for split in files["splits"]]})
        return cls(**{**spec, "plan": Plan(**spec["plan"]), "files": files})
