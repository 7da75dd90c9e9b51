"""`report.html`: one page, with its figures inside it, that needs no network and no script."""

import base64
import io
import json
import shlex
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.figure import Figure

from structseq._util.memory import seldom_collecting
from structseq._util.pages import render_page
from structseq.experiment import plots
from structseq.experiment.reporting.results import Entry, Results, final_trials
from structseq.experiment.reporting.tables import (
    Cell,
    ResultTable,
    comparison_tables,
    heading,
    number,
    score_tables,
    scores,
)
from structseq.metrics.tagging import score_counts
from structseq.taggers.proposals import PROPOSAL_COLUMNS

_MAX_DETAILED_ROWS = 100  # each has several figures, which take a tenth of a second to draw
_MAX_CURVES = 10
_STYLE: dict[str, Any] = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}


class Picture(NamedTuple):
    caption: str
    url: str


@seldom_collecting()
def render(results: Results) -> str:
    """The page for what `results.json` holds."""
    rows = final_trials(results["trials"])
    detailed = dict(list(rows.items())[:_MAX_DETAILED_ROWS])
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser's fonts do
        sections = [_section(results, data, detailed) for data in results["data"]]
    return render_page(
        __package__,
        "report.html.jinja",
        results=results,
        tables=score_tables(results),
        comparisons=list(comparison_tables(results)),
        problems=_problems(results["trials"]),
        sections=sections,
        left_out=len(rows) - len(detailed),
        command=_command(results),
    )


def _section(results: Results, data: str, rows: dict[tuple[str, str], list[Entry]]) -> Entry:
    models = {model: rows[data, model] for model in results["models"] if (data, model) in rows}
    found = scores(results)
    columns = [m for m in results["metrics"] if m != "seconds" and "(" not in m]
    overview = [
        _picture(
            "Training time" if m == "seconds" else heading(m), plots.plot_scores(results, m, data)
        )
        for m in [*columns, "seconds"]
        if any((data, model, m) in found for model in models)
    ]
    sweeps = [
        _picture(_sweep_caption(sweep), plots.plot_sweep(results, sweep["model"], data))
        for sweep in results["sweeps"]
        if sweep["data"] == data and sweep["model"] in models
    ]
    return {
        "name": data,
        "size": results["data"][data],
        "overview": overview,
        "sweeps": sweeps,
        "labels": _f1_table(results, data, models),
        "models": [_model(results, model, trials) for model, trials in models.items()],
    }


def _model(results: Results, name: str, trials: list[Entry]) -> Entry:
    first = trials[0]
    chosen = Counter(_values(trial["values"]) for trial in trials if trial["values"])
    return {
        "name": name,
        "type": first["settings"]["type"],
        "seconds": number(sum(t["seconds"] for t in trials) / len(trials), "seconds", ""),
        "settings": _values({k: v for k, v in first["settings"].items() if k != "type"}),
        "chosen": [f"{values} ({n} of {len(trials)} runs)" for values, n in chosen.most_common()],
        "pictures": list(_pictures(trials)),
        "labels": _label_table(trials) if "confusion" in first else None,
        "proposals": _proposal_table(first) if "proposals" in first else None,
        "examples": first["examples"],
        "run": first["run"] + 1,
    }


def _pictures(trials: list[Entry]) -> Iterator[Picture]:
    first, run = trials[0], f"run {trials[0]['run'] + 1}"
    if "confusion" in first:
        figure = plots.plot_confusion(*plots.pooled_confusion(trials))
        yield _picture("Confusion matrix: the test tokens of all runs", figure)
    if "calibration" in first:
        caption = "Calibration: the test answers of all runs. Honest ones are on the diagonal"
        yield _picture(caption, plots.plot_calibration(trials))
    if "transitions" in first:
        yield _picture(f"Learnt transitions, {run}", plots.plot_transitions(first))
    for group in range(len(first.get("label_features", ()))):
        caption = f"Label features of group {group + 1}, {run}. Blue favours a label; red avoids it"
        yield _picture(caption, plots.plot_label_features(first, group))
    if curves := [trial for trial in trials if "history" in trial][:_MAX_CURVES]:
        yield _picture("Learning curves, one for each run", plots.plot_learning_curves(*curves))


def _f1_table(results: Results, data: str, models: dict[str, list[Entry]]) -> ResultTable | None:
    """Each label's F1 under each model."""
    found = scores(results)
    metrics = sorted({m for d, _, m in found if d == data and m.startswith("f1(")})
    rows = []
    for metric in metrics if models else ():
        entries = [found.get((data, model, metric), {}) for model in models]
        means = [entry.get("estimate", {}).get("mean") for entry in entries]
        rows.append((metric[3:-1], [Cell(number(mean, metric, "tagging")) for mean in means]))
    unit = "spans" if results["task"] == "spans" else "tokens"
    note = f"In per cent, counted on {unit}: the mean of the runs in which the label occurs."
    return ResultTable("F1 of each label", ["Label", *models], rows, note) if rows else None


def _label_table(trials: list[Entry]) -> ResultTable:
    labels, counts = plots.pooled_confusion(trials)
    rows = []
    for label, *totals in zip(labels, counts.diagonal(), counts.sum(0), counts.sum(1), strict=True):
        *shares, support = score_counts(*totals)
        cells = [Cell(number(share, "f1", "tagging")) for share in shares]
        rows.append((label, [*cells, Cell(f"{support:,}")]))
    columns = ["Label", "Precision", "Recall", "F1", "Tokens"]
    return ResultTable("", columns, rows, "In per cent, over the test tokens of all runs together.")


def _proposal_table(trial: Entry) -> ResultTable:
    rows = [(groups, list(map(Cell, cells))) for groups, *cells in trial["proposals"]]
    note = f"What induction tried in run {trial['run'] + 1}. The last design kept is its choice."
    return ResultTable("", [column.capitalize() for column in PROPOSAL_COLUMNS], rows, note)


def _sweep_caption(sweep: Entry) -> str:
    chosen = [f"{p['value']} in {p['chosen']}" for p in sweep["points"] if p["chosen"]]
    choice = f". Cross-validation chose {', '.join(chosen)} of the runs" if chosen else ""
    return f"{sweep['model']}: error against {sweep['argument']}{choice}"


def _problems(trials: list[Entry]) -> Counter[tuple[str, str, str]]:
    """How many trials of each model failed or warned, by message."""
    problems = Counter[tuple[str, str, str]]()
    for trial in trials:
        if "error" in trial:
            problems["failed", trial["model"], trial["error"]] += 1
        elif trial["role"] == "final" and trial["warnings"]:
            problems["warned", trial["model"], trial["warnings"][0]] += 1
    return problems


def _values(settings: Entry) -> str:
    return ", ".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in settings.items())


def _command(results: Results) -> str:
    words = ["structseq", "run", results["file"]]
    for option, values in results["selection"].items():
        for value in values if isinstance(values, list) else filter(None, [values]):
            words += f"--{option}", str(value)
    return shlex.join(words)


def _picture(caption: str, figure: Figure) -> Picture:
    # As an image, an SVG can neither run a script nor clash with another's identifiers.
    file = io.BytesIO()
    if layout := figure.get_layout_engine():  # `savefig` would draw everything once more for it
        layout.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(file, format="svg", metadata={"Date": None})
    return Picture(
        caption, f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
    )
