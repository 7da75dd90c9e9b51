"""Learning durations and outcomes. A running case says only that its durations exceed so much."""

from typing import NamedTuple

import numpy as np

from structseq._util.errors import InputError
from structseq.data.corpus import Corpus
from structseq.data.sequences import ranges
from structseq.data.splitting import Fold
from structseq.predictors.endings import mature_cases
from structseq.predictors.models.forecasts import Durations, Forecasts, Outcomes
from structseq.predictors.models.forest import Forest, sigmoid
from structseq.predictors.models.summaries import Summaries, commonest_codes
from structseq.predictors.training.trees import (
    ClassRows,
    ScoredRows,
    Settings,
    boost,
    with_new_leaves,
)

# Of the durations lie in each range or an earlier one. The tails have narrow ranges, to judge by.
_SHARES = np.array([0.005, 0.03, *np.linspace(0.08, 0.92, 15), 0.96, 0.985, 0.997])
_POINTS = 17  # that describe the inside of a range
_FOLDS = 3
_MOST_OUTCOMES = 100
_SCALES = np.geomspace(0.5, 2, 15)
_MOST_ROWS = 60_000
# The prefixes of a case share their answer, so chance gives gains too: `least_share` drops those.
_DURATIONS = Settings(200, rate=0.1, l2=10, least_share=0.1, patience=10, least_gain=1e-4)
_OUTCOMES = Settings(300, rate=0.1, l2=10, least_share=0.3, patience=20, least_gain=1e-4)


class _Targets(NamedTuple):
    """For each position, a duration from the event before it, or NaN."""

    seconds: np.ndarray
    censored: np.ndarray  # the true one is longer


class DurationRows(ScoredRows):
    """The loss is the mean log loss of the answers to "is it in this range or an earlier one?".

    For a censored row those answers are what the scores expect, given that it lasts so long.
    """

    def __init__(
        self, rows: np.ndarray, ranges: np.ndarray, censored: np.ndarray, scores: np.ndarray
    ) -> None:
        super().__init__(rows, scores)
        self._censored, self._ranges = np.flatnonzero(censored), ranges
        self._answers = (ranges[:, None] <= np.arange(scores.shape[1])).astype(np.float32)
        self._expect(sigmoid(self.scores))
        self._shift = 0.0

    def loss(self) -> float:
        """New expectations always suit the scores better, so what they alone gain is put back."""
        before = self._mean_loss()
        self._expect(sigmoid(self.scores))
        loss = before + self._shift
        self._shift = loss - self._mean_loss()
        return loss

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        self._expect(p := sigmoid(self.scores))
        return p - self._answers, p

    def _expect(self, chances: np.ndarray) -> None:
        censored = self._censored
        self._answers[censored] = _given_longer(self._ranges[censored], chances[censored])

    def _mean_loss(self) -> float:
        losses = np.logaddexp(0, self.scores) - self._answers * self.scores
        return float(losses.mean(dtype=float))


