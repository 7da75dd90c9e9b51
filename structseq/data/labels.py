"""Labels as codes. A code stands for one label, a choice of labels, or any label."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from structseq._util.checks import check_memory
from structseq.data.sequences import Ragged

Label = str | int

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

    def candidates(self) -> tuple[np.ndarray, np.ndarray]:
        """Tokens, and a label that each may have. Those that may have any are left out."""
        if self.complete:
            return np.arange(len(self.codes)), self.codes
        informative = self.allowed & ~self.allowed.all(axis=1, keepdims=True)
        tokens, labels = np.nonzero(informative[self.codes])
        return tokens, labels


def flatten(y: Any, batch: Ragged, name: str = "y") -> list[Any]:
    """One entry for each token of the batch: a label, a frozenset of labels, or None."""
    if isinstance(y, str | bytes | Mapping) or not isinstance(y, Iterable):
        raise TypeError(f"{name} is {y!r:.40}. {_SHAPE}")
    sequences = list(y)
    if len(sequences) != len(batch):
        raise ValueError(f"X has {len(batch)} sequences and {name} has {len(sequences)}")
    flat: list[Any] = []
    for number, (labels, length) in enumerate(zip(sequences, batch.lengths.tolist(), strict=True)):
        if type(labels) is not list:
            if isinstance(labels, str | bytes | Mapping | Set) or not isinstance(labels, Iterable):
                raise TypeError(f"{name}[{number}] is {labels!r:.40}. {_SHAPE}")
            labels = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
        if len(labels) != length:
            raise ValueError(
                f"sequence {number} has {length} tokens in X and {len(labels)} labels in {name}"
            )
        flat += labels
    if set(map(type, flat)) <= {str, int, type(None)}:
        return flat
    for token, entry in enumerate(flat):
        try:
            flat[token] = _plain(entry)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{name}, {batch.locate(token)}: {error}") from None
    return flat


def labels_in(flat: Iterable[Any]) -> list[Label]:
    """The distinct labels, in order of first appearance."""
    entries = (each for each in dict.fromkeys(flat) if each is not None)
    choices = (in_order(each) if isinstance(each, frozenset) else [each] for each in entries)
    return list(dict.fromkeys(chain.from_iterable(choices)))


def in_order(labels: Iterable[Label]) -> list[Label]:
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def encode_labels(flat: list[Any], classes: Sequence[Label]) -> Targets:
    """An entry that holds none of the classes gets a code that allows nothing."""
    code: dict[Any, int] = {label: number for number, label in enumerate(classes)}
    others = [entry for entry in dict.fromkeys(flat) if entry not in code]
    n_codes = len(classes) + len(others)
    check_memory(9 * n_codes * len(classes), f"{len(classes):,} labels", "Are y and X swapped?")
    allowed = np.eye(n_codes, len(classes), dtype=bool)
    for number, entry in enumerate(others, len(classes)):
        choices = classes if entry is None else entry if isinstance(entry, frozenset) else ()
        allowed[number, [code[label] for label in choices if label in code]] = True
    code.update(zip(others, range(len(classes), n_codes), strict=True))
    return Targets(np.fromiter(map(code.__getitem__, flat), np.int32, len(flat)), allowed)


def _plain(entry: Any) -> Any:
    if not isinstance(entry, Set):
        return None if entry is None else _plain_label(entry)
    if not entry:
        raise ValueError("an empty set allows no label. Write None for an unlabelled token.")
    labels = frozenset(map(_plain_label, entry))
    return labels if len(labels) > 1 else next(iter(labels))


def _plain_label(label: Any) -> Label:
    label = label.item() if isinstance(label, np.generic) else label
    if not isinstance(label, str | Integral):
        raise TypeError(
            f"a label is a string or an integer, not {label!r:.40}. A choice of labels is a set, "
            "and None marks an unlabelled token."
        )
    return label  # type: ignore[return-value]
