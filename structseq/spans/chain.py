"""One tagger of tokens as a finder of spans, which therefore never overlap."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from structseq._ext.attributes import ColumnReader
from structseq._util.errors import InputError
from structseq.data.document import Document
from structseq.data.labels import Targets
from structseq.data.rows import Rows
from structseq.data.sequences import Ragged
from structseq.encoding.extraction import ColumnBatch
from structseq.encoding.known import KnownSpans
from structseq.model.chain.model import ChainModel, ChainPosterior
from structseq.model.confidence import marking_of
from structseq.model.fitted import FittedTagger
from structseq.model.protocols import Posterior
from structseq.model.ranking import entropies
from structseq.model.runs import Marking
from structseq.spans.finder import ScoredSpans, TokenScores
from structseq.spans.windows import BlankLine, Windows
from structseq.storage import Stored

_BONUSES_KEPT = 2  # one for the probabilities, and one that a user has set since


@dataclass(frozen=True, eq=False, kw_only=True)
class ChainFinder(Stored):
    """`known` and `with_gaps` say in what form the tagger takes its tokens: see `tokens_in`."""

    tagger: FittedTagger
    known: KnownSpans | None = None
    with_gaps: bool = False
    blank_line: BlankLine = "ends text"

    overlaps = False

    @cached_property
    def labels(self) -> list[str]:
        return sorted({label for label in self.marking.types if label is not None})

    @property
    def takes_bonus(self) -> bool:
        model = self.tagger.model
        is_chain = isinstance(model, ChainModel) and not model.space.is_hidden
        return is_chain and getattr(model, "normalisation", None) == "global"

    @property
    def attributes(self) -> list[str] | None:
        return self.tagger.attributes_

    def posterior(self, windows: Windows) -> "ChainSpans":
        sequences = windows.paragraphs if self.blank_line == "ends text" else windows
        rows = self.tagger.vectorizer.encode(
            _inputs(sequences.documents, self.known, self.with_gaps)
        )
        fixed = None
        if self.blank_line == "ends span" and windows.paragraphs is not windows:
            fixed = self._closing_before(windows.paragraphs.batch)
        return ChainSpans(self, rows, fixed, windows.batch)

    @cached_property
    def marking(self) -> Marking:
        return marking_of(self.tagger)

    @cached_property
    def label_of_tag(self) -> np.ndarray:
        """For each of the tagger's classes, its place in `labels`; -1 outside any span."""
        return np.array([-1 if t is None else self.labels.index(t) for t in self.marking.types])

    def with_bonus(self, bonus: float) -> FittedTagger:
        """The tagger, with the bonus in the bias of each tag that opens a span."""
        if not bonus or not self.takes_bonus:
            return self.tagger
        tagger = self._with_bonuses.get(bonus)
        if tagger is None:
            model: Any = self.tagger.model
            opening = [k for k, tag in enumerate(model.classes) if tag[0] in "BS"]
            tagger = replace(self.tagger, model=model.with_bias(opening, bonus))
            if len(self._with_bonuses) >= _BONUSES_KEPT:
                self._with_bonuses.clear()
            self._with_bonuses[bonus] = tagger
        return tagger

    def _closing_before(self, paragraphs: Ragged) -> Targets:
        """Any tag at all, except that none at the start of a paragraph continues a span."""
        n_tags = len(self.marking.types)
        opening, anything = ~self.marking.continues.any(axis=0), np.ones(n_tags, bool)
        codes = np.full(paragraphs.n_tokens, n_tags, np.int32)
        codes[paragraphs.firsts] = n_tags + 1
        return Targets(codes, np.vstack([np.eye(n_tags, dtype=bool), anything, opening]))

    @cached_property
    def _with_bonuses(self) -> dict[float, FittedTagger]:
        return {}

    def _check(self) -> None:
        if not isinstance(self.tagger, FittedTagger):
            raise InputError("it has no tagger of tokens")


class ChainSpans:
    """The chain's posterior for one batch, as spans. Its sequences are windows or parts of them."""

    def __init__(
        self, finder: ChainFinder, rows: Rows, fixed: Targets | None, windows: Ragged
    ) -> None:
        self._finder, self._rows, self._fixed, self._windows = finder, rows, fixed, windows

    def best(self, bonus: float, choosing_bonus: float) -> ScoredSpans:
        marking, batch = self._finder.marking, self._rows.batch
        posterior = self._posterior(bonus)
        choosing = posterior if choosing_bonus == bonus else self._posterior(choosing_bonus)
        tags = self._finder.tagger._decode(choosing)
        runs = marking.runs(tags, batch)
        probabilities = marking.probabilities(posterior, tags, runs, batch)
        return ScoredSpans(*runs, self._finder.label_of_tag[tags[runs.firsts]], probabilities)

    def token_scores(self, bonus: float) -> TokenScores:
        posterior, batch = self._posterior(bonus), self._rows.batch
        marginals = posterior.marginals()
        label_of_tag = self._finder.label_of_tag
        inside = marginals[:, label_of_tag >= 0].sum(axis=1).clip(0, 1)
        labels = label_of_tag[np.where(label_of_tag >= 0, marginals, -1).argmax(axis=1)]
        if isinstance(posterior, ChainPosterior) and not posterior.space.is_hidden:
            logs = posterior.inference.viterbi().scores - posterior.log_partition()
            places, logs = batch.firsts, logs[batch.lengths > 0]
        else:  # as if the tokens' tags were independent
            places, logs = np.arange(batch.n_tokens), np.log(marginals.max(axis=1))
        totals = np.bincount(self._windows.sequence_of(places), logs, len(self._windows))
        return TokenScores(inside, entropies(marginals), labels, np.minimum(totals, 0.0))

    def _posterior(self, bonus: float) -> Posterior:
        return self._finder.with_bonus(bonus).posterior(self._rows, self._fixed)


def tokens_in(
    documents: Sequence[Document], known: KnownSpans | None, with_gaps: bool = False
) -> list[list[Any]]:
    """What a tagger is trained on."""
    return list(_inputs(documents, known, with_gaps))


def _inputs(
    documents: Sequence[Document], known: KnownSpans | None, with_gaps: bool
) -> Iterable[list[Any]]:
    """`TextFeatures` gets marks of `known` spans, an encoder the gap before each word."""
    if known is not None:
        reader = ColumnReader(n_columns=1)
        for document in documents:
            reader.add_text(document.text, document.starts, document.stops)
        reader.fields.append(known.marks(reader.fields[0].stripped()))
        return ColumnBatch(reader)
    if with_gaps:
        return [list(zip(each.words(), each.gaps(), strict=True)) for each in documents]
    return [each.words() for each in documents]
