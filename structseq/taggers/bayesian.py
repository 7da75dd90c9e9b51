"""A tagger whose predictions are averaged over the posterior of its weights."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from structseq._util.checks import check_choice, check_integer, check_memory
from structseq._util.errors import InputError, InputTypeError
from structseq._util.seeds import Seed, draw_seed
from structseq.data.labels import Labellings
from structseq.encoding.vectorizer import Sequences
from structseq.estimator import Estimator
from structseq.model.averaged import AveragedModel, FittedBayesianTagger, Uncertainty
from structseq.model.chain.model import ChainModel
from structseq.model.chain.terms import flat_values
from structseq.model.fitted import prune
from structseq.taggers.base import Tagger
from structseq.taggers.crf import CRF
from structseq.taggers.features import Features
from structseq.taggers.hidden import HiddenTagger
from structseq.taggers.markov import ChainTagger
from structseq.taggers.product import ProductTagger
from structseq.taggers.rbm import RBMCRF, FitPlan
from structseq.training.chain.posterior import bootstrap_draws, posterior_draws
from structseq.training.corpus.survey import TrainingSet
from structseq.training.held_out import can_split
from structseq.training.objective import Loss
from structseq.tuning.class_weights import label_weights, weighted
from structseq.tuning.draws import Rescaling, choose_rescaling

_MOST_DRAWS = 10**6
_BYTES_A_WEIGHT = 32  # in a draw and in its layout for the kernels


def _samples(tagger: Any) -> bool:
    return isinstance(tagger, ProductTagger) and bool(tagger._divide().sampled)


def _prior_deviation(chain: ChainTagger | HiddenTagger) -> float:
    """Of a weight with the density exp(-c1 |w| - c2 w^2). It is exact if either is 0."""
    return float(1 / np.sqrt(2 * chain.c2 + chain.c1**2 / 2 or 1))


@dataclass(eq=False, repr=False)
class BayesianTagger(Tagger[FittedBayesianTagger]):
    """p(y | x) is the mean of p(y | x, w) over draws of w from p(w | data).

    The posterior is proportional to prod p(y | x, w) exp(-c1 sum|w| - c2 sum(w^2)). A tagger that
    is one chain is sampled by Langevin dynamics, in which its `margin` plays no part. An `RBMCRF`,
    or a `ProductTagger` that samples, is fitted once for each draw, to randomly weighted sequences.

    Args:
        tagger: Any tagger of this library that is not neural; by default `CRF()`.
        n_draws: The model's size, and the time that it takes to predict, grow in proportion.
        calibrate: Move Langevin's draws towards the fitted weights, and divide them by a
            temperature, as far as held-out sequences gain. "auto" does so if the weights
            outnumber the training tokens.
        features: An extractor that turns raw tokens into attributes.
        n_jobs: Threads. Results do not depend on it.
        random_state: Seeds the draws.

    Attributes:
        classes_: The labels.
        attributes_: The attributes' names.
        spread_: The share of its distance from the fitted weights that each draw has kept.
        temperature_: What the draws were divided by. Both are 1 without calibration.
    """

    tagger: Any = None
    n_draws: int = 30
    _: KW_ONLY
    calibrate: bool | str = "auto"
    features: Any = None
    n_jobs: int | None = -1
    random_state: Seed = 0

    def fit(self, X: Sequences, y: Labellings, sample_weight: Any = None) -> Self:
        """Learn from sequences and their labels, as the tagger does."""
        self._check_parameters()
        features, X = self._fit_features(X)
        if features.extraction is not None:
            X = features.extraction.extract(X)
        tagger = self._given_tagger()._untuned().set_params(n_jobs=self.n_jobs)
        seed, rescaling = draw_seed(self.random_state), Rescaling()
        if isinstance(tagger, RBMCRF):
            plan = tagger._prepare(X, y, sample_weight)
            chain, vectorizer = plan.base, plan.features.before(plan.data.survey.vectorizer)
            model, scheme = self._draw_products(tagger, plan, seed), chain._scheme(plan.data)
        else:
            chain, (inner_features, data) = tagger, tagger._read(X, y, sample_weight)
            with data:
                model, rescaling = self._draw_chains(tagger, data, inner_features, seed)
                vectorizer, scheme = data.survey.vectorizer, chain._scheme(data)
        vectorizer, model = prune(vectorizer, model)
        fitted = FittedBayesianTagger(
            vectorizer=features.before(vectorizer),
            model=model,
            n_jobs=self.n_jobs,
            scheme=scheme,
            prior_deviation=_prior_deviation(chain) * rescaling.spread / rescaling.temperature,
        )
        self._adopt(fitted, features, spread_=rescaling.spread, temperature_=rescaling.temperature)
        return self

    def predict_uncertainty(self, X: Sequences) -> list[Uncertainty]:
        """For each sequence, two arrays that split each token's entropy.

        More training data would remove the `ignorance`, but not the `noise`.
        """
        return self._fitted_model().predict_uncertainty(X)

    def _draw_chains(
        self, tagger: Any, data: TrainingSet, features: Features, seed: int
    ) -> tuple[AveragedModel, Rescaling]:
        def train(data: TrainingSet) -> Any:
            if isinstance(tagger, HiddenTagger):
                return tagger._train(data, features, draw_seed(tagger.random_state))[0]
            return tagger._trainer().train(tagger._new_model(data, features), data).model

        if _samples(tagger):
            draws = bootstrap_draws(train, data, self.n_draws, seed)
            return AveragedModel(draws), Rescaling()
        mode: ChainModel = train(data)
        n_weights, loss = len(flat_values(mode.terms)), Loss(tagger.c1, tagger.c2)
        what = f"{self.n_draws:,} draws of {n_weights:,} weights"
        check_memory(_BYTES_A_WEIGHT * self.n_draws * n_weights, what, "Lower n_draws.")
        rescaling, calibrates = Rescaling(), self.calibrate
        if calibrates == "auto":
            calibrates = n_weights > data.survey.n_tokens and can_split(data)
        if calibrates:
            rescaling = choose_rescaling(train, data, loss, seed, self.n_jobs)
        draws = posterior_draws(mode, data, loss, self.n_draws, seed, self.n_jobs)
        draws = rescaling.apply(mode, draws)
        if isinstance(tagger, ChainTagger):
            weights = label_weights(tagger.class_weight, data)
            draws = tuple(weighted(draw, weights) for draw in draws)
        return AveragedModel(draws), rescaling

    def _draw_products(self, tagger: RBMCRF, plan: FitPlan, seed: int) -> AveragedModel:
        def train(data: TrainingSet) -> Any:
            return tagger._train(plan, data)[0].model

        return AveragedModel(bootstrap_draws(train, plan.data, self.n_draws, seed))

    def _default_parts(self) -> dict[str, Estimator]:
        return {"tagger": CRF()}

    def _given_tagger(self) -> Any:
        return CRF() if self.tagger is None else self.tagger

    def _check_parameters(self) -> None:
        super()._check_parameters()
        tagger = self._given_tagger()
        if not isinstance(tagger, ChainTagger | HiddenTagger | RBMCRF):
            raise InputTypeError(
                f"tagger must be one such as CRF(), and not neural; not {tagger!r:.60}"
            )
        tagger._check_parameters()
        check_integer("n_draws", self.n_draws, high=_MOST_DRAWS)
        check_choice("calibrate", self.calibrate, ("auto", True, False))
        is_refitted = isinstance(tagger, RBMCRF) or _samples(tagger)
        if is_refitted and self.calibrate and self.calibrate != "auto":
            raise InputError(f"the draws of this {type(tagger).__name__} cannot be calibrated")
        if not tagger.c2 and (isinstance(tagger, RBMCRF) or not tagger.c1):
            raise InputError("a posterior needs a prior. Give the tagger a c2 above 0.")
