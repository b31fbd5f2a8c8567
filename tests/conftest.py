import os
import signal

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "deep", settings.get_profile("seeded"), derandomize=False, max_examples=1500
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))

# A script's background jobs ignore one, and nohup the other. Jobs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

SLOW_TEST_SECONDS = 900  # the limit for tests on Hadoop and thorough ones


def pytest_collection_modifyitems(items):
    for item in items:
        if any(map(item.get_closest_marker, ("hadoop", "yarn", "thorough"))):
            item.add_marker(pytest.mark.timeout(SLOW_TEST_SECONDS))
    # moto takes over 1 GB, which would slow every later test that forks.
    items.sort(key=lambda item: "aws" in getattr(item, "fixturenames", ()))


def pytest_runtest_setup(item):
    needs_hadoop = item.get_closest_marker("hadoop") or item.get_closest_marker("yarn")
    if needs_hadoop and "HADOOP_STREAMING_JAR" not in os.environ:
        pytest.fail("needs Hadoop: run it through scripts/test, or under scripts/with-cluster")


@pytest.fixture(autouse=True)
def own_temp_dir(tmp_path_factory, monkeypatch):
    """Each test's jobs get a temp folder of their own, and no mrjob.conf."""
    folder = tmp_path_factory.mktemp("tmp")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("MRJOB_CONF", os.devnull)
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder
