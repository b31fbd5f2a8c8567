"""Running one of Hadoop's own programs from inside a task, on the task's class path."""

import os
import subprocess
from pathlib import Path
from typing import Any

JVM_BYTES = 192 << 20
SMALL_AND_QUICK = ["-Xmx96m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


def fs_shell(*arguments: str) -> list[str]:
    """Return the arguments for `start` that run `hadoop fs`.

    They name the job's own settings, since the site's files need not be on the class path.
    """
    settings = ["-conf", "job.xml"] if os.path.exists("job.xml") else []
    return ["org.apache.hadoop.fs.FsShell", *settings, *arguments]


def start(arguments: list[str], **kwargs: Any) -> subprocess.Popen[bytes]:
    """Start a small JVM as the job's user. The keywords go to `Popen`."""
    env = dict(os.environ)  # Hadoop Streaming puts the job's settings there
    if env.get("hadoop_security_authentication", "simple") == "simple":
        # The container runs as YARN's own user, so a new JVM must be told whose job this is.
        env["HADOOP_USER_NAME"] = env.get("mapreduce_job_user_name", env.get("USER", ""))
        env.pop("HADOOP_TOKEN_FILE_LOCATION", None)
    java = os.path.join(env["JAVA_HOME"], "bin/java") if env.get("JAVA_HOME") else "java"
    kwargs.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.Popen([java, *SMALL_AND_QUICK, *arguments], env=env, **kwargs)


def room_beside(memory: int) -> int:
    """Return the bytes of a task's memory that this process and one JVM would leave."""
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return max(memory - pages * os.sysconf("SC_PAGE_SIZE") - JVM_BYTES, 0)
