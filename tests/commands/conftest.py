from pathlib import Path

import pytest

from structseq.commands.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, and return its `out` and `err`. Keywords write files."""

    def run(line, status=0, **files):
        for name, text in files.items():
            Path(name).write_text(text, encoding="utf-8")
        found = main(line.split())
        output = capsys.readouterr()
        assert found == status, output.err
        return output

    monkeypatch.chdir(tmp_path)
    return run
