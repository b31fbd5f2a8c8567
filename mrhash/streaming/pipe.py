"""Runs a command as `mapper

sort

reducer`, which is the stock way where there is no Hadoop.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ..errors import MRHashError
from ..io import reading
from ..model.record import StepRecord
from ..model.split import Split
from .config import KEY_SEPARATOR, OUTPUT_SEPARATOR, REDUCER_SEPARATOR, StreamingConfig
from .lines import as_output, key_rule
from .program import UserProgram


def run(
    config: StreamingConfig, paths: list[str], scratch: Path, stderr: IO[bytes], record: StepRecord
) -> Iterator[bytes]:
    """Yield the command's output. It runs one mapper for each file, no combiner and one reducer."""
    if config.reducer == "aggregate":
        raise MRHashError("only Hadoop has a stock -reducer aggregate: compare with -r hadoop")
    mapped, ordered = scratch / "mapped", scratch / "sorted"
    record.records_shuffled = record.bytes_shuffled = 0
    with open(mapped, "wb") as file:
        for path in paths:
            os.environ.update(
                mapreduce_map_input_file=f"file:{path}", map_input_file=f"file:{path}"
            )
            lines = reading.hadoop_input(reading.read_split(Split(path)), path, starts_file=True)
            for block in UserProgram(config, "mapper", stderr).run(lines):
                record.records_shuffled += block.count(b"\n") * config.shuffles
                record.bytes_shuffled += file.write(block) * config.shuffles
    maps_ended = time.time()
    if not config.shuffles:
        yield from as_output(config, _blocks(mapped), "map")
    else:
        command = ["sort", "-s", "-T", scratch, "-o", ordered, *_sort_keys(config), mapped]
        if subprocess.call(command, env={**os.environ, "LC_ALL": "C"}):  # type: ignore[arg-type]
            raise MRHashError("sort failed")
        separator = config.separator(REDUCER_SEPARATOR if config.reducer else OUTPUT_SEPARATOR)
        rule = key_rule(config, "map")
        blocks: Iterator[bytes] = (rule.rejoin(block, separator) for block in _blocks(ordered))
        if config.reducer and ordered.stat().st_size:
            blocks = as_output(config, UserProgram(config, "reducer", stderr).run(blocks), "reduce")
        yield from blocks
    record.time_phases(maps_ended)


def _blocks(path: Path) -> Iterator[bytes]:
    return reading.blocks(reading.read_split(Split(str(path))), path.name)


def _sort_keys(config: StreamingConfig) -> list[str]:
    """Return the options that make `sort` order lines as Hadoop orders their keys."""
    separator, fields = key_rule(config, "map")
    if not config.sort_specs:
        return [f"-t{separator.decode()}", f"-k1,{fields}"] if len(separator) == 1 else []
    keys = [
        f"-k{spec.first_field}.{spec.first_character}"
        + f",{spec.last_field}.{spec.last_character}" * bool(spec.last_field)
        + "n" * spec.is_numeric
        + "r" * spec.is_reversed
        for spec in config.sort_specs
    ]
    return [f"-t{config.separator(KEY_SEPARATOR).decode()}", *keys]
