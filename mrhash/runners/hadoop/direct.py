"""Having the mappers read their own input, where Hadoop runs them on this machine.

Most of a streaming JVM's time goes on passing each line to the mapper. Here it is given one tiny
file for each mapper instead, and the mapper finds its real splits in its task's spec.
"""

from pathlib import Path

from ...io import local_files
from ...model.spec import MB, Plan, Split
from ..cluster.cluster import Cluster
from ..cluster.settings import SPLIT_SETTINGS, changes_reading

# Below this there is little to gain, and Hadoop's input counters keep their usual meaning.
LEAST_BYTES_SETTING, LEAST_BYTES = "mrhash.direct.input.minsize", 16 * MB
# Hadoop has a codec for each of these, and can cut some of them.
PACKED_SUFFIXES = (".gz", ".bz2", ".deflate", ".snappy", ".lz4", ".zst", ".lzo", ".lzo_deflate")


def choose_splits(
    paths: list[str], plan: Plan, users: dict[str, str], ours: dict[str, str], may_share: bool
) -> list[list[Split]] | None:
    """None if Hadoop should read these files. `may_share` lets small files share a mapper."""
    total = sum(map(local_files.size, paths))
    is_packed = any(path.endswith(PACKED_SUFFIXES) for path in paths)
    if not paths or is_packed or total < int(users.get(LEAST_BYTES_SETTING, LEAST_BYTES)):
        return None
    if plan.stock_splits and changes_reading(Cluster({}).settings):  # the site has its own splits
        return None
    if may_share:
        return local_files.even_splits(
            paths, int(ours.get("mapreduce.job.maps", 1)), plan.whole_files
        )
    return local_files.hadoop_splits(
        paths, max(int(ours.get(SPLIT_SETTINGS[0], 0)), local_files.HADOOP_BLOCK_BYTES)
    )


def write_stand_ins(folder: str, mappers: int) -> None:
    """Which of them a mapper gets does not matter: it goes by its own number."""
    for number in range(mappers):
        Path(folder, str(number)).touch()
