import textwrap

import pytest


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files into a new working folder, where `input` has the numbers 1 to 8."""
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))

    write({"input": "".join(f"{number}\n" for number in range(1, 9))})
    return write
