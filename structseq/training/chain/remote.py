"""The likelihood of shards on a cluster. Only weights and gradients travel."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from structseq._util.parallel import one_blas_thread
from structseq.model.chain.model import ChainModel
from structseq.training.chain.likelihood import BoundShard, Evaluator, Half, Likelihood, total_loss
from structseq.training.corpus.cluster import OnCluster
from structseq.training.corpus.shards import Shard, Shards


class _Sum(NamedTuple):
    """Of some shards. Both parts are exact, so the order of adding does not matter."""

    losses: list[float]
    gradient: np.ndarray  # in the weights, which are in their attributes' units


class _LazyEvaluator:
    """The arguments of an `Evaluator`, which each worker that needs one makes for itself."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return _LazyEvaluator, self._arguments

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(*self._arguments, n_jobs=1)  # type: ignore[misc]


class RemoteLikelihood(Likelihood):
    """Each thread of each worker sums its own shards, and their sums are added in a tree."""

    def _bind(self, model: ChainModel, margin: float) -> Shards[BoundShard]:
        shards, survey = self.data.shards, self.data.survey
        assert isinstance(shards, OnCluster)
        lazy = _LazyEvaluator(model, survey.counts, survey.units, survey.rounder, margin)
        self._shared = shards.share(lazy)
        return shards.transform(_bind, lazy)

    def _evaluate(self, x: np.ndarray, gains: np.ndarray, half: Half) -> tuple[float, np.ndarray]:
        bound = self._bound
        assert isinstance(bound, OnCluster)
        total = bound.total(_evaluate, _add, (gains * x, half), self._shared)
        return total_loss(total.losses), gains * total.gradient


def _bind(shard: Shard, lazy: _LazyEvaluator) -> BoundShard:
    return lazy.evaluator.bind(shard)


def _evaluate(
    shards: list[BoundShard], point: tuple[np.ndarray, Half], lazy: _LazyEvaluator
) -> _Sum:
    weights, half = point
    evaluator, ones = lazy.evaluator.fork(n_jobs=1), np.ones(len(weights))
    evaluator.buffer.place(np.require(weights, requirements="A"), ones)
    with one_blas_thread():
        losses = [part for shard in shards for part in evaluator.add(shard, half)]
    return _Sum(losses, evaluator.collect(ones))


def _add(first: _Sum, *others: _Sum) -> _Sum:
    losses, gradient = first.losses.copy(), first.gradient.copy()
    for other in others:
        losses += other.losses
        gradient += other.gradient
    return _Sum(losses, gradient)
