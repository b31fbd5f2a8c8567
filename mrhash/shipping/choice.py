"""Which bundle a job's tasks get. What a cluster's nodes turn out to be is remembered."""

import hashlib
import json
import logging
import re
import tarfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import MRHashError
from . import bundle, node
from .target import Target, probe

log = logging.getLogger(__name__)


def given_python(opts: dict[str, Any]) -> list[str] | None:
    python: list[str] | None = opts["task_python_bin"] or opts["python_bin"]
    return python


class Choice:
    def __init__(
        self, opts: dict[str, Any], cluster_name: str, guess: Target | None = None
    ) -> None:
        self._opts = opts
        self._python = given_python(opts)
        name = hashlib.sha256(json.dumps([cluster_name, self._python]).encode()).hexdigest()[:24]
        self._memo = bundle.cache_folder() / f"nodes-{name}.json"
        self._has_adapted = False
        self.target = self._as_asked(
            _named_version(guess, self._python) if guess else self._guess()
        )

    def _as_asked(self, target: Target) -> Target:
        version = self._opts["python_version"]
        return target.changed(version and str(version), self._opts["platform"])

    def _guess(self) -> Target:
        """A launcher usually runs on a machine like the nodes."""
        with suppress(OSError, ValueError, TypeError):
            return Target(*json.loads(self._memo.read_text()))
        found = probe(self._python) if self._python else None
        if found and not found[1] and found[0].minor >= node.OLDEST_MINOR:
            return found[0]
        return Target.here() if found else _named_version(Target.here(), self._python)

    def archive(self) -> Path:
        required = self._opts["requirements"] or []
        required = [required] if isinstance(required, str) else required
        return bundle.build(self.target, required, python=self._python)

    def adapt(self, nodes: Target | None) -> None:
        """Take up what a task has said that it runs on, unless the user has said otherwise."""
        if nodes is None or self._has_adapted or self._as_asked(nodes) != nodes:
            raise _mismatch(str(self.target), nodes, "pass")
        log.info("The nodes have %s, and not %s. Starting again for those", nodes, self.target)
        self.target, self._has_adapted = nodes, True
        self._memo.write_text(json.dumps(nodes))


def _named_version(target: Target, python: list[str] | None) -> Target:
    """A command such as `python3.11` says which version it is."""
    named = re.search(r"python3\.(9|\d\d)$", python[0]) if python else None
    return target._replace(minor=int(named[1])) if named else target


def given_bundle_mismatch(path: str, nodes: Target | None) -> MRHashError:
    built_for = "other nodes"
    with suppress(OSError, KeyError, tarfile.TarError), tarfile.open(path) as archive:
        built_for = str(Target(*json.load(archive.extractfile(node.MANIFEST))["target"]))  # type: ignore[arg-type]
    return _mismatch(built_for, nodes, f"build {path} with")


def _mismatch(built_for: str, nodes: Target | None, verb: str) -> MRHashError:
    too_old = "a Python before 3.9, or one without wheels: name another with --python-bin"
    problem = f"{nodes}: {verb} {nodes.flags}" if nodes else too_old
    return MRHashError(f"the tasks' environment is for {built_for}, but the nodes have {problem}")
