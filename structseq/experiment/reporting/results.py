"""`results.json`: every trial and the statistics over them. The report is made from it alone."""

import json
import platform
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import structseq
from structseq._util.errors import InputError
from structseq._util.files import PathLike
from structseq._util.parallel import thread_count
from structseq.experiment.reporting.statistics import (
    RunScores,
    SplitDesign,
    best,
    difference,
    estimate,
    total,
    worst_runs,
)
from structseq.experiment.trials.columns import direction
from structseq.experiment.trials.trial import influence_in

if TYPE_CHECKING:
    from structseq.experiment.spec.plan import Plan, Run

FORMAT_VERSION = 2

Results = dict[str, Any]
Entry = dict[str, Any]
Groups = dict[tuple[str, str], list[Entry]]  # trials, by data set and model

_PACKAGES = ("numpy", "scipy", "scikit-learn", "keras", "tensorflow")
_ILLUSTRATIONS = ("history", "examples", "transitions", "label_features")
_SECTIONS = (
    *("title", "description", "file", "source", "selection", "versions", "machine", "task"),
    *("metrics", "models", "data", "published", "summary", "times", "sums", "comparisons"),
    *("sweeps", "trials", "configuration"),
)


def read_results(path: PathLike) -> Results:
    """Read a `results.json`, or the one in a folder. A damaged or newer file is a `ValueError`."""
    path = Path(path) / "results.json" if Path(path).is_dir() else Path(path)
    try:
        results = json.loads(path.read_text(encoding="utf-8-sig"))
        version = int(results["format"])
        if version <= FORMAT_VERSION:
            for section in _SECTIONS:
                results[section]
            return results
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is damaged or is not the results of an experiment ({cause}). "
            "Run the experiment again: stored trials are not repeated."
        ) from None
    raise InputError(
        f"{path} has format version {version}, from a newer structseq; "
        f"this one reads up to version {FORMAT_VERSION}. Upgrade structseq."
    )


def collect(plan: "Plan", records: dict[str, Entry]) -> Results:
    """Put a finished plan's records together."""
    experiment, path = plan.experiment, plan.yaml_file.path
    trials = [entry for run in plan.runs for entry in _entries(run, records)]
    for finals in final_trials(trials).values():
        if experiment.drop_worst:
            metric = finals[0]["search_metric"]
            training = {
                index: direction(metric) * trial["training"].get(metric, 0)
                for index, trial in enumerate(finals)
            }
            for index in worst_runs(training, experiment.drop_worst):
                finals[index]["dropped"] = True
    groups = final_trials(trials)
    for finals in groups.values():
        for trial in finals[1:]:  # one run illustrates each row
            for name in _ILLUSTRATIONS[1:]:
                trial.pop(name, None)
    summary, comparisons = list(_summary(plan, groups)), list(_comparisons(plan, groups))
    for trial in trials:
        trial.pop("influences", None)
    results = {
        "format": FORMAT_VERSION,
        "title": experiment.title or path.stem,
        "description": experiment.description,
        "afterword": experiment.afterword,
        "task": plan.columns.kind,
        "metrics": plan.metrics,
        "models": plan.models,
        "data": {name: dataset.description for name, dataset in plan.datasets.items()},
        "summary": summary,
        "published": [
            {"data": data, "model": model, "metrics": plan.published[model][data]}
            for data in plan.datasets
            for model in plan.models
            if data in plan.published[model]
        ],
        "times": [
            {"data": data, "model": model, **estimate([trial["seconds"] for trial in finals])}
            for (data, model), finals in groups.items()
        ],
        "sums": _sums(plan, summary),
        "comparisons": comparisons,
        "sweeps": _sweeps(trials),
        "file": path.name,
        "source": plan.yaml_file.text,
        "configuration": plan.yaml_file.contents,
        "selection": plan.selection,
        "versions": _versions(),
        "machine": {"platform": platform.platform(), "cores": thread_count(-1)},
        "trials": trials,
    }
    return json.loads(json.dumps(results))  # as `read_results` gives it


def final_trials(trials: list[Entry]) -> Groups:
    """The trials that count in the table, by data set and model."""
    groups = defaultdict(list)
    for trial in trials:
        if trial["role"] == "final" and "error" not in trial and not trial.get("dropped"):
            groups[trial["data"], trial["model"]].append(trial)
    return dict(groups)


def _entries(run: "Run", records: dict[str, Entry]) -> Iterator[Entry]:
    def entry(role: str, values: Entry, record: Entry) -> Entry:
        head = {"data": run.data, "model": run.model, "run": run.number, "seed": run.trial.seed}
        head |= {"role": role, "values": values, "search_metric": run.search_metric}
        left_out = () if role == "final" else (*_ILLUSTRATIONS, "confusion", "calibration")
        return head | {name: value for name, value in record.items() if name not in left_out}

    for role, candidates in ("search", run.search), ("sweep", run.sweep):
        for candidate in candidates:
            for trial in candidate.trials:
                yield entry(role, candidate.values, records[trial.key])
    if run.search and run.chosen is None:
        cause = f"every candidate of its search failed, or has no {run.search_metric}"
        yield entry("final", {}, {"error": cause})
    else:
        values = run.chosen.values if run.chosen else {}
        yield entry("final", values, {"settings": run.trial.settings} | records[run.trial.key])


