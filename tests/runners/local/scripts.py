"""Writing a small job as a script, and running it."""

import sys
import textwrap

import pytest

from tests.helpers import run

FORKED, STARTED = ["-r", "local"], ["-r", "local", "--cmdenv", "A=b"]
BOTH_WAYS = pytest.mark.parametrize("runner", [FORKED, STARTED], ids=["forked", "started"])
FOUR = ["--num-cores=2", "-q", "input"]  # four mappers


def job(body, top="", base="mrjob.job"):
    body = textwrap.indent(textwrap.dedent(body), "    ")
    main = "if __name__ == '__main__': Job.run()"
    return f"from {base} import MRJob\n{textwrap.dedent(top)}\nclass Job(MRJob):\n{body}\n{main}\n"


def python(*args, **kwargs):
    return run([sys.executable, *args], **kwargs)
