"""Does PageRank's arithmetic, on a graph cut into partitions that exchange packed messages.

A node belongs to the partition that its name hashes to, and is known there by a number. An edge is
kept with its source. A message is a partition's key and a value: a tag, a label, then Arrow columns
in base64. Values are sorted, so a partition gets its messages in the order of these tags.
"""

import base64
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mrhash import batches

TOTALS, NAMES, NODES, SHARES, EDGES = (b"%d" % tag for tag in range(5))
LABEL_BYTES = 9
MESSAGE_ROWS = 1 << 16
# Names are looked up in batches this large, since each look-up hashes the whole partition again.
LOOKUP_BYTES = 48 << 20

type Message = tuple[bytes, bytes]


def key_of(partition: int) -> bytes:
    return b"%05d" % partition


def messages(
    partition: int, tag: bytes, label: int | None = None, **columns: Any
) -> Iterator[Message]:
    """Yield the messages that carry these columns to a partition.

    With no label, the messages are numbered, so that they arrive in order.
    """
    pieces = pa.table(columns).combine_chunks().to_batches(MESSAGE_ROWS)
    for number, batch in enumerate(filter(len, pieces)):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        heading = b"%s%0*d" % (tag, LABEL_BYTES, number if label is None else label)
        yield key_of(partition), heading + base64.b64encode(sink.getvalue())


def opened(value: bytes) -> pa.RecordBatch:
    """Return the columns in a message's value."""
    content = base64.b64decode(memoryview(value)[1 + LABEL_BYTES :])
    return pa.ipc.open_stream(content).read_next_batch()


def label_of(value: bytes) -> int:
    return int(value[1 : 1 + LABEL_BYTES])


class Inbox:
    """A partition's messages, to be taken one tag after another."""

    def __init__(self, values: Iterator[bytes]) -> None:
        self._values = values
        self._next = next(values, None)

    def take(self, tag: bytes) -> Iterator[bytes]:
        """Yield the messages that have this tag, and skip those with an earlier one."""
        while self._next is not None and self._next[:1] <= tag:
            value, self._next = self._next, next(self._values, None)
            if value[:1] == tag:
                yield value

    def totals(self) -> tuple[int, float]:
        """Return the number of nodes in the graph, and the rank of those with no edge out."""
        parts = list(map(opened, self.take(TOTALS)))
        nodes, dangling = (sum(p[name][0].as_py() for p in parts) for name in ("nodes", "dangling"))
        return nodes, dangling


