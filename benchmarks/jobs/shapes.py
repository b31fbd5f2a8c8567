"""`python shapes.py --shape NAME INPUT`. Most read the lines of `data.events`."""

import heapq
from collections.abc import Iterator
from typing import Any

from mrjob.job import MRJob
from mrjob.step import MRStep

type Pairs = Iterator[tuple[Any, Any]]
SESSION_GAP_SECONDS = 1800


class Shapes(MRJob):
    def configure_args(self) -> None:
        super().configure_args()
        self.add_passthru_arg("--shape")

    def sort_values(self) -> bool:
        return bool(self.options.shape == "sessions")

    def steps(self) -> list[MRStep]:
        return {
            "words": [MRStep(mapper=self.words, reducer=self.total)],
            "tuple-keys": [MRStep(mapper=self.page_hours, combiner=self.total, reducer=self.total)],
            "list-values": [MRStep(mapper=self.visits, reducer=self.slowest_visit)],
            "average": [MRStep(mapper=self.delays, reducer=self.average)],
            "inverted-index": [MRStep(mapper=self.page_users, reducer=self.sorted_set)],
            "sessions": [MRStep(mapper=self.visit_times, reducer=self.sessions)],
            "tagged-join": [MRStep(mapper=self.tagged_rows, reducer=self.join)],
            "top-n": [
                MRStep(mapper=self.user_delays, combiner=self.total, reducer=self.to_one_key),
                MRStep(reducer=self.top_ten),
            ],
            "unique-keys": [MRStep(mapper=self.by_id, reducer=self.first)],
            "distinct-numbers": [MRStep(mapper=self.words, reducer=self.running_total)],
            "one-key": [MRStep(mapper=self.all_to_one_key, reducer=self.checksum)],
        }[self.options.shape]

    def words(self, _: None, line: str) -> Pairs:
        for word in line.split():
            yield word, 1

    def total(self, key: Any, values: Iterator[int]) -> Pairs:
        yield key, sum(values)

    def page_hours(self, _: None, line: str) -> Pairs:
        _id, _user, time, page, _delay = line.split(",")
        yield (page, int(time) // 3600), 1

    def visits(self, _: None, line: str) -> Pairs:
        _id, user, time, page, delay = line.split(",")
        yield user, [int(delay), page, int(time)]

    def slowest_visit(self, user: str, visits: Iterator[list[Any]]) -> Pairs:
        ordered = sorted(visits)
        yield user, [len(ordered), ordered[-1]]

    def delays(self, _: None, line: str) -> Pairs:
        _id, _user, _time, page, delay = line.split(",")
        yield page, int(delay) / 1000

    def average(self, key: str, values: Iterator[float]) -> Pairs:
        total, count = 0.0, 0
        for value in values:
            total += value
            count += 1
        yield key, total / count

    def page_users(self, _: None, line: str) -> Pairs:
        _id, user, _time, page, _delay = line.split(",")
        yield page, user

    def sorted_set(self, key: str, values: Iterator[str]) -> Pairs:
        yield key, sorted(set(values))

    def visit_times(self, _: None, line: str) -> Pairs:
        _id, user, time, page, _delay = line.split(",")
        yield user, (int(time), page)

    def sessions(self, user: str, visits: Iterator[list[Any]]) -> Pairs:
        count, last = 0, 0
        for time, _page in visits:
            count += time - last > SESSION_GAP_SECONDS
            last = time
        yield user, count

    def tagged_rows(self, _: None, line: str) -> Pairs:
        """One row in sixteen stands for the user's own record."""
        event, user, time, page, delay = line.split(",")
        if event.endswith("0"):
            yield user, ("user", time)
        else:
            yield user, ("visit", page, delay)

    def join(self, user: str, rows: Iterator[list[str]]) -> Pairs:
        joined, visits = None, []
        for row in rows:
            if row[0] == "user":
                joined = row[1]
            else:
                visits.append(row)
        if joined:
            for _tag, page, delay in visits:
                yield user, (joined, page, delay)

    def user_delays(self, _: None, line: str) -> Pairs:
        _id, user, _time, _page, delay = line.split(",")
        yield user, int(delay)

    def to_one_key(self, user: str, delays: Iterator[int]) -> Pairs:
        yield None, (sum(delays), user)

    def top_ten(self, _: None, pairs: Iterator[list[Any]]) -> Pairs:
        for total, user in heapq.nlargest(10, pairs):
            yield user, total

    def by_id(self, _: None, line: str) -> Pairs:
        event, _user, _time, page, _delay = line.split(",")
        yield event, page

    def first(self, key: str, values: Iterator[str]) -> Pairs:
        yield key, next(values)

    def running_total(self, key: str, values: Iterator[int]) -> Pairs:
        total = 0
        for value in values:
            total += value
        yield key, total

    def all_to_one_key(self, _: None, line: str) -> Pairs:
        yield "all", int(line)

    def checksum(self, key: str, values: Iterator[int]) -> Pairs:
        """It depends on every value, and on their order."""
        checksum = 0
        for value in values:
            checksum = (checksum * 31 + value) % 1_000_000_007
        yield key, checksum


if __name__ == "__main__":
    Shapes.run()
