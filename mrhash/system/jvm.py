"""Running one of Hadoop's own programs from inside a task, on the task's class path."""

import os
import subprocess
from pathlib import Path
from typing import Any

from ..model.spec import MB, jobconf

JVM_BYTES = 192 * MB
SMALL_AND_QUICK = ["-Xmx96m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


def fs_shell(*arguments: str) -> list[str]:
    """With the job's own settings, since the site's files need not be on the class path."""
    settings = ["-conf", "job.xml"] if os.path.exists("job.xml") else []
    return ["org.apache.hadoop.fs.FsShell", *settings, *arguments]


def start(arguments: list[str], **kwargs: Any) -> subprocess.Popen[bytes]:
    env = dict(os.environ)
    if jobconf("hadoop.security.authentication", "simple") == "simple":
        # The container belongs to YARN's own user, and only the task's JVM knows better.
        env["HADOOP_USER_NAME"] = jobconf("mapreduce.job.user.name", env.get("USER", ""))
        env.pop("HADOOP_TOKEN_FILE_LOCATION", None)
    java = os.path.join(env["JAVA_HOME"], "bin/java") if env.get("JAVA_HOME") else "java"
    kwargs.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.Popen([java, *SMALL_AND_QUICK, *arguments], env=env, **kwargs)


def room_beside(memory: int) -> int:
    """The bytes of a task's memory that this process and one JVM would leave."""
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return max(memory - pages * os.sysconf("SC_PAGE_SIZE") - JVM_BYTES, 0)
