"""Jobs that print their results, or otherwise go their own way, give stock's answer."""

import textwrap

import pytest

from tests.helpers import cli
from tests.runners.local.scripts import FORKED, FOUR, STARTED, job, python


@pytest.mark.parametrize("runner", [FORKED, STARTED, ["-r", "inline"]])
def test_printed_lines_are_output_only_where_they_can_be_read(write, runner):
    body = r"""
        def steps(self): return [MRStep(mapper=self.a, reducer=self.b), MRStep(reducer=self.c)]
        def a(self, _, line): print("at", line); print('"n"\t' + line)
        def b(self, key, values): print("between"); print('"total"', sum(values), sep="\t")
        def c(self, key, values):
            print(key, end=" ")
            yield "pair", 1
            print(sum(values), end="\nlast")
    """
    write({"job.py": job(body, "from mrjob.step import MRStep")})
    done = cli("run", "job.py", *runner, *FOUR)
    assert done.stdout == b'"pair"\t1\ntotal 36\nlast\n'
    assert done.stderr.count(b"at ") == 8 and b"between\n" in done.stderr


def test_every_way_of_printing_gives_stocks_lines(write):
    top = """
        import atexit, ctypes, io, os, sys
        if "--mapper" in sys.argv:
            sys.stdout = io.TextIOWrapper(sys.stdout.detach(), encoding="latin-1")
            print("on import")
            atexit.register(print, "at exit")
    """
    body = """
        def mapper(self, _, line):
            print("caf\\xe9", line)
            os.system("echo child")
            ctypes.CDLL(None).puts(b"from C")
    """
    write({"job.py": job(body, top)})
    ours, stock = cli("run", "job.py", *FORKED, *FOUR), python("job.py", *FORKED, *FOUR)
    assert sorted(ours.stdout.splitlines()) == sorted(stock.stdout.splitlines())
    assert ours.stdout.count(b"\n") == 32


@pytest.mark.parametrize(
    ("top", "body"),
    [
        (
            "out = open(1, 'w', closefd=False)",
            "def mapper(self, _, line): print(line, 1, sep='\\t', file=out)",
        ),
        (
            "import csv, io",
            """
            def mapper_init(self): self.csv = csv.writer(io.TextIOWrapper(self.stdout), "excel-tab")
            def mapper(self, _, line): self.csv.writerow([line, 1])
            """,
        ),
        (
            "import sys, concurrent.futures as c\nsay = lambda n: sys.stdout.write(f'{n}\\t1\\n')",
            """
            def mapper(self, _, line):
                with c.ThreadPoolExecutor(4) as threads: threads.map(say, [line] * 500)
            """,
        ),
        (
            "import os, subprocess",
            """
            def mapper(self, _, line):
                print(line, end="\\t", flush=True)
                subprocess.run(["echo", "1"], stdout=self.stdout)
                if not os.fork():
                    print(line, 2, sep="\\t", flush=True)
                    self.increment_counter("forks", "ended")
                    os._exit(0)
                os.wait()
            """,
        ),
        (
            "seen = set()",
            """
            def mapper(self, _, line): seen.add(line); yield line, 1
            def combiner(self, key, values): yield key, len(seen)
            """,
        ),
        (
            "from mrjob.compat import jobconf_from_env\n"
            "TASK = {'n': jobconf_from_env('mapreduce.task.partition')}",
            """
            def mapper(self, _, line): yield line, 1
            def reducer(self, key, values): yield key, TASK["n"]
            """,
        ),
        (
            "from mrjob.step import MRStep",
            """
            def steps(self):
                return [MRStep(reducer=self.a), MRStep(combiner=self.b, reducer=self.c)]
            def a(self, _, lines): yield from (("all", int(line)) for line in lines)
            def b(self, key, values): yield key, sum(values)
            def c(self, key, values): yield key, sorted(values)
            """,
        ),
    ],
    ids=["descriptor", "wrapper", "threads", "children", "combiner", "task number", "later step"],
)
def test_an_unusual_job_gives_stocks_answer(write, top, body):
    reducer = "def reducer(self, key, values): yield key, sum(values)\n"
    write({"job.py": job(reducer * ("def steps" not in body) + textwrap.dedent(body), top)})
    args = ["job.py", *FORKED, "--num-cores=2", "input"]
    ours, stock = cli("run", *args), python(*args)
    assert sorted(ours.stdout.splitlines()) == sorted(stock.stdout.splitlines()) != []
    assert (b"ended=8" in ours.stderr) == (b"ended=8" in stock.stderr)


def test_a_module_that_tasks_can_reach_keeps_the_data_beside_it(write, tmp_path):
    top = f"import sys\nsys.path.append('{tmp_path}/lib')\nimport units"
    write({"job.py": job("def mapper(self, _, line): yield units.HAS_TABLE, 1", top)})
    write({"lib/units.py": "import os\nHAS_TABLE = os.path.exists(__file__ + '.csv')"})
    write({"lib/units.py.csv": ""})
    assert cli("run", "job.py", *FORKED, *FOUR).stdout == b"true\t1\n" * 8


def test_an_inline_helper_that_reads_stdin_gets_the_input(write):
    body = "def mapper_init(self): yield 'first', helper.line()\ndef mapper(self, _, line): pass"
    write({"job.py": job(body, "import helper")})
    write({"helper.py": "import sys\nline = lambda: len(next(getattr(sys, 'std' + 'in')))"})
    assert cli("run", "job.py", *FOUR).stdout == b'"first"\t2\n' * 4


def test_what_one_step_does_to_a_shipped_file_is_not_seen_by_the_next(write):
    body = """
        FILES = ["note"]
        def steps(self): return [MRStep(mapper=self.a), MRStep(reducer=self.b)]
        def a(self, _, line): yield open("note", "w").write("new"), 1
        def b(self, key, values): yield key, open("note").read()
    """
    write({"job.py": job(body, "from mrjob.step import MRStep"), "note": "old"})
    assert cli("run", "job.py", *FORKED, *FOUR).stdout == b'3\t"old"\n'


def test_a_raw_input_that_is_emptied_fails_the_job(write, tmp_path):
    write({"job.py": job(f"def mapper_raw(self, *_): open('{tmp_path}/input', 'w')")})
    assert b"input was truncated" in cli("run", "job.py", *FOUR, status=1).stderr


def test_no_wildcard_enters_a_hidden_folder(write):
    write({"lake/day/a": "real", "lake/_temporary/a": "draft"})
    assert cli("wordcount", "lake/*/*").stdout == b"real\t1\n"
    assert cli("wordcount", "lake/_*/*").stdout == b"draft\t1\n"
