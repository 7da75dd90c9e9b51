"""Labels as codes. A code stands for one label, a choice of labels, or any label."""

from collections.abc import Iterable, Sequence, Set
from itertools import compress
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from structseq._util.checks import check_memory
from structseq._util.errors import InputError, InputTypeError
from structseq.data.containers import as_list, iterate
from structseq.data.sequences import Ragged

Label = str | int
Labellings = Iterable[Iterable[Any]]
Entry = Label | frozenset[Label] | None  # what is known of one token's label

_SHAPE = "y holds a list of labels for each sequence, as in [['B', 'I'], ['O']]"


class Targets(NamedTuple):
    """Token t may have the labels `allowed[codes[t]]`. Code k < n_labels is label k alone."""

    codes: np.ndarray
    allowed: np.ndarray  # (codes, labels) of bool

    @property
    def complete(self) -> bool:
        """Whether every token has exactly one label."""
        return len(self.allowed) == self.allowed.shape[1]

    @property
    def unknown(self) -> np.ndarray:
        """The tokens that may have no label, since the model lacks the one they were given."""
        return np.flatnonzero(self.allowed.sum(axis=1)[self.codes] == 0)

    def entries(self, classes: Sequence[Label]) -> list[Entry]:
        """What each token's code stands for: the inverse of `encode_labels`."""
        choices = [
            None if row.all() else frozenset(compress(classes, row))
            for row in self.allowed[len(classes) :]
        ]
        return list(map([*classes, *choices].__getitem__, self.codes.tolist()))

    def candidates(self) -> tuple[np.ndarray, np.ndarray]:
        """Tokens, and a label that each may have. Those that may have any are left out."""
        if self.complete:
            return np.arange(len(self.codes)), self.codes
        informative = self.allowed & ~self.allowed.all(axis=1, keepdims=True)
        tokens, labels = np.nonzero(informative[self.codes])
        return tokens, labels


def iterate_labellings(y: Any, name: str = "y") -> Iterable[Any]:
    return iterate(y, name, _SHAPE)


def label_lists(y: Any, name: str = "y") -> list[list[Any]]:
    """A list of entries for each sequence. The entries themselves are not checked."""
    lists = []
    for number, labels in enumerate(iterate_labellings(y, name)):
        if isinstance(labels, Set):
            raise InputTypeError(f"{name}[{number}] is a set, which has no order. {_SHAPE}")
        lists.append(
            labels if type(labels) is list else as_list(labels, f"{name}[{number}]", _SHAPE)
        )
    return lists


def flatten(y: Any, batch: Ragged, name: str = "y") -> list[Entry]:
    """One entry for each token of the batch, after checking that y has the batch's shape."""
    sequences = label_lists(y, name)
    if len(sequences) != len(batch):
        raise InputError(f"X has {len(batch)} sequences and {name} has {len(sequences)}")
    flat: list[Any] = []
    for number, (labels, length) in enumerate(zip(sequences, batch.lengths.tolist(), strict=True)):
        if len(labels) != length:
            raise InputError(
                f"sequence {number} has {length} tokens in X and {len(labels)} labels in {name}"
            )
        flat += labels
    if set(map(type, flat)) <= {str, int, type(None)}:
        return flat
    for token, entry in enumerate(flat):
        try:
            flat[token] = _plain_entry(entry)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{name}, {batch.locate(token)}: {error}") from None
    return flat


def validation_entries(y: Any, batch: Ragged, name: str = "y_val") -> list[Entry]:
    """As `flatten`, for labels to score a model by, of which there must be one."""
    entries = flatten(y, batch, name)
    if all(entry is None for entry in entries):
        raise InputError(f"{name} has no labelled token")
    return entries


def labels_in(entries: Iterable[Entry]) -> list[Label]:
    """The distinct labels, in order of first appearance."""
    labels: list[Label] = []
    for entry in dict.fromkeys(entries):
        if isinstance(entry, frozenset):
            labels += in_order(entry)
        elif entry is not None:
            labels.append(entry)
    return list(dict.fromkeys(labels))


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Sorted, with any integers before the strings."""
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def encode_labels(entries: Sequence[Entry], classes: Sequence[Label]) -> Targets:
    """An entry that holds none of the classes gets a code that allows nothing."""
    code: dict[Entry, int] = {label: number for number, label in enumerate(classes)}
    others = [entry for entry in dict.fromkeys(entries) if entry not in code]
    n_codes = len(classes) + len(others)
    check_memory(9 * n_codes * len(classes), f"{len(classes):,} labels", "Are y and X swapped?")
    allowed = np.eye(n_codes, len(classes), dtype=bool)
    for number, entry in enumerate(others, len(classes)):
        if entry is None:
            allowed[number] = True
        elif isinstance(entry, frozenset):
            allowed[number, [code[label] for label in entry if label in code]] = True
    code.update(zip(others, range(len(classes), n_codes), strict=True))
    return Targets(np.fromiter(map(code.__getitem__, entries), np.int32, len(entries)), allowed)


def _plain_entry(entry: Any) -> Entry:
    if entry is None:
        return None
    if not isinstance(entry, Set):
        return _plain_label(entry)
    if not entry:
        raise InputError("an empty set allows no label. Write None for an unlabelled token.")
    labels = frozenset(map(_plain_label, entry))
    return labels if len(labels) > 1 else next(iter(labels))


def _plain_label(label: Any) -> Label:
    if isinstance(label, np.generic):
        label = label.item()
    if not isinstance(label, str | Integral):
        raise InputTypeError(
            f"a label is a string or an integer, not {label!r:.40}. A choice of labels is a set, "
            "and None marks an unlabelled token."
        )
    return label  # type: ignore[return-value]
