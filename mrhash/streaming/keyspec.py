"""Reads the `-k` options of KeyFieldBasedComparator and KeyFieldBasedPartitioner."""

import re
from typing import NamedTuple

SPEC = re.compile(
    r"(\d{1,9})(?:\.(\d{1,9}))?([nr]*)(?:,(\d{1,9})(?:\.(\d{1,9}))?([nr]*))?", re.ASCII
)


class KeySpec(NamedTuple):
    """One `-k` option, which names a part of a key and says how that part sorts.

    Fields and characters count from 1. A last field or character of 0 means "to the end".
    """

    first_field: int = 1
    first_character: int = 1
    last_field: int = 0
    last_character: int = 0
    is_numeric: bool = False
    is_reversed: bool = False


def parse(options: str) -> list[KeySpec]:
    """Return the specs in a string of options. As in Hadoop, unknown words are skipped.

    >>> [tuple(spec) for spec in parse("-k1,1 -k 2.3n -r")]
    [(1, 1, 1, 0, False, True), (2, 3, 0, 0, True, False)]
    """
    if not options:
        return []
    specs, for_all = [], ""
    remaining = iter(options.split())
    for word in remaining:
        if word in ("-n", "-r", "-nr"):
            for_all += word
        elif word.startswith("-k") and (text := word[2:] or next(remaining, "")):
            specs.append(_one(text))
    flags = {"is_numeric": "n" in for_all, "is_reversed": "r" in for_all}
    return [
        spec if spec.is_numeric or spec.is_reversed else KeySpec(*spec[:4], **flags)
        for spec in specs or [KeySpec()]
    ]


def _one(text: str) -> KeySpec:
    if match := SPEC.fullmatch(text):
        first, character, flags, last, last_character, more_flags = match.groups("")
        numbers = int(first), int(character or 1), int(last or 0), int(last_character or 0)
        if numbers[0] and numbers[1]:
            return KeySpec(*numbers, "n" in flags + more_flags, "r" in flags + more_flags)
    raise ValueError(f"-k{text} is not of the form -kF[.C][nr][,F[.C][nr]]")
