"""The options that mrhash adds to every job."""

import argparse
from collections.abc import Callable
from typing import Any

from ..model.limits import memory_size, reducer_count
from ..shipping.target import minor_of, platform_of


def _checked_by(parse: Callable[[str], object]) -> Callable[[str], str]:
    """Return an argument type that checks its text and keeps it, as mrjob.conf would give it."""

    def check(text: str) -> str:
        parse(text)
        return text

    return check


TARGET_OPTIONS: dict[str, dict[str, Any]] = {
    "--python-version": {
        "type": _checked_by(minor_of),
        "metavar": "V",
        "help": "the version of the nodes' own Python, such as 3.9",
    },
    "--platform": {
        "type": _checked_by(platform_of),
        "metavar": "P",
        "help": "the nodes' processor: x86_64, aarch64 or a manylinux tag",
    },
    "--requirement": {
        "action": "append",
        "metavar": "SPEC",
        "help": "a package for tasks to have too, or a file that lists some",
    },
}


def add_to(parser: argparse.ArgumentParser) -> None:
    """Add each option, unless mrjob would take its name for one of the job's own."""
    theirs = set(parser._option_string_actions)

    def add(flag: str, **kwargs: Any) -> None:
        if flag not in theirs and sum(name.startswith(flag) for name in theirs) != 1:
            parser.add_argument(flag, dest=f"mrhash_{flag[2:].replace('-', '_')}", **kwargs)

    add(
        "--reducers",
        type=reducer_count,
        metavar="N",
        help="the number of reducers, and so of output parts, in each step",
    )
    add(
        "--task-memory",
        type=_checked_by(memory_size),
        metavar="SIZE",
        help="the most memory that a task may use, such as 256M (default: 512M, or what a "
        "YARN container leaves beside the JVM)",
    )
    add("--report", metavar="FILE.html", help="write a page with each step's model and timeline")
    add(
        "--no-rebalance",
        action="store_const",
        const=True,
        help="never split a straggler, or spread a hot key",
    )
    add(
        "--environment",
        metavar="WHICH",
        help="on a cluster: `auto` ships what tasks need, `nodes` uses what is installed there, "
        "and a path or URI names a file from `mrhash bundle`",
    )
    for flag, settings in TARGET_OPTIONS.items():
        add(flag, **settings)


def spelt_out(args: list[str], parser: argparse.ArgumentParser) -> list[str]:
    """Return the arguments with each abbreviation that mrjob would accept written in full.

    Our options might otherwise make it ambiguous, as `--report` would `--rep` for `--repeat`.
    """
    actions = parser._option_string_actions
    theirs = [name for name, action in actions.items() if not action.dest.startswith("mrhash_")]

    def in_full(arg: str) -> str:
        flag, equals, value = arg.partition("=")
        names = [name for name in theirs if name.startswith(flag)]
        is_short = flag.startswith("--") and flag not in actions and len(names) == 1
        return names[0] + equals + value if is_short else arg

    end = args.index("--") if "--" in args else len(args)
    return [*map(in_full, args[:end]), *args[end:]]
