"""Texts with spans, as the sequences and tags that a tagger is trained on."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import regex

from structseq.data.document import OUTSIDE, OVERLAPS, Alignment, Document, GivenSpan
from structseq.data.findings import Findings
from structseq.data.spans import as_texts, checked_spans
from structseq.data.splitting import Splitter
from structseq.data.taught import SoftTag, TaughtSpans
from structseq.encoding.tokenizer import Tokenizer
from structseq.spans.nested import layers_of
from structseq.spans.windows import BLANK_LINE, WINDOW, BlankLine, Windows

_FEW_TEXTS = 5  # below which they are cut up, so that some can be held out
_LEAST_PIECE = 50  # tokens, of a text that is cut for that reason
_PIECES = 10  # that are wanted then

_STOP = r"""\p{Sentence_Terminal}[\p{Pe}\p{Pf}"']*+"""
_SENTENCE_END = regex.compile(rf"{_STOP}\s++(?!\p{{Ll}})|[\u3002\uff01\uff1f]|\n\s*\n")


class Example(NamedTuple):
    """Up to a window of one text, with the number of that text."""

    document: Document
    tags: list[Any]
    spans: list[GivenSpan]
    text: int

    def free_places(self) -> np.ndarray:
        """The tokens, but the first, before which a cut would break no span."""
        starts = self.document.starts
        n_started = np.searchsorted(sorted(span[0] for span in self.spans), starts, side="left")
        n_ended = np.searchsorted(sorted(span[1] for span in self.spans), starts, side="right")
        return np.flatnonzero((n_started == n_ended)[1:]) + 1

    def sentence_starts(self) -> np.ndarray:
        """The free places at which a sentence seems to begin. A wrong guess does no harm."""
        text, starts = self.document.text, self.document.starts
        ends = _SENTENCE_END.finditer(text, starts[0], self.document.stops[-1])
        return np.intersect1d(
            starts.searchsorted([each.end() for each in ends]), self.free_places()
        )

    def cut(self, places: Sequence[int]) -> list["Example"]:
        """In pieces, which start at the first token and at these."""
        pieces = [
            Example(self.document.part(first, stop), self.tags[first:stop], [], self.text)
            for first, stop in pairwise([0, *places, len(self.tags)])
        ]
        seams = self.document.starts[list(places)]
        for span in self.spans:
            pieces[seams.searchsorted(span[0], side="right")].spans.append(span)
        return pieces


def examples_of(
    texts: Any, spans: Any, tokenizer: Tokenizer, findings: Findings, nested: bool = False
) -> list[Example]:
    """Check, tokenise and tag. The spans that do not fit the tokens are added to `findings`."""
    texts, examples = as_texts(texts), []
    for number, own in _annotations(texts, checked_spans(texts, spans)):
        document = tokenizer.split(texts[number])
        if isinstance(own, TaughtSpans):
            examples.append(Example(document, own.tags, own, number))
            continue
        tags, misfits = align(document, own, nested)
        for index, kind in misfits:
            start, end, _ = own[index]
            findings.add(kind, f"text {number}, {texts[number][start:end][:40]!r}")
        if tags:
            examples.append(Example(document, tags, own, number))
    return in_windows(examples)


def align(document: Document, spans: Sequence[GivenSpan], nested: bool) -> Alignment:
    """The tags of the outermost spans. If spans may be `nested`, an overlap is no misfit."""
    tags, misfits = document.align(spans)
    if nested:
        misfits = [misfit for misfit in misfits if misfit[1] != OVERLAPS]
    return Alignment(tags, misfits)


def in_layers(examples: Sequence[Example]) -> list[list[Example]]:
    """For each layer of their spans, the examples with that layer alone."""

    def with_only(example: Example, spans: list[GivenSpan]) -> Example:
        tags: list[Any] = example.document.align(spans).tags
        if isinstance(example.tags[0], SoftTag):
            tags = list(map(SoftTag.sure, tags))
        return example._replace(tags=tags, spans=spans)

    layers = layers_of([each.spans for each in examples])
    return [list(map(with_only, examples, layer)) for layer in layers]


def in_windows(examples: list[Example]) -> list[Example]:
    """Long texts in pieces; and a few texts in more, so that there are some to hold out."""
    size = WINDOW // 2
    if len(examples) < _FEW_TEXTS:
        n_tokens = sum(len(each.tags) for each in examples)
        size = min(size, max(n_tokens // _PIECES, _LEAST_PIECE))
    return [piece for each in examples for piece in _pieces(each, size)]


def splitter_of(examples: Sequence[Example]) -> Splitter:
    """Pieces of one text stay together if there are enough texts, and copies always do."""
    keys = ("".join(each.document.words()).casefold() for each in examples)
    texts = [each.text for each in examples]
    return Splitter.of_keys(keys, texts if len(set(texts)) >= _FEW_TEXTS else None)


def have_spans(examples: Sequence[Example]) -> bool:
    return any(not set(example.tags) <= {OUTSIDE, None} for example in examples)


def meaning_of_blank_line(examples: Sequence[Example]) -> BlankLine:
    windows = Windows.of([each.document for each in examples])
    if windows.paragraphs is windows:
        return "ends text"
    blanks = (
        BLANK_LINE.search(each.document.text, *span[:2]) for each in examples for span in each.spans
    )
    return "space" if any(blanks) else "ends span"


def _annotations(
    texts: list[str], spans: list[list[GivenSpan] | None]
) -> list[tuple[int, list[GivenSpan]]]:
    """The annotated texts' numbers and spans. Copies that agree say nothing new, and count once.

    Those that disagree are all kept, as they show how often each annotation is right.
    """
    copies = defaultdict(list)
    for number, (text, own) in enumerate(zip(texts, spans, strict=True)):
        if own is not None:
            copies[text].append((number, own))
    kept = []
    for same in copies.values():
        agree = len({frozenset(own) for _, own in same}) == 1
        kept += same[:1] if agree else same
    return sorted(kept)


def _pieces(example: Example, size: int) -> list[Example]:
    """Pieces of `size` tokens or up to twice that, which end with a sentence where one ends."""
    length = len(example.tags)
    if length <= 2 * size:
        return [example]
    starts, free = (
        np.append(each, length) for each in (example.sentence_starts(), example.free_places())
    )
    cuts = [0]
    while length - cuts[-1] > 2 * size:
        least = cuts[-1] + size
        sentence = starts[starts.searchsorted(least)]
        cuts.append(sentence if sentence < least + size else free[free.searchsorted(least)])
    return example.cut([cut for cut in cuts if 0 < cut < length])
