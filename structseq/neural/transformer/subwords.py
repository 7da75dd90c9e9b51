"""The subwords of users' tokens, and which token each belongs to."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from structseq.data.sequences import Ragged, bounds_of, ranges
from structseq.neural.transformer.backend import Tokenizer
from structseq.neural.transformer.spacing import as_written, as_written_apart
from structseq.neural.transformer.windows import Window, cut_windows

Words = Sequence[Sequence[str]]


class Subwords(NamedTuple):
    """The subwords of a batch, one after another. Every token has at least one."""

    ids: np.ndarray  # (subwords,): places in the encoder's vocabulary
    firsts: np.ndarray  # (subwords,): the first token that each one covers
    widths: np.ndarray  # (subwords,): how many tokens it covers
    counts: np.ndarray  # (tokens,): how many subwords each token has
    lengths: np.ndarray  # (sequences,): how many subwords each sequence has
    windows: list[Window]


class Padded(NamedTuple):
    """A batch of windows, and where its output is wanted."""

    ids: np.ndarray  # (windows, width)
    present: np.ndarray  # (windows, width): 0 for padding
    places: np.ndarray  # of the kept subwords in the flattened batch, once for each of their tokens
    owners: np.ndarray  # the token of each place


class SubwordTokenizer:
    """Splits a sequence as one text, and gives each token the subwords that overlap it.

    Args:
        tokenizer: The encoder's own.
        window: The most subwords that the encoder reads at once, with the markers around them.
        padding: The id that fills a batch.
        unknown: The id for a token that yields no subword, such as a zero-width space.
        by_offsets: If not, each token is split by itself, as in the models of format 2.
    """

    def __init__(
        self, tokenizer: Tokenizer, window: int, padding: int, unknown: int, by_offsets: bool = True
    ) -> None:
        self.tokenizer, self.window, self.by_offsets = tokenizer, window, by_offsets
        self.padding, self.unknown = padding, unknown
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is only text
        added = tokenizer.get_added_tokens_decoder()
        self._markers = [number for number, token in added.items() if token.special]
        example = tokenizer.encode("a")
        inside = np.flatnonzero(np.equal(example.special_tokens_mask, 0))
        self.opening: list[int] = example.ids[: inside[0]]
        self.closing: list[int] = example.ids[inside[-1] + 1 :]

    def split(self, sequences: Words) -> Subwords:
        if self.by_offsets:
            texts = list(map(as_written, sequences))
        else:
            texts = [[token] for words in sequences for token in as_written_apart(words)]
        ids, firsts, widths = self._aligned(texts)
        batch = Ragged.of_lengths([len(sequence) for sequence in sequences])

        counts = np.bincount(ranges(firsts, widths), minlength=batch.n_tokens)
        bare = np.flatnonzero(counts == 0)
        places = np.searchsorted(firsts, bare)
        ids, firsts = np.insert(ids, places, self.unknown), np.insert(firsts, places, bare)
        widths, counts = np.insert(widths, places, 1), np.maximum(counts, 1)

        bounds = np.searchsorted(firsts, batch.offsets)
        limit = self.window - len(self.opening) - len(self.closing)
        windows = [w for ends in pairwise(bounds.tolist()) for w in cut_windows(*ends, limit)]
        return Subwords(ids, firsts, widths, counts, np.diff(bounds), windows)

    def pad(self, subwords: Subwords, windows: list[Window]) -> Padded:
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
            widths = subwords.widths[kept]
            places.append(np.repeat(row * width + skip + kept - window.start, widths))
            owners.append(ranges(subwords.firsts[kept], widths))
        return Padded(ids, present, np.concatenate(places), np.concatenate(owners))

    def _aligned(self, texts: list[list[str]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `ids`, `firsts` and `widths` of texts that are each the sum of their tokens."""
        # Half a surrogate pair, as in a tweet cut short, has no UTF-8 form and becomes "?".
        joined = ["".join(tokens).encode(errors="replace").decode() for tokens in texts]
        encodings = self.tokenizer.encode_batch(joined, add_special_tokens=False)
        ids = np.fromiter(chain.from_iterable(each.ids for each in encodings), np.int64)
        # A vocabulary such as XLM-R's finds its marker `</s>` in plain text too.
        ids[np.isin(ids, self._markers)] = self.unknown

        offsets = np.array([pair for each in encodings for pair in each.offsets], np.int64)
        text_bounds = bounds_of(np.array(list(map(len, joined)), np.int64))
        text = np.repeat(np.arange(len(texts)), list(map(len, encodings)))
        starts, stops = offsets.reshape(-1, 2).T + text_bounds[text]
        starts = np.minimum(starts, text_bounds[text + 1] - 1)  # an empty subword may come last
        token_stops = np.cumsum(list(map(len, chain.from_iterable(texts))))
        firsts = np.searchsorted(token_stops, starts, side="right")
        lasts = np.searchsorted(token_stops, stops - 1, side="right")
        return ids, firsts, np.maximum(lasts - firsts, 0) + 1
