"""Sequences of tokens, which CRFsuite calls items."""

from collections.abc import Iterable, Iterator, KeysView, ValuesView
from itertools import pairwise
from typing import Any

from structseq._ext.attributes import RowBuilder, Vocabulary
from structseq.data.containers import iterate
from structseq.data.rows import SparseRows


class ItemSequence:
    """The attributes of a sequence's tokens, worked out once.

    A token is a list of names, or a dict. In a dict a number or a bool is the key's value, a string
    gives the attribute `key:string`, and a nested dict, list or set gives `key:` before each name.
    """

    def __init__(self, pyseq: Iterable[Any]) -> None:
        vocabulary = Vocabulary()
        builder = RowBuilder(vocabulary, True)
        builder.add(as_tokens(pyseq), 0)
        rows = SparseRows(*builder.rows())
        names, ids = vocabulary.names(), rows.ids.tolist()
        values = [1.0] * len(ids) if rows.values is None else rows.values.tolist()
        self._tokens: list[dict[str, float]] = []
        for start, stop in pairwise(rows.indptr.tolist()):
            token: dict[str, float] = {}
            for number, value in zip(ids[start:stop], values[start:stop], strict=True):
                token[names[number]] = token.get(names[number], 0.0) + value
            self._tokens.append(token)

    def items(self) -> list[dict[str, float]]:
        """For each token, the value of each attribute. The values of a repeated name add up."""
        return list(self)

    def __iter__(self) -> Iterator[dict[str, float]]:
        return map(dict, self._tokens)

    def __len__(self) -> int:
        return len(self._tokens)

    def __repr__(self) -> str:
        return f"<ItemSequence of size {len(self)}>"


def as_tokens(xseq: Iterable[Any]) -> list[Any]:
    """A list of tokens for a vectorizer. CRFsuite also takes the names in a view of a dict."""
    if isinstance(xseq, ItemSequence):
        return xseq._tokens
    return [
        token if type(token) in (dict, list) else _from_view(token)
        for token in iterate(xseq, "xseq")
    ]


def _from_view(token: Any) -> Any:
    return list(token) if isinstance(token, KeysView | ValuesView) else token


def as_labels(yseq: Iterable[Any], n_tokens: int) -> list[str]:
    labels = [label if type(label) is str else as_label(label) for label in iterate(yseq, "yseq")]
    if len(labels) != n_tokens:
        raise ValueError(
            f"The numbers of items and labels differ: |x| = {n_tokens}, |y| = {len(labels)}"
        )
    return labels


def as_label(label: Any) -> str:
    if isinstance(label, bytes):
        return label.decode()
    if not isinstance(label, str):
        raise TypeError(f"a label must be a string, not {label!r:.40}")
    return str.__str__(label)  # the text itself, also of NumPy's strings and of an enum's
