import gzip
import json
import os
import re
import signal
import subprocess
import threading
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from tests.helpers import JOBS, MRHASH

pytestmark = pytest.mark.yarn
# Small containers give this cluster idle slots, and a small overhead spares the test a long wait.
SETTINGS = {
    "mrhash.rebalance.overhead": 4,
    "mapreduce.map.memory.mb": 512,
    "mapreduce.reduce.memory.mb": 512,
    "yarn.app.mapreduce.am.resource.mb": 384,
    "yarn.app.mapreduce.am.command-opts": f"-Xmx160m {os.getenv('APP_MASTER_OPTS')}",
}


def start(uri, *more):
    flags = [arg for pair in SETTINGS.items() for arg in ("-D", "{}={}".format(*pair))]
    command = [
        *MRHASH,
        "run",
        JOBS / "waiting.py",
        "-r",
        "hadoop",
        "--task-memory=320M",
        *flags,
        *more,
        uri,
    ]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def applications(state):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    found = json.load(direct.open(f"http://localhost:8088/ws/v1/cluster/apps?states={state}"))[
        "apps"
    ]
    return [each for each in (found or {}).get("app", []) if each["name"].startswith("mrhash: ")]


def first_attempts():
    """Of this cluster's mappers, as it has a process namespace to itself."""
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            variables = path.read_bytes()
            if (
                re.search(rb"mapreduce_task_attempt_id=\w+_m_\d+_0\0", variables)
                and b"MRHASH_PIECE" not in variables
            ):
                yield int(path.parent.name)


def test_a_mapper_in_a_gzip_file_and_then_a_reducer_are_split(hadoop, tmp_path):
    keys = [f"k{number % 1500:04d}" for number in range(3000)]
    text = "".join(f"{key} 0.1 0.2\n" for key in keys).encode()
    with start(hadoop.put(text_gz=gzip.compress(text)), "--report", tmp_path / "r.html") as job:
        output, log = job.communicate()
    assert output.decode() == "".join(f'"{key}"\t2\n' for key in keys[:1500]), log.decode()
    for said in (b"\tlines=3000\n", b"\tkeys=1500\n", b"\tstragglers split=2\n", b"\tpieces="):
        assert said in log, log.decode()
    assert b"mapper 0 was split into" in log and b"reducer 0 was split into" in log
    page = (tmp_path / "r.html").read_text()
    assert "a piece of mapper 0" in page and "a piece of reducer 0" in page


@pytest.mark.thorough
def test_a_task_that_is_killed_after_it_stopped_loses_and_repeats_nothing(hadoop):
    text = "".join(f"k{number % 7} 0.2 0\n" for number in range(1400)).encode()
    has_ended, killed = threading.Event(), []

    def kill_the_straggler():
        while not killed and not has_ended.wait(0.2):
            for pid in first_attempts() if applications("RUNNING") else ():
                os.kill(pid, signal.SIGKILL)
                killed.append(pid)

    killer = threading.Thread(target=kill_the_straggler)
    killer.start()
    with start(
        hadoop.put(text_gz=gzip.compress(text)), "-D", "mapreduce.map.speculative=true"
    ) as job:
        output, log = job.communicate()
    has_ended.set()
    killer.join()
    assert killed and output == b"".join(b'"k%d"\t200\n' % number for number in range(7)), (
        log.decode()
    )
    assert b"\tlines=1400\n" in log and not applications("ACCEPTED,RUNNING")
