"""A task starts, sees its files and ends as a new interpreter would, and runs the chosen class."""

import gzip
import os
import random
import sys
import textwrap
import tracemalloc

import pytest

from mrhash import MRJob
from mrhash.errors import MRHashError
from tests.helpers import cli, run_class
from tests.runners.local.scripts import BOTH_WAYS, FORKED, FOUR, STARTED, job, python

TICKETS = random.Random()


@pytest.mark.parametrize("launch", [["-m", "mrhash", "run"], []], ids=["run", "python"])
def test_a_library_is_imported_afresh_in_each_task(write, launch):
    library = "import itertools, random\nchance, serial = random.Random(), itertools.count()"
    body = "def mapper(self, _, line): yield tokens.chance.random(), first"
    top = "import tokens\nfirst = next(tokens.serial)"
    write({"lib/tokens.py": library, "job.py": job(body, top, "mrhash")})
    env = {**os.environ, "PYTHONPATH": os.path.abspath("lib")}
    pairs = [
        line.split()
        for line in python(*launch, "job.py", *FORKED, *FOUR, env=env).stdout.splitlines()
    ]
    assert len({token for token, _ in pairs}) == 8 and {first for _, first in pairs} == {b"0"}


@pytest.mark.parametrize("runner", [FORKED, ["-r", "inline"]])
def test_files_that_were_left_open_are_whole(write, runner, tmp_path):
    body = f"""
        def combiner_init(self): self.log = gzip.open("{tmp_path}/log.gz", "at")
        def mapper(self, _, line): yield line, 1
        def combiner(self, key, values): self.log.write(key); yield key, 1
        def reducer_init(self): self.me, self.log = self, open("{tmp_path}/log", "a")
        def reducer(self, key, values): self.log.write(key)
    """
    write({"job.py": job(body, "import gzip")})
    cli("run", "job.py", *runner, *FOUR)
    logs = gzip.decompress((tmp_path / "log.gz").read_bytes()), (tmp_path / "log").read_bytes()
    assert [bytes(sorted(log)) for log in logs] == [b"12345678"] * 2


def test_a_modules_open_file_and_a_threads_work_outlast_the_job(write, tmp_path):
    top = f"import gzip, threading\nlog = open('{tmp_path}/log', 'a')"
    body = f"""
        packed = gzip.open("{tmp_path}/log.gz", "at")
        def mapper(self, _, line):
            self.packed.write(line)
            threading.Timer(0.1, log.write, [line]).start()
    """
    write({"job.py": job(body, top)})
    cli("run", "job.py", *FORKED, "--num-cores=1", "input")
    assert sorted((tmp_path / "log").read_text()) == list("12345678")
    assert bytes(sorted(gzip.decompress((tmp_path / "log.gz").read_bytes()))) == b"12345678"


@BOTH_WAYS
def test_edits_in_mid_run_change_nothing(write, runner, tmp_path):
    body = f"""
        FILES = ["factor"]
        def steps(self): return [MRStep(mapper=self.spoil), MRStep(reducer=self.scale)]
        def spoil(self, _, line):
            for name in ("job.py", "helper.py", "factor"):
                open("{tmp_path}/" + name, "w").write("1 / 0")
            yield "sum", int(line)
        def scale(self, key, values):
            import helper
            yield key, helper.double(sum(values)) * int(open("factor").read())
    """
    write({"job.py": job(body, "from mrjob.step import MRStep"), "factor": "10"})
    write({"helper.py": "def double(n): return 2 * n"})
    assert cli("run", "job.py", *runner, *FOUR).stdout == b'"sum"\t720\n'


def test_own_modules_are_shipped_however_they_are_imported(write):
    top = """
        import importlib, secrets, sys
        sys.path.append("vendor")
        import far
        lazy import shop.rules
        plugin = importlib.import_module("plug" + "in")
    """
    body = """
        def mapper(self, _, line):
            from space import item
            yield "all", [secrets.A, far.B, shop.rules.C, plugin.D, item.E]
        def reducer(self, key, values): yield key, next(values)
    """
    rules = "from . import base\nC = open(__file__.replace('rules.py', 'c')).read()"
    write({"job.py": job(body, top), "secrets.py": "A = 1", "vendor/far.py": "B = 2"})
    write({"shop/__init__.py": "", "shop/rules.py": rules, "shop/c": "3"})
    write({"shop/base.py": "import deep", "deep.py": "", "plugin.py": "D = 4"})
    write({"space/item.py": "E = 5"})
    assert cli("run", "job.py", *FORKED, *FOUR).stdout == b'"all"\t[1, 2, "3", 4, 5]\n'


