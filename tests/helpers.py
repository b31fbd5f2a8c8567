import functools
import gzip
import io
import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import mrhash
from mrhash.model.stock import StockJob

ROOT = Path(__file__).resolve().parent.parent
JOBS = ROOT / "tests/jobs"
MRHASH = [sys.executable, "-m", "mrhash"]


def run(command, stdin=b"", status=0, **kwargs):
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, **kwargs)
    assert done.returncode == status, done.stderr.decode(errors="replace")
    return done


def cli(*args, **kwargs):
    return run([*MRHASH, *args], **kwargs)


@functools.cache
def node_python():
    """A bare Python 3.9, which stands for the nodes'."""
    found = ["bash", "-c", '. "$0" && python_of 3.9', ROOT / "scripts/python-of"]
    return os.environ.get("NODE_PYTHON") or run(found).stdout.decode().strip()


def count_words(*texts):
    """What `mrhash wordcount` must print for files with these bytes."""
    counts = Counter()
    for text in texts:
        counts.update(text.decode("utf-8-sig", "surrogateescape").split())
    words = sorted((word.encode("utf-8", "surrogateescape"), n) for word, n in counts.items())
    return b"".join(b"%s\t%d\n" % pair for pair in words)


def awkward_text(words=20_000, seed=0):
    """Words with a Zipf-like spread, in several scripts, with every kind of space and bad bytes."""
    chance = random.Random(seed)
    stems = [
        "the",
        "Whale",
        "İstanbul",
        "ΟΔΟΣ",
        "鯨",
        "🐋",
        "a\0b",
        "\x01",
        '"q"',
        "back\\",
        "x" * 13,
    ]
    stems = [stem.encode() for stem in stems] + [b"\xff\xfe", b"caf\xe9", b"\xe2\x80", b"\xc2"]
    gaps = [
        " ",
        " ",
        " ",
        "\n",
        "\r\n",
        "\r",
        "\t",
        "\xa0",
        "\u3000",
        "\x1c",
        "\x85",
        "\u2028",
        "\f",
    ]
    pieces = [b"start "]
    for _ in range(words):
        number = int(chance.paretovariate(0.5))
        pieces += [
            chance.choice(stems),
            b"%d" % number * (number > 1),
            chance.choice(gaps).encode(),
        ]
    return b"".join(pieces)


def members(*texts, module=gzip):
    return b"".join(map(module.compress, texts))


def parts(folder):
    return [path.read_bytes() for path in sorted(Path(folder).glob("part-*"))]


class Result(NamedTuple):
    output: bytes
    counters: list
    statistics: list = []
    plans: list = []

    @property
    def lines(self):
        return self.output.splitlines()


def run_class(job_class, text=b"", args=()):
    """Run a job through mrjob's API. Stock's parts are read in name order, as ours are."""
    job = job_class(["--no-conf", *map(str, args)]).sandbox(stdin=io.BytesIO(text))
    with job.make_runner() as runner:
        runner.run()
        if isinstance(job, mrhash.MRJob):
            output = b"".join(runner.cat_output())
            return Result(output, runner.counters(), runner.statistics, runner.plans)
        return Result(b"".join(parts(runner.get_output_dir())), runner.counters())


def both(body, text=b"", args=(), our_args=()):
    """Run the methods of `body` as an mrhash job and as a stock one. Returns (ours, stock)."""
    ours, stock = (
        type("Job", (body, base), {"__module__": body.__module__})
        for base in (mrhash.MRJob, StockJob)
    )
    return run_class(ours, text, [*args, *our_args]), run_class(stock, text, args)


def same_as_stock(body, text=b"", args=(), our_args=()):
    ours, stock = both(body, text, args, our_args)
    assert ours.output == stock.output
    assert ours.counters == stock.counters
    return ours
