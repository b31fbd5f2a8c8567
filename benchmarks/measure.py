"""Timing whole commands against each other, and checking that they agree."""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

# Unbuffered output halves the speed of stock scripts, and the other two slow every start.
UNFAIR_VARIABLES = ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "OPENBLAS_CORETYPE")
# A command this quick is repeated, and its median is reported.
REPEAT_BELOW_SECONDS = 15

type Digest = Callable[[Iterable[bytes]], str]


def exact(lines: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for line in lines:
        digest.update(line)
    return digest.hexdigest()


def in_any_order(lines: Iterable[bytes]) -> str:
    """Return a digest that ignores the lines' order. It is valid only within one process."""
    return str(sum(map(hash, lines)))


@dataclass
class Contender:
    name: str
    # `{out}` stands for an output folder. Without it, the output is what the command prints.
    command: list[str]
    clean: Callable[[bytes], bytes] = bytes  # rewrites a line of output into the common form
    out_prefix: str = ""  # such as "file://", or "hdfs://"


class Result(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float
    shuffled: int | None
    digest: str
    launcher_seconds: float | None
    iteration_seconds: float | None


@contextmanager
def java_jar(name: str) -> Iterator[list[str]]:
    """Compile one of the Java baselines, and yield the command that runs it."""
    with tempfile.TemporaryDirectory() as classes:
        classpath = subprocess.check_output(["hadoop", "classpath"], text=True).strip()
        source, jar = Path(__file__).with_name("java") / f"{name}.java", Path(classes, "job.jar")
        subprocess.run(["javac", "-proc:none", "-cp", classpath, "-d", classes, source], check=True)
        names = [path.name for path in Path(classes).glob("*.class")]
        subprocess.run(["jar", "cf", jar, *names], cwd=classes, check=True)
        yield ["hadoop", "jar", str(jar), name]


def _busy_seconds() -> float:
    """Return the whole machine's CPU time, since YARN's tasks are not children of the command."""
    user, nice, system, _, _, irq, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + soft) / os.sysconf("SC_CLK_TCK")


def _counter(log: str, name: str) -> list[int]:
    return [int(amount) for amount in re.findall(rf"{name}=(\d+)", log)]


def _lines(paths: list[Path], clean: Callable[[bytes], bytes]) -> Iterator[bytes]:
    for path in paths:
        with open(path, "rb") as file:
            yield from map(clean, file)


def _call(command: list[str], log: IO[bytes], **kwargs: Any) -> tuple[int, list[float]]:
    """Run a command. Return its exit status, and the time at which each iteration ended."""
    iterations = []
    with subprocess.Popen(command, stderr=subprocess.PIPE, **kwargs) as process:
        for line in process.stderr or ():
            log.write(line)
            iterations += [time.perf_counter()] * line.startswith(b"Iteration ")
    return process.returncode, iterations


def run_once(contender: Contender, digest: Digest) -> Result:
    env = {name: text for name, text in os.environ.items() if name not in UNFAIR_VARIABLES}
    env["SETUPTOOLS_USE_DISTUTILS"] = "stdlib"  # or setuptools slows each start of stock mrjob
    with tempfile.TemporaryDirectory(prefix="mrhash-benchmark-") as scratch:
        out, printed, log_path, usage = (
            Path(scratch, n) for n in ("out", "stdout", "log", "usage")
        )
        command = [
            arg.replace("{out}", f"{contender.out_prefix}{out}") for arg in contender.command
        ]
        with open(printed, "wb") as stdout, open(log_path, "wb") as stderr:
            busy, started = _busy_seconds(), time.perf_counter()
            # A child of this process would start with this process's peak memory as its own.
            timed = [shutil.which("time") or "time", "-f", "%M", "-o", str(usage), *command]
            status, iterations = _call(timed, stderr, stdout=stdout, env=env, cwd=scratch)
            seconds, cpu_seconds = time.perf_counter() - started, _busy_seconds() - busy
        log = log_path.read_text(errors="replace")
        if status:
            sys.exit(f"{contender.name} failed:\n{log[-3000:]}")
        if contender.out_prefix == "hdfs://":
            subprocess.run(["hadoop", "fs", "-get", f"hdfs://{out}", str(out)], check=True)
        paths = [printed] if command == contender.command else sorted(out.glob("part-*"))
        containers = _counter(log, r"Peak \w+ Physical memory \(bytes\)")
        in_hadoop = re.findall(r"Hadoop took ([\d.]+) s", log)
        return Result(  # LocalJobRunner logs each task's counters before the job's
            seconds,
            cpu_seconds,
            max(containers) / 2**20 if containers else int(usage.read_text()) / 1024,
            sum(_counter(log, "Map output records")[-1:] or _counter(log, "packs")) or None,
            digest(_lines(paths, contender.clean)),
            seconds - sum(map(float, in_hadoop)) if in_hadoop else None,
            (iterations[-1] - iterations[0]) / (len(iterations) - 1) if iterations[1:] else None,
        )


def _read_into_cache(command: list[str]) -> None:
    """Read the input once, so that the first contender does not wait alone for the disk."""
    for arg in command[1:]:
        if (
            arg.startswith(("/", "file:///"))
            and (path := Path(arg.removeprefix("file://"))).exists()
        ):
            for file in path.iterdir() if path.is_dir() else [path]:
                with open(file, "rb") as content, open(os.devnull, "wb") as nowhere:
                    shutil.copyfileobj(content, nowhere)


def compare(
    title: str,
    contenders: list[Contender],
    digest: Digest,
    options: argparse.Namespace,
    more_runs: int = 1,
) -> list[Result]:
    """Run each in turn and print a table. Ratios are to the first. Exits if any output differs."""
    contenders = [c for c in contenders if not (options.skip and re.search(options.skip, c.name))]
    _read_into_cache(contenders[0].command)
    runs: list[list[Result]] = [[] for _ in contenders]
    for _ in range(options.repeats * more_runs):
        for contender, results in zip(contenders, runs):
            if not results or results[0].seconds < REPEAT_BELOW_SECONDS:
                results.append(run_once(contender, digest))
    medians = [sorted(results)[len(results) // 2] for results in runs]

    print(f"\n### {title}\n")
    print("| | seconds | ratio | runs | CPU seconds | peak MB | shuffled records |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for contender, result, results in zip(contenders, medians, runs):
        shuffled = f"{result.shuffled:,}" if result.shuffled else ""
        print(
            f"| {contender.name} | {result.seconds:.2f} | {result.seconds / medians[0].seconds:.2f}"
            f" | {len(results)} | {result.cpu_seconds:.1f} | {result.peak_mb:.0f} | {shuffled} |"
        )
    if iterated := [pair for pair in zip(contenders, medians) if pair[1].iteration_seconds]:
        print("\n| | seconds for each iteration after the first |\n|---|--:|")
        for contender, result in iterated:
            print(f"| {contender.name} | {result.iteration_seconds:.2f} |")
    elif launcher := medians[0].launcher_seconds:
        print(f"\nThe launcher took {launcher:.1f} s, or {launcher / medians[0].seconds:.0%}.")
    sys.stdout.flush()
    for contender, results in zip(contenders, runs):
        if any(result.digest != medians[0].digest for result in results):
            sys.exit(f"The output of {contender.name} differs from that of {contenders[0].name}")
    return medians