def test_a_shipped_module_wins_and_an_unshipped_file_is_not_there(write):
    body = """
        def mapper(self, _, line):
            yield rate.NAME, os.path.exists(os.path.join(os.path.dirname(__file__), "input"))
        def reducer(self, key, values): yield key, any(values)
    """
    write({"job.py": job(body, "import os, rate")})
    write({"rate.py": "NAME = 'old'", "new/rate.py": "NAME = 'new'"})
    args = ["job.py", *FORKED, "--files", "new/rate.py", *FOUR]
    assert cli("run", *args).stdout == python(*args).stdout == b'"new"\tfalse\n'


TWO_CLASSES = """
    from mrhash import MRJob
    SCALE = 1
    class Low(MRJob):
        def mapper(self, _, line): yield "n", int(line) * SCALE
        def reducer(self, key, values): yield key, min(values)
    class High(Low):
        def reducer(self, key, values): yield key, max(values)
    class Filtered(High):
        def mapper_pre_filter(self): return "grep -v 8"
    def drive(job_class, args):
        with job_class(args).make_runner() as runner:
            runner.run()
            sys.stdout.buffer.writelines(runner.cat_output())
    import sys
"""


@pytest.mark.parametrize(
    ("main", "script", "runner", "expected"),
    [
        ("Low.run()", "drive(Filtered, sys.argv[1:])", FORKED, [7]),
        ("Low.run()", "High.run()", STARTED, [8]),
        ("SCALE = 3; High.run()", "drive(High, sys.argv[1:])", FORKED, [24]),
        ("Low.run(); SCALE = 2; High.run()", None, FORKED, [1, 16]),
        ("SCALE = 5; job = High(); job.execute()", "drive(High, sys.argv[1:])", FORKED, [40]),
        ("\n    for SCALE in (2, 3): High.run()", None, FORKED, [16, 24]),
        ("print(file=open('seen', 'x')); drive(High, sys.argv[1:])", None, STARTED, [8]),
    ],
)
def test_tasks_run_the_class_that_was_chosen(write, main, script, runner, expected):
    write({"jobs.py": f"{textwrap.dedent(TWO_CLASSES)}if __name__ == '__main__': {main}\n"})
    write({"driver.py": f"from jobs import *\n{script}"})
    done = python("driver.py" if script else "jobs.py", *runner, *FOUR)
    assert done.stdout == b"".join(b'"n"\t%d\n' % number for number in expected)


def test_a_driver_with_no_guard_is_not_started_again_by_its_tasks(write):
    write({"jobs.py": f"{textwrap.dedent(TWO_CLASSES)}drive(Filtered, {[*FORKED, *FOUR]})"})
    assert python("jobs.py").stdout == b'"n"\t7\n'


def test_compare_ends_for_a_script_with_no_guard(write):
    write(
        {
            "job.py": job("def mapper(self, _, line): yield 1, 2").replace(
                "if __name__ == '__main__': ", ""
            )
        }
    )
    assert b"identical" in cli("compare", "run", "job.py", *FORKED, *FOUR).stdout


@BOTH_WAYS
def test_a_job_in_a_package_needs_nothing_shipped_by_hand(write, runner):
    body = "def mapper(self, _, line): yield from [(UNIT, 1)] * (line == '1')"
    write({"app/__init__.py": "", "app/units.py": "UNIT = 'kg'", "app/jobs/__init__.py": ""})
    write({"app/jobs/weigh.py": job(body, "from ..units import UNIT")})
    assert cli("run", "-m", "app.jobs.weigh", *runner, *FOUR).stdout == b'"kg"\t1\n'


def test_a_class_made_in_a_function_has_its_closure_and_fresh_globals():
    def made(label, chance=None):
        class Job(MRJob):
            def mapper(self, _, line):
                yield label, (chance or TICKETS).random()

        return Job

    lines = run_class(made("x"), b"a\nb\n", FORKED).lines
    assert len(set(lines)) == 2 and all(line.startswith(b'"x"') for line in lines)
    with pytest.raises(MRHashError, match="same random numbers"):
        run_class(made("x", random.Random()), b"a\n", FORKED)


