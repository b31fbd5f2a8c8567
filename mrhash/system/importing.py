"""Importing the libraries that mrhash needs, even if a job has made every import lazy."""

import sys
import warnings
from typing import Any

# These look at their own globals as they load, or load for a side effect, so they break when a job
# or PYTHON_LAZY_IMPORTS makes every import lazy.
EAGER_PACKAGES = ("mrjob", "numpy", "pyarrow", "yaml")

loaded_by_mrjob: set[str] = set()  # the modules that a stock job would have had too


def prepare() -> None:
    """Load mrjob without a warning, and keep the libraries' own imports eager."""
    earlier = sys.get_lazy_imports_filter()

    def may_be_lazy(importer: str | None, *imported: Any) -> bool:
        if sys.get_lazy_imports() == "all" and str(importer).partition(".")[0] in EAGER_PACKAGES:
            return False
        return not earlier or earlier(importer, *imported)

    sys.set_lazy_imports_filter(may_be_lazy)
    with warnings.catch_warnings(action="ignore"):  # about the modules that Python has dropped
        __import__("mrjob.job")
    loaded_by_mrjob.update(sys.modules)
