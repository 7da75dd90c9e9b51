"""Hiding each token that is likely enough to lie in a span, and each name wherever it recurs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from structseq.data.document import Document, GivenSpan, TextSpan
from structseq.encoding.plain import plain_form
from structseq.model.recall import RecallTable
from structseq.spans.model import FittedSpanTagger, TokenMarginals

_LIKELY = 0.1  # to lie in a span, for a word to be hidden wherever else it stands

Name = tuple[str, ...]  # its tokens, without letter case


class Redaction(NamedTuple):
    """A stretch of a text, and the name in it, which decides its placeholder."""

    start: int
    end: int
    label: str
    name: Name


class Redactor:
    """Hides the tokens that lie in a span with at least the probability `threshold`."""

    def __init__(self, model: FittedSpanTagger, threshold: float) -> None:
        self._model = replace(model, later_bonus=None)  # as when the threshold was set
        self._threshold = threshold

    def redact(self, texts: Sequence[str]) -> list[str]:
        """The texts, with placeholders such as [PER 1], which are numbered afresh in each."""
        found = zip(texts, self._hidden(texts), strict=True)
        return [_with_placeholders(text, hidden) for text, (_, hidden) in found]

    def shares(self, texts: Sequence[str], true: Sequence[Sequence[GivenSpan]]) -> dict[str, float]:
        """Of the true spans' tokens, the share that stays to be read; of the others, the hidden."""
        counts = Counter[tuple[bool, bool]]()
        for (document, hidden), spans in zip(self._hidden(texts), true, strict=True):
            is_hidden = touched(document, hidden)
            counts.update(zip(touched(document, spans).tolist(), is_hidden.tolist(), strict=True))
        n_inside, n_outside = (counts[each, True] + counts[each, False] for each in (True, False))
        return {
            "span_tokens_leaked": counts[True, False] / max(n_inside, 1),
            "other_tokens_hidden": counts[False, True] / max(n_outside, 1),
        }

    def _hidden(self, texts: Sequence[str]) -> Iterator[tuple[Document, list[Redaction]]]:
        model = self._model
        for tokens, spans in zip(model.token_marginals(texts), model.predict(texts), strict=True):
            is_likely = _chances(model, tokens) >= self._threshold
            yield tokens.document, _hide(tokens, spans, is_likely, model.classes_)


def recall_table(
    model: FittedSpanTagger, texts: Sequence[str], true: Sequence[Sequence[GivenSpan]]
) -> RecallTable | None:
    """That of annotated texts which the model was not trained on."""
    found = zip(replace(model, later_bonus=None).token_marginals(texts), true, strict=True)
    inside = [_chances(model, tokens)[touched(tokens.document, spans)] for tokens, spans in found]
    return RecallTable.of(inside, sum(map(len, true)))


def _chances(model: FittedSpanTagger, tokens: TokenMarginals) -> np.ndarray:
    risk = model.recall_table and model.recall_table.risk
    return risk.chances(tokens.document.words(), tokens.inside) if risk else tokens.inside


def _hide(
    tokens: TokenMarginals, spans: list[TextSpan], is_likely: np.ndarray, labels: list[str]
) -> list[Redaction]:
    """Each run of hidden tokens is cut where a name begins, and else stands for its own words."""
    document = tokens.document
    written = [word if word.isascii() else plain_form(word) for word in document.words()]
    words = [word.casefold() for word in written]
    names: dict[Name, str] = {}
    for span in spans:
        first, stop = document.token_range(span.start, span.end)
        if first < stop:
            names.setdefault(tuple(words[first:stop]), span.label)
    is_found = touched(document, spans)
    is_hidden = _without_loose_marks(words, is_likely) | is_found
    is_hidden |= _recurring(written, is_hidden & (is_found | (tokens.inside >= _LIKELY)))
    found = dict(_occurrences(words, names))
    for first, name in found.items():
        is_hidden[first : first + len(name)] = True

    hidden, known = [], dict(names)
    for first, stop in _runs(is_hidden, document):
        cuts = [position for position in range(first, stop) if position in found]
        for start, end, cut in zip(
            [first, *cuts[1:]], [*cuts[1:], stop], cuts or [-1], strict=True
        ):
            name = found[cut] if cuts else tuple(words[start:end])
            likeliest = labels[tokens.labels[start + tokens.inside[start:end].argmax()]]
            extent = document.starts.item(start), document.stops.item(end - 1)
            hidden.append(Redaction(*extent, known.setdefault(name, likeliest), name))
    return hidden


def _without_loose_marks(words: list[str], is_hidden: np.ndarray) -> np.ndarray:
    """Punctuation gives nothing away, so it is hidden only between two hidden words."""
    is_word = np.array([any(map(str.isalnum, word)) for word in words], bool)
    hidden_words = np.concatenate([[False], is_hidden[is_word], [False]])
    n_words = np.cumsum(is_word)
    return is_hidden & hidden_words[n_words] & hidden_words[n_words + ~is_word]


def _recurring(written: list[str], is_likely: np.ndarray) -> np.ndarray:
    """Every place of each likely word that has a capital, as of a surname after a full name."""
    likely = (written[position] for position in np.flatnonzero(is_likely).tolist())
    secret = {word.lower() for word in likely if len(word) > 1 and word != word.lower()}
    return np.array([word.lower() in secret and not word.islower() for word in written], bool)


def _occurrences(words: list[str], names: Iterable[Name]) -> Iterator[tuple[int, Name]]:
    """The first token of each leftmost-longest match."""
    by_start = defaultdict(list)
    for name in sorted(names, key=len, reverse=True):
        by_start[name[0]].append(name)
    stop = 0
    for first, word in enumerate(words):
        for name in by_start.get(word, ()) if first >= stop else ():
            if tuple(words[first : first + len(name)]) == name:
                stop = first + len(name)
                yield first, name
                break


def _runs(is_hidden: np.ndarray, document: Document) -> Iterator[tuple[int, int]]:
    """The runs of hidden tokens. A line end or a tab between two stays, and so parts them."""
    first, text = None, document.text
    for position in np.flatnonzero(is_hidden).tolist():
        first = position if first is None else first
        stop = position + 1
        if stop < len(is_hidden) and is_hidden[stop]:
            gap = text[document.stops[position] : document.starts[stop]]
            if not any(blank in gap for blank in "\n\r\t"):
                continue
        yield first, stop
        first = None


def touched(document: Document, spans: Sequence[Sequence]) -> np.ndarray:
    """For each token, whether one of the spans has any of it."""
    is_touched = np.zeros(len(document), bool)
    for span in spans:
        is_touched[slice(*document.token_range(*span[:2]))] = True
    return is_touched


def _with_placeholders(text: str, hidden: list[Redaction]) -> str:
    numbers: dict[str, dict[Name, int]] = defaultdict(dict)
    pieces, position = list[str](), 0
    for start, end, label, name in hidden:
        number = numbers[label].setdefault(name, len(numbers[label]) + 1)
        pieces += text[position:start], f"[{label} {number}]"
        position = end
    return "".join([*pieces, text[position:]])
