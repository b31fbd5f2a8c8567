"""`mrhash bundle`, which writes the tasks' environment as one archive."""

import argparse
import logging
import os
import shutil
import sys
import tempfile
from pathlib import Path

from ..dropin import options
from ..errors import BundleError, FileError, MRHashError
from ..shipping import bundle, node
from ..shipping.imports import ImportFinder
from ..shipping.target import NodeKind
from ..system.signals import ending_by_exit

log = logging.getLogger(__name__)


def main(args: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="mrhash bundle",
        description="Writes mrhash and all that its tasks import as one archive, for -archives or "
        "--environment. By default it is for this machine's processor, and for any Python.",
    )
    parser.add_argument("-o", "--output", required=True, metavar="FILE.tar.gz")
    for flag, settings in options.TARGET_OPTIONS.items():
        parser.add_argument(flag, **settings)
    parser.add_argument(
        "--module",
        action="append",
        default=[],
        metavar="PATH",
        help="a module or package of your own to add",
    )
    given = parser.parse_args(args)
    if not given.output.endswith((".tar.gz", ".tgz")):
        parser.error("Hadoop unpacks an archive by its name, so end it in .tar.gz or .tgz")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        with ending_by_exit():
            if os.path.lexists(given.output):
                raise FileError(f"{given.output} already exists: remove it, or name another file")
            target, built = _build(given)
            with tempfile.TemporaryDirectory(dir=os.path.dirname(given.output) or ".") as folder:
                os.rename(shutil.copy(built, folder), given.output)
    except (MRHashError, OSError) as error:
        sys.exit(f"mrhash: {error}")
    log.info("Wrote %s, %.0f MB, for %s", given.output, built.stat().st_size / 1e6, target)


def _build(given: argparse.Namespace) -> tuple[NodeKind, Path]:
    """Build the bundle. It has a Python of its own, unless the nodes are said to have ours."""
    finder = ImportFinder({Path(path).name: path for path in given.module})
    for path in map(Path, given.module):
        for file in [path] if path.is_file() else path.rglob("*.py"):
            finder.add_script(str(file))
    wanted = (given.requirement or [], sorted(finder.found.third_party), given.module)
    target = NodeKind.here()._replace(minor=node.MINORS[0])
    target = target.changed(given.python_version, given.platform)
    try:
        return target, bundle.build(target, *wanted)
    except BundleError as error:
        if given.python_version:
            raise
        built = bundle.build(target := target._replace(minor=node.OUR_MINOR), *wanted)
        log.warning("The nodes must have Python 3.%d, because %s", node.OUR_MINOR, error)
        return target, built
