"""The models that can teach: our taggers of tokens and of spans, and token classifiers."""

import os
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from structseq._util.errors import InputError
from structseq._util.sealed import hash_of
from structseq.data.document import Document, GivenSpan
from structseq.data.sequences import Ragged
from structseq.neural.transformer.sources import fingerprint_of_files, locate
from structseq.neural.transformer.spacing import words_of
from structseq.spans.model import FittedSpanTagger
from structseq.tasks.distilling.labels import LabelSet
from structseq.tasks.inputs import trained_tagger
from structseq.tasks.tokens.hints import hint_of

_LEAST_CONFIDENCE = 0.01  # of a span that is taught


class Unlabelled(NamedTuple):
    """A sequence as the student reads it. `tokens` are the document's words, or have columns."""

    document: Document
    tokens: list[Any]
    is_raw: bool  # the tokens were cut from the text, whose spaces are real


class Teacher(ABC):
    """`digest` changes with the model, so that its answers can be kept under it."""

    labels: LabelSet
    digest: str
    overlaps = False

    @abstractmethod
    def answers(self, sequences: list[Unlabelled]) -> list[bytes]:
        """The slow part: what it makes of each sequence."""

    def marginals(self, answer: bytes, sequence: Unlabelled) -> np.ndarray:
        """A row for each token, and a column for each of `labels`."""
        return np.frombuffer(answer, "<f2").reshape(len(sequence.tokens), -1)


class TokenTeacher(Teacher):
    def __init__(self, model: Any, digest: str) -> None:
        self.model, self.digest, self.hint = model, digest, hint_of(model)
        if self.hint.takes_attributes:
            raise InputError("the teacher takes attributes, so it cannot read unlabelled text")
        self.labels = LabelSet(tuple(model.classes_), self.hint.outside)

    def answers(self, sequences: list[Unlabelled]) -> list[bytes]:
        is_plain = self.hint.n_inputs == 1
        X = [each.document.words() if is_plain else each.tokens for each in sequences]
        return [each.astype("<f2").tobytes() for each in self.model.predict_marginals(X)]


class ClassifierTeacher(Teacher):
    def __init__(self, name: str) -> None:
        from structseq.neural.transformer.classifier import TokenClassifier

        source = locate(name)
        self._classifier = TokenClassifier(source)
        self.digest = fingerprint_of_files(*source)
        labels = tuple(self._classifier.labels)
        has_plain_types = "O" in labels and not LabelSet(labels).types
        self.labels = LabelSet(labels, "O" if has_plain_types else None)

    def answers(self, sequences: list[Unlabelled]) -> list[bytes]:
        words = [
            words_of([each.document.words(), each.document.gaps()][: 1 + each.is_raw])
            for each in sequences
        ]
        marginals = self._classifier.probabilities(words).astype("<f2")
        return [
            each.tobytes() for each in Ragged.of_lengths(list(map(len, words))).split(marginals)
        ]


class SpanTeacher(Teacher):
    """It cuts a text in its own way. An answer has a span's start, end, label and confidence."""

    def __init__(self, model: FittedSpanTagger, digest: str) -> None:
        self.model, self.digest, self.overlaps = model, f"spans of {digest}", model.finder.overlaps
        self.labels = LabelSet.of_spans(model.classes_)

    def answers(self, sequences: list[Unlabelled]) -> list[bytes]:
        # Rival spans would be taken for nested ones.
        has_rivals = self.model.finder.is_exact and not self.overlaps
        texts, classes = [each.document.text for each in sequences], self.model.classes_
        found = self.model.predict(texts, threshold=_LEAST_CONFIDENCE if has_rivals else None)
        rows = (
            [(s.start, s.end, classes.index(s.label), s.confidence) for s in own] for own in found
        )
        return [np.array(own, "<f8").tobytes() for own in rows]

    def spans(self, answer: bytes, names: dict[str, str]) -> list[GivenSpan]:
        """Under the `names` of `--map`."""
        labels = [names.get(label, label) for label in self.model.classes_]
        spans = [(int(start), int(end), labels[int(k)]) for start, end, k, _ in _rows_of(answer)]
        return [span for span in spans if span[2] != "O"]

    def marginals(self, answer: bytes, sequence: Unlabelled) -> np.ndarray:
        """A span's confidence goes to its tags. Of spans that are nested, the outermost count."""
        document, rows = sequence.document, _rows_of(answer)
        marginals = np.zeros((len(document), len(self.labels.labels)))
        for start, end, label, confidence in sorted(rows, key=lambda row: row[0] - row[1]):
            first, stop = (
                document.stops.searchsorted(start, "right"),
                document.starts.searchsorted(end),
            )
            if first < stop and not (self.overlaps and marginals[first:stop].any()):
                roles = [3] if stop - first == 1 else [0, *[1] * (stop - first - 2), 2]  # in BIES
                marginals[np.arange(first, stop), np.add(roles, 1 + 4 * int(label))] += confidence
        marginals[:, 0] = (1 - marginals.sum(axis=1)).clip(0)
        return marginals / marginals.sum(axis=1, keepdims=True)


def open_teacher(given: Any) -> Teacher:
    """A trained model or its file; or a token classifier's folder, or its name on the hub."""
    if isinstance(given, str | os.PathLike) and not os.path.isfile(given):
        name = os.fspath(given)
        is_path = name.endswith(".model") or os.path.isdir(os.path.dirname(name))
        if is_path and not os.path.isdir(name):
            raise InputError(f"there is no file or folder {name!r} for --teacher")
        return ClassifierTeacher(name)
    model = trained_tagger(given)
    digest = hash_of(given, model).hexdigest()
    return SpanTeacher(model, digest) if model.task == "spans" else TokenTeacher(model, digest)


def _rows_of(answer: bytes) -> list[list[float]]:
    return np.frombuffer(answer, "<f8").reshape(-1, 4).tolist()
