"""A fitted tagger of raw text: a tokeniser before a tagger of tokens, and offsets after it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from operator import add, itemgetter
from typing import Any, ClassVar, NamedTuple

import numpy as np

from structseq._util.errors import InputError, InputTypeError
from structseq.data.document import Document, TextSpan
from structseq.data.rows import Rows
from structseq.encoding.known import KnownSpans
from structseq.encoding.tokenizer import Tokenizer
from structseq.model.chain.model import ChainModel
from structseq.model.fitted import FittedTagger
from structseq.model.runs import Marking
from structseq.schema import Schema, TaskName
from structseq.storage import Stored

# A long text is tagged in windows, so that memory is bounded. Neighbours share some tokens, and
# meet where neither has a span.
WINDOW = 2000
_OVERLAP = 200
_BATCH_TOKENS = 20_000

_SUREST = 1e-12  # a probability nearer to 0 or 1 than this is rounding


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    clipped = probabilities.clip(_SUREST, 1 - _SUREST)
    return np.log(clipped / (1 - clipped))


class _Tagged(NamedTuple):
    window: Document
    spans: list[TextSpan]


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedSpanTagger(Stored):
    """All that finding spans needs.

    A model has `known` spans if its features are `TextFeatures`. A span of probability p, with the
    `bonus`, has the confidence sigmoid(slope * log_odds(p) + intercept).
    """

    task: ClassVar[TaskName] = "spans"

    tagger: FittedTagger
    tokenizer: str
    known: KnownSpans | None = None
    bonus: float = 0.0
    slope: float = 1.0
    intercept: float = 0.0
    schema: Schema | None = None

    @property
    def classes_(self) -> list[str]:
        """The spans' labels, sorted."""
        return sorted({label for label in self._marking.types if label is not None})

    @property
    def attributes_(self) -> list[str] | None:
        """The names of the attributes that have weights."""
        return self.tagger.attributes_

    @property
    def takes_bonus(self) -> bool:
        model = self.tagger.model
        is_chain = isinstance(model, ChainModel) and not model.space.is_hidden
        return is_chain and getattr(model, "normalisation", None) == "global"

    def predict(self, texts: Iterable[str]) -> list[list[TextSpan]]:
        """For each text, its spans in order."""
        windows = (self._splitter.windows(text, WINDOW, _OVERLAP) for text in as_texts(texts))
        tagged = (each for batch in _batches(windows) for each in self._tag(batch))
        return [_joined(map(itemgetter(1), parts)) for _, parts in groupby(tagged, itemgetter(0))]

    @cached_property
    def _with_bonus(self) -> FittedTagger:
        """The tagger, with the bonus in the bias of each tag that opens a span."""
        if not self.bonus or not self.takes_bonus:
            return self.tagger
        model: Any = self.tagger.model
        opening = [k for k, tag in enumerate(model.classes) if tag[0] in "BS"]
        return replace(self.tagger, model=model.with_bias(opening, self.bonus))

    @cached_property
    def _marking(self) -> Marking:
        return Marking(self.tagger.classes_)

    @cached_property
    def _splitter(self) -> Tokenizer:
        return Tokenizer(self.tokenizer)

    def _tag(self, batch: list[tuple[int, Document]]) -> Iterator[tuple[int, _Tagged]]:
        windows = [window for _, window in batch]
        found = self._spans(windows, self._encode(windows))
        for (number, window), spans in zip(batch, found, strict=True):
            yield number, _Tagged(window, spans)

    def _encode(self, windows: list[Document]) -> Rows:
        return self.tagger.vectorizer.encode([tokens_of(window, self.known) for window in windows])

    def _spans(self, windows: list[Document], rows: Rows) -> Iterator[list[TextSpan]]:
        tagger, marking = self._with_bonus, self._marking
        posterior = tagger.posterior(rows)
        labels = tagger._decode(posterior)
        runs = marking.runs(labels, rows.batch)
        odds = log_odds(marking.probabilities(posterior, labels, runs, rows.batch))
        confidences = (0.5 + 0.5 * np.tanh((self.slope * odds + self.intercept) / 2)).tolist()

        starts = np.concatenate([window.starts for window in windows])[runs.firsts].tolist()
        ends = np.concatenate([window.stops for window in windows])[runs.stops - 1].tolist()
        types: list[Any] = [marking.types[label] for label in labels[runs.firsts].tolist()]
        bounds = pairwise(np.searchsorted(runs.firsts, rows.batch.offsets).tolist())
        for window, (first, stop) in zip(windows, bounds, strict=True):
            text = window.text
            yield [
                TextSpan(starts[k], ends[k], types[k], text[starts[k] : ends[k]], confidences[k])
                for k in range(first, stop)
            ]

    def _check(self) -> None:
        Tokenizer(self.tokenizer)
        if not isinstance(self.tagger, FittedTagger):
            raise InputError("it has no tagger of tokens")
        if not np.isfinite([self.bonus, self.slope, self.intercept]).all():
            raise InputError("its calibration is not finite")


def tokens_of(document: Document, known: KnownSpans | None) -> list[Any]:
    """What a tagger gets: bare words or, for `TextFeatures`, spaced ones with their marks."""
    words = document.words()
    if known is None:
        return words
    return list(zip(map(add, document.gaps(), words), known.marks(words), strict=True))


def as_texts(texts: Any) -> list[str]:
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise InputTypeError(
            f"texts is {texts!r:.40}. Give a list of strings; for one, write [text]."
        )
    texts = list(texts)
    for number, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputTypeError(f"text {number} is {text!r:.40}, and not a string")
    return texts


def _batches(texts: Iterable[Iterable[Document]]) -> Iterator[list[tuple[int, Document]]]:
    """Every window, with the number of its text. A text without tokens has an empty one."""
    batch, size = [], 0
    for number, windows in enumerate(texts):
        for window in windows:
            batch.append((number, window))
            size += len(window) + 1
            if size >= _BATCH_TOKENS:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _joined(parts: Iterable[_Tagged]) -> list[TextSpan]:
    """The spans of one text, from those of its windows."""
    found: list[TextSpan] = []
    previous = None
    for part in parts:
        later = part.spans
        if previous is not None:
            seam = _seam(previous, part)
            while found and found[-1].start >= seam:
                found.pop()
            later = [span for span in later if span.end > seam]
            if later and found and found[-1].end > later[0].start:
                later[0] = _merged(found.pop(), later[0], part.window.text)
        found += later
        previous = part
    return found


def _seam(left: _Tagged, right: _Tagged) -> int:
    """Where two windows meet: the start of a shared token, near the middle and inside no span.

    If spans cover them all, those of the two windows that overlap there become one.
    """
    places = right.window.starts[_OVERLAP // 4 : _OVERLAP - _OVERLAP // 4]
    covered = _inside(places, left.spans) | _inside(places, right.spans)
    distances = np.abs(np.arange(len(places)) - len(places) // 2)
    return places.item(np.lexsort([distances, covered])[0])


def _inside(places: np.ndarray, spans: list[TextSpan]) -> np.ndarray:
    n_started = np.searchsorted([span.start for span in spans], places, side="left")
    n_ended = np.searchsorted([span.end for span in spans], places, side="right")
    return n_started > n_ended


def _merged(left: TextSpan, right: TextSpan, text: str) -> TextSpan:
    confidence = min(left.confidence, right.confidence)
    return TextSpan(left.start, right.end, left.label, text[left.start : right.end], confidence)
