"""Unchanged jobs, with stock mrjob's inline runner giving the expected output and counters."""

import io
import json
import sys

import pytest
from mrjob import protocol
from mrjob.compat import jobconf_from_env
from mrjob.step import MRStep

import mrhash
from tests.helpers import both, parts, run_class, same_as_stock
from tests.jobs.pieces import Words, listed, summed

WORDS = b"".join(b"w%d the w%d\n" % (n % 17, n % 5) for n in range(300))


def test_an_object_is_fixed_when_it_is_yielded():
    class Job:
        def mapper(self, _, line):
            growing, nested = [], ([],)
            for word in line.split():
                growing.append(word)
                nested[0].append(word)
                yield growing, nested

        def reducer(self, key, values):
            for value in values:
                key.append("changed")
                value[0].append("changed")
                yield key, value

    same_as_stock(Job, WORDS * 20)


def test_a_repeated_list_arrives_as_separate_copies():
    class Job:
        def mapper(self, _, line):
            yield "key", [1]

        def reducer(self, key, values):
            yield key, sum(value.pop() for value in values)

    assert same_as_stock(Job, WORDS).output == b'"key"\t300\n'


def test_every_hook_runs_as_often_and_the_combiner_sees_each_value_once():
    class Job:
        def mapper_init(self):
            self.lines = 0
            yield "mapper_init", 1

        def mapper(self, _, line):
            self.lines += 1
            return [[word, 1] for word in line.split()]

        def mapper_final(self):
            yield "lines in a task", self.lines

        def combiner_init(self):
            self.increment_counter("combiner", "sees mapper state", int(hasattr(self, "lines")))
            self.factor = 2

        def combiner(self, word, counts):
            yield word.upper()[:2], sum(counts) * self.factor

        def combiner_final(self):
            self.increment_counter("a,b", 7, -1)
            yield "combiner_final", 1

        reducer = listed

    same_as_stock(Job, WORDS)
    Job.reducer = summed
    same_as_stock(Job, WORDS, our_args=["--task-memory", "8K"])


def test_reducer_hooks_run_once_for_each_reducer():
    class Job(mrhash.MRJob):
        mapper = Words.mapper

        def reducer_init(self):
            self.increment_counter("hooks", "init")

        def reducer_final(self):
            self.increment_counter("hooks", "final")

    for reducers in (1, 3, 40):
        result = run_class(Job, WORDS, ["--reducers", reducers, "--task-memory", "64K"])
        assert result.counters == [{"hooks": {"init": reducers, "final": reducers}}]
        assert len(result.lines) == 900


def test_key_order_of_one_step_is_the_value_order_of_the_next():
    class Job(Words):
        def regroup(self, word, counts):
            yield sum(counts), word

        def spread(self, count, words):
            yield len(words), count

        def steps(self):
            return [
                MRStep(mapper=self.mapper, reducer=self.regroup),
                MRStep(reducer=self.sort_free),
                MRStep(mapper=self.spread),
                MRStep(reducer=self.reducer),
            ]

        def sort_free(self, count, words):
            yield count, sorted(words)

    ours = same_as_stock(Job, WORDS)
    assert [plan.model for plan in ours.plans] == ["group", "group", "map", "group"]

    class InOrder(Job, mrhash.MRJob):
        def steps(self):
            return [MRStep(mapper=self.mapper, reducer=self.regroup), MRStep(reducer=self.listed)]

        listed = listed

    for line in run_class(InOrder, WORDS, ["--reducers", 5]).lines:
        words = eval(json.loads(line.split(b"\t")[1]))
        assert words == sorted(words)


@pytest.mark.parametrize("setting", [["--reducers", 3], ["-D", "mapred.reduce.tasks=3"]])
def test_a_reducer_count_is_honoured_and_parts_stay_in_order(setting, tmp_path):
    _, stock = both(Words, WORDS, our_args=[*setting, "-o", tmp_path / "out"])
    assert len(parts(tmp_path / "out")) == 3 and all(parts(tmp_path / "out"))
    assert b"".join(parts(tmp_path / "out")) == stock.output


def test_lines_written_to_self_stdout_keep_their_place():
    class Job:
        def mapper(self, _, line):
            yield "key", line
            self.stdout.write(b'"key"\t')
            self.stdout.write(b'"written"\n')
            self.stdout.flush()

        def reducer(self, key, values):
            self.stdout.write(b"heading\n")
            yield key, list(values)

    same_as_stock(Job, b"a\nb\nc\nd\ne\nf\ng\nh\n")


