"""Gathering the libraries for a bundle: from this environment if they suit, and else with pip."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..errors import BundleError, FileError, MRHashError
from . import node
from .target import NodeKind

LAUNCHER_ONLY = {"boto3", "jinja2", "packaging", "pip", "py-rattler"}
# mrjob, and the two modules that it imports and Python has dropped. All three are plain Python.
OF_STOCK_TASKS = ("mrjob", "standard-distutils", "standard-pipes")

# No program imports these.
NEVER_NEEDED = re.compile(
    r"bin/|.*__pycache__/|(numpy|pyarrow)/(.*\.(pyi|pyx|pxd|pxi|a)$|(.*/)?(tests|includes?|src)/)"
    r"|[^/]*\.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url.json)"
)
# mrhash does not import these, though a user's job or requirements may.
NOT_NEEDED_BY_US = re.compile(
    r"numpy/(f2py|distutils)/|mrjob/(examples|tools)/"
    r"|pyarrow/_(flight|substrait|dataset|parquet|orc|feather|s3fs|gcsfs|azurefs|hdfs|pyarrow_cpp)"
)


def of_tasks() -> list[str]:
    """Return the requirements of mrhash's own tasks."""
    declared = map(Requirement, metadata.requires("mrhash") or [])
    return [str(each) for each in declared if each.name not in LAUNCHER_ONLY and not each.marker]


def read_requirements(given: Iterable[str]) -> list[str]:
    """Return the requirements given, each of which may be a file that has one on each line."""
    lines: list[str] = []
    for each in given:
        is_file = each.endswith((".txt", ".in")) or Path(each).is_file()
        try:
            lines += Path(each).read_text("utf-8-sig").splitlines() if is_file else [each]
        except (OSError, UnicodeError) as error:
            raise FileError(f"cannot read the requirements in {each}: {error}") from None
    try:
        texts = (re.sub(r"(^|\s)(#|--hash=).*|\\$", "", line).strip() for line in lines)
        return [str(Requirement(text)) for text in texts if text]
    except InvalidRequirement as error:
        raise MRHashError(
            f"only names and versions can be required, and not pip's options: {error}"
        ) from None


def providing(modules: Iterable[str], besides: Iterable[str] = ()) -> list[str]:
    """Return a requirement, at this environment's version, for each package with these modules.

    A package that one of the requirements `besides` names is left to that requirement.
    """
    tops = {name.partition(".")[0] for name in modules}
    owners = metadata.packages_distributions() if tops else {}
    names = {canonicalize_name(name) for top in tops for name in owners.get(top, [])}
    names -= {canonicalize_name(Requirement(text).name) for text in besides}
    return [_pinned(metadata.distribution(name)) for name in sorted(names)]


def _pinned(distribution: metadata.Distribution) -> str:
    return f"{distribution.name}=={Version(distribution.version).public}"


