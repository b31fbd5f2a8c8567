"""The sizes and counts that a user can ask for, and their limits."""

import argparse
import re

CLUSTERS = ("hadoop", "emr")  # the runners that are not on this machine
# Far above any real job, and below the number of partitions that a pack's label can reach.
MOST_REDUCERS = 100_000
MOST_LOCAL_MAPPERS = 1_000_000  # each is a process, so this many take hours just to start


def memory_size(text: str | int) -> int:
    """Return the bytes in a size as Java writes it. A bare number below 2**20 is megabytes.

    >>> memory_size("1.5G"), memory_size("256m"), memory_size("512MiB"), memory_size("512")
    (1610612736, 268435456, 536870912, 536870912)
    """
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *(?:([KMGT])I?)?B?", str(text).upper())
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size, such as 256M or 2G")
    number = float(match[1])
    unit = match[2] or ("M" if number < 1 << 20 else "")
    return int(number * 1024 ** ("_KMGT".index(unit or "_")))


def reducer_count(text: str | int) -> int:
    """Return a number of reducers, or raise argparse's error if it is out of range."""
    if not (str(text).isdecimal() and 1 <= int(text) <= MOST_REDUCERS):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to {MOST_REDUCERS}")
    return int(text)


# Maps each of our names in mrjob.conf to the name of its command-line option.
_SAME = ("reducers", "task_memory", "environment", "python_version", "platform", "no_rebalance")
OUR_OPTS = {name: name for name in _SAME} | {"requirements": "requirement"}
OUR_OPT_NAMES: set[str] = set(OUR_OPTS)
