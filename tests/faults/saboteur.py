"""`mrhash`, with a fault in each local task that has written its output and is about to commit.

Usage: saboteur.py FAULT ROLE COMMAND... Tasks are forks, so they inherit the change.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from mrhash import cli
from mrhash.engine.file_port import FilePort


def hang(path):
    if Path(HOME, "out").exists():  # so PageRank first reaches the step that writes its output
        child = subprocess.Popen(["sleep", "600"])
        Path(HOME, f"hanging-{os.getpid()}").touch()
        while not Path(HOME, "carry on").exists():
            time.sleep(0.02)
        child.kill()


def truncate(path):
    os.truncate(path, os.path.getsize(path) // 2)


def corrupt(path):
    Path(path).write_bytes(Path(path).read_bytes().replace(b"MRHP", b"MRHQ"))


def commit(port, real_commit=FilePort.commit):
    port.output.flush()
    if f"--{ROLE}" in sys.argv:
        globals()[FAULT](port.output.name)
    real_commit(port)


if __name__ == "__main__":
    HOME, FAULT, ROLE = os.getcwd(), sys.argv.pop(1), sys.argv.pop(1)
    FilePort.commit = commit
    cli.main()
