"""Labels that are made of parts, such as NOUN+Case=Nom|Number=Sing, and share their weights."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from structseq._util.errors import InputError
from structseq.data.labels import Label, Targets
from structseq.data.sequences import Ragged
from structseq.model.chain.spaces import N_TOKEN_CONSTANTS, TOKENS, LabelStates, Uses
from structseq.model.chain.terms import Shape
from structseq.model.chain.ties import NONE, Tie

_SEPARATOR = re.compile(r"[+|]")


@dataclass(frozen=True, eq=False, kw_only=True)
class PartStates(LabelStates):
    """The token term has a column for each label, and then one for each part.

    A label's token score is the sum of its own column and those of its `parts`.
    """

    parts: np.ndarray  # (most parts of a label, labels): the number of a part, or NONE

    @property
    def shapes(self) -> Mapping[str, Shape]:
        n_parts = int(self.parts.max(initial=NONE)) + 1
        return {**super().shapes, TOKENS: Shape(N_TOKEN_CONSTANTS, self.n_labels + n_parts)}

    @cached_property
    def token_tie(self) -> Tie:
        columns = np.where(self.parts == NONE, NONE, self.n_labels + self.parts)
        return Tie([np.arange(self.n_labels), *columns], self.shapes[TOKENS].n_columns)

    def uses(self, targets: Targets, batch: Ragged) -> Mapping[str, Uses]:
        uses = super().uses(targets, batch)
        tokens, labels = uses[TOKENS]
        ranks, places = np.nonzero((self.parts != NONE)[:, labels])
        columns = self.n_labels + self.parts[ranks, labels[places]]
        return {**uses, TOKENS: uses[TOKENS].plus(tokens[places], columns)}

    def column_keys(self, numbers: np.ndarray, base: int) -> Mapping[str, np.ndarray]:
        n_parts = self.shapes[TOKENS].n_columns - self.n_labels
        # Past those of other spaces. New labels may renumber the parts, and then no key matches.
        first_key = base * (base + 3) + self.n_labels * 2**32
        on_tokens = np.concatenate([numbers, first_key + np.arange(n_parts)])
        return {**super().column_keys(numbers, base), TOKENS: on_tokens}

    def _check(self) -> None:
        super()._check()
        parts = self.parts
        if (parts.dtype, parts.shape[1:]) != (np.int64, (self.n_labels,)) or (
            (parts < NONE) | (parts >= parts.size)
        ).any():
            raise InputError("the parts of its labels are not valid")


def has_parts(label: str) -> bool:
    return _SEPARATOR.search(label) is not None


def shared_parts(classes: Sequence[Label]) -> np.ndarray:
    """For `PartStates`, the pieces between the signs + and | that several labels have."""
    pieces = [sorted(set(_SEPARATOR.split(str(label))) - {""}) for label in classes]
    counts = Counter(piece for of_label in pieces for piece in of_label)
    shared = sorted(piece for piece, count in counts.items() if count > 1)
    number = {piece: number for number, piece in enumerate(shared)}
    numbers = [[number[piece] for piece in of_label if piece in number] for of_label in pieces]
    parts = np.full((max(map(len, numbers)), len(classes)), NONE, np.int64)
    for label, of_label in enumerate(numbers):
        parts[: len(of_label), label] = of_label
    return parts
