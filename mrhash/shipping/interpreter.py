"""Fetching conda-forge's Python for nodes that lack ours, and cutting it down to what tasks use."""

import asyncio
import re
import shutil
import struct
import tempfile
from pathlib import Path

import rattler

from ..errors import BundleError
from . import node
from .libraries import linked_by

NAME = f"python3.{node.OUR_MINOR}"
SPEC = f"python 3.{node.OUR_MINOR}.* *_cp3{node.OUR_MINOR}"  # the build with the usual wheels
SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
SYSTEM = {"__unix": "0", "__linux": "3.10", "__glibc": f"2.{node.GLIBC_MINOR}"}
# The parts of the standard library that are for a desktop, an installer or Python's own tests.
UNUSED = shutil.ignore_patterns(
    *("__pycache__", "site-packages", "config-3*", "ensurepip", "venv", "pydoc_data"),
    *("idlelib", "turtle*", "*tkinter*", "test", "_test*", "*xx*", "_remote_debugging*"),
)


def fetch(machine: str, folder: Path) -> None:
    """Put in `folder` a Python that runs from wherever it is unpacked."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        try:
            asyncio.run(_install(machine, scratch))
        except Exception as error:  # rattler's errors have no base class of their own
            reason = re.sub(r"\s+", " ", str(error)).strip()[:300]
            raise BundleError(
                f"Python 3.{node.OUR_MINOR} for {machine} cannot be had from conda-forge ({reason})"
            ) from None
        library = folder / "lib" / NAME
        shutil.copytree(Path(scratch, "lib", NAME), library, ignore=UNUSED)
        (folder / "bin").mkdir()
        programs = [Path(shutil.copy(Path(scratch, "bin", NAME), folder / "bin"))]
        programs += library.glob("lib-dynload/*.so")
        shared = {path for path in Path(scratch, "lib").glob("lib*.so.*") if NAME not in path.name}
        programs += [Path(shutil.copy(p, folder / "lib")) for p in linked_by(programs, shared)]
    for path in programs:
        _strip(path)
    # With this, a job that starts `sys.executable` finds the bundle's libraries too.
    (library / "site-packages").mkdir()
    (library / "site-packages/bundle.pth").write_text("../../../..\n")


async def _install(machine: str, prefix: str) -> None:
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in SYSTEM.items()
    ]
    subdirs = [rattler.Subdir(SUBDIRS[machine]), rattler.Subdir("noarch")]
    records = await rattler.solve(
        ["conda-forge"], [SPEC], platforms=subdirs, virtual_packages=system
    )
    await rattler.install(
        records,
        prefix,
        platform=subdirs[0],
        execute_link_scripts=False,
        show_progress=False,
        alternative_target_prefix="/usr",  # so that it reads the node's time zones
    )


def _strip(path: Path) -> None:
    """Drop the debugging data of a 64-bit ELF file, which is all that follows its last segment.

    That is five sixths of the interpreter. `strip` itself handles only its own machine's files.
    """
    content = bytearray(path.read_bytes())
    (table,), (entry_bytes, entries) = (
        struct.unpack_from(layout, content, at) for layout, at in (("<Q", 32), ("<HH", 54))
    )
    segments = (
        struct.unpack_from("<8xQ16xQ", content, table + number * entry_bytes)
        for number in range(entries)
    )
    end = max(start + length for start, length in segments)
    content[40:48], content[60:64] = bytes(8), bytes(4)  # it then has no table of sections
    path.write_bytes(content[:end])
