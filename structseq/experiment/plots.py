"""The report's figures, also for notebooks. Each function returns a matplotlib `Figure`.

`results` is what `run_experiment` or `read_results` returns, and `data` names one of its data
sets, which is needed only if there are several. `model` is a fitted model, or one of
`results["trials"]`: the first run of each row has what its pictures need.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from structseq._util.checks import check_choice
from structseq._util.errors import InputError, InputTypeError
from structseq._util.text import printable
from structseq.experiment.reporting.results import Results
from structseq.experiment.reporting.tables import heading, scores
from structseq.experiment.trials.columns import direction
from structseq.experiment.trials.illustrations import MAX_LABELS, illustrate
from structseq.metrics.calibration import from_bands

__all__ = [
    "plot_confusion",
    "plot_label_features",
    "plot_learning_curves",
    "plot_scores",
    "plot_sweep",
    "plot_transitions",
]

_BLUE, _ORANGE, _GREEN, _GREY = "#2166ac", "#d95f02", "#1b9e77", "#d9d9d9"
_WIDTH = 4.6  # inches: legible on a phone, and two fit side by side on a page
_LONGEST_NAME = 22
_WEIGHTS = colormaps["RdBu"].with_extremes(bad="0.6")


def plot_scores(results: Results, metric: str | None = None, data: str | None = None) -> Figure:
    """Each model's mean and standard error, beside the published figure.

    `metric` is by default the table's first. "seconds" gives the training times.
    """
    data, metric, found = _data_set(results, data), metric or results["metrics"][0], scores(results)
    check_choice("metric", metric, dict.fromkeys(key[2] for key in found if key[0] == data))
    rows = {m: found[data, m, metric] for m in results["models"] if (data, m, metric) in found}
    figure, axes = _figure(0.9 + 0.24 * len(rows))
    scale = 100 if results["task"] != "prediction" and metric != "seconds" else 1
    marks: dict[str, Any] = {}
    for row, entry in enumerate(rows.values()):
        if "published" in entry:
            style = {"color": _ORANGE, "markerfacecolor": "none"}
            (marks["Published"],) = axes.plot(scale * entry["published"], row, "D", **style)  # type: ignore[arg-type]
        if estimate := entry.get("estimate"):
            mean, error = scale * estimate["mean"], scale * (estimate["stderr"] or 0)
            marks["Measured"] = axes.errorbar(mean, row, xerr=error, fmt="o", ms=4, color=_BLUE)
    axes.set_yticks(range(len(rows)), [_text(model) for model in rows])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=_text(heading(metric), 60) + " (%)" * (scale > 1))
    if metric == "seconds":
        axes.set(xscale="log", xlabel="Training time (s)")
        _label_plainly(axes.xaxis)
        low, high = np.log10(axes.get_xlim())
        axes.set_xlim(10 ** np.floor(low), 10 ** np.ceil(high))
    if "Published" in marks:
        _legend(axes, marks)
    return figure


def plot_sweep(results: Results, model: str, data: str | None = None) -> Figure:
    """The error of a row with a `sweep`, in training, cross-validation and testing."""
    data = _data_set(results, data)
    sweeps = {sweep["model"]: sweep for sweep in results["sweeps"] if sweep["data"] == data}
    if model not in sweeps:
        raise InputError(f"{model!r} has no sweep. Rows with one: {', '.join(sweeps) or 'none'}.")
    sweep, points = sweeps[model], sweeps[model]["points"]
    figure, axes = _figure(3)
    scale, marks = 100 if results["task"] != "prediction" else 1, {}
    is_error = direction(sweep["metric"]) < 0
    for key, name, style in (
        ("training", "Training", {"color": _GREEN, "fmt": "s--"}),
        ("validation", "Cross-validation", {"color": _ORANGE, "fmt": "^:"}),
        ("test", "Test", {"color": _BLUE, "fmt": "o-"}),
    ):
        if shown := {x: point[key] for x, point in enumerate(points) if key in point}:
            means = np.array([estimate["mean"] for estimate in shown.values()])
            errors = scale * (means if is_error else 1 - means)
            bars = [scale * (estimate["stderr"] or 0) for estimate in shown.values()]
            marks[name] = axes.errorbar(list(shown), errors, bars, ms=4, lw=1.2, **style)  # type: ignore[arg-type]
    axes.set_xticks(range(len(points)), [_text(point["value"], 12) for point in points])
    axes.set_xlabel(_text(sweep["argument"], 60))
    name = "" if is_error else f"{scale} \N{MINUS SIGN} "
    axes.set_ylabel(name + _text(heading(sweep["metric"]), 60) + " (%)" * (scale > 1))
    _legend(axes, marks)
    return figure


def plot_learning_curves(*models: Any) -> Figure:
    """The training objective at each step, and beside it any score on validation data."""
    if not models:
        raise InputTypeError("give one or more fitted models or trials")
    histories = [_picture(model, "history", "learning curve") for model in models]
    names = {"objective": "Training objective", "validation": "Validation"}
    shown = [key for key in names if any(key in step for each in histories for step in each)]
    steps = {"order": "Order", "n_states": "Hidden states", "step": "Iteration"}
    along = next(key for key in steps if all(key in each[0] for each in histories))
    figure = Figure((_WIDTH, 2.2), layout="constrained")
    for column, key in enumerate(shown, 1):
        axes = _tidy(figure.add_subplot(1, len(shown), column))
        for history in histories:
            curve = {step[along]: step[key] for step in history if key in step}
            style = {"lw": 1, "alpha": 0.7, "marker": "." if len(curve) < 20 else ""}
            axes.plot([*curve], [*curve.values()], color=_BLUE, **style)  # type: ignore[arg-type]
        if 0 < 20 * axes.dataLim.ymin < axes.dataLim.ymax:
            axes.set_yscale("log")
            _label_plainly(axes.yaxis)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
        axes.set(xlabel=steps[along], ylabel=names[key])
    return figure


def plot_confusion(labels: Sequence[Any], counts: Any) -> Figure:
    """A confusion matrix, as in `plot_confusion(*metrics.confusion(y, predictions))`.

    The shade is the share of the true label's tokens. Past 60 labels, the commonest are shown.
    """
    counts = np.asarray(counts)
    if counts.shape != (len(labels), len(labels)) or not len(labels):
        raise InputError(f"counts must be square, a row for each label; got shape {counts.shape}")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MAX_LABELS])
    counts, shares = counts[np.ix_(shown, shown)], shares[np.ix_(shown, shown)]
    figure, axes = _square([labels[i] for i in shown], "True label", "Predicted label")
    # The square root keeps a few mistakes visible beside many right answers.
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, interpolation="none")
    if len(shown) <= 24:
        size = min(9, 400 / len(shown) / max(4, len(str(counts.max()))))
        for i, j in np.argwhere(counts):
            ink = "white" if shares[i, j] > 0.4 else "black"
            axes.text(j, i, counts[i, j], ha="center", va="center", color=ink, size=size)
    return figure


def plot_calibration(trials: Iterable[Mapping[str, Any]]) -> Figure:
    """The share of right answers at each confidence. A dot's area shows how many there are."""
    bands = [trial["calibration"] for trial in trials if "calibration" in trial]
    pooled = from_bands(np.sum(bands, axis=0))
    counts, claimed, right = pooled.bands[pooled.bands[:, 0] > 0].T
    figure, axes = _figure(3.4)
    axes.plot([0, 100], [0, 100], color="0.5", lw=0.8, ls="--")
    areas = 8 + 300 * counts / max(counts.sum(), 1)
    axes.scatter(100 * claimed / counts, 100 * right / counts, areas, color=_BLUE, clip_on=False)
    axes.set(xlim=(0, 100), ylim=(0, 100), xlabel="Confidence (%)", ylabel="Share right (%)")
    means = f"Mean confidence {pooled.mean_confidence:.1%}; right {pooled.share_right:.1%}"
    axes.set_title(means, size=9, pad=10)
    return figure


