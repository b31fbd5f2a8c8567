"""Runs `mrhash pagerank` as ordinary mrjob steps with the same options, for `mrhash compare`.

A record is a node with its rank and its links. Counters carry the totals to the next iteration.
"""

import csv
import json
import re
from collections.abc import Iterator
from typing import Any

from mrjob.protocol import BytesProtocol, BytesValueProtocol, JSONProtocol
from mrjob.step import MRStep

from mrhash import inputs
from streaming_jobs import edges, pagerank

UNIT = pagerank.CHANGE_UNIT
COMMENT = re.compile(edges.COMMENT, re.ASCII)
SPACE = " \t\r\n\v\f"


class PageRank(pagerank.PageRank):
    WRITES_NOTES = False  # so the job fails if its counters cannot be read

    INTERNAL_PROTOCOL = JSONProtocol
    SORT_VALUES = False

    def configure_args(self) -> None:
        super().configure_args()
        self.add_passthru_arg("--known", type=json.loads, default={})

    def phase_args(self, phase: str, paths: list[str], counted: dict[str, int]) -> list[str]:
        if phase != "pack":
            return [f"--known={json.dumps(counted)}"]
        found = inputs.Inputs(self)
        files = [file.path for path in paths for file in found.files(path)]
        headers = (edges.header_of(found.head(path), path) for path in files)
        texts = [[name.decode("latin-1") for name in header] for header in headers if header]
        return [f"--known={json.dumps({'headers': texts})}"]

    def input_protocol(self) -> Any:
        return BytesValueProtocol() if self.options.phase == "pack" else JSONProtocol()

    def output_protocol(self) -> Any:
        return BytesProtocol() if self.options.phase in ("print", None) else JSONProtocol()

    def steps(self) -> list[MRStep]:
        totals = {"reducer_init": self.start_totals, "reducer_final": self.send_totals}
        if self.options.phase == "pack":
            return [MRStep(mapper=self.read_edge, reducer=self.list_links, **totals)]
        if self.options.phase == "iterate":
            return [
                MRStep(
                    mapper=self.share_out, combiner=self.add_shares, reducer=self.update, **totals
                )
            ]
        return [MRStep(mapper=self.name_rank)]

    def start_totals(self) -> None:
        self.nodes, self.dangling, self.change = 0, 0.0, 0.0

    def send_totals(self) -> None:
        self.increment_counter("pagerank", "nodes", self.nodes)
        if self.options.phase == "pack":  # no rank is known yet, so this is a number of nodes
            self.increment_counter("pagerank", "dead ends", int(self.dangling))
        else:
            self.increment_counter("pagerank", "dangling", round(self.dangling / UNIT))
            self.increment_counter("pagerank", "change", round(self.change / UNIT))

    def read_edge(self, _: None, line: bytes) -> Iterator[tuple[str, str | None]]:
        text = line.removeprefix(b"\xef\xbb\xbf").decode("latin-1")
        text = (COMMENT.sub("", text) if "#" in text else text).strip(SPACE)
        if not text.strip(",;") or text in ("sep=,", "sep=;"):
            return
        names = text.split("\t")
        for delimiter in ",;":
            names = next(csv.reader([text], delimiter=delimiter)) if len(names) != 2 else names
        names = re.split(f"[,{SPACE}]+", text) if len(names) != 2 else names
        names = [name.strip(SPACE) for name in names]
        if '"' in text:
            names = [re.sub(edges.QUOTED_NAME, r"\1", name) for name in names]
        source, target = names
        if names not in self.options.known["headers"]:
            yield source, target
            yield target, None

    def list_links(self, node: str, targets: Iterator[str | None]) -> Iterator[tuple[str, Any]]:
        links = sorted({target for target in targets if target is not None})
        self.nodes, self.dangling = self.nodes + 1, self.dangling + (not links)
        yield node, [None, links]

    def rank_of(self, stored: float | None) -> float:
        return 1 / self.options.known["nodes"] if stored is None else stored

    def share_out(self, node: str, state: list[Any]) -> Iterator[tuple[str, Any]]:
        rank, links = self.rank_of(state[0]), state[1]
        yield node, [rank, links]
        for link in links:
            yield link, rank / len(links)

    def add_shares(self, node: str, values: Iterator[Any]) -> Iterator[tuple[str, Any]]:
        total = 0.0
        for value in values:
            if isinstance(value, list):
                yield node, value
            else:
                total += value
        if total:
            yield node, total

    def update(self, node: str, values: Iterator[Any]) -> Iterator[tuple[str, Any]]:
        known, damping = self.options.known, self.options.damping
        nodes = known["nodes"]
        received = (known.get("dangling", 0) * UNIT + known.get("dead ends", 0) / nodes) / nodes
        for value in values:
            if isinstance(value, list):
                before, links = value
            else:
                received += value
        rank = damping * received + (1 - damping) / nodes
        self.nodes, self.change = self.nodes + 1, self.change + abs(rank - before)
        self.dangling += 0 if links else rank
        yield node, [rank, links]

    def name_rank(self, node: str, state: list[Any]) -> Iterator[tuple[bytes, bytes]]:
        yield node.encode("latin-1"), b"%r" % self.rank_of(state[0])


if __name__ == "__main__":
    PageRank.run()
