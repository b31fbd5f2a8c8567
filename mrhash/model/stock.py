"""What mrhash knows of mrjob's own `MRJob`, some of which mrjob keeps private."""

import sys
from typing import Any

import mrjob.job
from mrjob.step import _JOB_STEP_FUNC_PARAMS

# Held here because `mrhash run` puts our class in its place.
StockJob: Any = mrjob.job.MRJob

# The methods, such as `mapper_init`, that make up a one-step job. mrjob has no public list.
STEP_METHODS: tuple[str, ...] = _JOB_STEP_FUNC_PARAMS
# A job that replaces one of these expects calls that the engine does not make.
TASK_METHODS = (
    *("run_mapper", "run_combiner", "run_reducer", "map_pairs", "combine_pairs", "reduce_pairs"),
    *("_combine_or_reduce_pairs", "_wrap_protocols", "_read_input"),
)


def combiner_instance(job: Any) -> Any:
    """A new instance of a mapper's job, as for its combiner. A job's arguments are private."""
    args = ["--combiner" if arg == "--mapper" else arg for arg in job._cl_args]
    given = sys.argv[1:]
    if not job._mrhash_has_argv:
        return type(job)(args).sandbox(stderr=job.stderr)
    try:  # a job that is only ever run as a script may not take arguments
        sys.argv[1:] = args
        return type(job)().sandbox(stderr=job.stderr)
    finally:
        sys.argv[1:] = given
