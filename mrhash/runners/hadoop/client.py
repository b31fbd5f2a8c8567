"""Submitting a job with the `hadoop` command, killing it, and fetching its logs from YARN."""

import logging
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from ...system import watcher
from ...system.hadoop_command import last_message, run_briefly, short_lived_variables
from ...system.processes import signal_group
from ...system.signals import deferred_endings
from ..cluster.outcome import LOG4J_PROPERTIES, JobOutcome

log = logging.getLogger(__name__)

# YARN gathers a job's logs only once its application master has gone, a few seconds after the job.
LOG_WAIT_SECONDS = 45
LOG_BYTES = 65536  # from the end of each log
YARN_CLASSES = {
    "application": ["org.apache.hadoop.yarn.client.cli.ApplicationCLI", "application"],
    "logs": ["org.apache.hadoop.yarn.client.cli.LogsCLI"],
}


class JobClient:
    def __init__(self, hadoop: list[str]) -> None:
        self.hadoop = hadoop

    def run_job(
        self,
        command: list[str],
        cwd: str | None,
        outcome: JobOutcome,
        stderr: BinaryIO,
        undo: list[str] | None,
        is_light: bool,
        scratch: str,
    ) -> int:
        """Run a job to its end, fill in `outcome`, and return the client's exit status.

        If the launcher is ended, the job is killed. `undo` is the command with which the watcher
        then removes its output. `is_light` says that little data will pass through this JVM.
        `scratch` is a folder for the client's settings.
        """
        started = time.monotonic()

        def lines() -> Iterator[str]:
            for line in process.stdout:
                was_submitted = outcome.job_id
                yield line
                if outcome.job_id and not was_submitted:
                    commands = filter(None, [self._kill_command(outcome), undo])
                    orders.enter_context(watcher.if_killed(*stop, *commands))

        with ExitStack() as orders, ExitStack() as starting:
            starting.enter_context(deferred_endings())  # until the client can be stopped
            process = _start_client(command, cwd, is_light, scratch)
            # A JVM that is only asked to end removes its temporary files.
            stop = [watcher.group_kill(process.pid, "TERM"), ["sleep", "1"]]
            stop += [watcher.group_kill(process.pid)]
            orders.enter_context(watcher.if_killed(*stop))
            orders.enter_context(process)
            try:
                starting.close()
                outcome.read(lines(), stderr)
                status: int = process.wait()
            except BaseException:
                signal_group(process, signal.SIGTERM)
                outcome.has_ended_badly, outcome.watches_nodes = True, False
                outcome.read(process.stdout, stderr)  # it may have been submitted just now
                self._kill(outcome)
                raise
            if status:
                signal_group(process, signal.SIGKILL)
            if not 0 <= status < 128:
                outcome.errors.insert(0, "Hadoop's client was killed")
                outcome.has_ended_badly = True
                self._kill(outcome)
        log.info("  Hadoop took %.1f s", time.monotonic() - started)
        return status

    def _kill_command(self, outcome: JobOutcome) -> list[str] | None:
        if not outcome.application_id:
            return None
        return [*self._yarn("application"), "-kill", outcome.application_id]

    def _kill(self, outcome: JobOutcome) -> None:
        if command := self._kill_command(outcome):
            log.info("Killing %s...", outcome.application_id)
            if (done := run_briefly(*command)).returncode:
                log.warning(
                    "Could not kill %s: %s", outcome.application_id, last_message(done.stderr)
                )

    def task_logs(self, application_id: str, names: str = "stderr,syslog") -> str:
        """Return the end of each container's logs, or nothing if YARN does not gather them."""
        deadline = time.monotonic() + LOG_WAIT_SECONDS
        while time.monotonic() < deadline:
            wanted = ("-log_files", names, "-size", f"-{LOG_BYTES}")
            done = run_briefly(*self._yarn("logs"), "-applicationId", application_id, *wanted)
            if "LogType:" in done.stdout and "_000002" in done.stdout:
                return done.stdout
            time.sleep(1)
        return ""

    def _yarn(self, command: str) -> list[str]:
        """Return how to run a `yarn` command. Without that script, `hadoop` starts its class."""
        if self._yarn_script:
            return [self._yarn_script, command]
        return [*self.hadoop, *YARN_CLASSES[command]]

    @cached_property
    def _yarn_script(self) -> str | None:
        """Find `yarn` beside `hadoop` or where Bigtop puts it. The PATH's may be another site's."""
        if len(self.hadoop) > 1:  # such as --config, which chooses the cluster
            return None
        given = Path(shutil.which(self.hadoop[0]) or self.hadoop[0])
        beside = [given.parent, given.resolve().parent]
        folders = [*beside, *(folder.parent.parent / "hadoop-yarn/bin" for folder in beside)]
        return shutil.which("yarn", path=os.pathsep.join(map(str, folders)))


def _start_client(command: list[str], cwd: str | None, is_light: bool, scratch: str) -> Any:
    """Start the JVM that submits a job, with a log that has the job's id and its counters."""
    properties = Path(scratch, "log4j.properties")
    properties.write_text(LOG4J_PROPERTIES)
    env = short_lived_variables() if is_light else dict(os.environ)
    env["HADOOP_ROOT_LOGGER"] = "INFO,console"  # for a site whose scripts replace the options
    ours = f"-Dlog4j.configuration={properties.as_uri()}"
    env["HADOOP_CLIENT_OPTS"] = f"{env.get('HADOOP_CLIENT_OPTS', '')} {ours}"
    return subprocess.Popen(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        preexec_fn=os.setpgrp,  # LocalJobRunner's tasks are then in a group with it
    )
