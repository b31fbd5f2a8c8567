"""Our ways of reading and unpacking files, in place of those in mrjob's local runners."""

from collections.abc import Iterator
from contextlib import contextmanager

import mrjob.sim

from ...io import archives
from ...io.reading import is_compressed, read_split
from ...model.split import Split

REPLACEMENTS = {
    # mrjob knows only gzip and bzip2, stops after the first member, and misses truncation.
    "is_compressed": is_compressed,
    "decompress": lambda _file, path: read_split(Split(path)),
    # mrjob refuses an absolute link in an archive, and changes the mode of what a link points to.
    "unarchive": archives.unpack,
    "_chmod_u_rx": archives.make_runnable,
}


@contextmanager
def replaced() -> Iterator[None]:
    """Have mrjob use our functions while a job runs."""
    stock = {name: getattr(mrjob.sim, name) for name in REPLACEMENTS}
    vars(mrjob.sim).update(REPLACEMENTS)
    try:
        yield
    finally:
        vars(mrjob.sim).update(stock)
