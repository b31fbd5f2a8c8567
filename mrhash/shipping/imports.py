"""Finding what a job imports, so that its tasks can import the same.

The source is read and nothing is run, so imports inside functions and lazy ones are found too.
"""

import ast
import os
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name, spec_from_file_location
from pathlib import Path
from typing import NamedTuple

OUR_PACKAGES = ("mrhash", "streaming_jobs")
IN_EVERY_TASK = (*OUR_PACKAGES, "mrjob", "__main__")
STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class Import(NamedTuple):
    module: str
    is_optional: bool  # whether it is in a `try`
    has_substitute: bool = False  # whether that `try` falls back on another import


@dataclass(slots=True)
class Imports:
    """What a job imports, directly or through modules of the user's own."""

    own: dict[str, ModuleSpec] = field(default_factory=dict)  # by top-level name
    third_party: set[str] = field(default_factory=set)  # dotted names
    missing: list[Import] = field(default_factory=list)  # what this machine does not have
    has_mrhash: bool = False


class ImportFinder:
    def __init__(self, shipped: Mapping[str, str], archives: Iterable[str] = ()) -> None:
        """Tasks also have the files and folders `shipped`, by name, and the zip `archives`."""
        self.found = Imports()
        self._shipped, self._archives = shipped, list(archives)
        self._specs: dict[str, ModuleSpec | None] = {}  # None where there is nothing to follow

    def add_script(self, path: str, package: str = "") -> None:
        self._add_source(Path(path).read_bytes(), package)

    def add(self, wanted: Import) -> None:
        """Note a module and its parents, and follow their imports if they are the user's."""
        name, spec = "", None
        for part in wanted.module.split("."):
            if name and not (spec and spec.submodule_search_locations is not None):
                return
            name = f"{name}.{part}" if name else part
            if name in self._specs:
                spec = self._specs[name]
                continue
            spec = _within(spec, name) if spec else self._top_level(wanted)
            if spec or "." in name:
                self._specs[name] = spec
            if spec and hasattr(spec.loader, "get_data") and str(spec.origin).endswith(".py"):
                self._add_source(spec.loader.get_data(spec.origin), spec.parent or "")  # type: ignore[union-attr]

    def _top_level(self, wanted: Import) -> ModuleSpec | None:
        """Sort a module by where it comes from, and return it if it is the user's own."""
        name = wanted.module.partition(".")[0]
        self.found.has_mrhash |= name in OUR_PACKAGES
        if name in IN_EVERY_TASK:
            return None
        shipped = self._among_shipped(name)
        spec = find_top_level(name)
        if shipped and not (spec and _place(shipped) == _place(spec)):
            return shipped
        if spec and is_own(spec):
            return self.found.own.setdefault(name, spec)
        if name not in sys.stdlib_module_names:
            if spec:
                self.found.third_party.add(wanted.module)
            elif not wanted.has_substitute:
                self.found.missing.append(wanted)
        return None

    def _among_shipped(self, name: str) -> ModuleSpec | None:
        if os.path.isfile(path := self._shipped.get(f"{name}.py", "")):
            return spec_from_file_location(name, path)
        if os.path.isdir(path := self._shipped.get(name, "")):
            start = os.path.join(path, "__init__.py")
            spec = spec_from_file_location(name, start) if os.path.exists(start) else None
            spec = spec or ModuleSpec(name, None)
            spec.submodule_search_locations = [path]
            return spec
        return PathFinder.find_spec(name, self._archives)

    def _add_source(self, source: bytes, package: str) -> None:
        for each in imports_in(parse(source)):
            if package or not each.module.startswith("."):
                try:
                    self.add(each._replace(module=resolve_name(each.module, package)))
                except ImportError:  # it has too many dots, so it fails in the job too
                    continue


def parse(source: bytes) -> ast.Module:
    """Return a module's syntax tree, or an empty one if it is for another Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError, ValueError:
        return ast.Module()


def imports_in(node: ast.AST, flags: tuple[bool, bool] = (False, False)) -> Iterator[Import]:
    """Yield each module that some code may import. A name taken from a module may be one too."""
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Import(names):
            yield from (Import(alias.name, *flags) for alias in names)
        case ast.ImportFrom(module, names, level):
            stem = "." * level + (f"{module}." if module else "")
            yield from (Import(stem + alias.name, *flags) for alias in names)
        case ast.Call(
            ast.Name("__import__" | "import_module") | ast.Attribute(attr="import_module"),
            [ast.Constant(str(module))],
        ):
            yield Import(module, *flags)
        case ast.If(ast.Name("TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING"), _, orelse):
            children = list(orelse)
        case ast.Try(body, [*handlers]) if handlers:
            has_substitute = any(each for handler in handlers for each in imports_in(handler))
            for statement in body:
                yield from imports_in(statement, (True, has_substitute))
            children = children[len(body) :]
            flags = (flags[0] or has_substitute, flags[1] or has_substitute)
    for child in children:
        yield from imports_in(child, flags)


def find_top_level(name: str) -> ModuleSpec | None:
    """Return the module that this process has, or would get, by a name with no dots."""
    loaded = getattr(sys.modules.get(name), "__spec__", None)
    found = (finder.find_spec(name, None) for finder in sys.meta_path)
    return loaded or next(filter(None, found), None)


def _within(package: ModuleSpec, name: str) -> ModuleSpec | None:
    """Return a package's submodule, without importing the package as Python's finders would."""
    folders = list(package.submodule_search_locations or ())
    spec = PathFinder.find_spec(name.rpartition(".")[2], folders)
    if spec:
        spec.name = name
    return spec


def _place(spec: ModuleSpec) -> str:
    return os.path.realpath(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))


def is_own(spec: ModuleSpec) -> bool:
    """Return whether a module is the user's, and so neither Python's nor an installed package's."""
    if spec.origin in ("built-in", "frozen") or spec.name in IN_EVERY_TASK:
        return False
    place = Path(_place(spec))
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(place.parts)
    is_standard = spec.name in sys.stdlib_module_names and place.is_relative_to(
        os.path.realpath(STANDARD_LIBRARY)
    )
    return not (is_installed or is_standard)
