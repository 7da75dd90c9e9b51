"""A tagger's answers beside the truth, each with its confidence."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from structseq.data.labels import Label, Labellings, Targets, encode_labels, flatten
from structseq.data.sequences import Ragged
from structseq.data.tags import FIELD_FORMATS, are_chunks
from structseq.encoding.references import ReferenceAttributes
from structseq.encoding.vectorizer import Sequences
from structseq.model.chain.spaces import FieldStates
from structseq.model.fitted import FittedTagger
from structseq.model.protocols import Posterior
from structseq.model.runs import Marking
from structseq.schema.tokens import TokenSchema


class Answers(NamedTuple):
    """For each answer, its confidence and whether it is right."""

    confidences: np.ndarray
    right: np.ndarray


class Judge:
    """An answer is a span if the labels mark spans or fields, and otherwise a token's label.

    A span is right if its type and its ends are, in whatever scheme the truth marks it. Answers
    that touch a token whose true label is open are left out.

    Args:
        unseen: True labels that the tagger lacks. Their codes follow those of its own.
    """

    def __init__(self, tagger: FittedTagger, unseen: Sequence[Label] = ()) -> None:
        outside = _outside(tagger)
        has_spans = marks_fields(tagger) or are_chunks(tagger.classes_) or outside is not None
        self._marking = marking_of(tagger) if has_spans else None
        self._true_marking = (
            Marking([*tagger.classes_, *unseen], outside or "O") if unseen else None
        )
        self.noun = "spans" if has_spans else "tokens"

    def answers(
        self, posterior: Posterior, labels: np.ndarray, truth: Targets, batch: Ragged
    ) -> Answers:
        """Judge the predicted `labels`."""
        n_labels = truth.allowed.shape[1]
        is_known = truth.allowed.sum(axis=1)[truth.codes] <= 1
        if self._marking is None:
            confidences = posterior.marginals()[np.arange(len(labels)), labels].clip(0, 1)
            return Answers(confidences[is_known], (labels == truth.codes)[is_known])

        runs = self._marking.runs(labels, batch)
        confidences = self._marking.probabilities(posterior, labels, runs, batch)
        true_marking, true = self._true_marking or self._marking, np.minimum(truth.codes, n_labels)
        types = np.array([*true_marking.types, None], object)
        opens, true_opens = self._marking.opens(labels, batch), true_marking.opens(true, batch)
        agrees = (types[labels] == types[true]) & (opens == true_opens)[:-1]
        right = runs.all(agrees) & true_opens[runs.stops]
        judged = runs.all(is_known)
        return Answers(confidences[judged], right[judged])


def marking_of(tagger: FittedTagger) -> Marking:
    """How a tagger's labels mark spans."""
    return Marking(tagger.classes_, _outside(tagger) or "O")


def _outside(tagger: FittedTagger) -> str | None:
    return tagger.schema.outside if isinstance(tagger.schema, TokenSchema) else None


def marks_fields(tagger: FittedTagger) -> bool:
    """Whether the labels are fields, as of references, and not kinds of token."""
    if tagger.schema is not None and tagger.schema.format in FIELD_FORMATS:
        return True
    space = tagger.model.space
    return isinstance(space, FieldStates) or isinstance(tagger.extraction, ReferenceAttributes)


def predict_and_judge(
    tagger: FittedTagger, X: Sequences, y: Labellings
) -> tuple[list[list[Label]], Answers]:
    """What `predict` gives, and its answers beside `y`."""
    rows = tagger.vectorizer.encode(X)
    posterior = tagger.posterior(rows)
    labels = tagger._decode(posterior)
    entries = flatten(y, rows.batch)
    truth = encode_labels(entries, tagger.classes_)
    unseen = list({entry for n in truth.unknown if isinstance(entry := entries[n], str)})
    if unseen:
        truth = encode_labels(entries, [*tagger.classes_, *unseen])
    answers = Judge(tagger, unseen).answers(posterior, labels, truth, rows.batch)
    return rows.batch.split(tagger._labels(labels)), answers


def field_confidences(
    tagger: FittedTagger, tokens: list[Any], labels: list[Label], fixed: list[Any] | None
) -> list[float]:
    """For each token of one labelling, the probability of its whole run of one label."""
    rows = tagger.vectorizer.encode([tokens])
    posterior = tagger.posterior(rows, tagger._targets(fixed and [fixed], rows))
    codes = encode_labels(labels, tagger.classes_).codes
    marking = Marking(range(len(tagger.classes_)))  # as numbers, none is a chunk tag or outside
    runs = marking.runs(codes, rows.batch)
    chances = marking.probabilities(posterior, codes, runs, rows.batch)
    return np.repeat(chances, runs.stops - runs.firsts).tolist()
