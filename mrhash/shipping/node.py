"""What runs first on a node. A bundle has a copy as `__main__.py`: `python3 BUNDLE SCRIPT ARGS...`.

Any Python 3 must be able to read this file, if only to be told that it is the wrong one.
"""

import filecmp
import importlib.util
import json
import os
import runpy
import sys

MANIFEST = "mrhash-bundle.json"
OLDEST_MINOR = 9
MACHINES = ("x86_64", "aarch64")
GLIBC_MINORS = (28, 17)  # what current wheels need, and the oldest that there are wheels for
# Hadoop's client shows a task's exit status at once, and its stderr only later or never. So a node
# that does not suit its bundle says what it is by its status, which is above this one.
UNSUPPORTED_STATUS = 159
STATUSES = range(UNSUPPORTED_STATUS, 224)


def describe() -> tuple[int, str, int]:
    """This Python's minor version, the processor, and glibc's minor version."""
    try:
        glibc = int(str(os.confstr("CS_GNU_LIBC_VERSION")).split(".")[1])
    except ValueError, OSError, IndexError:
        glibc = 0
    return sys.version_info[1], os.uname().machine, glibc


def status_for(minor: int, machine: str, glibc: int) -> int:
    if minor < OLDEST_MINOR or machine not in MACHINES or glibc < GLIBC_MINORS[1]:
        return UNSUPPORTED_STATUS
    kind = 2 * MACHINES.index(machine) + (glibc < GLIBC_MINORS[0])
    return UNSUPPORTED_STATUS + 1 + 4 * (minor - OLDEST_MINOR) + kind


def check(folder: str) -> None:
    """Exit if `folder` is a bundle, and was built for another kind of node."""
    if not os.path.exists(os.path.join(folder, MANIFEST)):
        return
    built, (minor, machine, glibc) = _manifest(folder)["target"], describe()
    if [minor, machine] != built[:2] or glibc < built[2]:
        sides = [f"Python 3.{m} on {c} with glibc 2.{g}" for m, c, g in (built, describe())]
        platform = machine if glibc >= GLIBC_MINORS[0] else "manylinux2014_" + machine
        status = status_for(minor, machine, glibc)
        remedy = f"Build it with --python-version 3.{minor} --platform {platform}"
        if status == UNSUPPORTED_STATUS:
            remedy = f"Name Python 3.{OLDEST_MINOR} or later with --python-bin"
        sys.stderr.write(
            f"mrhash: the bundle is for {sides[0]}, but this node has {sides[1]}. {remedy}\n"
        )
        sys.exit(status)


def _manifest(folder: str) -> dict:
    with open(os.path.join(folder, MANIFEST)) as file:
        return dict(json.load(file))


def _has_the_same_mrhash(folder: str) -> bool:
    """If so, the node's own libraries are used: the job's other imports were built on them."""
    installed = importlib.util.find_spec("mrhash")
    if not installed or not installed.origin or _manifest(folder)["extras"]:
        return False
    names = [
        os.path.relpath(os.path.join(place, name), folder)
        for package in ("mrhash", "streaming_jobs")
        for place, _, names in os.walk(os.path.join(folder, package))
        for name in names
        if name.endswith(".py")
    ]
    theirs = os.path.dirname(os.path.dirname(installed.origin))
    return filecmp.cmpfiles(folder, theirs, names, False)[0] == names


def main() -> None:
    folder = os.path.realpath(sys.path.pop(0))
    if not _has_the_same_mrhash(folder):
        check(folder)
        sys.path.insert(0, folder)
        if not _manifest(folder)["has_bytecode"] and "LOCAL_DIRS" in os.environ:
            # The bundle is read-only. This folder is the application's own, on this node.
            sys.pycache_prefix = os.path.join(os.environ["LOCAL_DIRS"].split(",")[0], "bytecode")
    if sys.argv[1] == "-m":
        del sys.argv[:2]
        sys.path.insert(1, os.getcwd())
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        del sys.argv[0]
        sys.path.insert(1, os.getcwd())
        runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")


if __name__ == "__main__":
    main()