def _in_lookups(pieces: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    return batches.in_batches(map(pa.table, pieces), LOOKUP_BYTES)


def _tell_all(partitions: int, nodes: int, dangling: float) -> Iterator[Message]:
    """Return messages that give every partition this one's part of the totals."""
    ((_, value),) = messages(0, TOTALS, nodes=np.array([nodes]), dangling=np.array([dangling]))
    return ((key_of(partition), value) for partition in range(partitions))


def route_edges(edges: Iterable[tuple[pa.Array, pa.Array]], partitions: int) -> Iterator[Message]:
    """Send each name to its partition, and each edge to its target's."""
    for table in _in_lookups(pa.record_batch(list(pair), ["source", "target"]) for pair in edges):
        both = pa.chunked_array(table["source"].chunks + table["target"].chunks).combine_chunks()
        names, name_of_end = batches.number(both)
        homes = (batches.hashes(names) % partitions).astype(np.uint16)
        for partition, rows in batches.groups(homes):
            yield from messages(partition, NAMES, name=names.take(rows))
        source_homes, target_homes = np.split(homes[name_of_end], 2)
        for partition, rows in batches.groups(target_homes):
            source, target = both.take(rows), both.take(rows + len(table))
            yield from messages(
                partition, EDGES, source=source, home=source_homes[rows], target=target
            )


def number_targets(partition: int, inbox: Inbox, partitions: int) -> Iterator[Message]:
    """Number this partition's nodes, and pass each edge on to its source's partition."""
    names = pa.array([], pa.binary())
    for table in _in_lookups(map(opened, inbox.take(NAMES))):
        names = pa.chunked_array([names, *table["name"].chunks]).unique()
    names = names.sort()  # so that nothing depends on how the input was split
    yield from messages(partition, NAMES, name=names)
    yield from _tell_all(partitions, len(names), 0.0)
    for table in _in_lookups(map(opened, inbox.take(EDGES))):
        targets, sources = pc.index_in(table["target"], names), table["source"].combine_chunks()
        for home, rows in batches.groups(table["home"].to_numpy()):
            yield from messages(
                home, EDGES, partition, source=sources.take(rows), target=targets.take(rows)
            )


def number_sources(partition: int, inbox: Inbox, partitions: int) -> Iterator[Message]:
    """Drop repeated edges, count each node's edges, and send out the first shares of rank."""
    nodes, _ = inbox.totals()
    named = list(inbox.take(NAMES))
    if not named:
        return
    yield from ((key_of(partition), value) for value in named)
    names = pa.concat_arrays([opened(value)["name"] for value in named])
    degrees = np.zeros(len(names), np.int64)
    with tempfile.TemporaryFile() as packed:  # the shares need the degrees, which need every edge
        for other, values in groupby(inbox.take(EDGES), label_of):
            pairs = np.zeros(0, np.int64)
            for table in _in_lookups(map(opened, values)):
                sources = pc.index_in(table["source"], names).to_numpy()
                more = table["target"].to_numpy().astype(np.int64) << 32 | sources
                pairs = np.sort(np.concatenate([pairs, more]))
                pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
            sources, targets = pairs.astype(np.int32), (pairs >> 32).astype(np.int32)
            np.add.at(degrees, sources, 1)
            packed.writelines(
                value + b"\n" for _, value in _packed(partition, other, sources, targets)
            )
        packed.seek(0)
        ranks = np.full(len(names), 1 / nodes)
        yield from _share_out(partition, partitions, ranks, degrees, map(bytes.rstrip, packed))


def _packed(
    partition: int, other: int, sources: np.ndarray, targets: np.ndarray
) -> Iterator[Message]:
    """Yield messages that hold edges in the order of their targets, with each target once."""
    for at in range(0, len(sources), 4 * MESSAGE_ROWS):
        some = slice(at, at + 4 * MESSAGE_ROWS)
        starts = np.flatnonzero(np.append(True, np.diff(targets[some])))
        lists = pa.ListArray.from_arrays(np.append(starts, len(sources[some])), sources[some])
        yield from messages(partition, EDGES, other, target=targets[some][starts], sources=lists)


def _share_out(
    partition: int, partitions: int, ranks: np.ndarray, degrees: np.ndarray, edges: Iterable[bytes]
) -> Iterator[Message]:
    """Yield a partition's state for the next iteration, and the shares of rank that it sends."""
    yield from messages(partition, NODES, rank=ranks, degree=degrees.astype(np.uint32))
    yield from _tell_all(partitions, len(ranks), float(ranks[degrees == 0].sum()))
    shares = ranks / np.maximum(degrees, 1)
    for value in edges:
        yield key_of(partition), value  # as it came
        batch = opened(value)
        sums = _sums(shares, batch)
        yield from messages(label_of(value), SHARES, partition, target=batch["target"], share=sums)


def _sums(shares: np.ndarray, edges: pa.RecordBatch) -> np.ndarray:
    """Return the rank that each target of these edges gets from its sources."""
    starts, sources = edges["sources"].offsets.to_numpy(), edges["sources"].flatten().to_numpy()
    return np.add.reduceat(shares.take(sources), starts[:-1] - starts[0])


def _ranks(received: np.ndarray, nodes: int, dangling: float, damping: float) -> np.ndarray:
    return damping * (received + dangling / nodes) + (1 - damping) / nodes


def _nodes(inbox: Inbox) -> list[np.ndarray]:
    """Return the ranks and the degrees of a partition's nodes, or an empty list if it has none."""
    pieces = list(map(opened, inbox.take(NODES)))
    return [np.concatenate([b[name] for b in pieces]) for name in ("rank", "degree") if pieces]


def iterate(
    partition: int, inbox: Inbox, partitions: int, damping: float, report: Callable[[float], object]
) -> Iterator[Message]:
    """Add up the shares that came in, `report` how far the ranks moved, and share those out."""
    nodes, dangling = inbox.totals()
    yield from ((key_of(partition), value) for value in inbox.take(NAMES))
    if not (state := _nodes(inbox)):
        return
    before, degrees = state
    received = np.zeros(len(before))
    for batch in map(opened, inbox.take(SHARES)):
        received[batch["target"].to_numpy()] += batch["share"].to_numpy()
    ranks = _ranks(received, nodes, dangling, damping)
    report(float(np.abs(ranks - before).sum()))
    yield from _share_out(partition, partitions, ranks, degrees, inbox.take(EDGES))


def ranks_by_name(inbox: Inbox) -> Iterator[tuple[bytes, bytes]]:
    names = [opened(value)["name"] for value in inbox.take(NAMES)]
    for ranks in _nodes(inbox)[:1]:
        yield from _named(names, ranks)


def _named(names: list[pa.Array], ranks: np.ndarray) -> Iterator[tuple[bytes, bytes]]:
    for some in names:
        yield from zip(some.to_pylist(), (b"%r" % rank for rank in ranks[: len(some)].tolist()))
        ranks = ranks[len(some) :]


class WholeGraph:
    """All the partitions of a graph that fits in one task, so that an iteration needs no job."""

    def __init__(self) -> None:
        self._names: dict[int, list[pa.Array]] = {}
        self._ranks: dict[int, np.ndarray] = {}
        self._degrees: dict[int, np.ndarray] = {}
        self._edges: dict[int, list[tuple[int, pa.RecordBatch]]] = {}

    def add(self, partition: int, inbox: Inbox) -> None:
        names = [opened(value)["name"] for value in inbox.take(NAMES)]
        if state := _nodes(inbox):
            self._names[partition] = names
            self._ranks[partition], self._degrees[partition] = state
            self._edges[partition] = [(label_of(each), opened(each)) for each in inbox.take(EDGES)]

    def iterate(self, damping: float) -> float:
        """Run one iteration, and return how far the ranks moved."""
        received = {partition: np.zeros(len(ranks)) for partition, ranks in self._ranks.items()}
        nodes, dangling, change = sum(map(len, received.values())), 0.0, 0.0
        for partition, ranks in self._ranks.items():
            dangling += float(ranks[self._degrees[partition] == 0].sum())
            shares = ranks / np.maximum(self._degrees[partition], 1)
            for other, batch in self._edges[partition]:
                received[other][batch["target"].to_numpy()] += _sums(shares, batch)
        for partition, before in self._ranks.items():
            self._ranks[partition] = _ranks(received.pop(partition), nodes, dangling, damping)
            change += float(np.abs(self._ranks[partition] - before).sum())
        return change

    def ranks_by_name(self) -> Iterator[tuple[bytes, bytes]]:
        for partition, names in self._names.items():
            yield from _named(names, self._ranks[partition])
