import os
import struct
import subprocess
import sys
import tarfile
from collections import defaultdict
from pathlib import Path

import numpy
import pytest

from mrhash.errors import MRHashError
from mrhash.shipping import libraries
from mrhash.shipping.choice import BundleSelector
from mrhash.shipping.imports import ImportFinder
from mrhash.shipping.target import NodeKind
from tests.helpers import cli, node_python, run

ELF_MACHINES = {62: "x86_64", 183: "aarch64"}
BARE_PYTHON = [sys.executable, "-S"]  # with no site-packages


def unpacked(folder, *args):
    cli("bundle", "-o", folder / "env.tar.gz", *args)
    (folder / "env").mkdir()
    run(["tar", "xzf", folder / "env.tar.gz", "-C", folder / "env"])
    return folder / "env"


def test_the_executables_run_from_it_on_a_bare_python(tmp_path):
    (tmp_path / "mine.py").write_text("import sortedcontainers, pyarrow.parquet; print('found')")
    args = ["--requirement", "sortedcontainers", "--python-version", "3.15"]
    env = unpacked(tmp_path, "--module", tmp_path / "mine.py", *args)
    (tmp_path / "mine.py").unlink()
    packs = run(
        [*BARE_PYTHON, env, "-m", "streaming_jobs.wordcount_mapper"], b"b a b", cwd=tmp_path
    ).stdout
    reducer = [*BARE_PYTHON, "-m", "streaming_jobs.wordcount_reducer"]
    assert run(reducer, packs, cwd=tmp_path, env={"PYTHONPATH": str(env)}).stdout == b"a\t1\nb\t2\n"
    assert run([*BARE_PYTHON, env, "-m", "mine"], cwd=tmp_path).stdout == b"found\n"
    assert list(env.glob("numpy/__pycache__/*.pyc")) and not list(env.glob("boto*"))


def test_it_brings_its_own_python_to_a_node_with_another(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, sqlite3, ssl, subprocess, sys, zoneinfo, compression.zstd, sortedcontainers\n"
        "lazy import pyarrow\n"
        "del os.environ['PYTHONHOME']\n"
        "subprocess.run([sys.executable, '-c', 'import pyarrow'], check=True)\n"
        "print(sys.version_info[1], zoneinfo.ZoneInfo('Asia/Tokyo'))\n"
        "print('SSL_CERT_FILE' in os.environ)\n"
        "print(len(ssl.create_default_context().get_ca_certs()))\n"
    )
    env = unpacked(tmp_path, "--module", tmp_path / "mine.py")
    (tmp_path / "mine.py").unlink()
    python = node_python()
    asked = "import ssl, sys; print(sys.prefix, len(ssl.create_default_context().get_ca_certs()))"
    home, certificates = run([python, "-c", asked], env={}).stdout.decode().split()
    said = run([python, env, "-m", "mine"], cwd=tmp_path, env={"PYTHONHOME": home}).stdout
    assert said.decode().split() == ["15", "Asia/Tokyo", "False", certificates]
    assert int(certificates) and (env / "mrhash-python/bin/python3.15").stat().st_size < 10 << 20


@pytest.mark.thorough
def test_a_bundle_for_graviton_has_only_its_binaries_and_says_so_here(tmp_path):
    env = unpacked(tmp_path, "--python-version", "3.15", "--platform", "aarch64")
    machines = set()
    with tarfile.open(tmp_path / "env.tar.gz") as archive:
        for entry in archive:
            head = archive.extractfile(entry).read(20)
            if head.startswith(b"\x7fELF"):
                machines.add(ELF_MACHINES[struct.unpack("<H", head[18:])[0]])
    assert machines == {"aarch64"} and not list(env.glob("pyarrow/*flight*.so*"))
    assert (env / f"numpy-{numpy.__version__}.dist-info").exists()

    if os.uname().machine != "aarch64":
        done = subprocess.run([node_python(), env, "-m", "mrhash"], capture_output=True)
        assert str(NodeKind.from_status(done.returncode)) == "Python 3.9 on x86_64"
        assert b"for Python 3.15 on aarch64" in done.stderr
        assert b"--python-version 3.9 --platform x86_64" in done.stderr