def test_a_job_that_reads_stdin_runs_the_stock_way():
    class Job(Words):
        def mapper_init(self):
            next(self.stdin)

    assert same_as_stock(Job, WORDS).plans[0].why == "the job reads stdin itself"


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"\n\n",
        b"\xef\xbb\xbfa\r\r\nb\rc\n\xe9 \xc3\xa9\n\xc3\xa9\x0c\xe2\x80\xa8",
        b"\xff\xfea\0",
    ],
)
def test_input_is_read_as_stock_reads_it(text, tmp_path):
    class Job:
        def mapper(self, _, line):
            yield line, jobconf_from_env("map.input.file")

        def mapper_final(self):
            yield "task", [jobconf_from_env(f"map.input.{name}") for name in ("start", "length")]

        reducer = listed

    (tmp_path / "input").write_bytes(text)
    same_as_stock(Job, args=[tmp_path / "input"])


def test_file_arguments_and_options_that_share_our_names(tmp_path):
    class Job:
        FOLDS = 10

        def configure_args(self):
            super().configure_args()
            self.add_file_arg("--stop-words")
            self.add_passthru_arg("--reducers")

        def mapper_init(self):
            with open(self.options.stop_words) as file:
                self.stop_words = file.read().split()

        def mapper(self, _, line):
            for word in set(line.split()).difference(self.stop_words):
                yield self.options.reducers + word, self.FOLDS

        reducer = summed

    (tmp_path / "stop").write_text("the w1")
    same_as_stock(Job, WORDS, ["--stop-words", tmp_path / "stop", "--reducers", "many "])


def test_protocols_that_differ_between_the_two_sides():
    class Job(Words):
        def pick_protocols(self, step_num, step_type):
            read, write = super().pick_protocols(step_num, step_type)
            return (protocol.RawProtocol().read if step_type == "reducer" else read), write

        reducer = listed

    same_as_stock(Job, WORDS)


def test_a_subclass_of_the_json_protocol_is_called():
    class Folding(protocol.StandardJSONProtocol):
        def write(self, key, value):
            return super().write(key[0], value * 2)

    same_as_stock(
        type("Job", (Words,), {"INTERNAL_PROTOCOL": Folding, "__module__": __name__}), WORDS
    )


def test_an_early_exit_keeps_what_was_yielded():
    class Job(Words, mrhash.MRJob):
        def mapper(self, _, line):
            yield line, 1
            sys.exit()

    assert run_class(Job, b"a\nb\n", ["--num-cores", 1]).output == b'"a"\t1\n"b"\t1\n'


def test_stop_iteration_in_a_mapper_is_not_taken_for_the_end():
    class Job(Words, mrhash.MRJob):
        def mapper(self, _, line):
            return [(next(iter(line.split())), 1)]

    with pytest.raises(RuntimeError, match="StopIteration"):
        run_class(Job, b"a\n\nb\n" * 10)


def test_hand_run_tasks_read_and_print_plain_lines():
    class Job(Words, mrhash.MRJob):
        combiner = summed

    def task(role, text):
        job = Job([role]).sandbox(stdin=io.BytesIO(text))
        job.execute()
        return job.stdout.getvalue()

    assert task("--mapper", b"b a b\n") == b'"b"\t1\n"a"\t1\n"b"\t1\n'
    assert task("--combiner", b'"b"\t1\n"b"\t1\n') == task("--reducer", b'"b"\t2\n') == b'"b"\t2\n'


def test_a_combiner_is_called_once_for_each_key_however_little_memory_there_is():
    class Job:
        def mapper(self, _, line):
            yield len(line) % 3, int(line)

        def combiner(self, key, values):
            values = list(values)
            yield key, sum(values) / len(values)

        reducer = listed

    text = b"".join(b"%d\n" % (number * number) for number in range(3000))
    same_as_stock(Job, text, our_args=["--task-memory", "64K"])


def test_the_input_file_is_named_as_it_was_typed(tmp_path, monkeypatch):
    class Job(Words):
        def mapper(self, _, line):
            yield jobconf_from_env("mapreduce.map.input.file"), 1

    monkeypatch.chdir(tmp_path)
    (tmp_path / "input").write_text("a\n")
    assert same_as_stock(Job, args=["input"]).output == b'"file://input"\t1\n'


def test_an_unfinished_line_on_stderr_loses_no_counter():
    class Job(Words):
        def mapper_final(self):
            self.increment_counter("mappers", "finished")
            self.stderr.write(b"...")

    assert same_as_stock(Job, WORDS).counters[0]["mappers"]["finished"] > 1


def test_floats_written_to_stdout_stop_a_sum_from_being_folded():
    class Job(Words):
        def mapper_init(self):
            self.stdout.write(b'"the"\t1e16\n')

        def mapper_batch(self):
            """The job's own helper, which happens to have this name."""

    same_as_stock(Job, WORDS)
