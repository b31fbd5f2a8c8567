"""The kind of node that a bundle is for."""

import argparse
import json
import re
import subprocess
from typing import NamedTuple, Self

from . import node

ALIASES = {"arm64": "aarch64", "graviton": "aarch64", "amd64": "x86_64", "x86-64": "x86_64"}
PROBE = """
import importlib.util, json, runpy, sys
node = runpy.run_path(sys.argv[1])
print(json.dumps([node["describe"](), bool(importlib.util.find_spec("mrhash"))]))
"""


class NodeKind(NamedTuple):
    minor: int  # of the nodes' own Python 3, which starts each task
    machine: str
    glibc: int = node.GLIBC_MINOR  # the newest minor version that its wheels may need

    def __str__(self) -> str:
        python = f"Python 3.{self.minor}" if self.minor in node.MINORS[1:] else "any Python"
        older = f" with a glibc before 2.{node.GLIBC_MINOR}" * (self.glibc < node.GLIBC_MINOR)
        return f"{python} on {self.machine}{older}"

    @property
    def needs_interpreter(self) -> bool:
        """Whether the bundle has to bring its own Python."""
        return self.minor != node.OUR_MINOR

    @property
    def obstacle(self) -> str | None:
        """Why the hash engine cannot run on such nodes, if it cannot."""
        if self.machine not in node.MACHINES:
            return "the nodes are neither x86-64 nor ARM"
        if self.glibc < node.GLIBC_MINOR:
            return f"the nodes have no glibc 2.{node.GLIBC_MINOR} or later"
        return None

    @property
    def flags(self) -> str:
        older = f"manylinux_2_{self.glibc}_" * (self.glibc < node.GLIBC_MINOR)
        return f"--python-version 3.{self.minor} --platform {older}{self.machine}"

    @classmethod
    def of(cls, minor: int, machine: str, glibc: int) -> Self:
        """Guess the nodes from a machine. One that is not Linux stands for the usual cluster."""
        return cls(minor, machine if glibc and machine in node.MACHINES else node.MACHINES[0])

    @classmethod
    def here(cls) -> Self:
        return cls.of(*node.describe())

    @classmethod
    def from_status(cls, status: int) -> Self:
        """Return the node that a task has described by its exit status.

        >>> str(NodeKind.from_status(node.status_for(12, "aarch64", 26)))
        'Python 3.12 on aarch64 with a glibc before 2.28'
        """
        if status == node.UNSUPPORTED_STATUS:
            return cls(node.MINORS[0], "another processor")
        newer, kind = divmod(status - node.UNSUPPORTED_STATUS - 1, 4)
        glibc = node.OLDER_GLIBC_MINOR if kind % 2 else node.GLIBC_MINOR
        return cls(node.MINORS[newer], node.MACHINES[kind // 2], glibc)

    def changed(self, python_version: str | None, platform: str | None) -> NodeKind:
        """Return this target with whatever --python-version and --platform say."""
        machine, glibc = platform_of(platform) if platform else self[1:]
        return NodeKind(minor_of(python_version) if python_version else self.minor, machine, glibc)

    def wheel_platforms(self) -> list[str]:
        versions = range(self.glibc, 4, -1)
        names = [*(f"manylinux_2_{minor}" for minor in versions), "manylinux2014", "manylinux1"]
        return [f"{name}_{self.machine}" for name in names]

    def markers(self) -> dict[str, str]:
        """Return what a requirement's conditions are to be judged by."""
        system = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}
        return {**system, "platform_machine": self.machine}


def minor_of(version: str) -> int:
    if not (match := re.fullmatch(r"3\.?(\d+)(\.\d+)?", version)):
        raise argparse.ArgumentTypeError(f"{version!r} is not a version of Python 3, such as '3.9'")
    return int(match[1])


def platform_of(text: str) -> tuple[str, int]:
    """Return the processor and the glibc that `--platform` names.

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
    return machine, node.OLDER_GLIBC_MINOR if match[1] else int(match[2] or node.GLIBC_MINOR)


def probe(python: list[str]) -> tuple[NodeKind, bool] | None:
    """Return what a command is on this machine, and whether it has mrhash, or None if it fails."""
    try:
        command = [*python, "-c", PROBE, node.__file__]
        done = subprocess.run(
            command, capture_output=True, cwd="/", stdin=subprocess.DEVNULL, timeout=60
        )
        described, has_mrhash = json.loads(done.stdout)
    except OSError, ValueError, subprocess.TimeoutExpired:
        return None
    return NodeKind.of(*described), has_mrhash
