"""A stock mrjob word count that gets into the trouble named by --trouble."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from mrjob.job import MRJob

if "print" in sys.argv and "--mapper" in sys.argv:
    print("printed on import")


class Troubled(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--trouble")
        self.add_passthru_arg("--note", default="")

    def mapper(self, _, line):
        trouble = self.options.trouble
        if trouble == "print":
            print("printed by the mapper")
            subprocess.run(["echo", "printed by a child"], check=True)
        elif trouble == "raise" and line == "bad":
            raise KeyError("no such thing")
        elif trouble == "set":
            yield "culprit", {line}
        elif trouble == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        elif trouble == "vanish":
            os._exit(0)
        elif trouble == "hang":
            Path(self.options.note, str(os.getpid())).touch()
            time.sleep(100)
        elif trouble == "echo":
            line = self.options.note + os.environ.get("GREETING", "")
        yield line, 1

    def reducer(self, line, counts):
        if self.options.trouble == "print":
            print("printed by the reducer")
        elif self.options.trouble == "divide" and line == "bad":
            yield line, 1 / 0
        elif self.options.trouble == "slow" and line == "bad":
            time.sleep(float(self.options.note))
        yield line, sum(counts)


if __name__ == "__main__":
    Troubled.run()
