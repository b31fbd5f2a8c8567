"""Start a task on a node: `python3 BUNDLE SCRIPT ARGS...` or `python3 BUNDLE -m MODULE ARGS...`.

A bundle has a copy of this file as its `__main__.py`. The node's own Python runs it, so this is
the one file that must also suit Python 3.6.
"""

import filecmp
import importlib.util
import json
import os
import runpy
import sys

MANIFEST = "mrhash-bundle.json"
INTERPRETER = "mrhash-python"  # the bundle's folder for its own Python, if it has one
OUR_MINOR = 15
MINORS = range(5, 21)  # the first stands for any Python that has no number of its own here
MACHINES = ("x86_64", "aarch64")
GLIBC_MINOR, OLDER_GLIBC_MINOR = 28, 17  # the first is what the wheels of PyArrow and NumPy need
# Hadoop's client shows a task's exit status at once, and its stderr only later or never. So a node
# that does not suit its bundle says what it is by its status.
UNSUPPORTED_STATUS = 159
STATUSES = range(UNSUPPORTED_STATUS, UNSUPPORTED_STATUS + 1 + 4 * len(MINORS))
# The node's Python tells ours, in this variable, what it has found out about the node.
HANDOVER = "MRHASH_NODE"


def describe() -> "tuple[int, str, int]":
    """Return this Python's minor version, the processor, and glibc's minor version."""
    try:
        glibc = int(str(os.confstr("CS_GNU_LIBC_VERSION")).split(".")[1])
    except (ValueError, OSError, IndexError):
        glibc = 0
    # PyPy and free-threaded builds cannot load the bundle's wheels, whatever their version.
    is_usual = sys.implementation.name == "cpython" and "t" not in sys.abiflags
    minor = sys.version_info[1]
    return minor if is_usual and minor in MINORS else MINORS[0], os.uname().machine, glibc


def status_for(minor: int, machine: str, glibc: int) -> int:
    """Return the exit status that describes a node to the launcher."""
    if machine not in MACHINES:
        return UNSUPPORTED_STATUS
    kind = 2 * MACHINES.index(machine) + (glibc < GLIBC_MINOR)
    return UNSUPPORTED_STATUS + 1 + 4 * MINORS.index(minor) + kind


def check(folder: str) -> None:
    """Exit with the node's status if the bundle in `folder` cannot run here."""
    built_for = _manifest(folder)["machine"]
    minor, machine, glibc = describe()
    has_python = minor == OUR_MINOR or os.path.isdir(os.path.join(folder, INTERPRETER))
    if machine == built_for and has_python and glibc >= GLIBC_MINOR:
        return
    problem = (
        f"Python 3.{minor} on {machine}. "
        f"Build it with --python-version 3.{minor} --platform {machine}"
    )
    if glibc < GLIBC_MINOR:
        problem = f"no glibc 2.{GLIBC_MINOR} or later, which the hash engine needs"
    python = "" if has_python else f"Python 3.{OUR_MINOR} on "
    sys.stderr.write(
        f"mrhash: the bundle is for {python}{built_for}, but this node has {problem}\n"
    )
    sys.exit(status_for(minor, machine, glibc))


def _manifest(folder: str) -> dict:
    with open(os.path.join(folder, MANIFEST)) as file:
        return dict(json.load(file))


def _has_the_same_mrhash(folder: str) -> bool:
    """Return whether the node has this very mrhash installed.

    Its own libraries are then used, because the job's other imports were built on them.
    """
    installed = importlib.util.find_spec("mrhash")
    if not installed or not installed.origin or _manifest(folder)["has_extras"]:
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


def _hand_over(folder: str) -> None:
    """Replace this process by the bundle's Python, with the variables that it was started with."""
    with open("/proc/self/environ", "rb") as file:  # Python itself may since have set LC_CTYPE
        pairs = [os.fsdecode(pair).split("=", 1) for pair in file.read().split(b"\0")]
    variables = {pair[0]: pair[1] for pair in pairs if pair[0] and len(pair) == 2}
    certificates = {}
    if importlib.util.find_spec("_ssl"):
        paths = importlib.import_module("ssl").get_default_verify_paths()
        certificates = {"SSL_CERT_FILE": paths.cafile, "SSL_CERT_DIR": paths.capath}
    variables[HANDOVER] = json.dumps([variables.pop("PYTHONHOME", None), certificates])
    python = os.path.join(folder, INTERPRETER, "bin", f"python3.{OUR_MINOR}")
    os.execve(python, [python, folder, *sys.argv[1:]], variables)


def _take_over(home: "str | None", certificates: "dict[str, str | None]") -> None:
    """Point OpenSSL at the node's certificates, and give scripts back the node's PYTHONHOME."""
    if home is not None:
        os.environ["PYTHONHOME"] = home
    for name, path in certificates.items():
        if path:
            os.putenv(name, path)  # not in `os.environ`, which is what streaming scripts get


def main() -> None:
    folder = os.path.realpath(sys.path.pop(0))
    if not _manifest(folder)["machine"]:  # it has only mrjob, for steps that run the stock way
        sys.path.append(folder)
    elif HANDOVER in os.environ:
        _take_over(*json.loads(os.environ.pop(HANDOVER)))
        sys.path.insert(0, folder)
    elif describe()[0] != OUR_MINOR:
        check(folder)
        _hand_over(folder)
    elif not _has_the_same_mrhash(folder):
        check(folder)
        sys.path.insert(0, folder)
    del sys.argv[0]
    is_module = sys.argv[0] == "-m"
    del sys.argv[:is_module]
    if sys.argv[0] != "mrhash.dropin.script":  # which sets up its job's path itself
        sys.path.insert(int(sys.path[0] == folder), os.getcwd())
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")


if __name__ == "__main__":
    main()
