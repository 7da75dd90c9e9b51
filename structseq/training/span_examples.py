"""Texts with spans, as the sequences and tags that a tagger is trained on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from structseq._util.errors import InputError, InputTypeError
from structseq.data.document import OUTSIDE, Document, DoubtfulSpan, GivenSpan
from structseq.data.findings import Findings
from structseq.encoding.known import KnownSpans
from structseq.encoding.tokenizer import Tokenizer
from structseq.model.text import WINDOW, as_texts, tokens_of

_N_BLOCKS = 10
_SHAPE = "Give a list of (start, end, label) for each text, as in [[(0, 3, 'PER')], []]."


class Example(NamedTuple):
    """Up to a window of one text."""

    document: Document
    tags: list[str | None]
    spans: list[GivenSpan]

    def tagged_spans(self) -> Iterator[tuple[list[str], str]]:
        """The tokens and the label of each span that the tags mark."""
        words, first = self.document.words(), 0
        for position, tag in enumerate(self.tags):
            if tag is not None and tag[0] in "BS":
                first = position
            if tag is not None and tag[0] in "ES":
                yield words[first : position + 1], tag[2:]


def examples_of(texts: Any, spans: Any, tokenizer: Tokenizer, findings: Findings) -> list[Example]:
    """Check, tokenise and tag. The spans that do not fit the tokens are added to `findings`."""
    texts, examples = as_texts(texts), []
    for number, (text, own) in enumerate(zip(texts, checked_spans(texts, spans), strict=True)):
        document = tokenizer.split(text)
        tags, misfits = document.align(own)
        for index, oddity in misfits:
            start, end, _ = own[index]
            findings.add(oddity, f"text {number}, {text[start:end][:40]!r}")
        examples += _cut(Example(document, tags, own))
    return examples


def have_spans(examples: Sequence[Example]) -> bool:
    return any(not set(example.tags) <= {OUTSIDE, None} for example in examples)


def with_known_spans(examples: Sequence[Example]) -> tuple[KnownSpans, list[list[Any]]]:
    """The examples' spans as a word list, and their tokens for training.

    Every span is in the list of them all, so a tagger would learn to trust that alone. Instead each
    block of examples is looked up in the list of the other blocks, as new text will be.
    """
    blocks = np.array_split(np.arange(len(examples)), _N_BLOCKS)
    spans = [[span for n in block for span in examples[n].tagged_spans()] for block in blocks]
    X = []
    for block, own in zip(blocks, spans, strict=True):
        known = KnownSpans.of(span for other in spans if other is not own for span in other)
        X += [tokens_of(examples[number].document, known) for number in block]
    return KnownSpans.of(span for own in spans for span in own), X


def _cut(example: Example) -> list[Example]:
    """A text in pieces of about a window, none of which ends inside a span or a doubtful one."""
    document, tags, spans = example
    if len(tags) <= WINDOW:
        return [example] if tags else []
    cuts = [0]
    for position, tag in enumerate(tags):
        if position - cuts[-1] >= WINDOW // 2 and tag is not None and tag[0] in "OBS":
            cuts.append(position)
    owners = np.searchsorted(document.starts[cuts[1:]], [span[0] for span in spans], side="right")
    stops = [*cuts[1:], len(tags)]
    pieces = [
        Example(document.part(first, stop), tags[first:stop], [])
        for first, stop in zip(cuts, stops, strict=True)
    ]
    for span, owner in zip(spans, owners.tolist(), strict=True):
        pieces[owner].spans.append(span)
    return pieces


def checked_spans(texts: list[str], spans: Any) -> list[list[GivenSpan]]:
    if isinstance(spans, str | Mapping) or not isinstance(spans, Iterable):
        raise InputTypeError(f"spans is {spans!r:.40}. {_SHAPE}")
    spans = list(spans)
    if len(spans) != len(texts):
        raise InputError(f"there are {len(texts)} texts and {len(spans)} lists of spans. {_SHAPE}")
    checked = []
    for number, (text, own) in enumerate(zip(texts, spans, strict=True)):
        if isinstance(own, str | Mapping) or not isinstance(own, Iterable):
            raise InputTypeError(f"spans[{number}] is {own!r:.40}. {_SHAPE}")
        checked.append([_checked_span(span, len(text), number) for span in own])
    return checked


def _checked_span(span: Any, length: int, number: int) -> GivenSpan:
    match span:
        case [Integral() as start, Integral() as end, str() as label, *_] if label.strip():
            if not 0 <= int(start) < int(end) <= length:
                raise InputError(
                    f"text {number} has {length} characters, and a span from {start} to {end}. "
                    "A span's end must come after its start, and both lie in the text."
                )
            return span if isinstance(span, DoubtfulSpan) else (int(start), int(end), str(label))
    raise InputTypeError(f"text {number} has the span {span!r:.60}. {_SHAPE}")
