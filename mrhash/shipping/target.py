"""The kind of node that a bundle is for."""

import argparse
import glob
import json
import os
import re
import shutil
import subprocess
import sys
from typing import NamedTuple

from . import node

ALIASES = {"arm64": "aarch64", "graviton": "aarch64", "amd64": "x86_64", "x86-64": "x86_64"}
PROBE = """
import importlib.util, json, runpy, sys
node = runpy.run_path(sys.argv[1])
print(json.dumps([node["describe"](), bool(importlib.util.find_spec("mrhash"))]))
"""


class Target(NamedTuple):
    minor: int  # of Python 3
    machine: str
    glibc: int = node.GLIBC_MINORS[0]  # the newest minor version that its wheels may need

    def __str__(self) -> str:
        older = f" with glibc 2.{self.glibc}" * (self.glibc < node.GLIBC_MINORS[0])
        return f"Python 3.{self.minor} on {self.machine}{older}"

    @property
    def flags(self) -> str:
        older = f"manylinux_2_{self.glibc}_" * (self.glibc < node.GLIBC_MINORS[0])
        return f"--python-version 3.{self.minor} --platform {older}{self.machine}"

    @classmethod
    def of(cls, minor: int, machine: str, glibc: int) -> Target:
        """For a node like this. A machine that is not Linux stands for the usual cluster."""
        if not glibc or machine not in node.MACHINES:
            return cls(minor, node.MACHINES[0])
        return cls(minor, machine, node.GLIBC_MINORS[glibc < node.GLIBC_MINORS[0]])

    @classmethod
    def here(cls) -> Target:
        return cls.of(*node.describe())

    @classmethod
    def from_status(cls, status: int) -> Target | None:
        """The node that a task's exit status describes, if it describes one.

        >>> str(Target.from_status(node.status_for(12, "aarch64", 26))), Target.from_status(1)
        ('Python 3.12 on aarch64 with glibc 2.17', None)
        """
        newer, kind = divmod(status - node.UNSUPPORTED_STATUS - 1, 4)
        if not 0 <= newer < 16:
            return None
        return cls(node.OLDEST_MINOR + newer, node.MACHINES[kind // 2], node.GLIBC_MINORS[kind % 2])

    def changed(self, python_version: str | None, platform: str | None) -> Target:
        """With whatever the options --python-version and --platform say."""
        machine, glibc = platform_of(platform) if platform else self[1:]
        return Target(minor_of(python_version) if python_version else self.minor, machine, glibc)

    def wheel_platforms(self) -> list[str]:
        versions = range(self.glibc, 4, -1)
        names = [*(f"manylinux_2_{minor}" for minor in versions), "manylinux2014", "manylinux1"]
        return [f"{name}_{self.machine}" for name in names]

    def markers(self) -> dict[str, str]:
        """For a requirement's conditions."""
        version = {"python_version": f"3.{self.minor}", "python_full_version": f"3.{self.minor}.99"}
        system = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}
        return {**version, **system, "platform_machine": self.machine}


def minor_of(version: str) -> int:
    match = re.fullmatch(r"3\.?(\d+)(\.\d+)?", version)
    if not match or int(match[1]) < node.OLDEST_MINOR:
        raise argparse.ArgumentTypeError(
            f"{version!r} is not a Python version from 3.9 on, such as '3.10'"
        )
    return int(match[1])


def platform_of(text: str) -> tuple[str, int]:
    """
    >>> [platform_of(text) for text in ("arm64", "linux-x86_64", "manylinux2014_aarch64")]
    [('aarch64', 28), ('x86_64', 28), ('aarch64', 17)]
    """
    match = re.fullmatch(
        r"(?:manylinux(2014)|manylinux_2_(\d+)|(?:many)?linux)?[-_/]?(.*)", text.lower()
    )
    machine = ALIASES.get(match[3], match[3]) if match else ""
    if not match or machine not in node.MACHINES:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not x86_64, aarch64 or a manylinux tag for one"
        )
    return machine, 17 if match[1] else int(match[2] or node.GLIBC_MINORS[0])


def probe(python: list[str]) -> tuple[Target, bool] | None:
    """What a command is on this machine, and whether it has mrhash. None if it fails here."""
    try:
        command = [*python, "-c", PROBE, node.__file__]
        done = subprocess.run(
            command, capture_output=True, cwd="/", stdin=subprocess.DEVNULL, timeout=60
        )
        described, has_mrhash = json.loads(done.stdout)
    except OSError, ValueError, subprocess.TimeoutExpired:
        return None
    return Target.of(*described), has_mrhash


def find_python(minor: int, likely: list[str] | None) -> list[str] | None:
    """Only an interpreter of the same version can write bytecode for it."""
    if minor == sys.version_info[1]:
        return [sys.executable]
    pyenv = os.environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv")
    paths = [
        shutil.which(f"python3.{minor}"),
        *glob.glob(f"{glob.escape(pyenv)}/versions/3.{minor}.*/bin/python"),
    ]
    for python in filter(None, [likely, *([path] for path in paths if path)]):
        if (found := probe(python)) and found[0].minor == minor:
            return python
    return None
