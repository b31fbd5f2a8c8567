"""Prints `node<TAB>rank` by PageRank. The job runs itself again and again, a phase at a time."""

import argparse
import logging
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from mrjob.protocol import BytesProtocol

from mrhash import InputSplit, MRJob, MRStep, inputs
from mrhash.errors import FileError, MRHashError
from streaming_jobs import edges, graph

log = logging.getLogger("mrhash.pagerank")

# A partition's names and ranks are held together, so its text is this share of a task's memory.
PARTITION_SHARE = 1 / 12
SMALLEST_PARTITION_BYTES = 4 << 20
MOST_PARTITIONS = 50_000
WHOLE_GRAPH_SHARE = 0.4  # of a task's memory, for the packed graph as text
PROGRESS = "Iteration %d: the ranks moved by %.3g"
CHANGE_UNIT = 1e-18  # counters are 64-bit integers, and the ranks can move by 2 in all
NOTE = b"~"  # starts the value of a record that holds a result, and sorts after graph.py's tags


def fraction(text: str) -> float:
    if not 0 <= float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not at least 0 and less than 1")
    return float(text)


def partition_count(text: str) -> int:
    if not 0 <= int(text) <= MOST_PARTITIONS:
        raise argparse.ArgumentTypeError(f"{text} is not a number from 1 to {MOST_PARTITIONS}")
    return int(text)


class PageRank(MRJob):
    INPUT_PROTOCOL = INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = BytesProtocol
    SORT_VALUES = True
    DEFAULT_RUNNER = "local"
    WRITES_NOTES = True  # false in a subclass whose phases give their results only as counters

    def configure_args(self) -> None:
        super().configure_args()
        add = self.add_passthru_arg
        add("--damping", type=fraction, default=0.85, help="default: 0.85")
        add(
            "--tolerance",
            type=fraction,
            default=1e-10,
            metavar="T",
            help="stop when the ranks move by less than this in all (default: 1e-10)",
        )
        add("--iterations", type=int, default=1000, metavar="MAX", help="default: 1000")
        add("--phase", help=argparse.SUPPRESS)
        add(
            "--partitions",
            type=partition_count,
            help="keep the graph in this many, even if one task could hold it",
        )

    def phase_args(self, phase: str, paths: list[str], counted: dict[str, int]) -> list[str]:
        """Return any more arguments for the next phase, given the last phase's counters."""
        return []

    def make_runner(self) -> Any:
        return super().make_runner() if self.options.phase else PhaseRunner(self)

    def jobconf(self) -> dict[str, Any]:
        return {"mapreduce.job.reduces": self.options.partitions}

    def steps(self) -> list[MRStep]:
        if self.options.phase == "pack":
            first = MRStep(mapper_split=self.route_edges, reducer=self.number_targets)
            return [first, MRStep(reducer=self.number_sources)]
        if self.options.phase == "notes":
            return [MRStep(mapper=self.keep_notes)]
        if self.options.phase == "finish":
            one = {"mapreduce.job.reduces": 1}
            return [MRStep(reducer=self.gather, reducer_final=self.finish, jobconf=one)]
        return [
            MRStep(reducer=self.iterate if self.options.phase == "iterate" else self.print_ranks)
        ]

    def route_edges(self, split: InputSplit, blocks: Iterator[bytes]) -> Iterator[Any]:
        for key, value in graph.route_edges(
            edges.read_edges(split, blocks), self.options.partitions
        ):
            yield [key], [value]

    def number_targets(self, key: bytes, values: Iterator[bytes]) -> Iterator[graph.Message]:
        return graph.number_targets(int(key), graph.Inbox(values), self.options.partitions)

    def number_sources(self, key: bytes, values: Iterator[bytes]) -> Iterator[graph.Message]:
        size = 0
        for message in graph.number_sources(int(key), graph.Inbox(values), self.options.partitions):
            size += len(message[1])
            yield message
        yield self.note(key, "packed bytes", size)

    def iterate(self, key: bytes, values: Iterator[bytes]) -> Iterator[graph.Message]:
        partitions, damping = self.options.partitions, self.options.damping
        changes: list[float] = []
        yield from graph.iterate(int(key), graph.Inbox(values), partitions, damping, changes.append)
        yield self.note(key, "change", round(sum(changes) / CHANGE_UNIT))

    def note(self, key: bytes, name: str, amount: int) -> graph.Message:
        """Count a result, and return a record of it for when the counters cannot be read."""
        self.increment_counter("pagerank", name, amount)
        return key, NOTE + f"{name}={amount}".encode()

    def keep_notes(self, _key: bytes, value: bytes) -> Iterator[tuple[bytes, bytes]]:
        if value.startswith(NOTE):
            name, _, amount = value.removeprefix(NOTE).partition(b"=")
            yield name, amount

    @cached_property
    def whole_graph(self) -> graph.WholeGraph:
        return graph.WholeGraph()

    def gather(self, key: bytes, values: Iterator[bytes]) -> None:
        self.whole_graph.add(int(key), graph.Inbox(values))

    def finish(self) -> Iterator[tuple[bytes, bytes]]:
        change = 2.0
        for iteration in range(1, self.options.iterations + 1):
            change = self.whole_graph.iterate(self.options.damping)
            self.increment_counter("pagerank", "iterations")
            self.set_status(PROGRESS % (iteration, change))
            if change < self.options.tolerance:
                break
        self.increment_counter("pagerank", "change", round(change / CHANGE_UNIT))
        return self.whole_graph.ranks_by_name()

    def print_ranks(self, _key: bytes, values: Iterator[bytes]) -> Iterator[tuple[bytes, bytes]]:
        return graph.ranks_by_name(graph.Inbox(values))


