"""The subwords of users' tokens, and which token each belongs to."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from structseq.data.sequences import Ragged
from structseq.neural.transformer.backend import Tokenizer
from structseq.neural.transformer.windows import Window, cut_windows

Words = Sequence[Sequence[str]]


class Subwords(NamedTuple):
    """The subwords of a batch, one after another. Every token has at least one."""

    ids: np.ndarray  # (subwords,): places in the encoder's vocabulary
    owners: np.ndarray  # (subwords,): the number of each one's token
    counts: np.ndarray  # (tokens,): how many subwords each token has
    windows: list[Window]


class Splitter:
    """Splits each token by itself, so that no subword can straddle two.

    Args:
        tokenizer: The encoder's own.
        window: The most subwords that the encoder reads at once, with the markers around them.
        padding: The id that fills a batch.
        unknown: The id for a token that yields no subword, such as a zero-width space.
    """

    def __init__(self, tokenizer: Tokenizer, window: int, padding: int, unknown: int) -> None:
        self.tokenizer, self.window = tokenizer, window
        self.padding, self.unknown = padding, unknown
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is only text
        added = tokenizer.get_added_tokens_decoder()
        self._markers = {number for number, token in added.items() if token.special}
        example = tokenizer.encode("a")
        inside = np.flatnonzero(np.equal(example.special_tokens_mask, 0))
        self.opening: list[int] = example.ids[: inside[0]]
        self.closing: list[int] = example.ids[inside[-1] + 1 :]

    def split(self, sequences: Words) -> Subwords:
        tokens = list(chain.from_iterable(map(_as_written, sequences)))
        ids_of = self._ids_of(list(dict.fromkeys(tokens)))
        pieces = [ids_of[token] for token in tokens]
        counts = np.array([len(piece) for piece in pieces], np.int64)
        ids = np.fromiter(chain.from_iterable(pieces), np.int64)

        batch = Ragged.of_lengths([len(sequence) for sequence in sequences])
        bounds = np.concatenate([[0], np.cumsum(counts)])[batch.offsets].tolist()
        limit = self.window - len(self.opening) - len(self.closing)
        windows = []
        for number in range(len(batch)):
            windows += cut_windows(bounds[number], bounds[number + 1], limit)
        return Subwords(ids, np.repeat(np.arange(len(tokens)), counts), counts, windows)

    def lengths(self, sequences: Words) -> list[int]:
        """How many subwords each sequence has."""
        written = list(map(_as_written, sequences))
        ids_of = self._ids_of(list(set(chain.from_iterable(written))))
        return [sum(len(ids_of[word]) for word in words) for words in written]

    def pad(self, subwords: Subwords, windows: list[Window]) -> "Padded":
        """The encoder's input for some of the windows."""
        skip = len(self.opening)
        width = skip + max(window.size for window in windows) + len(self.closing)
        ids = np.full((len(windows), width), self.padding)
        present = np.zeros(ids.shape, np.int64)
        places, owners = [], []
        for row, window in enumerate(windows):
            marked = [*self.opening, *subwords.ids[window.start : window.stop], *self.closing]
            ids[row, : len(marked)] = marked
            present[row, : len(marked)] = 1
            kept = np.arange(window.keep_from, window.keep_to)
            places.append(row * width + skip + kept - window.start)
            owners.append(subwords.owners[kept])
        return Padded(ids, present, np.concatenate(places), np.concatenate(owners))

    def _ids_of(self, words: list[str]) -> dict[str, list[int]]:
        # Half a surrogate pair, as in a tweet cut short, has no UTF-8 form and becomes "?".
        texts = [word.encode(errors="replace").decode() for word in words]
        encodings = self.tokenizer.encode_batch(texts, add_special_tokens=False)
        return {
            word: self._without_markers(encoding.ids) or [self.unknown]
            for word, encoding in zip(words, encodings, strict=True)
        }

    def _without_markers(self, ids: list[int]) -> list[int]:
        """A vocabulary such as XLM-R's finds its marker `</s>` in plain text too."""
        return [self.unknown if number in self._markers else number for number in ids]


def _as_written(words: Sequence[str]) -> Sequence[str]:
    """Each word with any space before it, by which a byte-level vocabulary knows a word's start.

    If the first word brings its own white space, as tokens of raw text can, all are taken to.
    """
    if words and words[0][:1].isspace() and not words[0].isspace():
        return [" " + word.lstrip() if word[:1].isspace() else word for word in words]
    return [" " + word for word in words]


class Padded(NamedTuple):
    """A batch of windows, and where its output is wanted."""

    ids: np.ndarray  # (windows, width)
    present: np.ndarray  # (windows, width): 0 for padding
    places: np.ndarray  # of the kept subwords, in the flattened batch
    owners: np.ndarray  # the token of each kept subword
