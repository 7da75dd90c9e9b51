"""What every trained predictor offers, written once over the distribution of the next code."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from structseq._util.checks import check_integer, check_memory, check_number
from structseq._util.seeds import Seed, draw_seed
from structseq.data.cases import Case
from structseq.data.corpus import UNKNOWN_COLUMN
from structseq.data.symbols import UNKNOWN, Symbol
from structseq.predictors import records
from structseq.predictors.alarms import peak_threshold
from structseq.predictors.inputs import Sequences, as_cases
from structseq.predictors.stream import MAX_OPEN_CASES, Stream
from structseq.schema import TaskName

if TYPE_CHECKING:
    from pandas import DataFrame

    from structseq.predictors.fitted import FittedPredictor

MAX_LENGTH = 1000  # of a sample or a completion, by default


class Predicting(ABC):
    """The methods for predicting, which an estimator shares with its fitted part."""

    task: ClassVar[TaskName] = "symbols"

    @abstractmethod
    def _fitted_model(self) -> "FittedPredictor": ...

    def predict_proba(self, prefixes: Sequences) -> np.ndarray:
        """The distribution of the symbol after each prefix. Columns follow `symbols_`."""
        fitted = self._fitted_model()
        corpus = fitted.encode(prefixes, "prefixes")
        what = f"{len(corpus):,} distributions over {corpus.n_codes:,} symbols"
        check_memory(16 * len(corpus) * corpus.n_codes, what, "Use rank, or fewer prefixes.")
        return np.concatenate([np.empty((0, corpus.n_codes)), *fitted.after_each(corpus)])

    def rank(self, prefixes: Sequences, k: int = 5) -> list[list[Symbol]]:
        """The `k` likeliest symbols after each prefix, best first. UNKNOWN is never among them."""
        fitted = self._fitted_model()
        check_integer("k", k)
        corpus = fitted.encode(prefixes, "prefixes")
        candidates = [symbol for symbol in fitted.symbols_ if symbol is not UNKNOWN]
        rankings = []
        for probabilities in fitted.after_each(corpus):
            order = np.argsort(-np.delete(probabilities, UNKNOWN_COLUMN, axis=1), kind="stable")
            rankings += [[candidates[place] for place in row] for row in order[:, :k].tolist()]
        return rankings

    def complete(self, prefixes: Sequences, max_length: int = MAX_LENGTH) -> list[list[Symbol]]:
        """A typical continuation of each prefix, without the prefix and without END.

        It opens with the likeliest next symbol. Of 32 draws that do, it is the one of median
        length that is most like the others, and it is always the same. It is cut at `max_length`.
        """
        fitted = self._fitted_model()
        check_integer("max_length", max_length, low=0)
        corpus = fitted.encode(prefixes, "prefixes")
        return list(map(fitted.decode, fitted.typical(corpus, corpus.ends, max_length)))

    def sample_completions(
        self,
        prefixes: Sequences,
        n: int = 10,
        max_length: int = MAX_LENGTH,
        random_state: Seed = None,
    ) -> list[list[list[Symbol]]]:
        """For each prefix, `n` continuations that are drawn at random."""
        fitted = self._fitted_model()
        check_integer("n", n, low=0)
        check_integer("max_length", max_length, low=0)
        corpus = fitted.encode(prefixes, "prefixes")
        check_memory(64 * n * len(corpus), f"{n * len(corpus):,} samples", "Draw fewer.")
        rng = np.random.default_rng(draw_seed(random_state))
        continuer = fitted.continuer(max_length)
        samples = []
        for block in corpus.blocks(max(1, fitted.block_rows // max(n, 1))):
            state = fitted.model.state_before(block, block.ends)
            rows = np.repeat(np.arange(len(block)), n)
            for first in range(0, len(rows), fitted.block_rows):
                samples += continuer.random(state, rows[first : first + fitted.block_rows], rng)
        return [
            list(map(fitted.decode, samples[n * row : n * (row + 1)])) for row in range(len(corpus))
        ]

    def log_likelihood(self, sequences: Sequences) -> np.ndarray:
        """The natural log of each sequence's probability, with its end unless it is running."""
        return np.array([-each.sum() for each in self.surprisals(sequences)], float)

    def surprisals(self, sequences: Sequences) -> list[np.ndarray]:
        """For each sequence, -log p of each symbol given the earlier ones, and then of the end.

        That of the end is 0 for a case that is running.
        """
        fitted = self._fitted_model()
        corpus = fitted.encode_with_times(sequences, "sequences")
        if not len(corpus):
            return []
        return corpus.split(np.where(corpus.taught, -fitted.model.log_probabilities(corpus), 0.0))

    def running(self, cases: Sequences) -> np.ndarray:
        """The chance that each case is running: as it says, or by how it has fallen silent."""
        fitted = self._fitted_model()
        cases = as_cases(cases, "cases", like=fitted.log_hint)
        return fitted.chances_of_running(cases, fitted.encode(cases, "cases"), is_whole_log=False)

    def score(
        self, sequences: Sequences, y: None = None, sample_weight: Sequence[float] | None = None
    ) -> float:
        """The mean log-probability of a symbol, ends included. `exp(-score)` is the perplexity."""
        fitted = self._fitted_model()
        corpus = fitted.encode_for_scoring(sequences)
        weights = corpus.taught
        if sample_weight is not None:
            weights = weights * np.repeat(sample_weight, corpus.lengths)
        return float(np.average(fitted.model.log_probabilities(corpus), weights=weights))

    def evaluate(self, sequences: Sequences, *, completions: bool = True) -> dict[str, float]:
        """Scores over every prefix of every sequence, from the empty one to the whole.

        They are `accuracy`, `top3_accuracy`, `top5_accuracy`, `ndcg5`, `log_loss` and
        `perplexity`, and those of any times and outcomes that were learnt. With `completions`,
        there is also the `edit_similarity` of `complete`'s answers to what really followed.
        A log's cases that the model was trained on are left out, unless there are no others.
        """
        fitted = self._fitted_model()
        cases = fitted.unseen(as_cases(sequences, "sequences", like=fitted.log_hint))
        return fitted.scores_and_reviews(cases, completions)[0]

    def alarm_threshold(self, rate: float, normal: Sequences | None = None) -> float:
        """A surprisal that at most a share `rate` of new normal sequences exceed anywhere.

        Flag a sequence if its highest surprisal is above it. `normal` must be sequences that the
        model was not trained on; by default they are those that `fit` held out.
        """
        check_number("rate", rate, low=1e-12, high=1 - 1e-12)
        return peak_threshold(self._fitted_model().peaks(normal), rate)

    def sample(
        self, n: int = 1, max_length: int = MAX_LENGTH, random_state: Seed = None
    ) -> list[list[Symbol]]:
        """Draw `n` sequences, without their END. One that reaches `max_length` is cut there."""
        empty = Case([], ended=False)
        return self.sample_completions([empty], n, max_length, random_state)[0]

    def stream(self, max_cases: int = MAX_OPEN_CASES) -> Stream:
        """A `Stream`, which scores events one by one as they happen.

        Args:
            max_cases: Beyond so many open cases, the one that has been silent longest is forgotten.
        """
        check_integer("max_cases", max_cases)
        return Stream(self._fitted_model(), max_cases)

    def predict_frame(self, cases: Sequences) -> "DataFrame":
        """A pandas frame of what `structseq predict` says, with a row for each case by its name."""
        fitted = self._fitted_model()
        return records.prediction_frame(fitted, as_cases(cases, "cases", like=fitted.log_hint))

    def score_frame(self, cases: Sequences, false_alarms: float | None = None) -> "DataFrame":
        """A pandas frame of what `structseq score` says, with a row for each event."""
        fitted = self._fitted_model()
        cases = as_cases(cases, "cases", like=fitted.log_hint)
        return records.review_frame(fitted, cases, false_alarms)
