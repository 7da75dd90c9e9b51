"""Counting what a file holds as it streams past, and saying what looks wrong."""

import re
import unicodedata
from collections import Counter
from typing import Any

from structseq.data.tags import are_chunk_tags, intended_tag, is_chunk_tag, stray_labels
from structseq.formats.tokens.base import Format, Record, most
from structseq.formats.tokens.conll import Conll

_SAMPLE_TOKENS = 20_000
_LONG_SEQUENCE = 1_000
_WARNINGS_OF_A_KIND = 5
_LANGUAGE_PREFIX = re.compile(r"[a-z]{2,3}(-[a-z-]+)?:")


class Census:
    """The sizes of a file of labelled tokens. Its memory does not grow with their number.

    Attributes:
        labels: How many tokens have each label. A choice of labels counts for each of them.
        first: The first sequence that has tokens.
    """

    def __init__(self, name: str, reader: Format) -> None:
        self.name = name
        self.reader = reader
        self.n_sequences = 0
        self.n_tokens = 0
        self.n_unlabelled = 0
        self.labels = Counter[Any]()
        self.first: Record | None = None
        self._first_lines: dict[Any, int] = {}  # of each label, and of None
        self._words: list[str] = []  # the first tokens, or their first columns
        self._constants: dict[int, str] = {}  # the input columns that have had one value so far

    @property
    def has_enough_to_judge(self) -> bool:
        return self.n_tokens >= _SAMPLE_TOKENS

    @property
    def constant_columns(self) -> list[int]:
        """The positions within a token that always hold the same."""
        return list(self._constants)

    def add(self, record: Record) -> None:
        if self.first is None and record.tokens:
            self.first = record
            if isinstance(self.reader, Conll) and isinstance(record.tokens[0], list):
                self._constants = dict(enumerate(record.tokens[0]))
        for position, value in list(self._constants.items()):
            if any(token[position] != value for token in record.tokens):
                del self._constants[position]
        if not self.has_enough_to_judge:
            self._words += filter(None, map(_word, record.tokens[:_SAMPLE_TOKENS]))
        self.n_sequences += 1
        self.n_tokens += len(record.tokens)
        self._count_labels(record)

    def doubt(self) -> str | None:
        """Why the labels seem to be something else, unless the user has said where they are."""
        options = self.reader.options
        has_columns = "columns" in self.reader.takes
        if options.label is not None or (options.format is not None and not has_columns):
            return None
        if most(list(self.labels), lambda label: str(label).startswith('[{"')):
            return (
                f"{self.name} has lists of spans in its cells, as Label Studio's CSV export does. "
                "Export it as JSON instead."
            )
        if options.columns is None and self._rows_look_like_sentences():
            return (
                f"{self.name} seems to have a whole sentence in each row. Put each token in a row "
                "of its own, and a blank row after each sentence. If the cells are meant as "
                "tokens, name their column with --columns."
            )
        if not self._labels_look_like_words():
            return None
        if isinstance(self.reader, Conll):
            last = self.reader.layout()["label"]
            remedy = f"Say which column has the labels: --label 0 is the first, --label={last} this"
        elif has_columns:
            remedy = (
                f"Say where the labels are, even if here: --label={self.reader.layout()['label']}"
            )
        else:
            remedy = f"Give --format, even if {self.reader.name} is right"
        n_labelled = self.n_tokens - self.n_unlabelled
        return (
            f"{self.name}, read as {self.reader.name}, has {len(self.labels):,} distinct labels in "
            f"{n_labelled:,} tokens, such as {_examples(self.labels)}, so they seem to be words. "
            f"{remedy}."
        )

    def warnings(self) -> list[str]:
        found = [*self.reader.warnings, *self._about_labels(), *self._about_tags()]
        found += self._about_spellings()
        if self.n_sequences == 1 and self.n_tokens > _LONG_SEQUENCE:
            found.append(
                f"{self.name} is one sequence of {self.n_tokens:,} tokens. If it should be many, "
                "put blank lines between them, or name a column of ids with --sequence."
            )
        prefix = _LANGUAGE_PREFIX.match(self._words[0]) if len(self._words) > 2 else None
        if prefix and all(word.startswith(prefix[0]) for word in self._words):
            found.append(
                f"{self.name}: every token starts with {prefix[0]!r}. Remove that, unless the "
                "text to be tagged will have it too."
            )
        return found

    def _count_labels(self, record: Record) -> None:
        labels = record.labels
        try:
            distinct = set(labels)
        except TypeError:  # some are sets, to choose from
            labels = [each for label in labels for each in _choices(label)]
            distinct = set(labels)
        self.labels.update(labels)
        if not self._first_lines.keys() >= distinct:
            self._note_first_lines(record)
        self.n_unlabelled += self.labels.pop(None, 0)

    def _note_first_lines(self, record: Record) -> None:
        for position, label in enumerate(record.labels):
            for each in _choices(label):
                self._first_lines.setdefault(each, record.line + record.row_of(position))

    def _rows_look_like_sentences(self) -> bool:
        """Sentences can be the tokens of documents, but then there are several sequences."""
        if not isinstance(self.reader, Conll) or self.n_sequences > 1:
            return False
        return most(self._words[:100], lambda word: word.count(" ") >= 3)

    def _labels_look_like_words(self) -> bool:
        n_labels, n_labelled = len(self.labels), self.n_tokens - self.n_unlabelled
        if n_labels < 10 or 2 * sum(map(is_chunk_tag, self.labels)) > n_labels:
            return False
        n_words = len(set(self._words))
        are_nearly_all_distinct = n_labels > 0.7 * n_labelled
        outnumber_words = 0 < n_words < n_labels
        if n_labels < 30:
            return are_nearly_all_distinct and 0 < 1.5 * n_words < n_labels
        # By Heaps' law, n tokens of text have over 15 sqrt(n) distinct words. The richest
        # morphological tag sets reach about 7 sqrt(n).
        grow_like_words = n_labels > 12 * n_labelled**0.5
        are_long_words = any(len(word) > 1 for word in self._words[:100])
        return (
            are_nearly_all_distinct
            or grow_like_words
            or (outnumber_words and are_long_words and n_labels > 2 * n_words)
        )

    def _about_labels(self) -> list[str]:
        found = []
        if self.n_unlabelled and self.labels:
            found.append(
                f"{self._where(None)}: a token has no label; {self.n_unlabelled:,} of "
                f"{self.n_tokens:,} have none."
            )
            if "O" not in self.labels and are_chunk_tags(self.labels):
                found.append(
                    f"{self.name} has no label O, so a model would put every token in a span. "
                    "An empty label means unknown: write O for the tokens outside spans."
                )
        if len(self.labels) == 1 and self.n_tokens > 1:
            found.append(f"{self.name} has only one label, {_examples(self.labels)}.")
        if self.labels and all(type(label) is int for label in self.labels):
            found.append(
                f"{self.name} has integers for labels. If they stand for chunk tags, name them "
                "with --label-names, or there will be no span_f1."
            )
        return found

    def _about_tags(self) -> list[str]:
        strays = stray_labels(self.labels)
        found = []
        for label in strays[:_WARNINGS_OF_A_KIND]:
            meant = intended_tag(label)
            found.append(
                f"{self._where(label)}: the label {label!r:.60} is not a chunk tag, as most others "
                "are, so it marks no span." + (f" Is it {meant!r:.60}?" if meant else "")
            )
        if len(strays) > _WARNINGS_OF_A_KIND:
            found.append(f"{self.name} has {len(strays) - _WARNINGS_OF_A_KIND:,} more such labels.")

        slips = [label for label in self.labels if intended_tag(label) not in (None, "O")]
        if not strays and 2 * len(slips) >= len(self.labels) > 0:
            found.append(
                f"{self._where(slips[0])}: there will be no span_f1, as a chunk tag is written "
                f"{intended_tag(slips[0])!r:.60}, and not {slips[0]!r:.60}."
            )
        return found

    def _about_spellings(self) -> list[str]:
        """Labels, or types of spans, that a reader would take for the same."""
        usual: dict[str, str] = {}
        found = []
        for label, _ in self.labels.most_common():
            name = label[2:] if is_chunk_tag(label) else str(label)
            plain = unicodedata.normalize("NFKC", name).casefold().strip(" .")
            if len(plain) > 1 and usual.setdefault(plain, name) != name:
                found.append(
                    f"{self._where(label)}: {name!a:.60} is spelt {usual[plain]!a:.60} elsewhere, "
                    "so they count as two labels."
                )
        return found[:_WARNINGS_OF_A_KIND]

    def _where(self, label: Any) -> str:
        return f"{self.name}, line {self._first_lines[label]}"


def _choices(label: Any) -> Any:
    return sorted(label, key=str) if isinstance(label, set) else (label,)


def _word(token: Any) -> str | None:
    if isinstance(token, list) and token:
        return token[0]
    return token if isinstance(token, str) else None


def _examples(labels: Counter[Any]) -> str:
    return ", ".join(f"{label!r:.30}" for label in list(labels)[:3])