def test_inline_tasks_leave_nothing_in_memory(tmp_path):
    class Job(MRJob):
        def mapper_init(self):
            self.table = bytes(1 << 20)

        def mapper(self, _, line):
            yield line, 1

        def reducer(self, key, values):
            yield key, sum(values)

    for number in range(60):
        (tmp_path / str(number)).write_text("a\n")
    tracemalloc.start()
    try:
        assert run_class(Job, args=[tmp_path]).output == b'"a"\t60\n'
        assert tracemalloc.get_traced_memory()[1] < 30 << 20
    finally:
        tracemalloc.stop()


# Names and mistakes


def test_a_job_may_use_any_of_our_names(write):
    body = """
        FOLD = SORT_KEYS = EXACT_OUTPUT = DEFAULT_RUNNER = part_header = sort_keys = "mine"
        def mapper_batch(self, line): return line
        def configure_args(self):
            super().configure_args()
            self.add_passthru_arg("--report-kind")
            self.add_passthru_arg("--place")
        def reducer(self, key, values):
            yield self.FOLD, [self.options.report_kind, self.options.place, len(list(values))]
    """
    write({"job.py": job(body)})
    args = ["job.py", *FORKED, "--report", "a", "--pla=b", "--python", sys.executable, *FOUR]
    assert cli("run", *args).stdout == python(*args).stdout == b'"mine"\t["a", "b", 8]\n'
    listing = "import mrjob.job as m; print(*(n for n in dir(m.MRJob) if '_mrhash' not in n))"
    write({"names.py": listing})
    ours, stock = cli("run", "names.py", status=1), python("names.py")
    assert {name for name in ours.stdout.split() if not name.startswith(b"__")} <= set(
        stock.stdout.split()
    )
    assert b"ended without running a job" in ours.stderr


@pytest.mark.parametrize("fold", ["sum", "'sum'", "[folds.Sum]"])
def test_a_fold_that_is_not_one_is_refused(write, fold):
    write(
        {
            "job.py": job(
                f"FOLD = {fold}\ndef mapper(self, _, line): yield 1, 1",
                "from mrhash import folds",
                "mrhash",
            )
        }
    )
    done = python("job.py", *FOUR, status=1)
    assert b"which is not a fold" in done.stderr and not done.stdout


@pytest.mark.parametrize("method", ["files", "mapper_init"])
def test_an_oserror_of_the_jobs_own_has_its_traceback(write, method):
    write({"job.py": job(f"def {method}(self): open('no such table')")})
    said = cli("run", "job.py", *FORKED, *FOUR, status=1).stderr
    assert b'job.py", line' in said and b"FileNotFoundError" in said


def test_a_job_that_failed_can_use_its_step_output_dir_again(write, tmp_path):
    body = """
        def steps(self): return [MRStep(mapper=self.a), MRStep(reducer=self.b)]
        def a(self, _, line): yield "n", int(line)
        def b(self, key, values): yield key, sum(values) // int(os.environ["SHARES"])
    """
    write({"job.py": job(body, "import os\nfrom mrjob.step import MRStep")})
    args = ["run", "job.py", "--step-output-dir=steps", *FOUR]
    cli(*args, "--cmdenv", "SHARES=0", status=1)
    assert not list(tmp_path.glob("steps/*"))
    assert cli(*args, "--cmdenv", "SHARES=2").stdout == b'"n"\t18\n'
    assert b"already exists" in cli(*args, "--cmdenv", "SHARES=2", status=1).stderr


@pytest.mark.parametrize(
    "top",
    [
        "import warnings; warnings.filterwarnings('error', '', DeprecationWarning, '(?!mrjob)')",
        "import multiprocessing; multiprocessing.set_start_method('spawn')",
        "import sys; sys.set_lazy_imports('all')",
    ],
)
def test_a_job_may_set_up_its_interpreter(write, top):
    body = "def mapper(self, _, line): yield 1, 1\ndef reducer(self, k, v): yield k, sum(v)"
    write({"job.py": job(body, top, "mrhash")})
    assert python("job.py", *FORKED, *FOUR).stdout == b"1\t8\n"


def test_importing_warns_of_nothing():
    assert not python("-W", "error", "-c", "import mrhash.testing, mrhash.inputs").stderr
