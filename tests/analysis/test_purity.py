import codecs
import csv
import decimal
import enum
import functools
import hashlib
import itertools
import json
import logging
import math
import os
import random
import re
import sys
import time
from collections import Counter, defaultdict, namedtuple
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlsplit
lazy from statistics import median

import numpy as np
import pytest
from mrjob.compat import jobconf_from_env
lazy from this_module_is_missing import anything

from mrhash import MRJob, MRStep
from mrhash.plan.state import judge

WORD, STOP_WORDS, NAMES = re.compile(r"\w+"), {"a", "the"}, {"1": ("Ann", 30)}
SEEN, GROUPS, AUTOMATIC, NUMBERS, CALLS = set(), {"a": []}, defaultdict(int), itertools.count(), 0
REMEMBER, Pair = SEEN.add, namedtuple("Pair", "a b")
PAIRED, HANDLERS, LOG = (SEEN, 1), {"a": lambda word: word.upper()}, logging.getLogger("job")
FIELDS, DUMP, ADDING = (
    ["a", "b"],
    functools.partial(json.dumps, indent=1),
    functools.partial(set.add, SEEN),
)
tally, Shade = len, enum.Enum("Shade", "DARK LIGHT")
STARTED = datetime.now()
SALT = str(random.random())
HERE = os.path.dirname(os.path.abspath(__file__))


class Row(NamedTuple):
    user: str
    visits: int = 0


class Remembering(str):
    def lower(self):
        SEEN.add(self)


class Missing(dict):
    def __missing__(self, key):
        return self.setdefault(key, len(self))


class Recorded(Exception):
    seen = []


class Unwanted(ValueError):
    """A plain exception."""


ODD_TEXT, ODD_TABLE = Remembering("a"), Missing()


def state_in(job, functions, init=None, has_run_init=True):
    job.steps = lambda: [MRStep(mapper=functions[0], mapper_init=init)]
    return judge(job, 0, "mapper", has_run_init).state


def join(table, word):
    return table.setdefault(word, len(table))


def look_up(table, word):
    return table.get(word)


def limit_of(job):
    return job.LIMIT


def apply(word, function=len):
    return function(SEEN)


def the_table():
    return SEEN


def counting():
    calls = []
    return lambda: calls.append(1)


count_call = counting()


def stem(word, length=4):
    return stem(word[:-1]) if len(word) > length else word


def note(word):
    SEEN.add(word)


@functools.lru_cache
def cached(word):
    return []


def logged(method):
    def wrapper(self, key, line):
        return method(self, key, line)

    return wrapper


