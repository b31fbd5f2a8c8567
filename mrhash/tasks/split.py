"""A mapper's share of one input file."""

from typing import NamedTuple


class Split(NamedTuple):
    """Whole lines of one file. With no length, it runs to the end."""

    path: str
    start: int = 0
    length: int | None = None
