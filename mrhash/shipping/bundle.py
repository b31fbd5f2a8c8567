"""Building a bundle: one archive of mrhash and all that its tasks import."""

import fcntl
import gzip
import hashlib
import json
import logging
import os
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import streaming_jobs

from ..errors import FileError
from . import libraries, node
from .target import Target, find_python

log = logging.getLogger(__name__)

OUR_PACKAGES = [
    Path(__file__).resolve().parent.parent,
    Path(streaming_jobs.__file__).resolve().parent,
]
GZIP_LEVEL = 3  # level 9 takes eight times as long, to save a tenth
KEPT_BUNDLES = 8  # in the cache, at about 50 MB each


def cache_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mrhash", "bundles")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def build(
    target: Target,
    requirements: Sequence[str] = (),
    modules: Sequence[str] = (),
    python: list[str] | None = None,
) -> Path:
    """The bundle, which is named by a hash of its content. It is built only once on each machine.

    `python` may be an interpreter of the target's version, for writing the bytecode.
    """
    extras = libraries.read_requirements(requirements)
    wanted = [*libraries.of_tasks(), *extras]
    sources = dict(_sources([*OUR_PACKAGES, *map(Path, modules)]))
    own = libraries.installed(wanted, target)
    versions = sorted(f"{each.metadata['Name']}=={each.version}" for each in own or [])
    libraries_key = _digest(json.dumps([target, wanted, versions]).encode())
    key = _digest(libraries_key.encode(), *_contents(sources))

    with open(cache_folder() / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if found := next((cache_folder() / f"bundle-{key}").glob("*.tar.gz"), None):
            found.parent.touch()
            return found
        log.info("Building the tasks' environment for %s...", target)
        with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
            root = Path(scratch, "root")
            if own:
                libraries.copy(own, root)
            else:
                shutil.copytree(_downloaded(wanted, target, libraries_key, Path(scratch)), root)
            libraries.trim(root, keeps_all_modules=bool(extras))
            for name, source in {**sources, "__main__.py": Path(node.__file__)}.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, root / name)
            manifest = {"target": target, "extras": [*extras, *(Path(m).name for m in modules)]}
            manifest["has_bytecode"] = _compile(root, find_python(target.minor, python))  # type: ignore[assignment]
            (root / node.MANIFEST).write_text(json.dumps(manifest))
            archive = _archive(root, Path(scratch, "done"))
            archive.parent.rename(cache_folder() / f"bundle-{key}")
        _forget_old()
    return cache_folder() / f"bundle-{key}" / archive.name


def _sources(paths: list[Path]) -> Iterator[tuple[str, Path]]:
    """The files of each module or package, with their names in the bundle."""
    for path in (Path(os.path.abspath(path)) for path in paths):
        if not path.exists():
            raise FileError(f"there is no module or package at {path}")
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            parts = file.relative_to(path.parent).parts
            if file.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
                yield "/".join(parts), file


def _contents(files: dict[str, Path]) -> Iterator[bytes]:
    for name, path in files.items():
        yield from (os.fsencode(name), path.read_bytes())


def _digest(*pieces: bytes) -> str:
    digests = b"".join(hashlib.sha256(piece).digest() for piece in pieces)
    return hashlib.sha256(digests).hexdigest()[:24]


def _downloaded(wanted: list[str], target: Target, key: str, scratch: Path) -> Path:
    """These are kept too, so that a change to the code needs no network."""
    folder = cache_folder() / f"libraries-{key}"
    if not folder.exists():
        libraries.download(wanted, target, scratch / "downloaded")
        libraries.trim(scratch / "downloaded", keeps_all_modules=True)
        (scratch / "downloaded").rename(folder)
    folder.touch()
    return folder


def _compile(root: Path, python: list[str] | None) -> bool:
    if python is None:
        log.info(
            "No such Python is here to write its bytecode, so each node will, once for each job"
        )
        return False
    # Unpacking changes the files' times, so the bytecode must not be checked against those.
    flags = ["-qq", "-j0", "--invalidation-mode=unchecked-hash", "-s", str(root), str(root)]
    env = {name: text for name, text in os.environ.items() if not name.startswith("PYTHON")}
    subprocess.run(
        [*python, "-m", "compileall", *flags], env={**env, "PYTHONHASHSEED": "0"}, cwd="/"
    )
    return any(root.glob("mrhash/__pycache__/*"))


def _archive(root: Path, folder: Path) -> Path:
    files = {
        path.relative_to(root).as_posix(): path
        for path in sorted(root.rglob("*"))
        if path.is_file()
    }
    folder.mkdir()
    path = folder / f"mrhash-{_digest(*_contents(files))}.tar.gz"
    with (
        gzip.GzipFile(path, "wb", GZIP_LEVEL, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        for name, file in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = (
                file.stat().st_size,
                0o755 if os.access(file, os.X_OK) else 0o644,
            )
            with open(file, "rb") as content:
                archive.addfile(entry, content)
    return path


def _forget_old() -> None:
    for kind in ("bundle", "libraries"):
        by_age = sorted(cache_folder().glob(f"{kind}-*"), key=os.path.getmtime)
        for folder in by_age[:-KEPT_BUNDLES]:
            shutil.rmtree(folder)
