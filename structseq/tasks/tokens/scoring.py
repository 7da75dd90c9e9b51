"""Scoring a tagger on a file of labelled tokens, a batch at a time."""

from typing import Any

import numpy as np

from structseq._util.errors import FormatError
from structseq.formats.dataset import Dataset
from structseq.metrics.calibration import N_BANDS, calibration, from_bands
from structseq.metrics.summary import Tally
from structseq.metrics.tagging import pair_up
from structseq.model.confidence import Judge, predict_and_judge
from structseq.tasks.base import Evaluation, Prediction
from structseq.tasks.options import Options


def score_tagger(model: Any, data: Dataset, options: Options) -> Evaluation:
    tally, bands, in_file = Tally(), np.zeros((N_BANDS, 3)), set[Any]()
    kept: list[Prediction] = []
    for batch in data:
        truth = batch.y or ()
        predicted, answers = predict_and_judge(model, batch.X, truth)
        pairs = pair_up(truth, predicted)
        tally.add(pairs)
        if options.keep_predictions:
            kept += map(Prediction, batch.X, truth, predicted)
        in_file.update(label for labels in truth for label in labels if not isinstance(label, set))
        bands += calibration(*answers).bands
    _warn_of_labels(model, data, in_file, tally)
    if options.strict and not tally.has_spans:
        raise FormatError(
            f"--strict is for chunk tags such as B-NP, and {data.name} has other labels"
        )
    tables = {"label": tally.tokens.label_scores()}
    if tally.has_spans:
        total = {"all spans": tally.spans.score(options.strict)}
        tables["span"] = tally.spans.type_scores(options.strict) | total
    honesty = from_bands(bands)
    scores = tally.scores(options.strict) | honesty.scores()
    return Evaluation(scores, tables, honesty, Judge(model).noun, kept)


def _warn_of_labels(model: Any, data: Dataset, in_file: set[Any], tally: Tally) -> None:
    """Warnings of what only the file and the model together show."""
    if set(map(str, in_file)).isdisjoint(map(str, model.classes_)):
        data.findings.warn(
            f"no label in {data.name} is one of the model's. Check --label and --label-names; "
            "`structseq check` shows how the file is read."
        )
    if strays := [label for label in tally.strays if label not in in_file]:
        data.findings.warn(f"the model gave labels that mark no span: {strays!r:.200}")
