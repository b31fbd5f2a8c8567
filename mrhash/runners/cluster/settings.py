"""The Hadoop settings for a step on the hash engine. None replaces one that the user has made."""

import re
from typing import NamedTuple

from mrjob.compat import jobconf_from_dict

from ...io.partfile import COMMITTER_SETTING, STANDARD_COMMITTER, speculation_setting
from ...model.plan import Plan
from ...model.spec import COMBINED_SETTING, DEFAULT_MEMORY, MB
from ...plan import sizing
from ...system.jvm import JVM_BYTES
from .cluster import Cluster

ASSUMED_SLOTS = 16  # for the number of reducers, where the cluster does not say

# The client's defaults leave it asleep for up to five seconds after a job has ended. The
# application master's has it ask for containers, and hear of them, only once a second.
QUICK_CLIENT = {
    "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": "250",
    "mapreduce.client.completion.pollinterval": "100",
    "mapreduce.client.progressmonitor.pollinterval": "100",
}
SHUFFLE_FORMATS = {"stream.map.output": "rawbytes", "stream.reduce.input": "rawbytes"}
SHUFFLE = {
    **SHUFFLE_FORMATS,
    # A streaming reducer starts only after the whole shuffle, so an early one just takes a slot.
    "mapreduce.job.reduce.slowstart.completedmaps": "1.0",
    # Packs that were fetched into the heap stay there, since nothing else needs it.
    "mapreduce.reduce.input.buffer.percent": "0.7",
}
# Hadoop's 4 KB default makes a system call for every hundred lines. Much more would strain the
# heap, since a merge has a buffer for each of its files.
READ_BUFFER = {"io.file.buffer.size": str(256 << 10)}
# Every setting becomes a variable, and Linux starts no program that has one of over 128 KB.
SHORT_VARIABLES = {"stream.jobconf.truncate.limit": "100000"}
SORT_SETTING = "mapreduce.task.io.sort.mb"
SPLIT_SETTINGS = (
    "mapreduce.input.fileinputformat.split.minsize",
    "mapreduce.input.fileinputformat.split.maxsize",
    "mapreduce.job.maps",
)
READER_SETTINGS = (
    *SPLIT_SETTINGS,
    *("fs.local.block.size", "textinputformat.record.delimiter", "io.compression.codecs"),
    *("mapreduce.input.linerecordreader.line.maxlength", "mapreduce.input.pathFilter.class"),
    *("stream.map.input", "stream.map.input.ignoreKey", "stream.minRecWrittenToEnableSkip_"),
)
COMBINING_FORMAT = "org.apache.hadoop.mapred.lib.CombineTextInputFormat"
# Files share mappers if there are this many for each that the input's size calls for.
FILES_WORTH_SHARING = 3
MOST_FILES_PER_MAPPER = 5000  # it opens them one after another, each by a request


class StepSettings(NamedTuple):
    jobconf: dict[str, str]
    memory: dict[str, int]  # Python's bytes in a "mapper" and in a "reducer"


