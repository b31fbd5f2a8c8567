"""Gathering the libraries for a bundle: from this environment if they suit, and else with pip."""

import logging
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..errors import FileError, MRHashError
from .target import Target

log = logging.getLogger(__name__)

LAUNCHER_ONLY = {"boto3", "packaging", "pip"}

# No program imports these.
NEVER_NEEDED = re.compile(
    r"bin/|.*__pycache__/|.*\.(pyi|pyx|pxd|pxi|a)$|(numpy|pyarrow)/(.*/)?(tests|include|includes|src)/"
    r"|[^/]*\.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url.json)"
)
# mrhash does not import these, though a user's own requirements may.
NOT_NEEDED_BY_US = re.compile(
    r"numpy/(f2py|distutils)/|mrjob/(examples|tools)/"
    r"|pyarrow/_(flight|substrait|dataset|parquet|orc|feather|s3fs|gcsfs|azurefs|hdfs|pyarrow_cpp)"
)


def of_tasks() -> list[str]:
    declared = map(Requirement, metadata.requires("mrhash") or [])
    return [str(each) for each in declared if each.name not in LAUNCHER_ONLY]


def read_requirements(given: Iterable[str]) -> list[str]:
    """Each is a requirement, or a file that has one on each line."""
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


def _closure(
    wanted: list[str], target: Target, places: list[str]
) -> tuple[list[metadata.Distribution], list[str]]:
    """What is there of these requirements and of theirs in turn, and what is missing.

    pip judges a requirement's conditions by the Python that runs it, and not by the target.
    """
    there = {
        canonicalize_name(d.metadata["Name"] or ""): d
        for d in list(metadata.distributions(path=places))[::-1]
    }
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
        if name in there and needed.specifier.contains(there[name].version, prereleases=True):
            found[name] = there[name]
            waiting += [
                (more, own) for more in there[name].requires or [] for own in ["", *needed.extras]
            ]
        else:
            missing.append(str(needed))
    return list(found.values()), missing


def installed(wanted: list[str], target: Target) -> list[metadata.Distribution] | None:
    """This environment's own, if all of them came from wheels that suit the target."""
    found, missing = _closure(wanted, target, sys.path)
    platforms = {"any", *target.wheel_platforms()}

    def suits(distribution: metadata.Distribution) -> bool:
        tags = re.findall(r"^Tag: \S+-(\S+)", distribution.read_text("WHEEL") or "", re.MULTILINE)
        is_plain = distribution.files and not distribution.read_text("direct_url.json")
        return bool(is_plain and platforms.intersection(".".join(tags).split(".")))

    is_same_python = target.minor == sys.version_info[1]
    return found if is_same_python and not missing and all(map(suits, found)) else None


def copy(distributions: list[metadata.Distribution], folder: Path) -> None:
    for file in (file for each in distributions for file in each.files or []):
        if file.parts[0] != ".." and not NEVER_NEEDED.match(str(file)):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(str(file.locate()), folder / file)


def download(wanted: list[str], target: Target, folder: Path) -> None:
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--disable-pip-version-check",
        "--no-input",
    ]
    pip += [
        "--no-compile",
        "--only-binary=:all:",
        "--implementation=cp",
        f"--python-version=3.{target.minor}",
    ]
    pip += [f"--target={folder}", *(f"--platform={name}" for name in target.wheel_platforms())]
    asked: list[str] = []
    while missing := _closure(wanted, target, [str(folder)])[1]:
        if set(missing) <= set(asked):
            raise MRHashError(f"cannot meet the requirement {missing[0]} for {target}")
        asked += missing
        shutil.rmtree(folder, ignore_errors=True)
        done = subprocess.run(
            [*pip, *asked], capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
        if done.returncode:
            said = "\n".join(line[:300] for line in done.stderr.strip().splitlines()[-2:])
            raise MRHashError(
                f"pip cannot get the wheels for {target}:\n{said}\nWithout a package index, run "
                f"`mrhash bundle {target.flags} -o FILE` elsewhere, and pass --environment FILE"
            )


def trim(folder: Path, keeps_all_modules: bool) -> None:
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        name = path.relative_to(folder).as_posix()
        if NEVER_NEEDED.match(name) or (not keeps_all_modules and NOT_NEEDED_BY_US.match(name)):
            path.unlink()
    # A shared library is needed only if a module names it, or a library that is needed does.
    spare = set(folder.glob("pyarrow/lib*.so*")) - set(folder.glob("pyarrow/lib.*"))
    needed = list(set(folder.glob("pyarrow/*.so")) - spare)
    while needed:
        content = needed.pop().read_bytes()
        named = {path for path in spare if b"\0%s\0" % path.name.encode() in content}
        spare, needed = spare - named, [*needed, *named]
    for path in spare:
        path.unlink()
