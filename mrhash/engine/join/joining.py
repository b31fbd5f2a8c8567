"""The tasks of a join: mappers that pack or probe, and reducers that join their packs."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import count
from typing import Any, Protocol

import pyarrow as pa

from ...columns import arrays
from ...columns.rows import TEXT
from ...errors import MRHashError, PackError
from ...io.formats.lines import ByteLines
from ...model.job import Job
from ...model.spec import TaskSpec
from ...packs import cutting
from ...packs.format import Pack
from ...step import KINDS, Join
from .. import reporter
from ..combine.spill import Spool
from ..counters import batched_counters
from ..map.mapper import call_mapper_split
from ..ports import Port
from .hashjoin import HashJoin, WantedRows, hashed_rows
from .indexed import IndexedTable, Matches


class Router(Protocol):
    """Chooses the reducers for a join's rows. It may send a primary row to several."""

    spread_keys: int  # the number of keys that go to more than one reducer

    def route(self, rows: pa.Table, is_primary: bool) -> Iterator[tuple[int, pa.Table]]:
        """Yield reducers' numbers, each with rows for that reducer."""

    def without_copies(self, results: Iterable[Matches], reducer: int) -> Iterator[Matches]:
        """Yield a reducer's results, but not those that another reducer writes too."""


def run(job: Job, step_num: int, role: str, spec: TaskSpec, port: Port, router: Router) -> None:
    """Run one "mapper" or "reducer" of a join."""
    step = job.steps()[step_num]
    join: Join = step.join
    pairs, *alone = KINDS[join.how]
    wanted = WantedRows(pairs, *(alone if join.primary == "left" else alone[::-1]))  # type: ignore[arg-type]
    operator = HashJoin(wanted, spec.index_bytes, port.spill_dir)
    with batched_counters(job):
        if role == "reducer":
            with closing(Spool(port.spill_dir)) as spool:
                results = operator.of_packs(*_received(port, spool))
                _write(router.without_copies(results, port.number), join, port)
                operator.counters["hot keys spread"] = router.spread_keys * (port.number == 0)
        elif join.broadcast:
            primary = (_rows(*columns, wanted.primary) for columns in join.broadcast())
            other = (rows for _, rows in _mapped(step, spec, port, wanted))
            _write(operator.of_rows(primary, other), join, port)
        else:
            batches = _mapped(step, spec, port, wanted)
            operator.counters["packs"] = _send(batches, spec, port, router)
    for name, amount in operator.counters.items():
        reporter.count(job.stderr, name, amount)


def _rows(keys: Any, values: Any, alone: str | None) -> pa.Table:
    # These are copies, because the mapper may reuse its buffers.
    keys, values = (pa.concat_arrays([arrays.whole(each).cast(TEXT)]) for each in (keys, values))
    rows = hashed_rows(keys, values)
    return rows.filter(keys.is_valid()) if keys.null_count and alone != "unmatched" else rows


def _mapped(
    step: Any, spec: TaskSpec, port: Port, wanted: WantedRows
) -> Iterator[tuple[int, pa.Table]]:
    """Yield the mapper's batches, each with 0 for the primary table or 1 for the other."""
    join = step.join
    for source in port.sources():
        with reporter.located(f"reading {source.name}"):
            for keys, values, side in call_mapper_split(step, source, spec):
                priority = int(side != join.primary)
                if side not in ("left", "right") or (join.broadcast and not priority):
                    raise MRHashError(f"mapper_split cannot yield rows of the {side!r} table")
                yield priority, _rows(keys, values, wanted.other if priority else wanted.primary)


def _send(
    batches: Iterable[tuple[int, pa.Table]], spec: TaskSpec, port: Port, router: Router
) -> int:
    """Send a mapper's rows as packs, and return the number of those."""
    pack_bytes = min(cutting.PACK_BYTES, spec.table_bytes // 4)
    full_bytes = min(pack_bytes * port.partitions * 3 // 4, spec.table_bytes // 2)
    sequence = count()
    held: list[list[pa.Table]] = [[], []]
    held_bytes, has_overflowed = [0, 0], [False, False]

    def flush(priority: int, indexed: bool) -> None:
        rows, held_bytes[priority] = arrays.concat(held[priority]), 0
        for partition, part in router.route(rows, is_primary=not priority):
            for piece in arrays.slices(part, pack_bytes):
                pack = Pack(partition, port.number, next(sequence), piece, priority)
                port.send(_with_index(pack) if indexed else pack)

    for priority, rows in batches:
        held[priority].append(rows)
        held_bytes[priority] += rows.nbytes
        if held_bytes[priority] >= full_bytes:
            has_overflowed[priority] = True
            flush(priority, indexed=False)
    for priority in (0, 1):
        if held[priority]:  # a reducer probes packs where they lie only if there are few
            flush(priority, indexed=not priority and not has_overflowed[priority])
    return next(sequence)


def _with_index(pack: Pack) -> Pack:
    built = IndexedTable.build(pack.rows, offset=pack.mapper)
    rows = pa.table({"key": built.keys, "value": built.values})
    return pack._replace(rows=rows, key_index=built.index)


def _received(port: Port, spool: Spool) -> tuple[Iterator[Pack], Iterator[pa.Table]]:
    """Return the primary table's packs and the other table's rows, to be read in that order."""
    packs, early = map(_as_pack, port.receive()), []

    def primary() -> Iterator[Pack]:
        for pack in packs:
            if not pack.priority:
                yield pack
                continue
            early.append(spool.write(pack.rows))
            if port.is_ordered:
                return

    def other() -> Iterator[pa.Table]:
        yield from spool.read(early)
        yield from (pack.rows for pack in packs)

    return primary(), other()


def _as_pack(received: Pack | bytes) -> Pack:
    if isinstance(received, bytes):
        raise PackError(f"the reducer of a join takes only packs, and not {received[:40]!r}")
    return received


def _write(results: Iterable[Matches], join: Join, port: Port) -> None:
    for keys, primary, other in results:
        left, right = (primary, other) if join.primary == "left" else (other, primary)
        port.output.write(ByteLines().to_bytes(join.write(keys, left, right)))
