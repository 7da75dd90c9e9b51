"""Scoring a tagger on a file of labelled tokens or of fields, a batch at a time."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, groupby
from typing import Any

import numpy as np

from structseq._util.errors import FormatError, InputError
from structseq._util.text import offsets_of
from structseq.data.document import GivenSpan, TextSpan
from structseq.data.examples import Examples
from structseq.data.tags import are_chunks, find_outside, tags_of
from structseq.formats.dataset import Dataset
from structseq.metrics.calibration import N_BANDS, calibration, from_bands
from structseq.metrics.chunks import SchemeConverter
from structseq.metrics.offsets import judge
from structseq.metrics.summary import Tally
from structseq.metrics.tagging import pair_up
from structseq.model.confidence import Answers, Judge, predict_and_judge
from structseq.model.fitted import FittedTagger
from structseq.tasks.base import Evaluation, Prediction
from structseq.tasks.options import Options
from structseq.tasks.tokens.hints import hint_of, with_outside

Labellings = list[list[Any]]


def score_tagger(model: FittedTagger, data: Dataset, options: Options) -> Evaluation:
    batches = iter(data)
    first = next(batches)
    hint, has_chunks = hint_of(model), are_chunks(model.classes_)
    has_fields = hint.has_fields and not has_chunks
    outside = options.outside or hint.outside
    if outside is None and not has_fields:
        outside = find_outside(Counter(_single_labels(first)))
    model = with_outside(model, outside)
    if not has_chunks:
        _refuse_tags_for_types(model, set(_single_labels(first)), data.name)
    if options.errors and not has_fields:
        raise InputError(f"--errors is for spans and fields, and {data.name} has labelled tokens")
    fields = _FieldJudge(model, options) if has_fields else None

    between_runs = None if has_chunks or has_fields else outside
    tally = Tally(between_runs)
    bands, in_file, kept = np.zeros((N_BANDS, 3)), set[Any](), list[Prediction]()
    restate: SchemeConverter | None = None
    for batch in chain([first], batches):
        truth = batch.y or ()
        if fields:
            predicted, answers = fields.judge(batch)
        else:
            predicted, answers = predict_and_judge(model, batch.X, truth)
        if has_chunks and batch is first:
            restate = SchemeConverter.if_needed(truth, predicted)
        predicted = restate(predicted) if restate else predicted
        tally.add(pair_up(truth, predicted))
        in_file.update(_single_labels(batch))
        bands += calibration(*answers).bands
        if options.keep_predictions:
            kept += map(Prediction, batch.X, truth, predicted)
    _warn_of_labels(model, data, in_file | {outside}, tally)
    if options.strict and not are_chunks(tally.tokens.labels()):
        raise FormatError(
            f"--strict is for chunk tags such as B-NP, and {data.name} has other labels"
        )
    if fields and options.errors:
        fields.write_mistakes(options.errors, data.name)

    tables = {"label": tally.tokens.label_scores()}
    if tally.has_spans:
        total = {"all spans": tally.spans.score(options.strict)}
        tables["span"] = tally.spans.type_scores(options.strict) | total
    reliability = from_bands(bands)
    scores = tally.scores(options.strict) | reliability.scores()
    return Evaluation(scores, tables, reliability, Judge(model).noun, kept, between_runs)


def _refuse_tags_for_types(model: FittedTagger, in_file: set[Any], name: str) -> None:
    """A model that says `PER` would never be right on `B-PER`."""
    tags = tags_of(in_file.difference(model.classes_))
    if pairs := sorted(f"{y}={tag.type}" for y, tag in tags.items() if tag.type in model.classes_):
        raise FormatError(
            f"{name} has chunk tags, and the model plain types. To score it by runs of one type, "
            f"which joins spans that touch, give --map='{','.join(pairs)}'."
        )


class _FieldJudge:
    """Parses each raw string as `tag` would, so that no true boundary helps the model."""

    def __init__(self, model: FittedTagger, options: Options) -> None:
        from structseq.tasks.spans.mistakes import Mistakes
        from structseq.tasks.tokens.text import span_finder

        self._finder = span_finder(model, options)
        self._labels = {str(label): label for label in model.classes_}
        self._outside = hint_of(model).outside or "O"
        self._mistakes: Mistakes | None = Mistakes() if options.errors else None

    def judge(self, batch: Examples) -> tuple[Labellings, Answers]:
        """A label for each true word, which is right only if all of the word has it."""
        given = zip(batch.texts or [""] * len(batch), batch.X, strict=True)
        texts = [text or " ".join(words) for text, words in given]
        places = batch.places or [""] * len(batch)
        labellings, true, predicted = [], [], []
        for text, words, labels, place, found in zip(
            texts, batch.X, batch.y or (), places, self._finder.predict(texts), strict=True
        ):
            offsets = offsets_of(words, text)
            labellings.append(self._labels_of_words(len(text), offsets, labels, found))
            true.append(_true_fields(offsets, labels, self._outside))
            predicted.append(_on_labelled_words(text, offsets, labels, found))
            if self._mistakes is not None:
                self._mistakes.add(place, text, true[-1], predicted[-1])
        confidences, right = judge(true, predicted)
        return labellings, Answers(np.array(confidences), np.array(right))

    def write_mistakes(self, path: Any, title: str) -> None:
        assert self._mistakes is not None
        self._mistakes.write(path, title)

    def _labels_of_words(
        self,
        length: int,
        offsets: list[tuple[int, int]],
        truth: Sequence[Any],
        found: list[TextSpan],
    ) -> list[Any]:
        of_characters: list[Any] = [self._outside] * length
        for span in found:
            label = self._labels[span.label]
            of_characters[span.start : span.end] = [label] * (span.end - span.start)
        return [
            next((label for label in of_characters[start:stop] if label != true), true)
            for (start, stop), true in zip(offsets, truth, strict=True)
        ]


def _true_fields(
    offsets: list[tuple[int, int]], labels: Sequence[Any], outside: str
) -> list[GivenSpan]:
    """The runs of one label. A word without a label ends none."""
    labelled = [each for each in zip(labels, offsets, strict=True) if each[0] is not None]
    runs = ((label, list(run)) for label, run in groupby(labelled, lambda each: each[0]))
    return [(run[0][1][0], run[-1][1][1], str(label)) for label, run in runs if label != outside]


def _on_labelled_words(
    text: str, offsets: list[tuple[int, int]], labels: Sequence[Any], found: list[TextSpan]
) -> list[TextSpan]:
    """The spans without any unlabelled words at their ends, such as stray punctuation."""
    if None not in labels:
        return found
    is_known = np.zeros(len(text), bool)
    for (start, stop), label in zip(offsets, labels, strict=True):
        is_known[start:stop] = label is not None
    known = ((span, span.start + np.flatnonzero(is_known[span.start : span.end])) for span in found)
    return [span._replace(start=int(at[0]), end=int(at[-1]) + 1) for span, at in known if len(at)]


def _single_labels(batch: Examples) -> list[Any]:
    return [label for labels in batch.y or () for label in labels if isinstance(label, str | int)]


def _warn_of_labels(model: FittedTagger, data: Dataset, in_file: set[Any], tally: Tally) -> None:
    """Warnings of what only the file and the model together show."""
    if set(map(str, in_file)).isdisjoint(map(str, model.classes_)):
        data.findings.warn(
            f"no label in {data.name} is one of the model's. Check --label and --label-names; "
            "`structseq check` shows how the file is read."
        )
    if strays := [label for label in tally.strays if label not in in_file]:
        data.findings.warn(f"the model gave labels that mark no span: {strays!r:.200}")
