"""Jobs that can tell how their input is shared among tasks get stock's answer."""

import random
from collections import defaultdict

import pytest
from mrjob.protocol import PickleProtocol, RawValueProtocol
from mrjob.step import MRStep

from tests.helpers import same_as_stock
from tests.jobs.pieces import Words, summed

CHANCE = random.Random(1)
TEXT = "".join(
    f"{'é' * CHANCE.randrange(3)}w{int(CHANCE.paretovariate(0.4)) % 90} x{number % 7}\n"
    for number in range(600)
).encode()


class TopTwo(Words):
    def reducer_init(self):
        self.totals = []

    def reducer(self, word, counts):
        self.totals.append((sum(counts), word))

    def reducer_final(self):
        yield from sorted(self.totals)[-2:]


class Combined(TopTwo):
    combiner = summed


class Pickled(TopTwo):
    INTERNAL_PROTOCOL = PickleProtocol


class LongKeys(TopTwo):
    def mapper(self, _, line):
        yield "k" * 300 + line.split()[0], len(line) / 4


class Tabless:
    INTERNAL_PROTOCOL = RawValueProtocol

    def mapper(self, _, line):
        yield None, line

    def reducer(self, _, lines):
        yield "lines in a task", len(list(lines))

    def reducer_final(self):
        yield "end", 1


class StateInALaterStep(Words):
    def steps(self):
        return [
            MRStep(mapper=self.mapper, reducer=self.reducer),
            MRStep(mapper=self.swap),
            MRStep(
                mapper_init=self.start, mapper=self.count, mapper_final=self.end, reducer=self.all
            ),
        ]

    def swap(self, word, count):
        yield count, word

    def start(self):
        self.records = 0

    def count(self, _count, _word):
        self.records += 1

    def end(self):
        yield "records in a task", self.records

    def all(self, key, counts):
        yield key, sorted(counts)


@pytest.mark.parametrize("job", [TopTwo, Combined, Pickled, LongKeys, Tabless, StateInALaterStep])
@pytest.mark.parametrize(("cores", "memory"), [(1, "512M"), (3, "16K")])
def test_reducer_tasks_are_stocks(job, cores, memory):
    ours = same_as_stock(job, TEXT, ["--num-cores", cores], ["--task-memory", memory])
    assert ours.plans[0].model == "group"


def test_no_input_has_one_reducer():
    assert same_as_stock(Tabless, b"").output == b'"end"\t1\n'


class HiddenState(Words):
    """Only a task can see that reading this table changes it."""

    def reducer_init(self):
        self.known = defaultdict(int)

    def reducer(self, word, _):
        yield word, self.known[word] + len(self.known)


def test_a_step_is_run_again_if_its_task_finds_state():
    plan = same_as_stock(HiddenState, TEXT, ["--num-cores", 2]).plans[0]
    assert plan.model == "stock" and "self.known" in plan.why
