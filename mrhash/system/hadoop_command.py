"""Running one of Hadoop's short commands, and finding its message among the JVM's own."""

import logging
import os
import re
import subprocess

log = logging.getLogger(__name__)

# A JVM that lives for a second starts a third sooner without its optimising compiler.
SHORT_LIVED_OPTS = "-XX:TieredStopAtLevel=1"
# A site may impose its own layout on Hadoop's log. Most have a time, a level and the logger.
LOG_LINE = re.compile(
    r"\[?[\d/-]+[ T][\d:,.]+Z?\]? +(?:\[[^\]]*\] +)?\[?(TRACE|DEBUG|INFO|WARN|ERROR|FATAL)\]? "
    r".*?(?:: | - )(.*)"
)
# These are what a JVM, or its logging, says about its own set-up.
JVM_WARNING = re.compile(
    r"(NOTE: )?Picked up \w*JAVA\w*OPTIONS|(OpenJDK|Java HotSpot).* VM warning|SLF4J|log4j:"
    r"|\[[\d.,]+s\]\[warning *\]|WARNING: .*(sun\.misc\.Unsafe|java\.lang\.|org\.apache\."
    r"|[Rr]estricted method|native-access|[Ii]llegal (reflective )?access|terminally deprecated"
    r"|Security ?Manager|reporting this to the maintainers|time zone ID|HADOOP_\w+|YARN_\w+)"
)


def short_lived_variables() -> dict[str, str]:
    """Return the environment variables for a client whose JVM does little work."""
    opts = f"{SHORT_LIVED_OPTS} {os.environ.get('HADOOP_CLIENT_OPTS', '')}"
    return {**os.environ, "HADOOP_CLIENT_OPTS": opts}


def run_briefly(*command: str) -> subprocess.CompletedProcess[str]:
    """Run a command that does little work, and capture what it prints."""
    log.debug("> %s", " ".join(command))
    return subprocess.run(
        command,
        env=short_lived_variables(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )


def last_message(text: str) -> str:
    """Return the last thing that a command said, apart from stack frames and warnings."""
    for line in reversed(text.splitlines()):
        is_chatter = (record := LOG_LINE.match(line)) and record[1] not in ("ERROR", "FATAL")
        if line[:1].strip() and not (
            is_chatter or line.startswith("WARNING: ") or JVM_WARNING.match(line)
        ):
            return line
    return "no message"
