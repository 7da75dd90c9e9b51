"""A trainer's sequences, encoded as they come, so that their Python objects need not be kept."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from structseq._ext.attributes import RowBuilder, Vocabulary
from structseq.compat.pycrfsuite.items import as_labels, as_tokens
from structseq.data.rows import Rows, SparseRows
from structseq.data.sequences import Ragged, bounds_of
from structseq.encoding.attributes import AttributeVectorizer, named_rows
from structseq.encoding.vectorizer import Vectorizer


class Instances:
    """Sequences with their labels and groups. One that is refused leaves no token behind."""

    def __init__(self) -> None:
        self.labels: list[list[str]] = []
        self.groups: list[int] = []
        self._vocabulary = Vocabulary()
        self._texts: dict[str, str] = {}  # so that equal labels are one object
        self._parts: list[SparseRows] = []
        self._builder, self._n_building = RowBuilder(self._vocabulary, True), 0

    def append(self, xseq: Iterable[Any], yseq: Iterable[Any], group: int) -> None:
        tokens = as_tokens(xseq)
        labels = as_labels(yseq, len(tokens))
        try:
            self._builder.add(tokens, len(self.labels))
        except BaseException:
            self._finish_part()
            raise
        self._n_building += len(tokens)
        self.labels.append(list(map(self._texts.setdefault, labels, labels)))
        self.groups.append(group)

    def split(self, group: int) -> tuple[list[int], list[int]]:
        """The numbers of the sequences that have tokens: outside a group, and in it. -1 is none."""
        numbers = [number for number, labels in enumerate(self.labels) if labels]
        held = [number for number in numbers if self.groups[number] == group >= 0]
        return sorted(set(numbers).difference(held)), held

    def vectorizer(self) -> Vectorizer:
        self._finish_part()  # a builder adds its last names only then
        return AttributeVectorizer(self._vocabulary)

    def rows(self, numbers: list[int]) -> Rows:
        """The rows of the sequences with these rising numbers."""
        self._finish_part()
        rows = _joined(self._parts)
        self._parts = [rows]
        batch = Ragged.of_lengths(list(map(len, self.labels)))
        whole = named_rows(batch, len(self._vocabulary), rows)
        return whole if len(numbers) == len(batch) else whole.of_sequences(np.array(numbers))

    def _finish_part(self) -> None:
        """Keep the rows of the whole sequences so far, and start another builder."""
        indptr, ids, values = self._builder.rows()
        indptr = indptr[: self._n_building + 1]
        kept = slice(indptr[-1])
        if self._n_building:
            values = None if values is None else values[kept]
            self._parts.append(SparseRows(indptr, ids[kept], values))
        self._builder, self._n_building = RowBuilder(self._vocabulary, True), 0


def _joined(parts: list[SparseRows]) -> SparseRows:
    if len(parts) == 1:
        return parts[0]
    indptr = bounds_of(np.concatenate([np.diff(part.indptr) for part in parts]))
    values = None
    if any(part.values is not None for part in parts):
        values = np.concatenate([part.entries()[2] for part in parts])
    return SparseRows(indptr, np.concatenate([part.ids for part in parts]), values)