class Job(MRJob):
    LIMIT = 3
    totals = Counter()

    def clean(self, word):
        return word.lower()[: self.LIMIT]

    def harmless_words(self, _, line):
        counts = Counter(
            self.clean(stem(word)) for word in WORD.findall(line) if word not in STOP_WORDS
        )
        self.increment_counter("a", "b", len(NAMES))
        yield from counts.items()

    def harmless_libraries(self, _, line):
        time.sleep(0)
        record = json.loads(line)
        record["file"] = jobconf_from_env("map.input.file")
        yield Pair(NAMES.get(line), self.options.quiet), hashlib.sha256(line).hexdigest()
        yield math.sqrt(2), np.sqrt(np.array([1]))

    def harmless_tables(self, _, line):
        yield re.findall("a", line, re.I), set(line) - STOP_WORDS, list(zip(NAMES, line))
        yield os.environ["HOME"], os.getenv("HOME"), Job.LIMIT

    def harmless_parsing(self, _, line):
        (first, *rest), row = next(csv.reader([line])), next(csv.DictReader([line], FIELDS))
        try:
            day = datetime.strptime(first, "%F").date().isoformat()
        except (Unwanted, json.JSONDecodeError) as error:
            print(error, file=sys.stderr)
            self.stderr.write(b"bad")
            LOG.warning("bad")
        yield Row(day).visits, [median(rest), row, urlsplit(line).netloc, decimal.Decimal(line) / 3]

    def harmless_aliases(self, _, line):
        words = STOP_WORDS
        for member in GROUPS.get(line, ()):
            yield member in words, look_up(NAMES, line), tally(SEEN), limit_of(self)
        yield ",".join(FIELDS), GROUPS[line]

    def harmless_indirection(self, _, line):
        import math as maths

        yield HANDLERS[line](line), DUMP(line), self.twice, maths.pi, Shade.DARK.name, Shade(1)
        super().increment_counter("a", "b")

    @logged
    def harmless_decorated(self, _, line):
        yield self.clean(line), 1

    @property
    def twice(self):
        return 2 * self.LIMIT

    @property
    def serial(self):
        return next(NUMBERS)

    def reads_a_changing_property(self, _, line):
        yield self.serial, 1

    def passes_a_table_to_a_familiar_name(self, _, line):
        yield join(NAMES, line), 1

    def passes_a_table_to_a_replaced_default(self, _, line):
        apply(line, set.clear)

    def changes_a_returned_table(self, _, line):
        the_table().add(line)

    def changes_a_table_in_a_tuple(self, _, line):
        PAIRED[0].add(line)

    def changes_a_table_in_its_own_tuple(self, _, line):
        for table, _ in [(SEEN, 1)]:
            table.add(line)

    def changes_a_member_of_a_copy(self, _, line):
        dict(GROUPS)["a"].append(line)

    def changes_each_member(self, _, line):
        for _name, members in GROUPS.items():
            members += [line]

    def changes_what_max_returns(self, _, line):
        max(FIELDS, []).append(line)

    def changes_a_fallback(self, _, line):
        NAMES.get(line, FIELDS).append(line)

    def changes_a_closure(self, _, line):
        count_call()

    def changes_through_a_partial(self, _, line):
        ADDING(line)

    def changes_an_exception_class(self, _, line):
        Recorded().seen.append(line)

    def changes_a_function_by_alias(self, _, line):
        function = stem
        function.value = line

    def changes_the_decimal_context(self, _, line):
        decimal.getcontext().prec = 3

    def changes_a_limit_of_csv(self, _, line):
        csv.field_size_limit(len(line))

    def calls_a_subclass_of_str(self, _, line):
        ODD_TEXT.lower()

    def reads_a_subclass_of_dict(self, _, line):
        yield ODD_TABLE[line], 1

    def calls_what_is_not_imported_yet(self, _, line):
        anything(line)

    def harmless_path(self, _, line):
        yield HERE, 1

    def uses_its_start_time(self, _, line):
        yield str(STARTED), 1

    def uses_a_random_constant(self, _, line):
        yield SALT, 1

    def prints(self, _, line):
        print(line, end="")

    @functools.cached_property
    def lazy(self):
        return set()

    def changes_a_lazy_attribute(self, _, line):
        self.lazy.add(line)

    def reads_what_is_not_set_yet(self, _, line):
        yield self.later

    def changes_the_environment(self, _, line):
        os.environ["LAST"] = line

    def appends_through_a_library(self, _, line):
        codecs.open("log", "a").write(line)  # noqa: SIM115

    def remembers_a_header(self, _, line):
        if not hasattr(self, "header"):
            self.header = line

    def counts_on_self(self, _, line):
        self.LIMIT += 1

    def changes_an_attribute(self, _, line):
        self.totals[line] += 1

    def changes_a_global(self, _, line):
        global CALLS
        CALLS += 1

    def changes_a_lookup(self, _, line):
        NAMES[line] = 1

    def changes_an_alias(self, _, line):
        words = STOP_WORDS
        words.add(line)

    def changes_a_member(self, _, line):
        GROUPS["a"].append(line)

    def reads_a_defaultdict(self, _, line):
        yield AUTOMATIC[line], len(AUTOMATIC)

    def changes_through_a_helper(self, _, line):
        note(line)

    def changes_through_a_bound_method(self, _, line):
        REMEMBER(line)

    def changes_a_default(self, _, line, seen=[]):  # noqa: B006
        seen.append(line)

    def changes_a_cached_result(self, _, line):
        cached(line).append(1)

    def changes_an_option(self, _, line):
        self.options.quiet = line

    def changes_a_function(self, _, line):
        stem.last = line

    def numbers_its_records(self, _, line):
        yield next(NUMBERS), line

    def draws_at_random(self, _, line):
        yield random.random(), np.random.rand()

    def draws_from_numpy(self, _, line):
        yield np.random.rand(), 1

    def writes_a_file(self, _, line):
        with open("log", "a") as file:
            file.write(line)

    def exits(self, _, line):
        raise SystemExit

    @logged
    def is_decorated(self, _, line):
        self.last = line


@pytest.mark.parametrize(
    "name", [name for name, member in vars(Job).items() if callable(member) and name != "clean"]
)
def test_only_what_is_known_to_be_harmless_passes(name):
    job = Job([])
    assert (state_in(job, [getattr(job, name)]) is None) == name.startswith("harmless")


class Looking(MRJob):
    def load(self):
        with open(__file__) as file:
            self.lines = {line.strip() for line in file}

    def announce(self):
        self.lines = set()
        yield "header", 1

    def read_clock(self):
        self.started = time.time()

    def start_log(self):
        self.log = open("log", "w")  # noqa: SIM115

    def count_tasks(self):
        self.increment_counter("tasks", "started")

    def mapper(self, _, line):
        yield line in self.lines, 1


def test_a_set_up_may_load_a_table_but_have_no_output():
    job = Looking([])
    job.load()
    assert state_in(job, [job.mapper], job.load) is None
    assert state_in(job, [job.mapper], job.announce) == "announce has output of its own"
    assert "time.time" in state_in(job, [job.mapper], job.read_clock)
    assert "open" in state_in(job, [job.mapper], job.start_log)
    assert state_in(job, [job.mapper], job.count_tasks) == "count_tasks has output of its own"


def test_a_patched_library_function_is_not_the_allowed_one(monkeypatch):
    job = Job([])
    monkeypatch.setattr(json, "loads", functools.wraps(json.loads)(counting()))
    assert state_in(job, [job.harmless_libraries])


class Numbering(MRJob):
    ids = None

    def mapper_init(self):
        self.ids = defaultdict(int)

    def mapper(self, _, line):
        yield self.ids[line], len(self.ids)

    def remember(self, _, line):
        self.ids[line] = 1


def test_what_a_set_up_leaves_is_presumed_by_the_launcher_and_judged_by_the_task():
    job = Numbering([])
    assert judge(job, 0, "mapper")[:3] == (None, None, True)
    job.mapper_init()
    assert "self.ids" in judge(job, 0, "mapper", has_run_init=True).state
    job = Numbering([])
    assert "self.ids" in state_in(job, [job.remember], job.mapper_init, has_run_init=False)
