import json
import os
from pathlib import Path

import pytest

from tests.helpers import ROOT, awkward_text, cli
from tests.streaming import commands
from tests.tables import KINDS, as_csv, made_up

JOB = """
import os, random
from mrjob.job import MRJob

class Job(MRJob):
    def mapper(self, _, line):
        yield line, {}
    def reducer(self, key, values):
        yield key, max(values)

if __name__ == "__main__":
    Job.run()
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compare(*args, **kwargs):
    return json.loads(cli("compare", "--json", *args, **kwargs).stdout)


@pytest.mark.thorough
def test_both_sides_read_one_stdin_and_write_no_output(own_temp_dir):
    found = compare("wordcount", "--lower", "-o", "out", stdin=awkward_text(2000))
    assert found["same"] and found["stock"]["records_shuffled"] > 100
    assert found["mrhash"]["records_shuffled"] == 1
    assert found["speedup"] == found["stock"]["seconds"] / found["mrhash"]["seconds"]
    assert not os.listdir() and not os.listdir(own_temp_dir)


@pytest.mark.parametrize("how", KINDS)
def test_a_join(how):
    Path("l").write_bytes(b"A title\n" + as_csv(made_up(90, 50, "l", 1, ["", "a,b", 'a "b"'])))
    Path("r").write_bytes(as_csv(made_up(40, 70, "r", 2, ["", "a;b", "é"]), delimiter=";"))
    assert compare(
        "join", "-r", "inline", "--left", "l", "--right", "r", "--on", "id", "--how", how
    )["same"]


def test_pagerank():
    Path("edges").write_text("from,to\n# a note\n1,2\n2,3\n3,1\n3,4\n3,4\n1,3\n")
    Path("excel").write_text('sep=;\n4;"5"\n;\n')
    Path("quoted").write_text('"5"\t"1"\n')
    assert compare("pagerank", "-r", "inline", "--iterations", 3, "edges", "excel", "quoted")[
        "same"
    ]


def test_a_table_for_an_mrjob_job():
    job = ROOT / "streaming_jobs/stock/mr_wordcount.py"
    table = cli("compare", "run", job, "-r", "local", stdin=b"a b a\n").stdout.decode()
    assert "records shuffled 2 1 2.0x" in " ".join(table.split())
    assert " 0.0x" not in table  # a pack's header is far larger than these records
    assert table.endswith("The outputs are identical.\n")


@pytest.mark.parametrize("name", ["combiner", "old spelling", "numeric reverse", "map only"])
def test_a_streaming_command_against_a_pipe(name, tmp_path):
    commands.lay_out(tmp_path)
    assert compare("streaming", "-r", "local", *commands.arguments(commands.COMMANDS[name]))["same"]


@pytest.mark.parametrize(
    ("value", "cause"),
    [('"stock" in os.environ["MRHASH_COMPARE"]', None), ("random.random()", "chance")],
)
def test_a_job_made_to_differ(value, cause):
    Path("job.py").write_text(JOB.format(value))
    found = compare("run", "job.py", stdin=b"a\nb\n", status=1)
    assert (found["same"], found["depends_on"], found["stock"]["only_lines"]) == (False, cause, 2)
    assert found["mrhash"]["first_only_lines"][0].startswith('"a"\\t')


def test_a_side_that_fails():
    done = cli("compare", "wordcount", "absent", status=2)
    assert b"absent does not exist" in done.stderr and not done.stdout
