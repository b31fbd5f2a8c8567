"""On Hadoop, a job that can tell its tasks apart gets stock's."""

import pytest

from tests.helpers import cli

pytestmark = pytest.mark.hadoop
JOB = """
import collections, os
from mrjob.job import MRJob

class Job(MRJob):
    def mapper_init(self):
        {init}

    def mapper(self, _, line):
        {mapper}

    def reducer(self, key, counts):
        yield key, sum(counts)

if __name__ == "__main__":
    Job.run()
"""


@pytest.mark.parametrize(
    ("init", "mapper", "message"),
    [
        (
            "self.is_first = True",
            "yield 'tasks', int(self.is_first); self.is_first = False",
            b"it keeps stock's splits, because mapper changes self.is_first",
        ),
        pytest.param(
            "self.seen = collections.defaultdict(int)",
            "yield 'tasks', int(not self.seen) + self.seen[0]",
            b"again the stock way",
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            "yield 'tasks', len(os.read(0, 1))",
            "return ()",
            b"again the stock way",
            marks=pytest.mark.thorough,
        ),
    ],
)
def test_there_is_a_task_for_each_block(init, mapper, message, hadoop, tmp_path):
    if hadoop.is_yarn:
        pytest.skip("HDFS has no blocks this small")
    (tmp_path / "job.py").write_text(JOB.format(init=init, mapper=mapper))
    folder = hadoop.put(lines=b"123456789\n" * 500)
    done = cli("run", tmp_path / "job.py", "-r", "hadoop", "-D", "fs.local.block.size=1000", folder)
    assert done.stdout == b'"tasks"\t5\n' and message in done.stderr
