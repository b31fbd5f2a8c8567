"""Takes the place of a stock join's mapper, in a streaming command or a shell pipe."""

from mrhash import executables
from streaming_jobs.executable_join import ExecutableJoin

if __name__ == "__main__":
    executables.run_mapper(ExecutableJoin)
