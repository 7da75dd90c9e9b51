"""A whole experiment: plan it, run what is missing, and write the results."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from structseq._util.checks import check_choice, check_integer
from structseq._util.errors import InputError, InputTypeError
from structseq._util.files import PathLike
from structseq._util.parallel import thread_count
from structseq._util.text import notify
from structseq._util.workers import open_workers
from structseq.experiment.execution.folder import check_folder, claim_folder, usual_folder
from structseq.experiment.execution.schedule import Schedule
from structseq.experiment.execution.store import KEEPABLE, Store, write_file
from structseq.experiment.reporting.results import Results, collect
from structseq.experiment.reporting.tables import all_tables, as_csv, as_latex, as_markdown
from structseq.experiment.spec.plan import Plan

_PACKAGE = Path(__file__).parent.parent
_BUNDLED = _PACKAGE / "experiments", _PACKAGE.parent / "experiments"  # installed, or a checkout


def run_experiment(
    file: PathLike,
    out: PathLike | None = None,
    *,
    rows: Mapping[str, Any] | None = None,
    code: PathLike | Sequence[PathLike] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    models: Sequence[str] | None = None,
    data: Sequence[str] | None = None,
    repeats: int | None = None,
    keep: Sequence[str] = (),
    fresh: bool = False,
    report: bool = True,
) -> dict[str, Any]:
    """Run an experiment file, as `structseq run` does, and return what `results.json` holds.

    A mistake in the file raises `ValueError` before any training. A trial that fails raises
    nothing: its entry in `results["trials"]` has an `error`.

    Args:
        file: A YAML file, or the name of a bundled experiment such as "quickstart".
        out: The folder for results, by default `results/NAME`. Trials stored there are not run
            again.
        rows: Rows of your own by name, beside the file's. Each is an estimator, or a dict of a
            row's keys with one as its "type": `{"type": MyTagger(), "search": {"depth": [1, 2]}}`.
        code: A Python file, or several, whose classes the experiment file can name as types.
        jobs: How many local processes run trials; -1 is one for each core.
        scheduler: The address of a Dask scheduler, whose workers run the trials instead.
        models, data, repeats: Run only these rows, only these data sets, or at most this many
            repeats.
        keep: "models", "predictions" or both, to store those of each trial in the table.
        fresh: Run stored trials again.
        report: Whether to write `report.html`.
    """
    if jobs is not None and scheduler is not None:
        raise InputError("give either jobs or a scheduler: a cluster has its own workers.")
    thread_count(jobs)
    store = Store(output_folder(file, out))
    check_folder(store.folder)
    plan = make_plan(file, models, data, repeats, keep, rows, code)
    with store.locked():
        claim_folder(store.folder, identity_of(file, store.folder))
        if fresh:
            store.drop_checkpoints()
        schedule = Schedule(plan.runs, store, fresh)
        notify(schedule.status())
        if schedule.ready:
            n_jobs = thread_count(jobs or plan.experiment.jobs)
            with closing(open_workers(n_jobs, scheduler, may_fork=False)) as workers:
                schedule.run(workers, store.checkpoints if scheduler is None else None)
            plan.rows.have_run()
        results = collect(plan, schedule.records)
        _write(results, store.folder, report)
    return results


def dry_run(file: PathLike, out: PathLike | None, fresh: bool, **chosen: Any) -> Schedule:
    """The trials that a run would have, and which are done. The keywords go to `make_plan`."""
    return Schedule(make_plan(file, **chosen).runs, Store(output_folder(file, out)), fresh)


def make_plan(
    file: PathLike,
    models: Sequence[str] | None,
    data: Sequence[str] | None,
    repeats: int | None,
    keep: Sequence[str],
    rows: Mapping[str, Any] | None = None,
    code: PathLike | Sequence[PathLike] = (),
) -> Plan:
    """Check the options, find the file, and plan its trials."""
    for name, values in ("models", models), ("data", data), ("keep", keep):
        if isinstance(values, str):
            raise InputTypeError(f"{name} must be a list, such as [{values!r}]")
    for kind in keep:
        check_choice("keep", kind, KEEPABLE)
    if repeats is not None:
        check_integer("repeats", repeats)
    data = None if data is None else [str(name) for name in data]
    if rows is not None and not (isinstance(rows, Mapping) and set(map(type, rows)) <= {str}):
        raise InputTypeError("rows must be a dict by name, such as {'mine': MyTagger()}")
    files = list(map(Path, [code] if isinstance(code, str | os.PathLike) else code))
    return Plan(_find(Path(file)), models, data, repeats, keep, rows, files)


def output_folder(file: PathLike, out: PathLike | None) -> Path:
    if out is not None:
        return Path(out)
    return usual_folder(Path(file).stem, identity_of(file, Path("results", Path(file).stem)))


def identity_of(file: PathLike, folder: Path) -> str:
    """Which experiment this is, in a way that survives a move of the whole project."""
    path = _find(Path(file))
    if path.resolve().parent in [each.resolve() for each in _BUNDLED]:
        return path.stem
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()


def _find(path: Path) -> Path:
    """The file itself, or else the bundled experiment that `cora` or `cora.yaml` names."""
    if path.is_file():
        return path
    bundled = {file.stem: file for folder in _BUNDLED for file in sorted(folder.glob("*.yaml"))}
    name = path.name.removesuffix(".yaml")
    if name in bundled and path.parent in (Path(), Path("experiments")):
        return bundled[name]
    raise FileNotFoundError(
        f"there is no experiment file {path}. Those bundled are: {', '.join(bundled)}."
    )


def _write(results: Results, folder: Path, report: bool) -> None:
    write_file(folder / "results.json", json.dumps(results, allow_nan=False).encode())
    tables = all_tables(results)
    # Excel reads a CSV file as UTF-8 only if it has a byte-order mark.
    write_file(folder / "tables/scores.csv", as_csv(results).encode("utf-8-sig"))
    write_file(folder / "tables/scores.md", as_markdown(tables).encode())
    write_file(folder / "tables/scores.tex", as_latex(tables).encode())
    if report:
        from structseq.experiment.report import render

        write_file(folder / "report.html", render(results).encode())
    else:
        (folder / "report.html").unlink(missing_ok=True)  # it shows earlier results
