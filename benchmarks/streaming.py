"""The suite for unchanged streaming commands."""

import argparse
import sys

from . import data
from .joins import JOIN_SCRIPTS, tables
from .measure import Contender, compare, in_any_order
from .suites import CORES, MRHASH, STOCK, TUNING, text_input

LIB = "org.apache.hadoop.mapred.lib"


def _both(title: str, flags: list[str], options: argparse.Namespace, sort_mb: int = 100) -> None:
    """Compare one command on both sides. Only stock is tuned, since mrhash tunes itself."""
    flags = [*flags, "-output", "{out}"]
    ours = [*MRHASH, "streaming", "--no-conf", "-D", f"mapreduce.job.reduces={CORES}", *flags]
    tuning = [*TUNING, "-D", f"mapreduce.input.fileinputformat.split.minsize={128 << 20}"]
    tuning += ["-D", f"mapreduce.task.io.sort.mb={sort_mb}"]
    contenders = [
        Contender("mrhash streaming", ours),
        Contender("Hadoop Streaming", ["mapred", "streaming", *tuning, *flags]),
    ]
    if options.wants(title):
        compare(f"{title}, LocalJobRunner", contenders, in_any_order, options)


def streaming(options: argparse.Namespace) -> None:
    """Unchanged scripts under LocalJobRunner, against Hadoop Streaming."""
    path, size = text_input(options, 1000)
    mapper, reducer = (
        f"{sys.executable} {STOCK}/wordcount_{role}.py" for role in ("mapper", "reducer")
    )
    words = ["-input", path, "-mapper", mapper, "-reducer", reducer]
    _both(f"Word count of {size} with no combiner", words, options)
    _both(f"Word count of {size} with a combiner", [*words, "-combiner", reducer], options)
    title, left, right = tables(options)[-1]
    _both(f"{title} by secondary sort", [*JOIN_SCRIPTS, "-input", f"{left},{right}"], options, 256)

    # These leave nothing to count, and have scripts that take next to no time.
    log = data.events(int(200e6 * options.scale))
    size, cat = f"{log.stat().st_size / 1e6:,.0f} MB", ["-input", str(log), "-mapper", "cat"]
    _both(f"Sorting {size} of distinct lines", [*cat, "-reducer", "cat"], options, 256)
    _both(
        f"Sorting {size} of distinct lines, with a combiner",
        [*cat, "-combiner", "uniq"],
        options,
        256,
    )
    numeric = ["-D", f"mapreduce.job.output.key.comparator.class={LIB}.KeyFieldBasedComparator"]
    numeric += ["-D", "mapreduce.map.output.key.field.separator=,"]
    numeric += ["-D", "mapreduce.partition.keycomparator.options=-k5,5nr -k1,1"]
    _both(f"Sorting {size} by a number, in reverse", [*numeric, *cat], options, 256)
    distinct = """awk -F, '{print "UniqValueCount:" $2 "\\t" $4}'"""
    _both(
        f"Aggregating {size} by UniqValueCount",
        [*cat[:3], distinct, "-reducer", "aggregate"],
        options,
        256,
    )
    _both(
        "Sorting 1 KB",
        ["-input", str(data.text(1000)), "-mapper", "cat", "-reducer", "cat"],
        options,
    )
