"""The examples, links and file names in the README and the manual.

A `sh` block runs in a copy of docs/examples. A `text` block after it is its output, and a `stderr`
block is part of what it says as it fails. In both, `...` stands for anything. A `python` block
that starts with `# NAME.py` is a file for the page's commands, and the others run as one script.
"""

import doctest
import itertools
import os
import re
import shutil
import sys
from typing import NamedTuple

import pytest

from benchmarks import chart
from tests.helpers import ROOT, run

PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for pattern in ("*.md", "docs/*.md", "hadoop_conf/*.md")
    for path in sorted(ROOT.glob(pattern))
}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"# (\w+\.py)\n")

# Commands that are left out, each with what it needs.
NOT_RUN = {
    "scripts/test": "to be outside the tests",
    "scripts/benchmark": "an hour of an idle machine",
    "scripts/with-cluster": "a second cluster, beside the one that the tests run under",
    "-r emr": "AWS",
}
# Blocks that are not code, by how they start.
NOT_CODE = (
    "mrhash wordcount INPUT",
    "mrhash join --left PATH",
    "mrhash pagerank EDGES",
    "spread =",
)
STAND_INS = {
    "scripts/mrhash": "mrhash",  # it would install a second environment
    "docs/examples/": "",
    "hdfs:///": "file://$PWD/",
}
MARKS = {
    "hadoop": r"-r hadoop|mapred |hadoop fs|mrhash .*streaming (?!-r local)",
    "thorough": r"-r hadoop|mrhash bundle|mrhash compare .*streaming (?!-r local)",
}


class Block(NamedTuple):
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


BLOCKS = [
    Block(page, text.count("\n", 0, fence.start()) + 1, *fence.groups())
    for page, text in PAGES.items()
    for fence in FENCE.finditer(text)
]
SHOWN = {
    block: after
    for block, after in itertools.pairwise(BLOCKS)
    if block.language == "sh" and after.language in ("text", "stderr") and block.page == after.page
}


def blocks(language, page=None):
    return [each for each in BLOCKS if each.language == language and page in (None, each.page)]


def script_of(block):
    commands = block.text.replace("\\\n", "").splitlines()
    script = "\n".join(each for each in commands if not any(text in each for text in NOT_RUN))
    for text, stand_in in STAND_INS.items():
        script = script.replace(text, stand_in)
    return script


def shell_examples():
    for block in filter(script_of, blocks("sh")):
        names = (name for name, pattern in MARKS.items() if re.search(pattern, script_of(block)))
        yield pytest.param(block, id=str(block), marks=[getattr(pytest.mark, n) for n in names])


@pytest.fixture
def examples(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "docs/examples", tmp_path / "examples")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    return folder


@pytest.mark.parametrize("block", list(shell_examples()))
def test_a_shell_example(block, examples):
    for file in blocks("python", block.page):
        if name := FILE_NAME.match(file.text):
            (examples / name[1]).write_text(file.text)
    shown = SHOWN.get(block)
    fails = bool(shown) and shown.language == "stderr"
    done = run(["bash", "-eo", "pipefail", "-c", script_of(block)], status=int(fails))
    if shown:
        printed = (done.stderr if fails else done.stdout).decode()
        expected = f"...{shown.text}..." if fails else shown.text
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(expected, printed, flags), printed


def python_of(page):
    return "\n".join(each.text for each in blocks("python", page) if not FILE_NAME.match(each.text))


@pytest.mark.parametrize("page", list(filter(python_of, PAGES)))
def test_the_python_examples(page, examples):
    assert "assert " in python_of(page), "they should show what they give"
    (examples / "page.py").write_text(python_of(page))
    run([sys.executable, "page.py"])


def is_accounted_for(block):
    if block.language == "python" and (name := FILE_NAME.match(block.text)):
        return any(name[1] in script_of(each) for each in blocks("sh", block.page))
    is_run = block.language in ("sh", "python") or block in SHOWN.values()
    return is_run or block.text.startswith(NOT_CODE)


def test_every_block_is_run_or_listed():
    assert [str(block) for block in BLOCKS if not is_accounted_for(block)] == []
    assert sum(text.count("```") for text in PAGES.values()) == 2 * len(BLOCKS)


def test_all_that_is_listed_is_still_shown():
    listed = [*NOT_RUN, *NOT_CODE, *STAND_INS]
    assert [text for text in listed if not any(text in block.text for block in BLOCKS)] == []


def anchors(path):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", path.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCE.sub("", PAGES[page])):
        name, _, anchor = link.partition("#")
        path = (ROOT / page).parent / name if name else ROOT / page
        assert path.exists() and (not anchor or anchor in anchors(path)), link


def test_the_files_in_the_architecture_exist():
    names = re.findall(r"`([\w/]+(?:\.py|/))`", PAGES["docs/architecture.md"])
    missing = [n for n in names if not any((f / n).exists() for f in (ROOT / "mrhash", ROOT))]
    assert names and missing == []


def test_the_chart_shows_the_figures_on_its_page():
    drawn = chart.draw(chart.PAGE.read_text())
    assert drawn == chart.PICTURE.read_text() and drawn.count("<circle") > 50
