"""`MRStep`, which adds folds, joins and bulk mappers to mrjob's."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import mrjob.step
lazy import pyarrow as pa

from .errors import MRHashError
from .folds import FoldSpec, Pairs, fold_factory, is_fold
lazy from .columns.pairs import batch_pairs

JOIN_KWARGS = ("mapper", "jobconf")


class InputSplit(NamedTuple):
    """Tells a `mapper_split` what it is reading."""

    path: str  # as the user gave it, or its URI
    is_first: bool  # whether it starts the file
    is_whole: bool  # False if it may be only a part of the file


type Side = Literal["left", "right"]

# For each kind: whether it has the matching pairs, and which left and right rows it has alone.
KINDS = {
    "inner": (True, None, None),
    "left": (True, "unmatched", None),
    "right": (True, None, "unmatched"),
    "full": (True, "unmatched", "unmatched"),
    "semi": (False, "matched", None),
    "anti": (False, "unmatched", None),
}


@dataclass(frozen=True)
class Join:
    """Joins the rows that a step's `mapper_split` yields as (keys, values, "left" or "right").

    Keys and values are Arrow arrays of bytes or strings. A null key matches nothing.

    how        one of `KINDS`
    write      called with arrays of keys, left values and right values, either of the last two
               being None for rows that stand alone. It returns the fields that make up each
               output line: arrays, or bytes that every line has.
    primary    the table to index, which should be the smaller one
    broadcast  yields the primary table's (keys, values). Every mapper then calls it, and joins its
               own rows of the other table, so that nothing is shuffled.
    primary_bytes  about how large the primary table's text is. There are then enough reducers for
               each to hold its share.
    hot_keys   keys with their estimated shares of the work. One that would dominate a reducer is
               spread over them all.
    """

    how: str
    write: Callable[[Any, Any, Any], Sequence[Any]]
    primary: Side = "left"
    broadcast: Callable[[], Iterable[tuple[Any, Any]]] | None = None
    primary_bytes: int = 0
    hot_keys: Mapping[bytes, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.how not in KINDS or self.primary not in ("left", "right"):
            raise ValueError(f"there is no {self.how!r} join with a {self.primary!r} primary table")
        if self.broadcast and not can_broadcast(self.how, self.primary):
            raise ValueError(f"a {self.how} join cannot broadcast its {self.primary} table")


def can_broadcast(how: str, side: str) -> bool:
    """Return whether a kind of join can broadcast the table on that side.

    It cannot if it writes that table's rows alone, since no mapper knows if one matches elsewhere.
    """
    return KINDS[how][1 if side == "left" else 2] is None


class Extras:
    """The arguments of a step that mrjob's own `MRStep` lacks."""

    fold: FoldSpec | None = None
    mapper_batch: Callable[[Any], Pairs | None] | None = None
    mapper_split: Callable[[InputSplit, Iterator[bytes]], Any] | None = None
    join: Join | None = None

    @property
    def takes_batches(self) -> bool:
        return bool(self.mapper_batch or self.mapper_split)


def extras(step: object) -> Extras:
    """Return what a step declares to mrhash. A step of mrjob's own declares nothing."""
    return step if isinstance(step, Extras) else Extras()


class MRStep(Extras, mrjob.step.MRStep):
    """A step of a job. It takes all of mrjob's arguments, and also these:

    fold          a `Fold`, in place of a combiner and a reducer
    mapper_batch  a function from an Arrow array of lines to (keys, values) arrays, in place of
                  a mapper
    mapper_split  the same, but called once with an `InputSplit` and its blocks of exact bytes
    join          a `Join`, in place of a reducer; its step needs a `mapper_split`
    """

    def __init__(
        self,
        fold: FoldSpec | None = None,
        mapper_batch: Callable[[Any], Pairs | None] | None = None,
        mapper_split: Callable[[InputSplit, Iterator[bytes]], Any] | None = None,
        join: Join | None = None,
        **kwargs: Any,
    ) -> None:
        self.fold, self.mapper_batch = fold, mapper_batch
        # Each also gets a plain equivalent, which is what runs outside the hash engine.
        if fold is not None:
            if not is_fold(fold):
                raise TypeError(f"a fold must be a subclass or instance of Fold, not {fold!r}")
            _refuse_both("a fold", kwargs, "reducer", "combiner", "combiner_cmd")
            kwargs["reducer"] = partial(_reduce_by_fold, fold)
        if mapper_batch is not None:
            _refuse_both("mapper_batch", kwargs, "mapper", "mapper_raw")
            kwargs["mapper"] = partial(_map_one_line, mapper_batch)
        # These two have none.
        self.mapper_split, self.join = mapper_split, join
        if mapper_split is not None:
            _refuse_both("mapper_split", kwargs, "mapper", "mapper_raw")
            kwargs["mapper"] = _needs_the_engine
        if join is not None:
            if mapper_split is None:
                raise ValueError("a step with a join needs a mapper_split")
            _refuse_both("a join", kwargs, *(name for name in kwargs if name not in JOIN_KWARGS))
            kwargs["reducer"] = None if join.broadcast else _needs_the_engine
        super().__init__(**kwargs)


def may_be_cut_anyhow(step: Any) -> bool:
    """Return whether a mapper's output is the same however its input is cut into splits."""
    return extras(step).takes_batches and not (step["mapper_init"] or step["mapper_final"])


def _refuse_both(ours: str, kwargs: dict[str, Any], *theirs: str) -> None:
    for name in filter(kwargs.get, theirs):
        raise ValueError(f"a step cannot have both {ours} and {name}")


def _needs_the_engine(*_: Any) -> None:
    raise MRHashError("this step runs only through -r inline, -r local, -r hadoop or -r emr")


def _reduce_by_fold(spec: FoldSpec, key: Any, values: Iterator[Any]) -> Pairs | None:
    fold = fold_factory(spec)()
    fold.init(key)
    for value in values:
        fold.compute(value)
    return fold.write(key)


def _map_one_line(mapper_batch: Callable[[Any], Pairs | None], _key: Any, line: Any) -> Pairs:
    for keys, values in mapper_batch(pa.array([line])) or ():
        yield from batch_pairs(keys, values)
