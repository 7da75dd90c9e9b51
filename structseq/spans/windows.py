"""Texts as batches of windows, so that memory is bounded; and the windows' spans joined again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np

from structseq._ext.attributes import ColumnReader, Field
from structseq.data.document import Document, TextSpan
from structseq.data.sequences import Ragged
from structseq.encoding.plain import plain_form
from structseq.encoding.tokenizer import TOKEN_BYTES, Splitter, exact_str, unpacked

WINDOW = 2000  # tokens
OVERLAP = 200  # that neighbouring windows share
_MARGIN = OVERLAP // 4  # at a window's cut ends, where it lacks the context to be trusted
_BATCH_TOKENS = 20_000
_LONG_TOKEN = 12  # characters; texts with more to a token go far beyond their windows

_LINE_ENDS = "\n\r\x85\u2028\u2029"
# It begins with a set of characters, for which the search is quickest.
BLANK_LINE = re.compile(
    r"""[\n\r\x85\u2028\u2029]
    (?: (?<=\u2029) | (?:(?<=\r)\r?\n)?+ [^\S\r\n\x85\u2028]*+ (?:\r{0,2}\n|[\r\x85\u2028]) )""",
    re.VERBOSE,
)

# What a blank line is to a model: the end of a text if training had none, and otherwise the end of
# any span, unless one ran across it there.
BlankLine = Literal["ends text", "ends span", "space"]


class Windows:
    """A batch of documents. Their tokens are numbered straight through, as in `batch`.

    Attributes:
        tokens: For each token, a row of where it starts and stops in its own text.
    """

    def __init__(self, texts: list[str], tokens: np.ndarray, lengths: list[int]) -> None:
        self.texts, self.tokens, self.batch = texts, tokens, Ragged.of_lengths(lengths)
        self.found: dict[object, Any] = {}  # by each list that has been looked up, its matches

    @classmethod
    def of(cls, documents: Sequence[Document]) -> Self:
        none = np.empty(0, np.int64)
        starts = np.concatenate([none, *(each.starts for each in documents)])
        stops = np.concatenate([none, *(each.stops for each in documents)])
        texts = [each.text for each in documents]
        return cls(texts, np.column_stack([starts, stops]), list(map(len, documents)))

    @property
    def starts(self) -> np.ndarray:
        return self.tokens[:, 0]

    @property
    def stops(self) -> np.ndarray:
        return self.tokens[:, 1]

    @cached_property
    def documents(self) -> list[Document]:
        starts, stops = self.batch.split(self.starts), self.batch.split(self.stops)
        return list(map(Document, self.texts, starts, stops))

    @cached_property
    def plain_words(self) -> Field:
        return self.reader.fields[0].stripped().respelt(plain_form)

    @cached_property
    def folded_words(self) -> Field:
        return self.plain_words.casefolded()

    @cached_property
    def reader(self) -> ColumnReader:
        """Its first column is each token after its gap."""
        reader = ColumnReader(n_columns=1)
        reader.add_texts(self.texts, self.tokens, self.batch.offsets)
        return reader

    @cached_property
    def paragraphs(self) -> "Windows":
        """The same tokens, cut at blank lines too."""
        are_whole = sum(map(len, self.texts)) < _LONG_TOKEN * self.batch.n_tokens
        if are_whole and not _has_blank_line(" . ".join(self.texts)):
            return self
        parts = [part for document in self.documents for part in _paragraphs(document)]
        return self if len(parts) == len(self.texts) else Windows.of(parts)


def batches(texts: list[str], tokenizer: Splitter) -> Iterator[tuple[list[int], Windows]]:
    """Every window, with the number of its text. A text without tokens has an empty one."""
    texts = list(map(exact_str, texts))
    numbers: list[int] = []
    packed: list[bytes] = []
    size = 0

    def windows() -> Windows:
        lengths = [len(tokens) // TOKEN_BYTES for tokens in packed]
        return Windows([texts[number] for number in numbers], unpacked(b"".join(packed)), lengths)

    for number, text in enumerate(texts):
        for tokens in tokenizer.packed_windows(text, WINDOW, OVERLAP):
            numbers.append(number)
            packed.append(tokens)
            size += len(tokens) // TOKEN_BYTES + 1
            if size >= _BATCH_TOKENS:
                yield numbers, windows()
                numbers, packed, size = [], [], 0
    if numbers:
        yield numbers, windows()


def join_spans(
    first: list[TextSpan], parts: Iterable[tuple[Document, list[TextSpan]]], disjoint: bool
) -> list[TextSpan]:
    """The spans of one text, from those of its first window and of the later ones.

    Two windows meet at a seam, and a span is taken from the one on whose side it starts. If it
    runs into that window's margin, the next window says where it ends.
    """
    pending = first
    settled: list[TextSpan] = []
    for window, later in parts:
        places = window.starts[_MARGIN : OVERLAP - _MARGIN]
        seam = _seam(places, pending + later)
        settled += [span for span in pending if span.end <= seam]
        crossing = [
            _extended(span, later, seam, window.text) if span.end > places[-1] else span
            for span in pending
            if span.start < seam < span.end
        ]
        free = max(span.end for span in crossing) if disjoint and crossing else seam
        distinct = {span[:3]: span for span in crossing}
        pending = [*distinct.values(), *(span for span in later if span.start >= free)]
    return sorted(settled + pending, key=in_order) if settled else pending


def in_order(span: TextSpan) -> tuple[int, int, str]:
    """By their starts, and an outer span before those inside it."""
    return span.start, -span.end, span.label


def own_tokens(number: int, n_windows: int) -> slice:
    """The tokens that one of a text's windows speaks for: up to the middle of each overlap."""
    return slice(OVERLAP // 2 if number else 0, -OVERLAP // 2 if number < n_windows - 1 else None)


def _has_blank_line(text: str) -> bool:
    # Looking for one character is many times quicker than the pattern.
    return any(map(text.__contains__, _LINE_ENDS)) and BLANK_LINE.search(text) is not None


def _paragraphs(document: Document) -> list[Document]:
    if len(document) < 2:
        return [document]
    blanks = BLANK_LINE.finditer(document.text, document.stops.item(0), document.starts.item(-1))
    if not (ends := [blank.end() for blank in blanks]):
        return [document]
    cuts = np.unique(document.starts.searchsorted(ends)).tolist()
    return [document.part(first, stop) for first, stop in pairwise([0, *cuts, len(document)])]


def _seam(places: np.ndarray, spans: list[TextSpan]) -> int:
    """Of the places inside the fewest spans, the nearest to the middle."""
    n_started = np.searchsorted(sorted(span.start for span in spans), places, side="left")
    n_ended = np.searchsorted(sorted(span.end for span in spans), places, side="right")
    distances = np.abs(np.arange(len(places)) - len(places) // 2)
    return places.item(np.lexsort([distances, n_started - n_ended])[0])


def _extended(span: TextSpan, later: list[TextSpan], seam: int, text: str) -> TextSpan:
    rests = [each for each in later if each.label == span.label and each.start <= seam < each.end]
    if not rests:
        return span
    rest = max(rests, key=lambda each: (each.end >= span.end, each.confidence))
    confidence = min(span.confidence, rest.confidence)
    return TextSpan(span.start, rest.end, span.label, text[span.start : rest.end], confidence)
