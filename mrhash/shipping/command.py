"""`mrhash bundle`."""

import argparse
import logging
import os
import shutil
import sys
import tempfile

from .. import options
from ..errors import FileError, MRHashError
from ..signals import ending_by_exit
from . import bundle
from .target import Target

log = logging.getLogger(__name__)


def main(args: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="mrhash bundle",
        description="Writes mrhash and all that its tasks import as one archive, for -archives or "
        "--environment. By default it is for nodes like this machine.",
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
            target = Target.here().changed(given.python_version, given.platform)
            built = bundle.build(target, given.requirement or [], given.module)
            with tempfile.TemporaryDirectory(dir=os.path.dirname(given.output) or ".") as folder:
                os.rename(shutil.copy(built, folder), given.output)
    except (MRHashError, OSError) as error:
        sys.exit(f"mrhash: {error}")
    log.info("Wrote %s, %.0f MB, for %s", given.output, built.stat().st_size / 1e6, target)
