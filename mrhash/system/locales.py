"""Giving scripts the LC_CTYPE that they would have had without our Python.

Python sets that variable when it starts in the C locale, which changes what awk, sort and tr do.
"""

import os
from collections.abc import MutableMapping
from contextlib import suppress
from pathlib import Path

# Whatever starts a task sets this: to "=" and LC_CTYPE's value, or to "" if that was not set.
SAVED = "MRHASH_LC_CTYPE"
SHELL_LINE = f'export {SAVED}="${{LC_CTYPE+=$LC_CTYPE}}"'
COERCED_VALUES = ("C.UTF-8", "C.utf8", "UTF-8")


def saved() -> str:
    """Return the value for `SAVED` that describes LC_CTYPE before this Python started."""
    if SAVED in os.environ:
        return os.environ[SAVED]
    value = os.environ.get("LC_CTYPE")
    if value in COERCED_VALUES:
        with suppress(OSError):  # only Linux keeps the variables that a process started with
            first = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
            value = dict(entry.partition("=")[::2] for entry in first).get("LC_CTYPE")
    return "" if value is None else f"={value}"


def restore(variables: MutableMapping[str, str]) -> None:
    """Put LC_CTYPE back as it was, in the environment or in a copy of it."""
    original = saved()
    for name in (SAVED, "LC_CTYPE"):
        variables.pop(name, None)
    if original:
        variables["LC_CTYPE"] = original[1:]
