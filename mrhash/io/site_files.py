"""Reading Hadoop's settings from its XML files, without starting a JVM."""

import logging
import os
import shutil
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

log = logging.getLogger(__name__)

SITE_FILES = ("core-site.xml", "mapred-site.xml", "yarn-site.xml")


def read_settings(path: str | Path) -> dict[str, str]:
    """Return the settings in one XML file.

    Names and values are trimmed, as Hadoop trims them. A value that is all white space is kept,
    because it may be a separator.
    """
    found = ElementTree.parse(path).iter("property")
    pairs = ((each.findtext("name", ""), each.findtext("value", "")) for each in found)
    return {name.strip(): text.strip() or text for name, text in pairs}


def site_settings(hadoop: Sequence[str]) -> dict[str, str]:
    """Return the settings in the site files that this `hadoop` command would read."""
    home, program = os.environ.get("HADOOP_HOME"), shutil.which(hadoop[0] if hadoop else "hadoop")
    folders = [
        dict(pairwise(hadoop)).get("--config"),
        os.environ.get("HADOOP_CONF_DIR"),
        home and f"{home}/etc/hadoop",
        program and f"{Path(program).resolve().parent.parent}/etc/hadoop",
        "/etc/hadoop/conf",
    ]
    folder = next((Path(name) for name in folders if name and os.path.isdir(name)), None)
    settings = {}
    for path in (folder / name for name in SITE_FILES) if folder else ():
        try:
            settings.update(read_settings(path))
        except (OSError, ElementTree.ParseError) as error:
            log.debug("Skipping %s: %s", path, error)
    return settings
