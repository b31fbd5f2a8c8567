"""A job that reads its own input gets it, by whatever route."""

import pytest

from tests.helpers import cli

JOB = """
import fileinput, os, subprocess, sys
from mrjob.job import MRJob

EARLY = os.read(0, 99) if {is_early} and "--mapper" in sys.argv else b""

class Job(MRJob):
    def mapper_init(self):
        try:
            yield "lines", {lines}
        except Exception:
            yield "lines", 0

    def mapper(self, _, line):
        return ()

    def reducer(self, key, counts):
        yield key, sum(counts)

if __name__ == "__main__":
    Job.run()
"""
THOROUGH = [
    "len(list(open('/dev/stdin')))",
    "len(input().split()[:1])",
    "len(list(open(0, closefd=False)))",
]


@pytest.mark.parametrize(
    "lines",
    [
        "len(list(fileinput.input([])))",
        "int(subprocess.check_output(['wc', '-l']))",
        "len(list(getattr(self, 'std' + 'in')))",
        "EARLY.count(10)",
        *(pytest.param(lines, marks=pytest.mark.thorough) for lines in THOROUGH),
    ],
)
def test_a_route_that_the_launcher_cannot_see(lines, tmp_path):
    (tmp_path / "job.py").write_text(JOB.format(lines=lines, is_early="EARLY" in lines))
    (tmp_path / "in").write_text("first line\nsecond one\n")  # two splits, of one line each
    done = cli("run", "job.py", "-r", "local", "--num-cores", 1, "in", cwd=tmp_path)
    assert done.stdout == b'"lines"\t2\n' and b"the job reads stdin itself" in done.stderr
