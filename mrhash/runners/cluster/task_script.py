"""The shell script that starts a task. Hadoop cannot parse every quoted argument of a command."""

import shlex
from collections.abc import Iterable

from ...shipping import modules
from ...system import locales
from .staging import plain_name

MODULES_PATH = ":".join(f"$PWD/{modules.FOLDER}/{side}" for side in (modules.EARLY, modules.LATE))


def aliases(names: Iterable[str]) -> dict[str, str]:
    """Return the name under which to ship each file whose own name Hadoop cannot take."""
    return {name: plain_name(name) for name in names if plain_name(name) != name}


def lines(command: list[str], aliases: dict[str, str], adds_modules: bool) -> list[str]:
    """Return a script that links each file's own name to its alias, and then runs `command`.

    With `adds_modules`, it also puts the user's own modules on Python's path.
    """
    script = [locales.SHELL_LINE]
    if adds_modules:
        script.append(f'export PYTHONPATH="{MODULES_PATH}${{PYTHONPATH:+:$PYTHONPATH}}"')
    script += [f"ln -s -- {shlex.join(pair[::-1])} 2>/dev/null" for pair in aliases.items()]
    # Without this, an installed setuptools adds a tenth of a second to importing mrjob.
    return [*script, f"exec env SETUPTOOLS_USE_DISTUTILS=stdlib {shlex.join(command)}"]
