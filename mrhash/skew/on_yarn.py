"""Splits a straggler on an unmodified Hadoop, by a job that the straggler submits itself.

The straggler stays the only source of its output, so Hadoop's own commit makes a retried or
speculative attempt harmless. It also carries on with its atoms until their results arrive, so a
job of pieces that is late, or fails, costs it nothing.
"""

import glob
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, groupby
from typing import BinaryIO
from urllib.parse import unquote_plus
from xml.etree import ElementTree

from ..engine import reporter
from ..engine.hooks import TaskProgress
from ..engine.ports import RecordPort
from ..model.spec import PIECE_VARIABLE, jobconf, straggler_variables
from ..packs.format import Pack
from ..system import jvm
from . import atoms, policy
from .job_state import YarnJobState
from .pace import PieceRunner
from .policy import RunningTask

OVERHEAD_SETTING, OVERHEAD_SECONDS = "mrhash.rebalance.overhead", 20
NAME_PREFIX = "mrhash: "
MOST_PIECES = 500  # each is an open file
PIECE_BYTES = 2 << 20  # held for each piece while their atoms and results are merged
# The settings that describe the straggler's own job, and so are not passed on.
OWN_SETTINGS = re.compile(
    r"mapreduce\.job\.(id|jar|dir|name|maps|reduces|submithost|tags|application\.|output\.)"
    r"|mapreduce\.job\.end-notification\."
    r"|mapreduce\.(input|output|partition)\.|mapreduce\.map\.output\.|stream\.|textinputformat\."
    r"|mapred\.(mapper|reducer|combiner|partitioner|map\.runner|input|output|lazy)\.|tmp(files|jars|archives)"
)
PIECE_SETTINGS = {
    "mapreduce.job.reduces": "0",
    "mapreduce.input.fileinputformat.split.minsize": str(1 << 62),
    "mapreduce.output.fileoutputformat.compress": "false",
    "mapreduce.map.maxattempts": "2",
    "mapreduce.map.speculative": "false",
    "mapreduce.client.completion.pollinterval": "500",
    "mapreduce.client.progressmonitor.pollinterval": "500",
    "stream.jobconf.truncate.limit": "100000",
}


