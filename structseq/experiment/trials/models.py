"""Making, training and testing a row's model. The data's task does each step that it can."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from structseq import metrics
from structseq.data.cases import Case
from structseq.data.document import TextSpan
from structseq.data.symbols import END
from structseq.estimator import Estimator
from structseq.experiment.trials.objects import DEFAULT, Settings, Types, parameters_of
from structseq.experiment.trials.parts import TrialData
from structseq.formats.dataset import Dataset
from structseq.predictors.review import Review
from structseq.tasks import pretrained
from structseq.tasks.base import Evaluation, Prediction, check_fit_takes
from structseq.tasks.inspection import inner_tagger
from structseq.tasks.registry import TASKS

TOKEN_ALONE = "# the token alone\n"  # the first line of the template that `features: null` is


def make_model(
    settings: Settings, types: Types, data: TrialData, seed: int, threads: int | None = None
) -> Any:
    task = TASKS[data.task]
    if settings["type"] != DEFAULT:
        model = types.build(settings, seed, threads)
        if not isinstance(model, Estimator):
            return model
        return task.default_model(data.training, replace(data.options, model=model))
    given = {k: types.build(v, seed, threads) for k, v in settings.items() if k != "type"}
    options = {name: given.pop(name) for name in pretrained.OPTIONS if name in given}
    model = task.default_model(data.training, replace(data.options, set=given, **options))
    for name, value in model.get_params().items():
        argument = name.rpartition("__")[2]
        if argument == "random_state" and value == 0 and argument not in given:
            model.set_params(**{name: seed})
        elif argument == "n_jobs" and threads is not None:
            model.set_params(**{name: threads})
    return model


def fit(model: Any, data: TrialData, checkpoint: Path) -> None:
    examples = data.training.collect()
    if isinstance(model, Estimator):
        # A tagger's checkpoint holds a gradient for each iteration, which is too much for a trial.
        resumes = model.task == "symbols" and "checkpoint" in parameters_of(type(model).fit)
        options = replace(data.options, checkpoint=checkpoint if resumes else None)
        TASKS[data.task].fit(model, data.training, None, options)
        return
    weights = {} if examples.weights is None else {"sample_weight": examples.weights}
    check_fit_takes(model, weights)
    model.fit(*([examples.X] if examples.y is None else [examples.X, examples.y]), **weights)


def evaluate(model: Any, data: TrialData, test: Dataset, completions: bool) -> Evaluation:
    if not isinstance(model, Estimator):
        return _evaluate_answers(model, data, test)
    options = replace(data.options, keep_predictions=True, completions=completions)
    evaluation = TASKS[data.task].evaluate(model._fitted_model(), test, options)
    test.findings.report()
    return evaluation


def _evaluate_answers(model: Any, data: TrialData, test: Dataset) -> Evaluation:
    """For a model that has only `predict` or `rank`. Its scores follow from its predictions."""
    examples, scores = test.collect(), {}
    X, y = examples.X, examples.y
    answers: Any
    if y is None:
        y, answers = [None] * len(X), [_review(model, sequence) for sequence in X]
    elif data.task == "tokens":
        answers = [np.asarray(labels, object).tolist() for labels in model.predict(X)]
        scores = metrics.tagging_scores(y, answers)
    elif data.task == "spans":
        answers = [
            [TextSpan(start, end, label, text[start:end], 1.0) for start, end, label, *_ in spans]
            for text, spans in zip(X, model.predict(X), strict=True)
        ]
    else:
        answers = model.rank(X)
    return Evaluation(scores, predictions=[Prediction(*p) for p in zip(X, y, answers, strict=True)])


def _review(model: Any, symbols: Case) -> Review:
    """A ranking gives no probabilities, so the surprisals are unknown."""
    rankings = list(map(list, model.rank([symbols[:stop] for stop in range(len(symbols) + 1)])))
    ranks = [
        ranking.index(symbol) + 1 if symbol in ranking else np.inf
        for symbol, ranking in zip([*symbols, END], rankings, strict=True)
    ]
    if symbols.ended is False:
        ranks[-1] = np.nan
    return Review(np.full(len(ranks), np.nan), [each[0] for each in rankings], np.array(ranks))


def features_of(model: Any) -> str | None:
    """The extractors of a fitted model, in words. None if it has none."""
    tagger = inner_tagger(model)
    arguments = tagger.get_params() if isinstance(tagger, BaseEstimator) else {}
    names: list[str] = []
    for name, value in arguments.items():
        if name.rpartition("__")[2] == "features" and value is not None:
            names += map(_extractor_name, value if isinstance(value, list | tuple) else [value])
    return " and ".join(dict.fromkeys(names)) or None


def _extractor_name(extractor: Any) -> str:
    name = type(extractor).__name__
    is_alone = name == "Template" and extractor.text.startswith(TOKEN_ALONE)
    return "the token alone" if is_alone else name
