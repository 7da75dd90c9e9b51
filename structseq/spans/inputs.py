"""What the tagger inside a span model is trained on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from structseq._util.memory import seldom_collecting
from structseq.data.document import OUTSIDE
from structseq.data.examples import Examples
from structseq.data.runs import find_runs
from structseq.data.tags import tags_of
from structseq.encoding.known import KnownSpans
from structseq.model.fitted import FittedTagger
from structseq.spans.examples import Example, splitter_of
from structseq.spans.forms import TokenForm
from structseq.spans.terms import TermList

_N_BLOCKS = 10
_LEAST_OUTSIDE = 0.5  # of the tokens of prose; with fewer they are fields, whose place matters

Fitted = TypeVar("Fitted", bound=FittedTagger)
Phrase = tuple[list[str], str]  # the words of a span, and its label


class TrainingInputs(NamedTuple):
    """`units` has the splitter's unit of each sequence: its text, as a rule."""

    X: list[list[Any]]
    y: list[list[Any]]
    units: list[int]
    form: TokenForm


def plain_inputs(examples: Sequence[Example], form: TokenForm) -> TrainingInputs:
    X = form.tokens([each.document for each in examples])
    units = splitter_of(examples).units.tolist()
    return TrainingInputs(X, [each.tags for each in examples], units, form)


@seldom_collecting()
def marked_inputs(
    examples: Sequence[Example], terms: TermList | None = None, min_count: int = 1
) -> TrainingInputs:
    """For `TextFeatures`: spaced tokens, marked by a word list of the examples' own spans.

    Every span is in the list of them all, so a tagger would learn to trust that alone. Instead each
    block of examples is looked up in the list of the other blocks, as new text will be.
    """
    splitter = splitter_of(examples)
    blocks = splitter.units * _N_BLOCKS // splitter.n_units
    spans = _common(_tagged_spans(examples), splitter.units, min_count)
    pieces = _recut(examples)
    form = TokenForm(known=KnownSpans.of(chain.from_iterable(spans)), terms=terms)
    inputs = TrainingInputs([], [], [], form)
    for block in np.unique(blocks):
        others = np.flatnonzero(~np.isin(splitter.copies, splitter.copies[blocks == block]))
        known = KnownSpans.of(span for number in others for span in spans[number])
        own = [(n, piece) for n in np.flatnonzero(blocks == block) for piece in pieces[n]]
        inputs.X.extend(replace(form, known=known).tokens([piece.document for _, piece in own]))
        inputs.y.extend(piece.tags for _, piece in own)
        inputs.units.extend(splitter.units[number] for number, _ in own)
    return inputs


def without_rare_attributes(tagger: Fitted, seen: Examples, min_count: int) -> Fitted:
    """The tagger with only the attributes of at least `min_count` groups of what it has `seen`.

    A tagger counts tokens, and one mention of "Ivo-Quill" gives its attribute to three of them.
    """
    vectorizer, groups = tagger.vectorizer, np.array(seen.groups)
    rows, n_units = vectorizer.encode(seen.X), groups.max() + 1
    if rows.sparse is None:
        return tagger
    tokens, columns, _ = rows.sparse.entries()
    units = np.repeat(groups, rows.batch.lengths)[tokens]
    pairs = np.unique(columns.astype(np.int64) * n_units + units)
    kept = np.bincount(pairs // n_units, minlength=vectorizer.n_columns) >= min_count
    kept[: vectorizer.n_numbered] = True
    model = tagger.model.select_attributes(kept)
    return replace(tagger, vectorizer=vectorizer.select_attributes(kept), model=model)


def _recut(examples: Sequence[Example]) -> list[list[Example]]:
    """The pieces of each example. In prose, every other one is cut into its sentences.

    A model that saw only whole texts would count on titles and definitions, which a sentence lacks.
    """
    n_outside = sum(each.tags.count(OUTSIDE) for each in examples)
    is_prose = n_outside >= _LEAST_OUTSIDE * sum(len(each.tags) for each in examples)
    return [
        each.cut(each.sentence_starts().tolist()) if is_prose and number % 2 else [each]
        for number, each in enumerate(examples)
    ]


def _tagged_spans(examples: Sequence[Example]) -> list[list[Phrase]]:
    meanings = tags_of(set(chain.from_iterable(each.tags for each in examples)))
    sequences = [list(map(meanings.__getitem__, each.tags)) for each in examples]
    return [
        [(example.document.part(first, stop).words(), tags[first].type) for first, stop in runs]
        for example, tags, runs in zip(examples, sequences, find_runs(sequences), strict=True)
    ]


def _common(spans: list[list[Phrase]], units: np.ndarray, min_count: int) -> list[list[Phrase]]:
    """Only the phrases that are spans in at least `min_count` units."""

    def key(phrase: Phrase) -> str:
        return " ".join(phrase[0]).casefold()

    seen = {(key(phrase), unit) for own, unit in zip(spans, units, strict=True) for phrase in own}
    counts = Counter(phrase for phrase, _ in seen)
    return [[phrase for phrase in own if counts[key(phrase)] >= min_count] for own in spans]
