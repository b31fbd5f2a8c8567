"""A copy of the user's own modules, which tasks import in place of the originals."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder, all_suffixes
from pathlib import Path
from typing import NamedTuple

from .imports import STANDARD_LIBRARY, is_own

FOLDER = "mrhash-modules"
# The copy has two folders, for what the launcher's path has before and after Python's own modules.
EARLY, LATE = "early", "late"
# A package's other files go with it, smallest first, up to this size. Data beyond that is more
# likely to be some job's input. A task that needs it fails, until it is shipped with --dirs.
PACKAGE_DATA_BYTES = 32 << 20
CODE_SUFFIXES = tuple(all_suffixes())


def loaded_from(folder: str) -> dict[str, ModuleSpec]:
    """Return the user's modules that this process has imported from a folder, by whatever means."""
    specs = (getattr(sys.modules.get(name), "__spec__", None) for name in _stems(folder))
    return {
        spec.name: spec
        for spec in specs
        if spec and is_own(spec) and Path(folder).resolve() in map(_root, _locations(spec))
    }


def _stems(folder: str) -> set[str]:
    return {name.partition(".")[0] for name in os.listdir(folder)}


def _locations(spec: ModuleSpec) -> list[Path]:
    """Return a module's file or a package's folders."""
    return list(map(Path, spec.submodule_search_locations or filter(None, [spec.origin])))


def _root(location: Path) -> Path:
    return location.parent.resolve()


def copy(modules: Mapping[str, ModuleSpec], folder: Path) -> None:
    """Copy these top-level modules and packages into a new folder."""
    ahead = sys.path[: _index_of_standard_library()]
    early_roots = {Path(entry).resolve() for entry in ahead}
    for name, spec in modules.items():
        for location in reversed(_locations(spec)):
            side = folder / (EARLY if _root(location) in early_roots else LATE)
            side.mkdir(parents=True, exist_ok=True)
            if location.is_dir():
                for file in _package_files(location):
                    target = side / name / file.relative_to(location)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(file, target)
            elif location.is_file():
                shutil.copy(location, side / f"{name}.{location.name.partition('.')[2]}")


def _package_files(package: Path) -> Iterator[Path]:
    data = []
    for parent, folders, names in package.walk(follow_symlinks=True):
        folders[:] = [name for name in folders if not _is_skipped(parent / name)]
        for file in (parent / name for name in names if not name.startswith(".")):
            if file.is_file() and os.access(file, os.R_OK):
                if file.name.endswith(CODE_SUFFIXES):
                    yield file
                else:
                    data.append((file.stat().st_size, file))
    room = PACKAGE_DATA_BYTES
    for size, file in sorted(data):
        if (room := room - size) >= 0:
            yield file


def _is_skipped(folder: Path) -> bool:
    is_loop = folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())
    is_environment = (folder / "pyvenv.cfg").exists()
    return folder.name.startswith((".", "__pycache__")) or is_loop or is_environment


def _index_of_standard_library() -> int:
    return sys.path.index(STANDARD_LIBRARY) if STANDARD_LIBRARY in sys.path else len(sys.path)


def add_to_path(folder: str) -> None:
    """Let a task import a copy. What it was shipped, and its PYTHONPATH, still come first."""
    sys.path.insert(_index_of_standard_library(), os.path.abspath(os.path.join(folder, EARLY)))
    sys.meta_path.append(_LastResort(os.path.abspath(os.path.join(folder, LATE))))


class _LastResort(NamedTuple):
    """Finds a copy only where the original, with any data beside it, cannot be imported."""

    folder: str

    def find_spec(self, name: str, path: object, _target: object = None, /) -> ModuleSpec | None:
        return None if path else PathFinder.find_spec(name, [self.folder])
