"""`mrhash compare`, which runs a command the stock way and ours and says how they compare."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from ..errors import MRHashError
from ..model.record import FIGURES, SIDE_VARIABLE, ComparisonSide, RunRecord
from ..report import page
from ..system import locales, watcher
from ..system.signals import deferred_endings, ending_by_exit
from . import outputs

DIFFERENT, FAILED = 1, 2  # exit statuses, as for `diff`
VERDICTS = {
    "identical": "The outputs are identical.",
    "reordered": "The outputs have the same lines, in another order.",
    "close": "The outputs are the same, apart from the rounding of floats.",
    "different": "The outputs differ: {:,} lines are only stock's, and {:,} only mrhash's.",
}
CAUSES = {
    "value order": "The job's answer depends on the order of each key's values, which Hadoop does "
    "not fix either. Sort the values, or make that order part of the key.",
    "chance": "The job's answer changes from one run to the next, whatever runs it.",
    None: "The order of each key's values is not the cause. A mapper or a combiner that keeps "
    "state between records may see other splits. If there is none, this is a fault in mrhash.",
}


def main(args: list[str], commands: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="mrhash compare",
        usage=f"%(prog)s [--json] [--report FILE.html] {{{','.join(commands)}}} ARGUMENTS...",
        description="Runs a command the stock way and on mrhash, and compares their outputs and "
        "times. Nothing is written to its own output folder. Exits with 1 if the outputs differ, "
        "and with 2 if either side fails.",
        allow_abbrev=False,
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.add_argument("--report", metavar="FILE.html", help="write them as a page too")
    options, command = parser.parse_known_args(args)
    if not command or command[0] not in commands:
        parser.error(f"name one of these commands: {', '.join(commands)}")
    try:
        if options.report:
            page.check_destination(options.report)
        scratch = watcher.temporary(tempfile.TemporaryDirectory(prefix="mrhash-compare-"))
        with ending_by_exit(), scratch as folder:
            sys.exit(Comparison(command, folder, options).run_and_tidy())
    except MRHashError as error:
        print(f"mrhash compare: {error}", file=sys.stderr)
        sys.exit(FAILED)
    except KeyboardInterrupt:
        sys.exit(130)


class Comparison:
    def __init__(self, command: list[str], folder: str, options: argparse.Namespace) -> None:
        self._command, self._folder, self._options = command, folder, options

    def run_and_tidy(self) -> int:
        ending = "end after failure"
        try:
            status, ending = self._run(), "end"
            return status
        finally:
            if (side := ComparisonSide(ending, self._folder)).lease_path.exists():
                with deferred_endings():
                    self._start(side, subprocess.DEVNULL, start_new_session=True).wait()

    def _start(self, side: ComparisonSide, stdout: Any, **kwargs: Any) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "mrhash", *self._command]
        env = {**os.environ, SIDE_VARIABLE: json.dumps(side)}
        locales.restore(env)
        return subprocess.Popen(command, stdout=stdout, env=env, close_fds=False, **kwargs)

    def _run(self) -> int:
        """Run both sides, print how they compare, and return the exit status.

        mrhash goes first, so that any cold cache counts against it.
        """
        ours, stock = self._run_side("mrhash", "ours"), self._run_side("stock", "stock")
        outcome = outputs.compare(self._output("stock"), self._output("ours"))
        is_same = outcome.kind != "different"
        cause = None if is_same else self._find_cause()

        verdict = [VERDICTS[outcome.kind].format(*outcome.only_counts)]
        verdict += [] if is_same else [CAUSES[cause]]
        only = dict(zip(("stock", "mrhash"), outcome.only_first))
        differences = [f"only {side + ':':7} {line}" for side in only for line in only[side]]
        rows = _rows(stock, ours)
        if self._options.report:
            section = page.comparison_section(rows, is_same, verdict, differences)
            page.write(self._options.report, ours, section)
        if self._options.json:
            found = {"same": is_same, "outputs": outcome.kind, "depends_on": cause}
            sides = {
                side: {**run.figures(), "only_lines": count, "first_only_lines": only[side]}
                for side, run, count in zip(only, (stock, ours), outcome.only_counts)
            }
            print(json.dumps({**found, "speedup": stock.seconds / ours.seconds, **sides}, indent=2))
        else:
            print(_aligned(rows), "", *verdict, *differences, sep="\n")
        return 0 if is_same else DIFFERENT

    def _output(self, name: str) -> Path:
        return Path(self._folder, f"{name}.out")

    def _run_side(self, name: str, output: str) -> RunRecord:
        side = ComparisonSide(
            name, self._folder, wants_tasks=bool(self._options.report) and output == "ours"
        )
        started = time.monotonic()
        with open(self._output(output), "wb") as stdout:
            process = self._start(side, stdout)
            try:
                with watcher.if_killed(["kill", str(process.pid)]):
                    process.wait()
            except SystemExit:  # a Ctrl-C reaches the job by itself
                process.terminate()
                raise
            finally:
                process.wait()
        seconds = time.monotonic() - started
        if process.returncode or not side.record_path.exists():
            raise MRHashError(
                f"the {name} side " + ("failed" if process.returncode else "ran no job")
            )
        run = RunRecord.load(side.record_path)
        run.seconds = seconds - run.reporting_seconds
        return run

    def _find_cause(self) -> str | None:
        print("The outputs differ. Running it again to see why...", file=sys.stderr)
        for name, cause in (("mrhash", "chance"), ("reversed", "value order")):
            try:
                self._run_side(name, "again")
            except MRHashError:
                return cause
            if outputs.compare(self._output("ours"), self._output("again")).kind == "different":
                return cause
        return None


def _rows(stock: RunRecord, ours: RunRecord) -> list[list[str]]:
    rows = [["", "stock", "mrhash", "ratio"]]
    for name, label in {"seconds": "wall seconds", **FIGURES}.items():
        theirs, mine = stock.figures()[name], ours.figures()[name]
        ratio = _times(theirs / mine) if theirs and mine else ""
        if theirs is not None or mine is not None:
            rows.append([label, page.figure(theirs), page.figure(mine), ratio])
    return rows


def _times(ratio: float) -> str:
    return f"{ratio:,.1f}x" if ratio >= 1 else f"{ratio:.2g}x"


def _aligned(rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows))
    lines = ([label.ljust(first), *map(str.rjust, cells, widths)] for label, *cells in rows)
    return "\n".join("  ".join(line).rstrip() for line in lines)
