"""Building a bundle: one archive of mrhash, all that its tasks import, and if need be Python.

A bundle is a row of layers, each a piece of a tar file that is compressed and cached by itself.
So a change to the code costs neither a download nor the compressing of the libraries.
"""

import fcntl
import gzip
import hashlib
import io
import json
import logging
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from pathlib import Path

from ..errors import BundleError, FileError
from . import libraries, node
from .imports import OUR_PACKAGES
from .libraries import Libraries
from .target import NodeKind
lazy from . import interpreter

log = logging.getLogger(__name__)

OUR_FOLDERS = [Path(__file__).resolve().parents[2] / name for name in OUR_PACKAGES]
GZIP_LEVEL = 3  # level 9 takes eight times as long, to save a tenth
GZIP_PIECE_BYTES = 4 << 20  # a layer is compressed in pieces, on all cores
END_OF_TAR = gzip.compress(bytes(tarfile.RECORDSIZE), mtime=0)
KEPT_OF_EACH_KIND = 8  # in the cache, at up to 70 MB each
# Nodes with our Python can use their own packages, so they are sent the job's only up to this size.
MOST_OPTIONAL_BYTES = 600 << 20


def cache_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mrhash", "bundles")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def build(
    target: NodeKind,
    requirements: Sequence[str] = (),
    imported: Sequence[str] = (),
    modules: Sequence[str] = (),
) -> Path:
    """Return a bundle, which is named by a hash of its content and built once on each machine.

    `imported` names the third-party modules that the job imports, and `modules` has the paths of
    any of the user's own.
    """
    if target.obstacle:
        raise BundleError(target.obstacle)
    extras = libraries.read_requirements(requirements)
    ours = [*libraries.of_tasks(), *extras]
    packages = libraries.providing(imported, besides=ours)
    wanted = Libraries([*ours, *packages], target)
    if packages and not (target.needs_interpreter or wanted.are_at_hand(MOST_OPTIONAL_BYTES)):
        wanted = Libraries(ours, target)
    beyond_ours = {"pyarrow", "pyarrow.compute", "numpy"}
    is_whole = bool(extras or set(imported) - beyond_ours)

    def add_libraries(root: Path) -> None:
        log.info("Gathering the tasks' libraries for %s...", target.machine)
        wanted.gather(root)
        libraries.trim(root, keeps_all_modules=is_whole)

    def add_python(root: Path) -> None:
        log.info("Fetching Python 3.%d for nodes that lack it...", node.OUR_MINOR)
        interpreter.fetch(target.machine, root / node.INTERPRETER)

    manifest = {"machine": target.machine, "has_extras": bool(extras or modules)}
    with _locked():
        layers = [_layer("libraries", [wanted.identity, is_whole], add_libraries)]
        if target.needs_interpreter:
            layers.append(_layer("python", [node.OUR_MINOR, target.machine], add_python))
        return _joined([*layers, _code([*OUR_FOLDERS, *map(Path, modules)], manifest)])


def build_for_stock() -> Path:
    """Return a bundle of nothing but mrjob, which suits any node and needs no network."""
    found = list(map(metadata.distribution, libraries.OF_STOCK_TASKS))
    with _locked():
        mrjob = _layer("mrjob", [each.version for each in found], partial(libraries.copy, found))
        return _joined([mrjob, _code([], {"machine": None})])


@contextmanager
def _locked() -> Iterator[None]:
    with open(cache_folder() / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _code(paths: list[Path], manifest: dict[str, object]) -> Path:
    """Return the layer with these modules and packages, and with what starts a task."""
    sources = {**dict(_sources(paths)), "__main__.py": Path(node.__file__)}

    def add_code(root: Path) -> None:
        for name, source in sources.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / name)
        (root / node.MANIFEST).write_text(json.dumps(manifest))

    digests = {name: _digest(path.read_bytes()) for name, path in sources.items()}
    return _layer("code", [manifest, digests], add_code)


def _sources(paths: list[Path]) -> Iterator[tuple[str, Path]]:
    """Yield the files of each module or package, with their names in the bundle."""
    for path in (Path(os.path.abspath(path)) for path in paths):
        if not path.exists():
            raise FileError(f"there is no module or package at {path}")
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            parts = file.relative_to(path.parent).parts
            if file.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
                yield "/".join(parts), file


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _cached(kind: str, identity: object, write: Callable[[Path], None]) -> Path:
    """Return the file that `write` puts in a folder. It is called only if the cache lacks that."""
    folder = cache_folder() / f"{kind}-{_digest(json.dumps(identity).encode())}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
            (draft := Path(scratch, "draft")).mkdir()
            write(draft)
            draft.rename(folder)
    folder.touch()
    for old in sorted(cache_folder().glob(f"{kind}-*"), key=os.path.getmtime)[:-KEPT_OF_EACH_KIND]:
        shutil.rmtree(old)
    return next(folder.iterdir())


def _layer(kind: str, identity: object, fill: Callable[[Path], None]) -> Path:
    """Return a layer, named by its content, of what `fill` puts in a folder and its bytecode."""

    def write(folder: Path) -> None:
        (root := folder.parent / "root").mkdir()
        fill(root)
        _compile(root)
        content = _compressed(_as_tar(root))
        (folder / _digest(content)).write_bytes(content)

    return _cached(kind, identity, write)


def _joined(layers: list[Path]) -> Path:
    names = [layer.name for layer in layers]

    def write(folder: Path) -> None:
        with open(folder / f"mrhash-{_digest(''.join(names).encode())}.tar.gz", "wb") as archive:
            archive.writelines([*map(Path.read_bytes, layers), END_OF_TAR])

    return _cached("bundle", names, write)


def _compile(root: Path) -> None:
    """Write the bytecode, since a node's copy of the bundle is read-only."""
    # Unpacking changes the files' times, so the bytecode must not be checked against those.
    flags = ["-qq", "-j0", "--invalidation-mode=unchecked-hash", "-s", str(root), str(root)]
    env = {name: text for name, text in os.environ.items() if not name.startswith("PYTHON")}
    command = [sys.executable, "-m", "compileall", *flags]
    subprocess.run(command, env={**env, "PYTHONHASHSEED": "0"}, cwd="/", stdin=subprocess.DEVNULL)


def _as_tar(root: Path) -> memoryview:
    """Return the files as a tar archive that has no end, so that another can follow it."""
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w") as archive:
        for file in filter(Path.is_file, sorted(root.rglob("*"))):
            entry = tarfile.TarInfo(file.relative_to(root).as_posix())
            entry.size = file.stat().st_size
            entry.mode = 0o755 if os.access(file, os.X_OK) else 0o644
            with open(file, "rb") as content:
                archive.addfile(entry, content)
        end = tar.tell()
    return tar.getbuffer()[:end]


def _compressed(content: memoryview) -> bytes:
    starts = range(0, len(content), GZIP_PIECE_BYTES)
    pieces = (content[start : start + GZIP_PIECE_BYTES] for start in starts)
    with ThreadPoolExecutor(os.process_cpu_count()) as threads:
        return b"".join(threads.map(partial(gzip.compress, compresslevel=GZIP_LEVEL), pieces))
