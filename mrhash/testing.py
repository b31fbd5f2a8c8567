"""Helpers for testing your own jobs and folds."""

import contextlib
import copy
import io
import math
import pickle
import random
from collections.abc import Iterable, Sequence
from typing import Any

from .engine.combine.states import pickle_state, unpickle_state
from .folds import Fold, FoldSpec, fold_factory
from .job import MRJob

RELATIVE_TOLERANCE = 1e-9  # for floats, whose sum depends on how they are grouped


def run_job(
    job_class: type[MRJob], lines: Iterable[str | bytes] | str | bytes, args: Sequence[str] = ()
) -> list[tuple[Any, Any]]:
    """Run a job in this process on some lines, and return its output pairs.

    >>> from streaming_jobs.wordcount import WordCount
    >>> run_job(WordCount, ["b A", "a"], args=["--lower"])
    [(b'a', 2), (b'b', 1)]
    """
    lines = [lines] if isinstance(lines, (str, bytes)) else lines
    encoded = (line.encode() if isinstance(line, str) else line for line in lines)
    text = b"".join(line if line.endswith(b"\n") else line + b"\n" for line in encoded)
    job = job_class(["--runner", "inline", "--no-conf", *args]).sandbox(stdin=io.BytesIO(text))
    with job.make_runner() as runner:
        runner.run()
        read = job.output_protocol().read
        return [read(line) for line in b"".join(runner.cat_output()).split(b"\n")[:-1]]


def check_fold(
    fold: FoldSpec, values: Iterable[Any], key: Any = "key", trials: int = 100, seed: int = 0
) -> list[tuple[Any, Any]]:
    """Check that a fold gives one answer however its values are split and merged, and return it.

    As in a job, the parts keep their order, and states are pickled on their way to `merge`.

    >>> from mrhash import folds
    >>> check_fold(folds.Mean, [1, 2, 6])
    [('key', 3.0)]
    """
    new, values, chance = fold_factory(fold), list(values), random.Random(seed)
    if not values:
        raise ValueError("a fold is never run without values, so give at least one")

    def fed(part: list[Any], state: Fold | None = None) -> Fold:
        if state is None:
            state = new()
            state.init(key)
        for value in copy.deepcopy(part):
            state.compute(value)
        return state

    def in_parts(part: list[Any]) -> tuple[Any, str]:
        """Fold the values in some random way, and say which."""
        if len(part) == 1 or chance.random() < 0.3:
            return fed(part), repr(part)
        cut = chance.randrange(1, len(part))
        earlier, how = in_parts(part[:cut])
        if can_merge := hasattr(earlier, "merge"):
            with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError):
                _, earlier = unpickle_state(pickle_state(key, earlier), type(earlier))
        if not can_merge or chance.random() < 0.3:
            return fed(part[cut:], earlier), f"compute({how}, {part[cut:]!r})"
        later, how_later = in_parts(part[cut:])
        earlier.merge(later)
        return earlier, f"merge({how}, {how_later})"

    expected = list(fed(values).write(key) or ())
    for _ in range(trials):
        state, how = in_parts(values)
        if not _agree(result := list(state.write(key) or ()), expected):
            raise AssertionError(
                f"{type(state).__name__} gives {expected!r} for all the values at once, "
                f"but {result!r} for {how}"
            )
    return expected


def _agree(a: Any, b: Any) -> bool:
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=RELATIVE_TOLERANCE) or (math.isnan(a) and math.isnan(b))
    if isinstance(a, (list, tuple)) and isinstance(b, (list, tuple)):
        return len(a) == len(b) and all(map(_agree, a, b))
    if isinstance(a, (dict, frozendict)) and isinstance(b, (dict, frozendict)):
        return a.keys() == b.keys() and all(_agree(a[name], b[name]) for name in a)
    return bool(a == b)
