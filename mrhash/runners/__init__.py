"""The runners, each of which carries out a job's steps in one kind of place.

To add one, subclass `Runner` from base.py in a new file, and name it in `RUNNERS`.
"""

import pkgutil
from typing import Any

# By the name that `-r` takes. Each is imported only when it is asked for.
RUNNERS = {
    "inline": "mrhash.runners.local.runner:InlineRunner",
    "local": "mrhash.runners.local.runner:LocalRunner",
    "hadoop": "mrhash.runners.hadoop.runner:HadoopRunner",
    "emr": "mrhash.runners.emr.runner:EMRRunner",
}


def runner_class(alias: str) -> Any:
    """Return the subclass of `Runner` that has this name."""
    return pkgutil.resolve_name(RUNNERS[alias])
