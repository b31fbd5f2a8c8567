"""What a script finds around it: its locale, its archives and its modules."""

import os
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from mrhash.errors import FileError
from mrhash.system import archives, locales
from tests.helpers import cli, run

PLAIN = {name: text for name, text in os.environ.items() if not name.startswith(("LC_", "LANG"))}
LOCALES = [{}, {"LC_CTYPE": "C"}, {"LC_CTYPE": "C.utf8"}, {"LANG": "xx_XX"}, {"LC_CTYPE": ""}]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def locale_variables(printed):
    lines = (line.rstrip("\t") for line in printed.decode().splitlines())
    return dict(line.split("=") for line in lines if line.startswith(("LC_", "LANG", "MRHASH_LC")))


@pytest.mark.parametrize("given", LOCALES[:3])
def test_a_local_script_has_the_users_locale(given):
    Path("in").write_text("a\n")
    done = cli("streaming", "-r", "local", "-input", "in", "-mapper", "env", env=PLAIN | given)
    assert locale_variables(done.stdout) == given


@pytest.mark.parametrize("given", LOCALES)
def test_the_nodes_locale_survives_two_pythons(given):
    last = f"import os, runpy; runpy.run_path({locales.__file__!r})['restore'](os.environ)"
    last += "; os.execvp('env', ['env'])"
    first = f"import os, sys; os.execv(sys.executable, [sys.executable, '-c', {last!r}])"
    shell = ["sh", "-c", f'{locales.SHELL_LINE}; exec "$@"', "sh", sys.executable, "-c", first]
    assert locale_variables(run(shell, env=PLAIN | given).stdout) == given


def tar_of(*members):
    with tarfile.open("a.tar", "w") as tar:
        for name, kind, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, str(target)
            tar.addfile(member)
    return "a.tar"


def test_links_in_an_archive_may_point_anywhere(tmp_path):
    Path("outside").touch(0o400)
    links = {"absolute": tmp_path / "outside", "up": "../outside", "dangling": "/no/such/file"}
    archives.unpack(tar_of(*((name, tarfile.SYMTYPE, to) for name, to in links.items())), "env")
    archives.make_runnable("env", recursive=True)
    assert all(os.readlink(f"env/{name}") == str(to) for name, to in links.items())
    assert os.stat("outside").st_mode & 0o777 == 0o400


@pytest.mark.parametrize(
    "members",
    [
        [("../outside", tarfile.REGTYPE, "")],
        [("up", tarfile.SYMTYPE, ".."), ("up/outside", tarfile.REGTYPE, "")],
        [("same", tarfile.SYMTYPE, "../outside"), ("same", tarfile.REGTYPE, "")],
        [("same", tarfile.LNKTYPE, "../outside"), ("same", tarfile.REGTYPE, "")],
    ],
)
def test_an_archive_writes_nothing_outside_its_folder(members):
    Path("outside").write_text("kept")
    with pytest.raises(FileError, match=r"cannot unpack a\.tar"):
        archives.unpack(tar_of(*members), "env")
    assert Path("outside").read_text() == "kept"


def test_a_mapper_may_be_an_absolute_link_in_an_archive():
    Path("in").write_text("abc\n")
    archive = tar_of(("bin/cut", tarfile.SYMTYPE, shutil.which("cut")))
    flags = ["-archives", f"{archive}#tools", "-mapper", "tools/bin/cut -c2", "-input", "in"]
    assert cli("streaming", "-r", "local", *flags).stdout == b"b\t\n"
