import os
import random
import re
import shutil
from html import unescape
from pathlib import Path

import pytest

from mrhash.model.record import RunRecord, StepRecord, TaskRecord
from mrhash.report import page
from tests.helpers import JOBS, cli, run

MARKUP = "<b onclick=x>&amp;<script>"
# Run in a frame's parent, since the page allows no script of its own.
MEASURE = """<iframe src="report.html" width="1000" height="800" onload="
  const page = this.contentDocument;
  const boxes = [...page.querySelectorAll('rect')].map(bar => bar.getBoundingClientRect());
  document.body.textContent = [
    boxes.filter(box => box.width > 0 && box.height > 0 && box.right < 1000).length,
    page.documentElement.scrollHeight,
    page.querySelectorAll('b, script').length,
    page.body.innerText,
  ].join('|')
"></iframe>"""


def in_chromium(folder):
    """The number of bars drawn, the page's height, the elements that got in, and its text."""
    (folder / "measure.html").write_text(MEASURE)
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--allow-file-access-from-files"]
    flags += [
        f"--disable-{name}"
        for name in ("background-networking", "component-update", "sync", "quic")
    ]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", *["--no-sandbox"] * (os.geteuid() == 0)]
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    assert browser, "needs Chromium, which scripts/test installs"
    env = {**os.environ, "TMPDIR": "/tmp"}  # its socket's path has to be short
    done = run(
        [
            browser,
            *flags,
            f"--user-data-dir={folder}/profile",
            "--dump-dom",
            f"file://{folder}/measure.html",
        ],
        env=env,
    )
    *numbers, text = re.search("<body>(.*)</body>", done.stdout.decode(), re.DOTALL)[1].split(
        "|", 3
    )
    return *map(int, numbers), unescape(text)


def many_tasks(count=5000, slots=200):
    chance, free, tasks = random.Random(0), [0.0] * slots, []
    for number in range(count):
        role = "mapper" if number < count * 0.8 else "reducer"
        free = [max(free)] * slots if number == count * 0.8 else sorted(free)
        size = int(chance.lognormvariate(18, 0.4))
        tasks.append(TaskRecord(role, number, free[0], free[0] + size / 1e7, size))
        free[0] = tasks[-1].ended + 0.5
    return RunRecord("many tasks", max(free), [StepRecord("group: an example", 0, tasks=tasks)])


def test_a_comparison_of_five_tasks_keeps_markup_as_text(tmp_path):
    (tmp_path / "job.py").write_text(
        "import random\nfrom mrhash import MRJob\n"
        "class Job(MRJob):\n"
        "    def reducer(self, key, lines): yield max(lines), random.random()\n"
        "if __name__ == '__main__': Job.run()\n"
    )
    (tmp_path / MARKUP).write_text(f"{MARKUP}\n" * 40)
    args = ["run", "job.py", "-r", "local", "--num-cores", 2, MARKUP]
    cli("compare", "--report", "report.html", *args, status=1, cwd=tmp_path)
    bars, _, elements, text = in_chromium(tmp_path)
    assert (bars, elements) == (5 + 1, 0)  # the tasks, and one partition
    assert f"job.py {MARKUP}" in text and f'only stock:  "{MARKUP}"' in text
    assert "Step 1. group: " in text and "wall seconds" in text


def test_five_thousand_tasks_fit_on_a_screen_or_two(tmp_path):
    page.write(tmp_path / "report.html", many_tasks())
    bars, height, _, text = in_chromium(tmp_path)
    assert bars == 5000 + 1000 and height < 1200 and "5,000 tasks" in text


def test_a_scripts_arguments_stay_out_of_the_page(tmp_path):
    (tmp_path / "in").write_text("a\n")
    args = ["-input", "in", "-mapper", "sed s/SECRET//", "-reducer", "cat", "-cmdenv", "A=SECRET"]
    cli("streaming", "-r", "local", *args, "--report", "r.html", cwd=tmp_path)
    text = (tmp_path / "r.html").read_text()
    assert "mrhash streaming in" in text and "SECRET" not in text


def test_a_failed_job_has_a_report_too(tmp_path):
    args = [
        "run",
        JOBS / "troubled.py",
        "-r",
        "local",
        "--trouble",
        "raise",
        "--report",
        tmp_path / "r.html",
    ]
    cli(*args, stdin=b"bad\n", status=1)
    assert "Failed" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("path", "message"), [("text", b"is not an mrhash report"), ("no/r.html", b"folder is missing")]
)
def test_only_a_report_is_replaced(path, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text").write_text("a b")
    for _ in range(2):
        cli("wordcount", "text", "--report", "r.html")
    assert message in cli("wordcount", "text", "--report", path, status=1).stderr
    assert Path("text").read_text() == "a b"