def for_step(
    plan: Plan,
    cluster: Cluster,
    users: dict[str, str],
    task_memory: int | None,
    input_bytes: int | None,
    takes_batches: bool,
) -> StepSettings:
    """Choose a step's settings. `users` are those that the user has made."""
    ours = {**QUICK_CLIENT, **READ_BUFFER, **SHORT_VARIABLES, **(SHUFFLE if plan.shuffles else {})}
    if plan.exact_input:
        ours["textinputformat.record.delimiter"] = "\n"  # so that a CR is not taken for one
    memory, slots = {}, {}
    for role, phase in (("mapper", "map"), ("reducer", "reduce")):
        if cluster.is_local_runner:  # every task shares the client's JVM, and nothing is enforced
            memory[role], container_mb = task_memory or DEFAULT_MEMORY, 0
        else:
            container = _share_container(phase, cluster, users, task_memory, ours)
            memory[role], container_mb = container.python * MB, container.total
            if plan.exact_output and (role == "reducer" or not plan.shuffles):
                memory[role] = max(memory[role] - JVM_BYTES, memory[role] // 2)
        slots[role] = cluster.slots(phase, container_mb)

    if input_bytes is not None:
        if not (plan.stock_splits or any(jobconf_from_dict(users, n) for n in SPLIT_SETTINGS)):
            sort_mb = int(jobconf_from_dict(users, SORT_SETTING) or sizing.DEFAULT_SORT_MB)
            ours.update(_splits(plan, input_bytes, slots["mapper"], takes_batches, sort_mb))
        if plan.model in ("fold", "join"):
            count = sizing.reducer_count(
                plan,
                input_bytes,
                slots["reducer"] or ASSUMED_SLOTS,
                sizing.SMALLEST_HADOOP_SPLIT,
                memory["reducer"],
            )
            ours["mapreduce.job.reduces"] = str(count)
    jobconf = {
        name: text
        for name, text in ours.items()
        if name.endswith("java.opts")
        or jobconf_from_dict(users, name) is None  # ours extend theirs
    }
    if plan.whole_files:
        jobconf[SPLIT_SETTINGS[0]] = str(1 << 62)
    return StepSettings(jobconf, memory)


def for_committer(plan: Plan, known: dict[str, str]) -> dict[str, str]:
    """Return the settings that get the parts which tasks write themselves into the output.

    `known` has the site's and the user's settings. A committer that they name is kept. The tasks
    then publish their own parts, which is safe only if one attempt runs at a time. Otherwise
    Hadoop's own committer is asked for by name, since a site may have a direct one that the
    launcher cannot see, as EMR does for S3.
    """
    if not plan.exact_output:
        return {}
    if known.get(COMMITTER_SETTING, STANDARD_COMMITTER) != STANDARD_COMMITTER:
        return {speculation_setting(is_map=not plan.shuffles): "false"}
    systems = ("EmrFileSystem", "NativeS3FileSystem")
    direct = {f"mapred.output.direct.{system}": "false" for system in systems}
    return {COMMITTER_SETTING: STANDARD_COMMITTER, **direct}


def changes_reading(users: dict[str, str]) -> bool:
    """Return whether the user's settings change how Hadoop cuts or reads the input."""
    return any(jobconf_from_dict(users, name) for name in READER_SETTINGS)


def for_small_files(input_bytes: int, files: int, ours: dict[str, str]) -> dict[str, str]:
    """Return the settings for `COMBINING_FORMAT`, or none if each file can have its own mapper.

    >>> list(for_small_files(1000, 50, {}).values()), for_small_files(50 * 10**8, 50, {})
    (['1001', 'true'], {})
    """
    by_size = int(
        ours.get("mapreduce.job.maps") or input_bytes // sizing.SMALLEST_HADOOP_SPLIT or 1
    )
    is_small = input_bytes < files * sizing.SMALLEST_HADOOP_SPLIT // FILES_WORTH_SHARING
    if files <= FILES_WORTH_SHARING * by_size or not is_small:
        return {}
    mappers = max(by_size, -(-files // MOST_FILES_PER_MAPPER))
    return {SPLIT_SETTINGS[1]: str(input_bytes // mappers + 1), COMBINED_SETTING: "true"}


def _splits(
    plan: Plan, input_bytes: int, slots: int | None, takes_batches: bool, sort_mb: int
) -> dict[str, str]:
    """Return the settings that size the splits, as max(minsize, min(input / maps, one block))."""
    smallest = sizing.SMALLEST_HADOOP_SPLIT
    if slots is None:
        return {SPLIT_SETTINGS[0]: str(smallest)} if takes_batches else {}
    # A mapper that takes one record at a time may be slow, so it is never left with idle slots.
    buffer_bytes = int(sort_mb * MB * sizing.SORT_BUFFER_SPILLS_AT)
    count = sizing.split_count(
        plan, input_bytes, slots, smallest if takes_batches else 1, buffer_bytes
    )
    settings = {SPLIT_SETTINGS[0]: str(input_bytes // count + 1)}
    return {**settings, "mapreduce.job.maps": str(count)} if takes_batches else settings


def _share_container(
    phase: str,
    cluster: Cluster,
    users: dict[str, str],
    task_memory: int | None,
    ours: dict[str, str],
) -> sizing.ContainerMemory:
    """Add the settings that make the JVM and Python both fit one container."""
    size_name, opts_name = f"mapreduce.{phase}.memory.mb", f"mapreduce.{phase}.java.opts"
    opts_names = (opts_name, "mapred.child.java.opts")
    users_opts = next(filter(None, (jobconf_from_dict(users, name) for name in opts_names)), "")
    site_opts = next(filter(None, map(cluster.settings.get, opts_names)), "")
    users_size = int(jobconf_from_dict(users, size_name) or 0)
    sort_mb = int(jobconf_from_dict(users, SORT_SETTING) or 0)

    container = sizing.ContainerMemory.share(
        total=users_size if users_size > 0 else cluster.number(size_name),
        heap=sizing.heap_mb(users_opts),
        python=task_memory and max(task_memory // MB, 1),
        least_heap=sort_mb and sort_mb + sizing.SMALLEST_HEAP_MB,
        is_fixed=users_size > 0,
    )
    other_opts = re.sub(r"-Xm[sx]\S+", "", users_opts or site_opts)
    ours[size_name] = str(container.total)
    if not sizing.heap_mb(users_opts):
        ours[opts_name] = f"{other_opts} -Xmx{container.heap}m".strip()
    if phase == "map":
        ours[SORT_SETTING] = str(min(sizing.DEFAULT_SORT_MB, container.heap // 3))
    return container