def plot_transitions(model: Any) -> Figure:
    """The learnt score of each pair of neighbouring labels or hidden states. Grey is forbidden."""
    picture = _picture(model, "transitions", "transitions to draw")
    kind = "state" if picture["hidden"] else "label"
    figure, axes = _square(picture["states"], f"Previous {kind}", f"Current {kind}")
    weights = np.array(picture["weights"], dtype=float)
    image = axes.imshow(weights, **_colours(weights))
    figure.colorbar(image, shrink=0.6, label="Score").ax.tick_params(labelsize=8)
    return figure


def plot_label_features(model: Any, group: int = 0) -> Figure:
    """The weights of one group of an `RBMCRF`: its strongest features, as labels by offsets."""
    groups = _picture(model, "label_features", "label features to draw")
    check_choice("group", group, range(len(groups)))
    labels, offsets = groups[group]["labels"], groups[group]["offsets"]
    weights = np.array(groups[group]["weights"], dtype=float)
    n_columns = min(len(weights), max(2, min(5, 36 // len(offsets))))
    n_rows = -(-len(weights) // n_columns)
    figure = Figure((_WIDTH, 0.6 + n_rows * 0.125 * max(len(labels) + 1, 5)), layout="constrained")
    axes = figure.add_subplot(xlabel="Offset", frame_on=False)
    # All the features in one image, with blank lines between: far quicker to draw than many axes.
    height, width = len(labels) + 1, len(offsets) + 1
    tiles = np.full((n_rows * n_columns, height, width), np.nan)
    tiles[: len(weights), :-1, :-1] = weights.transpose(0, 2, 1)
    mosaic = np.block([list(row) for row in np.split(tiles, n_rows)])[:-1, :-1]
    colours: dict[str, Any] = _colours(weights) | {"cmap": _WEIGHTS.with_extremes(bad="0.85")}
    image = axes.imshow(mosaic, aspect="auto", **colours)
    shown = np.arange(0, len(offsets), -(-len(offsets) // 4))
    across = np.add.outer(width * np.arange(n_columns), shown).ravel()
    down = np.add.outer(height * np.arange(n_rows), np.arange(len(labels))).ravel()
    axes.set_xticks(across, [offsets[place] for place in shown] * n_columns)
    axes.set_yticks(down, [_text(label) for label in labels] * n_rows)
    axes.tick_params(labelsize=7, length=0)
    figure.colorbar(image, shrink=0.7, aspect=30).ax.tick_params(labelsize=8)
    return figure


def pooled_confusion(trials: Iterable[Mapping[str, Any]]) -> tuple[list[str], np.ndarray]:
    """The labels, and the confusion matrices of some trials added up."""
    pairs = Counter[tuple[str, str]]()
    for trial in trials:
        pairs.update({(truth, guess): count for truth, guess, count in trial["confusion"]})
    index = {label: i for i, label in enumerate(sorted({each for pair in pairs for each in pair}))}
    counts = np.zeros((len(index), len(index)), dtype=int)
    for (truth, guess), count in pairs.items():
        counts[index[truth], index[guess]] = count
    return list(index), counts


def _data_set(results: Results, data: str | None) -> str:
    name = next(iter(results["data"])) if data is None and len(results["data"]) == 1 else str(data)
    check_choice("data", name, results["data"])
    return name


def _picture(model: Any, key: str, what: str) -> Any:
    pictures = model if isinstance(model, Mapping) else illustrate(model)
    if key not in pictures:
        kind = "trial" if isinstance(model, Mapping) else type(model).__name__
        raise InputError(f"this {kind} has no {what}")
    return pictures[key]


def _text(name: object, longest: int = _LONGEST_NAME) -> str:
    """A name that matplotlib will not read as mathematics."""
    text = printable(name)
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")


def _colours(weights: np.ndarray) -> dict[str, Any]:
    limit = np.abs(np.nan_to_num(weights)).max() or 1
    return {"cmap": _WEIGHTS, "vmin": -limit, "vmax": limit, "interpolation": "none"}


def _figure(height: float) -> tuple[Figure, Axes]:
    figure = Figure((_WIDTH, height), layout="constrained")
    return figure, _tidy(figure.add_subplot())


def _tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=_GREY, linewidth=0.5)
    axes.set_axisbelow(True)
    axes.tick_params(labelsize=8)
    return axes


def _label_plainly(axis: Axis) -> None:
    """On a log scale. Matplotlib's own labels are formulas, which are slow to draw."""
    axis.set(major_formatter="{x:g}", minor_locator=ticker.NullLocator())


def _square(labels: Sequence[Any], rows: str, columns: str) -> tuple[Figure, Axes]:
    names = [_text(label) for label in labels]
    side = max(min(_WIDTH, 2 + 0.25 * len(names)), 0.13 * len(names) + 1)
    figure = Figure((max(side, _WIDTH), side), layout="compressed")
    axes = figure.add_subplot(xlabel=columns, ylabel=rows)
    axes.set_xticks(range(len(names)), names, rotation=90 * (max(map(len, names)) > 2))
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(labelsize=8, length=0)
    return figure, axes


def _legend(axes: Axes, marks: dict[str, Any]) -> None:
    place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
    axes.legend(marks.values(), marks.keys(), ncols=len(marks), frameon=False, fontsize=8, **place)
