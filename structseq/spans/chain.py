"""One tagger of tokens as a finder of spans, which therefore never overlap."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from structseq._util.errors import InputError
from structseq.data.labels import Targets
from structseq.data.rows import Rows
from structseq.data.sequences import Ragged
from structseq.model.chain.model import ChainModel, ChainPosterior
from structseq.model.confidence import marking_of
from structseq.model.fitted import FittedChainTagger, FittedTagger
from structseq.model.protocols import Posterior
from structseq.model.ranking import entropies
from structseq.model.runs import Marking, ScoredSpans
from structseq.spans.explanation import SpanExplainer, SpanExplanation
from structseq.spans.finder import TokenScores, gathered
from structseq.spans.forms import TokenForm
from structseq.spans.likely import likely_spans
from structseq.spans.windows import BlankLine, Windows
from structseq.storage import Stored

_BONUSES_KEPT = 2  # one for the probabilities, and one that a user has set since


@dataclass(frozen=True, eq=False, kw_only=True)
class ChainFinder(Stored):
    """A tagger whose labels mark spans, and the form in which it takes its tokens."""

    tagger: FittedTagger
    form: TokenForm = field(default_factory=TokenForm)
    blank_line: BlankLine = "ends text"

    overlaps = False

    @cached_property
    def labels(self) -> list[str]:
        return sorted({label for label in self.marking.types if label is not None})

    @cached_property
    def exact_model(self) -> ChainModel | None:
        """The tagger's model, if it is one chain whose states tell their tags."""
        model = self.tagger.model
        return model if isinstance(model, ChainModel) and not model.space.is_hidden else None

    @property
    def is_exact(self) -> bool:
        return self.exact_model is not None

    @cached_property
    def takes_bonus(self) -> bool:
        return self.exact_model is not None and self.exact_model.normalisation == "global"

    @cached_property
    def states_are_tags(self) -> bool:
        """Whether the best path is the answer as it stands."""
        if self.exact_model is None or self.tagger.scheme is not None:
            return False
        return self.exact_model.space.n_states == len(self.exact_model.classes)

    @property
    def attributes(self) -> list[str] | None:
        return self.tagger.attributes_

    def sequences_of(self, windows: Windows) -> Windows:
        return windows.paragraphs if self.blank_line == "ends text" else windows

    def posterior(self, windows: Windows) -> "ChainSpans":
        rows = self.tagger.vectorizer.encode(self.form.inputs(self.sequences_of(windows)))
        fixed = None
        if self.blank_line == "ends span" and windows.paragraphs is not windows:
            fixed = self._closing_before(windows.paragraphs.batch)
        return ChainSpans(self, rows, fixed, windows)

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
            assert self.exact_model is not None
            opening = [k for k, tag in enumerate(self.exact_model.classes) if str(tag)[0] in "BS"]
            tagger = replace(self.tagger, model=self.exact_model.with_bias(opening, bonus))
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
        self, finder: ChainFinder, rows: Rows, fixed: Targets | None, windows: Windows
    ) -> None:
        self.finder, self._rows, self._fixed, self._windows = finder, rows, fixed, windows

    def best(self, bonus: float, choosing_bonus: float) -> ScoredSpans:
        marking, batch = self.finder.marking, self._rows.batch
        if self.finder.states_are_tags and choosing_bonus == bonus and self._fixed is None:
            tagger = self.finder.with_bonus(bonus)
            assert isinstance(tagger.model, ChainModel)
            firsts, stops, tags, sure = marking.best_runs(tagger.model, self._rows, tagger.n_jobs)
            return ScoredSpans(firsts, stops, self.finder.label_of_tag[tags], sure)
        posterior = self._posterior(bonus)
        choosing = posterior if choosing_bonus == bonus else self._posterior(choosing_bonus)
        tags = self.finder.tagger._decode(choosing)
        runs = marking.runs(tags, batch)
        probabilities = marking.probabilities(posterior, tags, runs, batch)
        return ScoredSpans(*runs, self.finder.label_of_tag[tags[runs.firsts]], probabilities)

    def likely(self, bonus: float, least: float) -> ScoredSpans:
        found = likely_spans(self._posterior(bonus), self.finder.marking, self._rows.batch, least)
        return gathered([found._replace(labels=self.finder.label_of_tag[found.labels])])[0]

    def explain(self, bonus: float, first: int, stop: int, label: str | None) -> SpanExplanation:
        tagger = self.finder.with_bonus(bonus)
        if not isinstance(tagger, FittedChainTagger):
            raise InputError("explain needs a chain of labels, such as a CRF or an ICRF")
        sequence = self._rows.batch.sequence_of(first)
        offset, limit = self._rows.batch.offsets[sequence : sequence + 2].tolist()
        document, rows = self._windows.documents[0], self._rows.of_sequences(np.array([sequence]))
        fixed = self._fixed and self._fixed._replace(codes=self._fixed.codes[offset:limit])
        explainer = SpanExplainer(
            tagger, self.finder.marking, document.part(offset, limit), rows, fixed
        )
        return explainer.explain(
            first - offset, stop - offset, [label] if label else self.finder.labels
        )

    def token_scores(self, bonus: float) -> TokenScores:
        posterior, batch, windows = self._posterior(bonus), self._rows.batch, self._windows.batch
        marginals = posterior.marginals()
        label_of_tag = self.finder.label_of_tag
        inside = marginals[:, label_of_tag >= 0].sum(axis=1).clip(0, 1)
        labels = label_of_tag[np.where(label_of_tag >= 0, marginals, -1).argmax(axis=1)]
        if isinstance(posterior, ChainPosterior) and not posterior.space.is_hidden:
            logs = posterior.inference.viterbi().scores - posterior.log_partition()
            places, logs = batch.firsts, logs[batch.lengths > 0]
        else:  # as if the tokens' tags were independent
            places, logs = np.arange(batch.n_tokens), np.log(marginals.max(axis=1))
        totals = np.bincount(windows.sequence_of(places), logs, len(windows))
        return TokenScores(inside, entropies(marginals), labels, np.minimum(totals, 0.0))

    def _posterior(self, bonus: float) -> Posterior:
        return self.finder.with_bonus(bonus).posterior(self._rows, self._fixed)
