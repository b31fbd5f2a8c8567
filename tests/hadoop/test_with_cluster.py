"""These start their own cluster, so they run outside of one."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.helpers import ROOT, run
from tests.runners.local.test_runner import wait_until

WITH_CLUSTER = [ROOT / "scripts/with-cluster", "--local-runner"]


def test_the_command_sees_only_loopback_and_its_status_comes_out(own_temp_dir):
    script = "hadoop version; ip -brief address | grep UNKNOWN; ip route | wc -l; exit 7"
    lines = run([*WITH_CLUSTER, "sh", "-c", script], status=7).stdout.decode().splitlines()
    assert lines[0].startswith("Hadoop 3.") and lines[-2].startswith("lo ") and lines[-1] == "0"
    assert not os.listdir(own_temp_dir)


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_it(ending, tmp_path):
    def survivors():
        found = []
        for path in Path("/proc").glob("*/cmdline"):
            with contextlib.suppress(OSError):
                found += [path] * path.read_bytes().startswith(b"tail\0-f\0" + bytes(tmp_path))
        return found

    (tmp_path / "marker").touch()
    script = f"setsid tail -f {tmp_path}/marker & read line"
    with subprocess.Popen([*WITH_CLUSTER, "sh", "-c", script], stdin=subprocess.PIPE) as process:
        wait_until(survivors)
        process.send_signal(ending) if ending else process.stdin.close()
        process.wait()
        wait_until(lambda: not survivors())


def test_it_works_under_nohup_in_the_background_and_its_jvms_warn_of_nothing():
    inside = "hadoop fs -ls / >/dev/null; grep SigIgn /proc/self/status"
    done = run(["sh", "-c", 'nohup "$@" & wait $!', "-", *WITH_CLUSTER, "sh", "-c", inside])
    ignored = int(done.stdout.split()[1], 16)
    assert ignored >> (signal.SIGHUP - 1) & 1 and not ignored >> (signal.SIGINT - 1) & 1
    assert b"WARNING" not in done.stderr
