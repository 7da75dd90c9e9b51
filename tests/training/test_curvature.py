"""The sampled Hessian, and the stages that it preconditions."""

import numpy as np
import pytest
from samples import CHAINS, labelled

from structseq import ICRF
from structseq.model.chain.terms import flat_values
from structseq.training.chain import curvature, refinement
from structseq.training.objective import Loss, Objective

X, Y = labelled(60, longest=10)
GLOBAL = [name for name in CHAINS if "MEMM" not in name]


@pytest.fixture
def refining(monkeypatch):
    """Even a tiny model gets a block, which leaves some of its weights out."""
    monkeypatch.setattr(curvature, "_LEAST_WORK", 0)
    monkeypatch.setattr(curvature, "_SMALLEST_BLOCK", 20)
    monkeypatch.setattr(refinement, "_SHORTEST", 11)
    monkeypatch.setattr(refinement, "_LONGEST", 11)


def objective_at_random_weights(tagger, loss):
    features, data = tagger._read(X, Y, None)
    model = tagger._new_model(data, features)
    weights = np.random.default_rng(0).normal(0, 0.3, len(flat_values(model.terms)))
    return Objective(model.with_values(weights), data, loss)


@pytest.mark.parametrize("name", GLOBAL)
def test_a_refined_objective_curves_alike_in_every_direction(name, monkeypatch):
    monkeypatch.setattr(curvature, "_LEAST_WORK", 0)
    monkeypatch.setattr(curvature, "_MOST_PAIRS", 40)

    def condition(objective):
        x, steps = objective.start(), 1e-4 * np.eye(len(objective))
        hessian = [objective(x + step)[1] - objective(x - step)[1] for step in steps]
        return np.linalg.cond(hessian)

    tagger = CHAINS[name](all_pairs=True)
    features, data = tagger._read(X, Y, np.linspace(0.5, 2, len(X)))
    first = Objective(tagger._new_model(data, features), data, Loss(c2=0.5, margin=1))
    refined = first.refined(first.model)
    assert condition(refined) < condition(first) / 5


@pytest.mark.parametrize("name", GLOBAL)
def test_a_refined_objective_is_the_same_loss(name, refining):
    first = objective_at_random_weights(CHAINS[name](), Loss())
    refined = first.refined(first.model)
    (value, gradient), (same, mixed) = first(first.start()), refined(refined.start())
    assert same == pytest.approx(value, rel=1e-12)
    figures = refined.measure(refined.start(), mixed)
    np.testing.assert_allclose(figures, first.measure(first.start(), gradient))
    direction = np.random.default_rng(0).normal(size=len(refined))
    in_weights = flat_values(refined.model_at(direction).terms)
    assert mixed @ direction == pytest.approx(gradient / first.scales @ in_weights)
    weights = flat_values(refined.model_at(refined.start()).terms)
    np.testing.assert_allclose(weights, flat_values(first.model.terms), atol=1e-12)


@pytest.mark.parametrize("name", GLOBAL)
def test_stages_find_the_same_optimum_sooner(name, monkeypatch):
    plain = CHAINS[name](c2=0.05, tol=1e-9).fit(X, Y)
    monkeypatch.setattr(curvature, "_LEAST_WORK", 0)
    staged = CHAINS[name](c2=0.05, tol=1e-9).fit(X, Y, X_val=X[:1], y_val=Y[:1])
    assert staged.objective_ == pytest.approx(plain.objective_, rel=1e-7)
    assert staged.n_iter_ < plain.n_iter_
    assert staged.history_[-1]["validation"] == staged.score(X[:1], Y[:1])


def test_the_cap_on_iterations_counts_every_stage(refining):
    with pytest.warns(match="25 iterations"):
        assert ICRF(c2=0.001, tol=0, max_iter=25).fit(X, Y).n_iter_ == 25


def test_neither_threads_nor_shards_change_a_bit(refining, monkeypatch):
    whole = ICRF(c2=0.05, n_jobs=1).fit(X, Y)
    monkeypatch.setattr(curvature, "_PART_TOKENS", 20)
    for more in {"n_jobs": 3}, {"max_memory": "10MB"}:
        assert ICRF(c2=0.05, **more).fit(X, Y).history_ == whole.history_