class PhaseRunner(ExitStack):
    """Runs all of PageRank's phases, and looks like one runner to mrjob.

    Each phase has a real runner, which is closed once the next phase has run.
    """

    def __init__(self, job: PageRank) -> None:
        super().__init__()
        self._job = job
        self._runner: Any = None
        self._counters: list[Any] = []
        self._unread: MRHashError | None = None  # why some phase's counters are missing
        self._results: dict[str, int] = {}  # of the latest phase
        self.enter_context(job.sharing_a_cluster())
        self.callback(lambda: self._runner and self._runner.cleanup())

    def run(self) -> None:
        options, found = self._job.options, inputs.Inputs(self._job)
        files = [file for path in options.args or ["-"] for file in found.files(path)]
        text_bytes = sum(file.text_bytes for file in files)
        partitions = options.partitions or _partitions(text_bytes, found.task_memory())
        if not files:
            raise FileError(f"there are no files in {', '.join(options.args)}")
        if options.output_dir and found.holds_files(options.output_dir):
            raise FileError(f"the output {options.output_dir} already exists")

        self._run_phase("pack", partitions, found.shortened([file.path for file in files]))
        room = 0 if options.partitions else found.task_memory() * WHOLE_GRAPH_SHARE
        if 0 < self._results.get("packed bytes", 0) < room:
            self._run_phase("finish", partitions, [self.get_output_dir()], options.output_dir)
            if "iterations" not in self._results and self._unread:
                log.warning("The ranks are final, but no counter says how far they last moved")
                return
            change = self._change()
            log.info(PROGRESS, self._results.get("iterations", 0), change)
        else:
            change = self._iterate(partitions)
            self._run_phase("print", partitions, [self.get_output_dir()], options.output_dir)
        if change >= options.tolerance:
            log.warning("Stopped after %d iterations, short of --tolerance", options.iterations)

    def _iterate(self, partitions: int) -> float:
        options, change = self._job.options, 2.0
        for iteration in range(1, options.iterations + 1):
            with _only_warnings(not options.verbose):
                self._run_phase("iterate", partitions, [self.get_output_dir()])
            log.info(PROGRESS, iteration, change := self._change())
            if change < options.tolerance:
                break
        return change

    def _change(self) -> float:
        return self._results.get("change", 0) * CHANGE_UNIT

    def _run_phase(
        self, phase: str, partitions: int, paths: list[str], output_dir: str | None = None
    ) -> None:
        runner = self._make_runner(phase, partitions, paths, output_dir)
        previous, self._runner = self._runner, runner
        try:
            self._runner.run()
        finally:
            if previous:
                previous.cleanup()
        try:
            self._counters += self._runner.counters()
            self._results = self._counters[-1].get("pagerank", {})
        except MRHashError as error:
            self._unread, self._results = error, {}
            if phase in ("pack", "iterate") and not self._job.WRITES_NOTES:
                raise
        if phase in ("pack", "iterate") and self._job.WRITES_NOTES and not self._results:
            self._results = self._read_notes(partitions)

    def _read_notes(self, partitions: int) -> dict[str, int]:
        """Return the latest phase's results from its output, at the cost of a map-only step."""
        results: Counter[str] = Counter()
        with self._make_runner("notes", partitions, [self.get_output_dir()]) as runner:
            runner.run()
            for line in b"".join(runner.cat_output()).decode().splitlines():
                name, amount = line.split("\t")
                results[name] += int(amount)
        return results

    def _make_runner(
        self, phase: str, partitions: int, paths: list[str], output_dir: str | None = None
    ) -> Any:
        args = [f"--phase={phase}", f"--partitions={partitions}"]
        job = self._job.with_more_args(*args, *self._job.phase_args(phase, paths, self._results))
        job.options.args, job.options.output_dir = paths, output_dir
        job.options.step_output_dir = None
        return job.make_runner()

    def cat_output(self) -> Iterator[bytes]:
        return self._runner.cat_output()

    def get_output_dir(self) -> str:
        return self._runner.get_output_dir()

    def counters(self) -> list[Any]:
        if self._unread:
            raise self._unread
        return self._counters

    cleanup = ExitStack.close


def _partitions(text_bytes: int, memory: int) -> int:
    """Return how many partitions to keep the graph in.

    It aims for a multiple of this machine's cores, which is a fair guess for a cluster too.
    """
    cores = os.cpu_count() or 1
    wanted = -(-text_bytes // max(int(memory * PARTITION_SHARE) * cores, 1)) * cores
    return max(1, min(wanted, text_bytes // SMALLEST_PARTITION_BYTES, MOST_PARTITIONS))


@contextmanager
def _only_warnings(is_wanted: bool) -> Iterator[None]:
    """Log only warnings and errors in this block, so that an iteration prints one line."""
    previous = logging.root.manager.disable
    logging.disable(max(previous, logging.INFO) if is_wanted else previous)
    try:
        yield
    finally:
        logging.disable(previous)


if __name__ == "__main__":
    PageRank.run()