def _runs(trials: list[Entry], metric: str) -> RunScores:
    scored = {trial["run"]: trial for trial in trials if metric in trial["metrics"]}
    influences = {run: influence_in(trial, metric) for run, trial in scored.items()}
    return RunScores(
        {run: trial["metrics"][metric] for run, trial in scored.items()},
        {run: influence for run, influence in influences.items() if influence is not None},
    )


def _design(plan: "Plan", data: str) -> SplitDesign:
    return SplitDesign(plan.datasets[data].same_test, plan.datasets[data].overlap)


def _summary(plan: "Plan", groups: Groups) -> Iterator[Entry]:
    for data in plan.datasets:
        rows = {model: groups[data, model] for model in plan.models if (data, model) in groups}
        winners = {}
        for metric in plan.metrics:
            rivals = {m: _runs(rows[m], metric) for m in rows if m not in plan.ceilings}
            rivals = {model: runs for model, runs in rivals.items() if runs.scores}
            winners[metric] = best(rivals, direction(metric), _design(plan, data))
        for model, trials in rows.items():
            samples = defaultdict(list)
            for trial in trials:
                for metric, score in trial["metrics"].items():
                    samples[metric].append(score)
            yield {
                "data": data,
                "model": model,
                "metrics": {metric: estimate(sample) for metric, sample in samples.items()},
                "best": [metric for metric in plan.metrics if model in winners[metric]],
            }


def _sums(plan: "Plan", summary: list[Entry]) -> list[Entry]:
    """Each row's sum over the data sets that were run, where it has a score on every one."""
    wanted = plan.experiment.sum_over or []
    over = [data for data in plan.datasets if wanted == ["all"] or data in wanted]
    measured = {(entry["data"], entry["model"]): entry["metrics"] for entry in summary}
    sums = []
    for model in plan.models if len(over) > 1 else ():
        ours = [measured.get((data, model), {}) for data in over]
        theirs = [plan.published[model].get(data, {}) for data in over]
        entry: Entry = {"over": over, "model": model, "metrics": {}, "published": {}}
        for metric in plan.metrics:
            if all(metric in scores for scores in ours):
                entry["metrics"][metric] = total([scores[metric] for scores in ours])
            if all(metric in scores for scores in theirs):
                entry["published"][metric] = sum(scores[metric] for scores in theirs)
        sums.append(entry)
    return sums


def _comparisons(plan: "Plan", groups: Groups) -> Iterator[Entry]:
    for data in plan.datasets:
        for model, other in plan.experiment.compare:
            metrics = {}
            for metric in plan.metrics:
                first, second = (_runs(groups.get((data, m), []), metric) for m in (model, other))
                if runs := sorted(first.scores.keys() & second.scores.keys()):
                    differences = [first.scores[run] - second.scores[run] for run in runs]
                    entry = estimate(differences) | {"runs": runs, "differences": differences}
                    entry |= {"p": None, "low": None, "high": None}
                    if test := difference(first, second, _design(plan, data)):
                        entry["mean"], entry["low"], entry["high"], entry["p"] = test
                    metrics[metric] = entry
            if metrics:
                yield {"data": data, "model": model, "against": other, "metrics": metrics}


def _sweeps(trials: list[Entry]) -> list[Entry]:
    """For each swept value: its scores in training, testing and cross-validation."""
    rows = defaultdict(list)
    for trial in trials:
        if "error" not in trial:
            rows[trial["data"], trial["model"]].append(trial)
    sweeps = []
    for (data, model), row in rows.items():
        swept = {json.dumps(t["values"]): t["values"] for t in row if t["role"] == "sweep"}
        if swept:
            metric, (argument,) = row[0]["search_metric"], next(iter(swept.values()))
            points = [
                _point(values[argument], [t for t in row if t["values"] == values], metric)
                for values in swept.values()
            ]
            sweep = {"argument": argument, "metric": metric, "points": points}
            sweeps.append({"data": data, "model": model, **sweep})
    return sweeps


def _point(value: Any, trials: list[Entry], metric: str) -> Entry:
    point = {"value": value, "chosen": sum(trial["role"] == "final" for trial in trials)}
    for name, role, scores in (
        ("training", "sweep", "training"),
        ("test", "sweep", "metrics"),
        ("validation", "search", "metrics"),
    ):
        by_run = defaultdict(list)
        for trial in trials:
            if trial["role"] == role and metric in trial[scores]:
                by_run[trial["run"]].append(trial[scores][metric])
        if by_run:
            point[name] = estimate([estimate(folds)["mean"] for folds in by_run.values()])
    return point


def _versions() -> dict[str, str]:
    versions = {"structseq": structseq.__version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
