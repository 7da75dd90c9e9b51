"""Whose an output folder is. A run replaces only what an earlier run wrote."""

import json
from itertools import count
from pathlib import Path

from structseq._util.errors import InputError
from structseq.experiment.execution.store import write_file
from structseq.tasks.destinations import Output, check_destination

_OWNER = ".experiment"  # names the experiment file that was last run here

_FILES = {
    "results.json": Output("an experiment's results", rb'\{"format": \d+, "title": '),
    "report.html": Output(
        "an experiment's report", rb"\s*<!DOCTYPE html>.*default-src 'none'; img-src data:; style"
    ),
    "tables/scores.csv": Output("a table of scores", rb"\xef\xbb\xbfdata,model,metric,mean,"),
    "tables/scores.md": Output("a table of scores", rb"## [^\n]*\n\n\| (Model|Data) \|"),
    "tables/scores.tex": Output("a table of scores", rb"% Needs \\usepackage\{booktabs\}\."),
}


def usual_folder(name: str, experiment: str) -> Path:
    """`results/NAME`; or `NAME-2` and so on, if that belongs to another file of the same name."""
    folders = (Path("results", name if n == 1 else f"{name}-{n}") for n in count(1))
    return next(folder for folder in folders if _owner(folder) in (None, json.dumps(experiment)))


def check_folder(folder: Path) -> None:
    """Refuse a folder in which a run would replace a file that no run wrote."""
    for path in (*reversed(folder.parents), folder, folder / "tables", folder / "trials"):
        if path.exists() and not path.is_dir():
            raise InputError(f"--out needs a folder, and {path} is a file. Choose another name.")
    for name, output in _FILES.items():
        if (folder / name).exists():
            check_destination("--out", folder / name, output, ())


def claim_folder(folder: Path, experiment: str) -> None:
    if _owner(folder) != json.dumps(experiment):
        write_file(folder / _OWNER, json.dumps(experiment).encode())


def _owner(folder: Path) -> str | None:
    path = folder / _OWNER
    return path.read_text("ascii", "replace") if path.is_file() else None