def _given_longer(ranges: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """The cumulative chances, given a duration beyond the middle of each row's range."""
    padded = np.pad(chances, ((0, 0), (1, 1)), constant_values=(0, 1))
    rows = np.arange(len(ranges))
    passed = (padded[rows, ranges] + padded[rows, ranges + 1])[:, None] / 2
    given = np.clip((chances - passed) / (1 - passed + 1e-6), 0, 1)
    return given * (ranges[:, None] <= np.arange(chances.shape[1]))


class ForecastTrainer:
    """Trees for each forecast, with the same summaries of prefixes and the same held-out cases."""

    def __init__(
        self, corpus: Corpus, fold: Fold, rng: np.random.Generator, max_trees: int | None = None
    ) -> None:
        self._corpus, self._rng, self._max_trees = corpus, rng, max_trees
        self._commonest = commonest_codes(corpus)
        self._summaries = Summaries(self._commonest, corpus.n_codes, corpus.scales)
        self._rows = self._summaries.of(corpus)
        self._held_cases = np.array(fold.held_out, int)
        self._is_held = np.repeat(np.isin(np.arange(len(corpus)), fold.held_out), corpus.lengths)

    def train(self, outcomes: list[str | None]) -> Forecasts | None:
        """`outcomes` has that of each case. None if there is nothing to forecast."""
        if (n_outcomes := len(set(outcomes) - {None})) > _MOST_OUTCOMES:
            raise InputError(
                f"the cases have {n_outcomes:,} different outcomes, and the limit is "
                f"{_MOST_OUTCOMES}. An outcome is a category: put amounts into a few ranges."
            )
        corpus, until_next, until_end, peaks = self._corpus, None, None, np.empty(0)
        if corpus.times is not None and (learnt := self._durations(self._waits())):
            until_next, unseen = learnt
            peaks = self._held_out_peaks(unseen)
            until_end, _ = self._durations(self._remaining()) or (None, None)
        parts = until_next, until_end, self._outcomes(outcomes)
        if not any(parts):
            return None
        return Forecasts(self._commonest, corpus.n_codes, corpus.scales, *parts, peaks)

    def _waits(self) -> _Targets:
        corpus = self._corpus
        has_ended = (corpus.codes == corpus.end) & corpus.taught
        return _Targets(np.where(has_ended, np.nan, corpus.waits), ~corpus.taught)

    def _remaining(self) -> _Targets:
        corpus = self._corpus
        assert corpus.times is not None
        is_running = ~corpus.taught[corpus.ends]
        stops = np.repeat(corpus.times[corpus.ends - 1 + is_running], corpus.lengths)
        seconds = np.maximum(stops - np.roll(corpus.times, 1), 0)
        has_none = (corpus.depths == 0) | ((corpus.codes == corpus.end) & corpus.taught)
        return _Targets(np.where(has_none, np.nan, seconds), np.repeat(is_running, corpus.lengths))

    def _durations(self, targets: _Targets) -> tuple[Durations, Durations] | None:
        """The model, and the same before it had learnt from the held-out cases."""
        positions = np.flatnonzero(~np.isnan(targets.seconds))
        if targets.censored[positions].all():
            return None
        spreads = _spreads(targets.seconds[positions])
        ranges = np.searchsorted(spreads[:-1, -1], targets.seconds)
        previous = self._corpus.previous

        def blank(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            own = previous[positions], ranges[positions], targets.censored[positions]
            longest = np.full(self._corpus.n_codes, -1.0)
            np.maximum.at(longest, previous[positions], targets.seconds[positions])
            longest[longest < 0] = spreads.max()
            return _base_scores(*own, (self._corpus.n_codes, len(spreads) - 1)), longest

        def scored(positions: np.ndarray, base: np.ndarray) -> DurationRows:
            own = ranges[positions], targets.censored[positions], base[previous[positions]]
            return DurationRows(self._rows[positions], *own)

        unseen, whole = blank(positions[~self._is_held[positions]]), blank(positions)
        settings = _DURATIONS._replace(least_curvature=2.0 * (len(spreads) - 1))
        positions = self._at_most(positions)
        is_held = self._is_held[positions]
        train, held_out = (scored(positions[part], unseen[0]) for part in (~is_held, is_held))
        forest = self._boost(train, held_out, settings)
        refitted = with_new_leaves(forest, scored(positions, whole[0]), settings)
        return Durations(spreads, *whole, refitted), Durations(spreads, *unseen, forest)

    def _outcomes(self, outcomes: list[str | None]) -> Outcomes | None:
        """Learnt from ended cases that are mature, since quick outcomes are the first to show."""
        corpus = self._corpus
        known = [n for n, outcome in enumerate(outcomes) if outcome is not None]
        known = [n for n in known if corpus.taught[corpus.ends[n]]] or known
        if not known:
            return None
        names = tuple(sorted({str(outcomes[n]) for n in known}))
        numbers = np.intersect1d(known, mature_cases(corpus))
        numbers = numbers if 2 * len(numbers) >= len(known) else np.array(known)
        index = {name: code for code, name in enumerate(names)}
        of_case = np.array([index.get(str(outcome), 0) for outcome in outcomes])
        classes = np.repeat(of_case, corpus.lengths)
        counts = np.bincount(of_case[numbers], minlength=len(names)) + 0.5
        base = np.log(counts / counts.sum())

        def scored(positions: np.ndarray) -> ClassRows:
            scores = np.tile(base, (len(positions), 1))
            return ClassRows(self._rows[positions], classes[positions], scores)

        # A case has only one outcome, so a tenth of them would say too little. Each is held out
        # of one forest, and the mean of the forests is scaled as suits those held-out scores.
        positions = self._at_most(ranges(corpus.starts[numbers], corpus.lengths[numbers]))
        folds = np.repeat(self._rng.permutation(len(corpus)) % _FOLDS, corpus.lengths)[positions]
        forests, unseen = [], np.empty((len(positions), len(names)))
        for fold in range(_FOLDS):
            train, held_out = scored(positions[folds != fold]), scored(positions[folds == fold])
            forests.append(self._boost(train, held_out, _OUTCOMES))
            unseen[folds == fold] = forests[-1].scores(held_out.rows)

        def loss(scale: float) -> float:
            scores = base + scale * unseen
            return ClassRows(self._rows[positions], classes[positions], scores).loss()

        return Outcomes(names, base, Forest.joined(forests, min(_SCALES, key=loss) / _FOLDS))

    def _boost(self, train: ScoredRows, held_out: ScoredRows, settings: Settings) -> Forest:
        if self._max_trees is not None and self._max_trees < settings.max_trees:
            settings = settings._replace(max_trees=self._max_trees)
        return boost(train, held_out, self._summaries.scales, settings, self._rng).forest

    def _at_most(self, positions: np.ndarray) -> np.ndarray:
        if len(positions) <= _MOST_ROWS:
            return positions
        return np.sort(self._rng.choice(positions, _MOST_ROWS, replace=False))

    def _held_out_peaks(self, unseen: Durations) -> np.ndarray:
        held = self._corpus.take(self._held_cases)
        if not len(held):
            return np.empty(0)
        waits = np.where(held.codes == held.end, np.nan, held.waits)
        surprisals = unseen.surprisals(self._rows[self._is_held], held.previous, waits)
        return np.maximum.reduceat(surprisals, held.starts)


def _spreads(seconds: np.ndarray) -> np.ndarray:
    """Cut the durations into ranges, of which there are at least two, and describe each."""
    seconds = np.sort(seconds)
    lasts = np.quantile(seconds, _SHARES, method="lower")
    stops = np.unique(np.searchsorted(seconds, lasts, side="right"))
    parts = np.split(seconds, stops[stops < len(seconds)])
    points = np.linspace(0, 1, _POINTS)
    return np.array(
        [np.quantile(part, points) for part in (parts if len(parts) > 1 else parts * 2)]
    )


def _base_scores(
    previous: np.ndarray, ranges: np.ndarray, censored: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Kaplan and Meier's estimate after each last activity, which leans a little on that of all."""
    n_codes, n_scores = shape
    stopped, ended = np.zeros((2, n_codes, n_scores + 1))
    np.add.at(stopped, (previous, ranges), 1)
    np.add.at(ended, (previous, ranges), ~censored)
    # A duration that is censored in a range was at risk for half of it.
    at_risk = stopped[:, ::-1].cumsum(axis=1)[:, ::-1] - (stopped - ended) / 2
    overall = (ended.sum(axis=0) + 0.01) / (at_risk.sum(axis=0) + 0.02)
    hazards = (ended + overall) / (at_risk + 1)
    longer = np.clip(np.cumprod(1 - hazards[:, :-1], axis=1), 1e-6, 1 - 1e-6)
    return np.log((1 - longer) / longer).astype(np.float32)
