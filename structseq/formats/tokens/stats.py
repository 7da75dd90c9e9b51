"""Counting what a file of labelled tokens holds, as it streams past."""

from collections import Counter
from collections.abc import Callable
from itertools import compress
from operator import itemgetter
from typing import Any

from structseq.formats.tokens.base import TokenRecord

SAMPLE_TOKENS = 20_000

_MOST_VALUES = 1_000  # of a column, for it to be compared with the labels


class LabelStats:
    """The sizes of a file. Its memory does not grow with the number of tokens.

    Attributes:
        labels: How many tokens have each label. A choice of labels counts for each of them.
        places: Where each label first stands, and None.
        n_gaps: How many tokens have no label in sequences where others have one.
        first: The tokens and the labels of the first sequence that has any.
        words: The first tokens, or their first columns.
        constants: By its position in a token, the value of each column that has had only one.
        pairs: For each further column, how often each value came with each label in the first
            tokens. Of too many values, all but the commonest count as None.
    """

    def __init__(self) -> None:
        self.n_sequences = self.n_tokens = self.n_unlabelled = self.n_gaps = 0
        self.labels = Counter[Any]()
        self.places: dict[Any, str] = {}
        self.first: tuple[list[Any], list[Any]] = [], []
        self.words: list[str] = []
        self.constants: dict[int, str] = {}
        self.pairs: dict[int, Counter[tuple[str | None, Any]]] = {}

    def add(
        self, record: TokenRecord, place: Callable[[TokenRecord, int], str], has_columns: bool
    ) -> None:
        """Count a sequence. With `has_columns`, tokens that are lists are all of one length."""
        tokens = record.tokens
        if tokens and not self.n_tokens:
            self.first = tokens, record.labels
            if has_columns and isinstance(tokens[0], list):
                self.constants = dict(enumerate(tokens[0]))
                self.pairs = {position: Counter() for position in range(1, len(tokens[0]))}
        for position, value in list(self.constants.items()):
            if any(token[position] != value for token in tokens):
                del self.constants[position]
        if self.n_tokens < SAMPLE_TOKENS:
            self._sample(tokens[:SAMPLE_TOKENS], record.labels)
        self.n_sequences += 1
        self.n_tokens += len(tokens)
        self._count_labels(record, place)

    def _sample(self, tokens: list[Any], labels: list[Any]) -> None:
        are_words = set(map(type, tokens)) <= {str}
        self.words += filter(None, tokens if are_words else map(_word, tokens))
        if self.pairs and None in labels:
            tokens = list(compress(tokens, (label is not None for label in labels)))
            labels = [label for label in labels if label is not None]
        for position, pairs in self.pairs.items():
            pairs.update(zip(map(itemgetter(position), tokens), labels, strict=False))
            if len(pairs) > _MOST_VALUES:
                self.pairs[position] = commonest_or_not(pairs)

    def _count_labels(self, record: TokenRecord, place: Callable[[TokenRecord, int], str]) -> None:
        labels = record.labels
        try:
            distinct = set(labels)
        except TypeError:  # some are sets, to choose from
            labels = [each for label in labels for each in _choices(label)]
            distinct = set(labels)
        self.labels.update(labels)
        if not self.places.keys() >= distinct:
            for position, label in enumerate(record.labels):
                for each in _choices(label):
                    if each not in self.places:
                        self.places[each] = place(record, record.row_of(position))
        n_unlabelled = self.labels.pop(None, 0)
        self.n_unlabelled += n_unlabelled
        self.n_gaps += n_unlabelled if len(distinct) > 1 else 0


def commonest_or_not(pairs: Counter[tuple[str | None, Any]]) -> Counter[tuple[str | None, Any]]:
    """The counts of values with labels, if every value but the commonest is None."""
    values, merged = Counter[str | None](), Counter[tuple[str | None, Any]]()
    for (value, _), n in pairs.items():
        values[value] += n * (value is not None)
    commonest = max(values, key=values.__getitem__, default=None)
    for (value, label), n in pairs.items():
        merged[value if value == commonest else None, label] += n
    return merged


def _choices(label: Any) -> Any:
    return sorted(label, key=str) if isinstance(label, set) else (label,)


def _word(token: Any) -> str | None:
    if isinstance(token, list) and token:
        return token[0]
    return token if isinstance(token, str) else None
