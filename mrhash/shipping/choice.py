"""Which bundle a job's tasks get. What a cluster's nodes turn out to be is remembered."""

import hashlib
import json
import logging
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import BundleError, MRHashError
from . import bundle
from .imports import Imports
from .target import NodeKind, probe

log = logging.getLogger(__name__)

# A command that adds packages to a Python, or switches to another one.
INSTALLING = re.compile(
    r"\b(pip[\d.]*|easy_install|setup\.py|conda|mamba|micromamba|uv|poetry|virtualenv|venv)\b"
    r"|/activate\b|\binstall\b.*\bpython"
)
# Nodes that cannot run the engine are asked again after this long, in case they were upgraded.
OBSTACLE_SECONDS = 24 * 3600


def given_python(opts: dict[str, Any]) -> list[str] | None:
    python: list[str] | None = opts["task_python_bin"] or opts["python_bin"]
    return python


class Shipment(NamedTuple):
    archive: Path
    obstacle: str | None = None  # why it has only mrjob, so that every step runs the stock way


class BundleSelector:
    def __init__(
        self, opts: dict[str, Any], cluster_name: str, guess: NodeKind | None = None
    ) -> None:
        self._opts = opts
        self._python = given_python(opts)
        name = hashlib.sha256(json.dumps([cluster_name, self._python]).encode()).hexdigest()[:24]
        self._memo = bundle.cache_folder() / f"nodes-{name}.json"
        self._has_adapted = False
        self.target = self._as_asked(
            _named_version(guess, self._python) if guess else self._guess()
        )

    def _as_asked(self, target: NodeKind) -> NodeKind:
        version = self._opts["python_version"]
        return target.changed(version and str(version), self._opts["platform"])

    def _guess(self) -> NodeKind:
        """Return what the nodes were last time, or else what this machine is."""
        with suppress(OSError, ValueError, TypeError):
            known = NodeKind(*json.loads(self._memo.read_text()))
            if not known.obstacle or time.time() - self._memo.stat().st_mtime < OBSTACLE_SECONDS:
                return known
        found = probe(self._python) if self._python else None
        return found[0] if found else _named_version(NodeKind.here(), self._python)

    def shipment(self, imports: Imports, needs_engine: bool) -> Shipment:
        """Build the bundle. A job that can do without the engine gets only mrjob if need be."""
        required = self._opts["requirements"] or []
        required = [required] if isinstance(required, str) else required
        remedy = "name its package with --requirement, or install that here"
        obstacle = None
        if self.target.needs_interpreter and not required:
            obstacle = self._dependence_on_nodes(imports, needs_engine)
        if not obstacle:
            try:
                return Shipment(bundle.build(self.target, required, sorted(imports.third_party)))
            except BundleError as error:
                obstacle = str(error)
                remedy = (
                    f"run `mrhash bundle {self.target.flags} -o FILE` where it can be built, "
                    "and pass --environment FILE"
                )
                if self.target.obstacle:
                    remedy = "use newer nodes, or run the job as a plain mrjob job"
        if needs_engine or required:
            raise MRHashError(f"the job cannot run on these nodes, because {obstacle}: {remedy}")
        return Shipment(bundle.build_for_stock(), obstacle)

    def _dependence_on_nodes(self, imports: Imports, needs_engine: bool) -> str | None:
        """Return what the job may need of the nodes' own Python, which ours cannot see into."""
        for wanted in imports.missing:
            if not (needs_engine and wanted.is_optional):
                name = wanted.module.partition(".")[0]
                return f"it imports {name}, which only the nodes' own Python can have"
        for option in () if needs_engine else ("setup", "bootstrap", "bootstrap_actions"):
            if any(map(_may_install, self._opts.get(option) or ())):
                return f"its --{option.replace('_', '-')} may install into the nodes' own Python"
        return None

    def adapt(self, nodes: NodeKind) -> None:
        """Take up what a task has said that it runs on, unless the user has said otherwise."""
        if self._has_adapted or (self._as_asked(nodes) != nodes and not nodes.obstacle):
            raise mismatch(f"is for {self.target}", nodes, "pass")
        log.info("The nodes have %s, and not %s. Starting again for those", nodes, self.target)
        self.target, self._has_adapted = nodes, True
        self._memo.write_text(json.dumps(nodes))


def _may_install(command: str) -> bool:
    """Return whether a command may install packages, as any script that it runs may."""
    return bool(INSTALLING.search(command) or re.search(r"\.(sh|bash)\b|^s3\w?://", command))


def _named_version(target: NodeKind, python: list[str] | None) -> NodeKind:
    """Return the target with the version that a command such as `python3.11` has in its name."""
    named = re.search(r"python3\.(\d+)$", python[0]) if python else None
    return target._replace(minor=int(named[1])) if named else target


def mismatch(what_it_is: str, nodes: NodeKind, verb: str) -> MRHashError:
    """Return the error for a bundle that the nodes have refused."""
    problem = nodes.obstacle or f"the nodes have {nodes}: {verb} {nodes.flags}"
    return MRHashError(f"the tasks' environment {what_it_is}, but {problem}")
