"""Laying out local files for Hadoop, as links under names that it can take."""

import os
import re
import uuid

from mrjob.parse import is_uri

from ...errors import FileError
from ...io import compression, local_files
from ...io.hadoop_fs import check_stream
from ...io.listing import FRAMED_SUFFIXES

# Hadoop reads a shipped file's path as a list, a URI, a glob and a word of shell code in turn.
UNUSABLE = re.compile(r"""[\x00-\x20,:#%"'`$\\*?\[\]{}<>^|]""")


def link(source: str, path: str) -> None:
    """Make a symbolic link to a file, and any folders that the link needs."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if os.path.isfile(source):
        os.symlink(os.path.realpath(source), path)
    else:
        raise FileError(f"{source} is not a file")


def check_whole(path: str) -> None:
    """Raise if Hadoop would misread a local file, or silently skip a damaged part of it."""
    compression.refuse_for_hadoop([path])
    if path.endswith((".bz2", *FRAMED_SUFFIXES)):
        with open(path, "rb") as file:
            if path.endswith(".lz4") and file.peek().startswith(compression.LZ4_FRAME_START):
                raise FileError(f"Hadoop cannot read the `lz4` command's format: unpack {path}")
            check_stream(file, path)


def stage_inputs(paths: list[str], folder: str) -> list[str]:
    """Link every input into one folder, so that one JVM can upload it.

    Each goes in a subfolder, numbered by its place in the list that this returns. A file keeps its
    name and the folders below the path given, since mappers may look at those.
    """
    matches = [match for path in paths for match in local_files.matches(path)]
    os.makedirs(folder)
    for number, match in enumerate(matches):
        parent = os.path.dirname(os.path.abspath(match))
        for source in local_files.expand(match, tidy=True):
            if compression.is_compressed(source) and not local_files.size(source):
                continue  # Hadoop's codecs fail on a file of no bytes
            # Hadoop cannot open a name with a colon, and would skip one that looks hidden.
            name = re.sub(r"^[._]", "-", os.path.relpath(source, parent)).replace(":", "-")
            link(source, os.path.join(folder, str(number), name))
    return [match.rstrip("/") for match in matches]


def file_uri(path: str | None) -> str | None:
    """Return the URI for a plain path on this machine. A URI or None is returned as it is."""
    return path if not path or is_uri(path) else f"file://{os.path.realpath(path)}"


def as_one_input(uri: str) -> str:
    r"""Escape the commas in a path, which would otherwise separate the paths of an `-input`.

    >>> print(as_one_input("hdfs:///a,b/{c,d}"))
    hdfs:///a{\,}b/{c,d}
    """
    return re.sub(r"\\.|\{.*\}|,", lambda found: r"{\,}" if found[0] == "," else found[0], uri)


def plain_name(name: str) -> str:
    """Return a name that `-files` can take. Different names give different results.

    >>> plain_name("job.py"), plain_name("my job.py")
    ('job.py', 'mrhash-my=20job.py')
    """
    plain = UNUSABLE.sub(lambda found: f"={ord(found[0]):02x}", name)
    return name if plain == name else f"mrhash-{plain}"


def plain_way_to(folder: str) -> str | None:
    """Make a link to a folder whose path Hadoop cannot take. Return None if it can take it."""
    if not UNUSABLE.search(folder):
        return None
    os.makedirs(folder, exist_ok=True)
    os.symlink(folder, link := f"/tmp/mrhash-{uuid.uuid4().hex}")
    return link