def shipment(tmp_path, source, needs_engine=False, target=NodeKind(9, "x86_64"), **opts):  # noqa: B008
    (tmp_path / "job.py").write_text(source)
    (finder := ImportFinder({})).add_script(tmp_path / "job.py")
    return BundleSelector(defaultdict(lambda: None, opts), "", target).shipment(
        finder.found, needs_engine
    )


@pytest.mark.parametrize(
    ("source", "options", "reason"),
    [
        ("def f(): import only_there.x", {}, "it imports only_there,"),
        ("try: import only_there\nexcept ImportError: pass", {}, "it imports only_there,"),
        ("", {"setup": ["python3 -m pip install x"]}, "its --setup may install"),
        ("", {"bootstrap": ["sudo dnf install -y python3-lxml"]}, "its --bootstrap may install"),
        ("", {"platform": "manylinux2014_x86_64"}, "no glibc 2.28"),
    ],
)
def test_a_job_that_needs_the_nodes_python_gets_only_mrjob(tmp_path, source, options, reason):
    archive, obstacle = shipment(tmp_path, source, **options)
    assert reason in obstacle and archive.stat().st_size < 3 << 20


def test_a_job_that_needs_the_engine_is_told_the_remedy(tmp_path):
    with pytest.raises(MRHashError, match=r"imports only_there.*--requirement"):
        shipment(tmp_path, "lazy import only_there", needs_engine=True)
    harmless = "try: import cPickle\nexcept ImportError: import pickle\nif TYPE_CHECKING: import a"
    assert not shipment(tmp_path, harmless, setup=["export TZ=UTC"]).obstacle


def test_without_a_network_an_unchanged_job_still_runs(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr("rattler.solve", offline)
    monkeypatch.setattr("mrhash.shipping.libraries.Libraries.gather", lambda *_: None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert not shipment(tmp_path, "", target=NodeKind.here()).obstacle
    archive, obstacle = shipment(tmp_path, "")
    assert "cannot be had from conda-forge (no route)" in obstacle
    with pytest.raises(MRHashError, match="pass --environment FILE"):
        shipment(tmp_path, "", needs_engine=True)

    (tmp_path / "env").mkdir()
    run(["tar", "xzf", archive, "-C", tmp_path / "env"])
    mapper = [tmp_path / "env", "-m", "mrjob.examples.mr_word_freq_count", "--mapper"]
    for python in ([node_python()], BARE_PYTHON):
        assert run([*python, *mapper], b"a\n", cwd=tmp_path).stdout == b'"a"\t1\n'


def test_requirements_as_people_list_them(tmp_path):
    path = tmp_path / "requirements.txt"
    path.write_bytes(b"\xef\xbb\xbf# ours\r\nA==1 \\\r\n  --hash=sha256:00\r\n\r\nb>2  # why\r\n")
    assert libraries.read_requirements([str(path), "c"]) == ["A==1", "b>2", "c"]
    with pytest.raises(MRHashError, match="not pip's options"):
        libraries.read_requirements(["--index-url=x"])


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["-o", "a.zip"], 2, b".tar.gz"),
        (["-o", "a.tgz", "--python-version", "2.7"], 2, b"a version of Python 3"),
        (["-o", "a.tgz", "--platform", "win_amd64"], 2, b"is not x86_64, aarch64"),
        (["-o", "a.tgz", "--module", "absent"], 1, b"no module or package"),
        (["-o", "taken.tgz"], 1, b"already exists"),
    ],
)
def test_a_refusal(args, status, message, tmp_path):
    Path(tmp_path, "taken.tgz").touch()
    assert message in cli("bundle", *args, status=status, cwd=tmp_path).stderr
    assert os.listdir(tmp_path) == ["taken.tgz"]
