"""`Join`, which takes the place of a step's reducer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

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
    """No one mapper can tell whether a broadcast row has a match anywhere."""
    return KINDS[how][1 if side == "left" else 2] is None