class Libraries:
    """Some requirements and all that they require in turn, for one kind of node."""

    def __init__(self, wanted: list[str], target: NodeKind) -> None:
        self._wanted, self._target = wanted, target
        self._installed, self._missing = _closure(wanted, target, sys.path)

    @property
    def identity(self) -> list[object]:
        """What differs between any two sets of libraries that differ."""
        return [self._target[1:], self._missing, sorted(map(_pinned, self._installed))]

    def are_at_hand(self, most_bytes: int) -> bool:
        """Return whether all can be copied from this environment, and are within a size."""
        size = sum(file.size or 0 for each in self._installed for file in each.files or [])
        return not self._missing and all(map(self._suits, self._installed)) and size <= most_bytes

    def gather(self, folder: Path) -> None:
        """Put them in a folder. Those that this environment has keep its versions."""
        if self._missing:
            return self._resolve(folder)
        if others := [_pinned(each) for each in self._installed if not self._suits(each)]:
            self._pip(folder, "--no-deps", *others)
        copy(filter(self._suits, self._installed), folder)

    def _suits(self, distribution: metadata.Distribution) -> bool:
        """Return whether it came from a wheel that the nodes could have installed."""
        tags = re.findall(r"^Tag: \S+-(\S+)", distribution.read_text("WHEEL") or "", re.MULTILINE)
        platforms = set(".".join(tags).split("."))
        if NodeKind.here().needs_interpreter:  # this is a free-threaded Python, or a later one
            platforms &= {"any"}
        return bool(distribution.files and platforms & {"any", *self._target.wheel_platforms()})

    def _resolve(self, folder: Path) -> None:
        """Ask pip until nothing is missing: it judges conditions by this machine, not the nodes."""
        asked: list[str] = []
        while missing := _closure(self._wanted, self._target, [str(folder)])[1]:
            if set(missing) <= set(asked):
                raise BundleError(f"the requirement {missing[0]} cannot be met on {self._target}")
            asked += missing
            shutil.rmtree(folder, ignore_errors=True)
            self._pip(folder, *asked)

    def _pip(self, folder: Path, *args: str) -> None:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        pip += ["--no-input", "--no-compile", "--only-binary=:all:", f"--target={folder}"]
        pip += ["--implementation=cp", f"--python-version=3.{node.OUR_MINOR}"]
        pip += [f"--abi=cp3{node.OUR_MINOR}"]
        pip += [f"--platform={name}" for name in self._target.wheel_platforms()]
        done = subprocess.run(
            [*pip, *args], capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
        if done.returncode:
            said = done.stderr.strip().rpartition("\n")[2].removeprefix("ERROR: ")[:300]
            raise BundleError(f"pip cannot get the wheels for {self._target.machine} ({said})")


def _closure(
    wanted: list[str], target: NodeKind, places: list[str]
) -> tuple[list[metadata.Distribution], list[str]]:
    """Return what is in `places` of these requirements and of theirs, and what is missing."""
    waiting, seen, found, missing = [(text, "") for text in wanted], set(), {}, []
    while waiting:
        text, extra = waiting.pop()
        needed = Requirement(text)
        is_for_target = not needed.marker or needed.marker.evaluate(
            {**target.markers(), "extra": extra}
        )
        if not is_for_target or text in seen:
            continue
        seen.add(text)
        needed.marker, name = None, canonicalize_name(needed.name)
        there = next(iter(metadata.distributions(name=name, path=places)), None)
        if there and needed.specifier.contains(there.version, prereleases=True):
            found[name] = there
            waiting += [
                (more, own) for more in there.requires or [] for own in ["", *needed.extras]
            ]
        else:
            missing.append(str(needed))
    return list(found.values()), missing


def copy(distributions: Iterable[metadata.Distribution], folder: Path) -> None:
    for file in (file for each in distributions for file in each.files or []):
        if file.parts[0] != ".." and not NEVER_NEEDED.match(str(file)):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(str(file.locate()), folder / file)


def trim(folder: Path, keeps_all_modules: bool) -> None:
    """Remove the files that no task will load."""
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        name = path.relative_to(folder).as_posix()
        if NEVER_NEEDED.match(name) or (not keeps_all_modules and NOT_NEEDED_BY_US.match(name)):
            path.unlink()
    shared = set(folder.glob("pyarrow/lib*.so*")) - set(folder.glob("pyarrow/lib.*"))
    for path in shared - linked_by(set(folder.glob("pyarrow/*.so")) - shared, shared):
        path.unlink()


def linked_by(programs: Iterable[Path], shared: set[Path]) -> set[Path]:
    """Return the shared libraries that these programs name, and those that they name in turn."""
    waiting, spare = list(programs), set(shared)
    while waiting:
        content = waiting.pop().read_bytes()
        named = {path for path in spare if b"\0%s\0" % path.name.encode() in content}
        spare, waiting = spare - named, [*waiting, *named]
    return shared - spare