class YarnPieceRunner(PieceRunner):
    """Runs a task's pieces as the mappers of a new Hadoop job."""

    def __init__(self, role: str, memory: int, stderr: BinaryIO, port: RecordPort) -> None:
        self._role, self._memory, self._stderr = role, memory, stderr
        self._phase = "map" if role == "mapper" else "reduce"
        self._overhead = float(jobconf(OVERHEAD_SETTING, str(OVERHEAD_SECONDS)))
        self.folder = os.getcwd()
        self.poll_seconds = self.window_seconds = self._overhead / 8
        self._port = port
        self._state = YarnJobState(jobconf("mapreduce.task.attempt.id", ""))
        self._started = self._asked_at = time.monotonic()
        self._seconds_left = 0.0
        self._process: subprocess.Popen[bytes] | None = None
        self._job_id: str | None = None
        self._is_over, self._has_results = False, threading.Event()

    def offer(self, estimate: RunningTask) -> list[float] | None:
        now = time.monotonic()
        may_be_long = (
            self._port.is_length_unknown or (estimate.seconds_left or 0) > 2 * self._overhead
        )
        # A job may have thousands of long tasks, so each asks less and less often.
        if not may_be_long or now - self._asked_at < min((now - self._started) / 10, 60):
            return None
        self._asked_at = now
        container_mb = int(jobconf(f"mapreduce.{self._phase}.memory.mb", "1024"))
        if not (slots := self._state.slots(container_mb)):
            return None
        self._port.note_progress(slots.own_progress)
        # Each task decides for itself, so those that cannot be compared leave room for each other.
        # One that has only just started is more likely to be short, so that is waited for.
        if any(age < self._overhead for age in slots.unknown_ages):
            return None
        idle = slots.idle // (1 + len(slots.unknown_ages))
        idle = min(idle, MOST_PIECES, jvm.room_beside(self._memory) // PIECE_BYTES)
        decision = policy.choose([estimate, *slots.others], idle, slots.waiting, self._overhead)
        if not decision or decision.name is not None or len(decision.shares) < 3:
            return None
        self._seconds_left = estimate.seconds_left or 0
        return decision.shares[1:]

    def refuse(self, reason: str) -> None:
        reporter.count(self._stderr, "stragglers left whole")
        print(f"mrhash: this task stays whole, because {reason}", file=sys.stderr)

    def share_out(
        self, frames: Iterator[Pack], shares: list[float], left: TaskProgress
    ) -> Iterator[Pack]:
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            own, first_dealt, later = self._keep_lead(frames, left, scratch)
            os.mkdir(f"{scratch}/in")
            paths = [f"{scratch}/in/{number:05d}" for number in range(len(shares))]
            dealt = atoms.deal(later, paths, shares, as_lines=True)
            thread = threading.Thread(target=self._run_pieces, args=(scratch, len(dealt)))
            thread.start()
            try:
                for number, atom in groupby(
                    atoms.merged([own, *dealt], as_lines=True), atoms.number_of
                ):
                    if self._has_results.is_set() and number >= first_dealt:
                        results = atoms.merged(
                            glob.glob(f"{glob.escape(scratch)}/out/part-*"), as_lines=True
                        )
                        yield from (pack for pack in results if pack.sequence >= number)
                        reporter.count(self._stderr, "pieces", len(dealt))
                        return
                    yield from atom
            finally:
                self._end_pieces(thread)

    def _keep_lead(
        self, frames: Iterator[Pack], left: TaskProgress, scratch: str
    ) -> tuple[str, int, Iterator[Pack]]:
        """Set aside the atoms that this task will finish before any piece starts.

        Return their file, the number of the next atom, and the frames from there on.
        """
        lead_bytes, number = left.left * self._overhead / (self._seconds_left or 1e9), -1
        with open(f"{scratch}/own", "wb") as file:
            for pack in frames:
                if lead_bytes <= 0 and pack.sequence != number:
                    return file.name, pack.sequence, chain([pack], frames)
                atoms.write(file, pack, as_lines=True)
                number = pack.sequence
                lead_bytes -= (
                    len(atoms.text_of(pack)) if self._role == "mapper" else pack.rows.nbytes
                )
        return file.name, number + 1, iter(())

    def _run_pieces(self, scratch: str, count: int) -> None:
        """Run the pieces' job. Its files go in the private staging folder, which Hadoop removes."""
        attempt = jobconf("mapreduce.task.attempt.id", "")
        remote = f"{jobconf('mapreduce.job.dir', '')}/mrhash-{attempt}"
        number, seconds = jobconf("mapreduce.task.partition", "0"), time.monotonic() - self._started
        news = f"{self._role} {number} was split into {count} pieces after {seconds:.0f} s"
        variables = [
            *jobconf("stream.addenvironment", "").split(),
            f"{PIECE_VARIABLE}={straggler_variables()}",
        ]
        submit = ["-conf", self._write_settings(scratch, NAME_PREFIX + news)]
        submit += ["-input", f"{remote}/[0-9]*", "-output", f"{remote}/out"]
        submit += ["-mapper", unquote_plus(jobconf(f"stream.{self._phase}.streamprocessor", ""))]
        submit += [arg for variable in variables for arg in ("-cmdenv", variable)]
        commands = [
            jvm.fs_shell("-put", f"file://{scratch}/in", remote),
            ["org.apache.hadoop.streaming.HadoopStreaming", *submit],
            jvm.fs_shell("-get", f"{remote}/out", f"file://{scratch}/out"),
        ]
        reporter.say(self._stderr, f"reporter:status:{news}\n")
        if count and all(map(self._succeeds, commands)):
            self._has_results.set()

    def _write_settings(self, scratch: str, name: str) -> str:
        tree = ElementTree.parse("job.xml")
        root = tree.getroot()
        for setting in list(root):
            if OWN_SETTINGS.match(setting.findtext("name", "")):
                root.remove(setting)
        tags = filter(None, [jobconf("mapreduce.job.tags", ""), jobconf("mapreduce.job.id", "")])
        own = {**PIECE_SETTINGS, "mapreduce.job.name": name, "mapreduce.job.tags": ",".join(tags)}
        for part in ("memory.mb", "java.opts", "env"):
            if text := jobconf(f"mapreduce.{self._phase}.{part}", ""):
                own[f"mapreduce.map.{part}"] = text
        for pair in own.items():
            setting = ElementTree.SubElement(root, "property")
            for tag, text in zip(("name", "value"), pair):
                ElementTree.SubElement(setting, tag).text = text
        tree.write(f"{scratch}/pieces.xml")
        return f"{scratch}/pieces.xml"

    def _succeeds(self, arguments: list[str]) -> bool:
        said = b""
        with (
            suppress(OSError),
            jvm.start(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process,
        ):
            self._process = process
            for line in process.stdout or ():
                said = (said + line)[-2000:]
                if submitted := re.search(
                    rb"Submitt(?:ed application application|ing tokens for job: job)_(\S+)", line
                ):
                    self._job_id = f"job_{submitted[1].decode()}"
                if self._is_over:
                    process.kill()
            if not process.wait():
                self._job_id = None
                return not self._is_over
        if not self._is_over:
            reason = said.decode(errors="replace")
            print(f"mrhash: its pieces failed, so it does it all:\n{reason}", file=sys.stderr)
        return False

    def _end_pieces(self, thread: threading.Thread) -> None:
        self._is_over = True
        while thread.is_alive():
            if self._process:
                self._process.kill()
            thread.join(0.1)
        if self._job_id:
            kill = ["org.apache.hadoop.mapred.JobClient", "-conf", "job.xml", "-kill", self._job_id]
            jvm.start(kill, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).wait()
