"""Gradients, optima, and the options that change the loss."""

import warnings

import numpy as np
import pytest
from oracle import numerical_gradient
from samples import CHAINS, EXACT, as_arrays, labelled
from scipy.sparse import csr_array
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from structseq import CRF, HRF, ICRF, IOHMM, LogisticRegression, ProductTagger, _ext
from structseq.datasets import make_toy1, make_toy3
from structseq.model.chain.terms import flat_values
from structseq.training.objective import Loss, Objective

X, Y = labelled()
PARTIAL = [
    [None if t == 1 else {label, "a"} if t == 2 else label for t, label in enumerate(labels)]
    for labels in Y
]
TIGHT = {"tol": 1e-10}


def marginals(model, X=X):
    return np.concatenate(model.predict_marginals(X))


def weights(model):
    return flat_values(model._fitted.model.terms)


def squares(model):
    return np.square(weights(model)).sum()


def objective_of(model, X, y):
    features, data = model._read(X, y, np.linspace(0, 2, len(X)))
    loss = Loss(c2=0.3, margin=getattr(model, "margin", 0))
    return Objective(model._new_model(data, features), data, loss)


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("kind", ["plain", "partial", "dense", "margin or EM"])
@pytest.mark.parametrize("simd", _ext.AVAILABLE)
def test_gradients(name, kind, simd, monkeypatch):
    monkeypatch.setattr(_ext, "kernels", pytest.importorskip(f"structseq._ext.{simd}"))
    model = EXACT[name]()
    if kind == "margin or EM" and name in CHAINS:
        model.set_params(margin=1.5, constraints=[("a", "c")])
    inputs = as_arrays(X[:12], 11) if kind == "dense" else X[:12]
    objective = objective_of(model, inputs, (PARTIAL if kind == "partial" else Y)[:12])
    x, other = np.random.default_rng(0).normal(0, 0.5, (2, len(objective)))
    if kind == "margin or EM" and name not in CHAINS:
        whole = objective(other)[1]
        objective.freeze(other)
        np.testing.assert_allclose(objective(other)[1], whole, atol=1e-9)
    expected = numerical_gradient(lambda x: objective(x)[0], x)
    np.testing.assert_allclose(objective(x)[1], expected, atol=1e-5)


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("y", [Y, PARTIAL], ids=["complete", "partial"])
def test_the_objective_is_the_stated_loss(name, y):
    model = EXACT[name](c1=0.2, c2=0.3).fit(X, y)
    sizes = np.abs(weights(model)).sum()
    loss = -model.log_likelihood(X, y).sum() + 0.2 * sizes + 0.3 * squares(model)
    assert model.objective_ == pytest.approx(loss)


@pytest.mark.parametrize("c1", [0, 1])
def test_both_optimizers_find_one_optimum(c1):
    ours, scipys = (CRF(c1=c1, optimizer=o, **TIGHT).fit(X, Y) for o in ("lbfgs", "L-BFGS-B"))
    assert ours.objective_ == pytest.approx(scipys.objective_, rel=1e-7)
    assert ours.coef_.nnz == scipys.coef_.nnz and (ours.coef_.nnz < 15) == bool(c1)


def test_logistic_regression_is_scikit_learns():
    arrays = as_arrays(X, 15)
    flat = np.column_stack([np.concatenate(arrays), np.ones(sum(map(len, X)))])
    peer = linear_model.LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10, max_iter=999)
    expected = peer.fit(flat, np.concatenate(Y)).predict_proba(flat)
    for inputs in arrays, list(map(csr_array, arrays)):
        model = LogisticRegression(**TIGHT).fit(inputs, Y)
        np.testing.assert_allclose(marginals(model, inputs), expected, atol=1e-4)


def test_a_crf_without_edge_features_is_an_icrf():
    np.testing.assert_array_equal(
        marginals(CRF(edge_features=[]).fit(X, Y)), marginals(ICRF().fit(X, Y))
    )


def test_edge_features_are_chosen_by_name_key_or_pattern():
    def chosen(choice):
        model = CRF(edge_features=choice).fit(X, Y)
        return {
            model.attributes_[row - 1] for row in model._fitted.model.terms["edges"].rows if row
        }

    assert chosen(["noise"]) == {"noise"} and chosen(["word:?"]) >= {"word:?"}
    assert chosen(["word"]) == chosen(["w*"]) == chosen("all") - {"noise"}
    with pytest.raises(ValueError, match="'wrod', which matches no attribute"):
        chosen(["wrod"])


@pytest.mark.parametrize("kind", [HRF, IOHMM])
def test_one_hidden_state_is_logistic_regression(kind):
    expected = marginals(LogisticRegression(**TIGHT).fit(X, Y))
    np.testing.assert_allclose(
        marginals(kind(1, c2=1, n_init=1, **TIGHT).fit(X, Y)), expected, atol=1e-4
    )


@pytest.mark.parametrize("kind", [HRF, IOHMM])
def test_em_never_goes_downhill_and_ends_at_a_stationary_point(kind):
    with warnings.catch_warnings(action="error"):
        model = kind(2, solver="em", n_init=1, tol=1e-7).fit(X, Y)
    losses = [step["objective"] for step in model.history_]
    assert len(losses) > 5 and np.diff(losses).max() <= 1e-9
    assert model.objective_ == pytest.approx(
        0.1 * squares(model) - model.log_likelihood(X, Y).sum()
    )


def test_hidden_states_find_the_memories_of_the_toys():
    assert HRF(3, n_init=8).fit(*make_toy1(40, 0)).score(*make_toy1(50, 1)) == 1
    assert ProductTagger(n_init=24).fit(*make_toy3(30, 0)).score(*make_toy3(50, 1)) > 0.99


def test_a_sample_weight_is_a_repeat():
    weighted = CRF(edge_features="all", **TIGHT).fit(
        X, Y, sample_weight=[3] * 5 + [1] * 20 + [0] * 5
    )
    repeated = CRF(edge_features="all", **TIGHT).fit(X[:25] + X[:5] * 2, Y[:25] + Y[:5] * 2)
    np.testing.assert_allclose(marginals(weighted), marginals(repeated), atol=1e-4)


def test_a_margin_is_a_head_start_for_each_wrong_label():
    model = LogisticRegression(margin=2.0, calibrate=False).fit(X, Y)
    p, right = marginals(model), np.equal.outer(np.concatenate(Y), model.classes_)
    loss = np.log((p * np.exp(2.0 * ~right)).sum(axis=1) / p[right]).sum()
    assert model.objective_ == pytest.approx(loss + squares(model))


@pytest.mark.parametrize("name", CHAINS)
def test_a_warm_start(name):
    model = CHAINS[name](warm_start=True, **TIGHT).fit(X, Y)
    optimum = model.objective_
    assert model.set_params(tol=1e-4).fit(X, Y).n_iter_ <= 1
    assert model.objective_ == pytest.approx(optimum)
    more_X, more_y = [*X, [{"word": "A"}] * 9], [*Y, ["A"] * 9]
    model.set_params(**TIGHT).fit(more_X, more_y)
    cold = CHAINS[name](**TIGHT).fit(more_X, more_y)
    assert model.classes_ == ["A", "a", "b", "c"]
    assert model.objective_ == pytest.approx(cold.objective_)
    assert model.history_[0]["objective"] < cold.history_[0]["objective"]


def test_early_stopping_keeps_the_best_weights_if_the_last_are_clearly_worse():
    early = ICRF(max_iter=1, tol=1e9)
    with pytest.warns(ConvergenceWarning):
        X_val, _ = labelled(300, seed=1)
        y_val = early.fit(X, Y).predict(X_val)
    X_val, y_val = [*X_val, X[0]], [*y_val, ["only here"] * len(X[0])]
    model = ICRF(patience=3).fit(X, Y, X_val=X_val, y_val=y_val)
    assert model.stop_reason_ == "validation" and model.classes_ == ["a", "b", "c"]
    scores = [step["validation"] for step in model.history_]
    assert model.score(X_val, y_val) == pytest.approx(max(scores)) and scores[-1] < max(scores)


def test_a_lead_on_a_few_validation_sequences_stops_nothing():
    with pytest.warns(ConvergenceWarning):
        X_val, _ = labelled(10, seed=1)
        y_val = ICRF(max_iter=1, tol=1e9).fit(X, Y).predict(X_val)
    model = ICRF(patience=3).fit(X, Y, X_val=X_val, y_val=y_val)
    scores = [step["validation"] for step in model.history_]
    assert scores[-1] < max(scores) and model.stop_reason_ == "converged"
    assert np.array_equal(marginals(model), marginals(ICRF().fit(X, Y)))


def test_the_iteration_cap_is_not_convergence():
    with pytest.warns(ConvergenceWarning, match="2 iterations"):
        assert ICRF(max_iter=2).fit(X, Y).stop_reason_ == "max_iter"
    assert ICRF().fit(X, Y).stop_reason_ == "converged"


@pytest.mark.parametrize("name", CHAINS)
@pytest.mark.parametrize(
    ("scheme", "tags", "n_legal"),
    [("bio", "B-x I-x O B-y", 27 + 4 + 3), ("bioes", "B-x I-x E-x O S-x", 13)],
)
def test_constraints_leave_only_well_formed_spans(name, scheme, tags, n_legal):
    tags = tags.split()
    model = CHAINS[name](constraints=scheme).fit([[[tag] for tag in tags]] * 3, [tags] * 3)
    found = model.predict_nbest([[["I-x"]] * 3], 1000)[0]
    assert len(found) == n_legal
    assert sum(np.exp(log_p) for _, log_p in found) == pytest.approx(1)
    assert model.predict([[["I-x"]] * 3])[0] == found[0][0] and found[0][0][0] != "I-x"


def test_labels_that_break_the_constraints_are_located():
    with pytest.raises(ValueError, match=r"sequence 1, position 1: .* 'I-x' after 'O'"):
        ICRF(constraints="bio").fit([[[]], [[], []]], [["B-x"], ["O", "I-x"]])
    with pytest.raises(ValueError, match="sequence 1 has no labelling"):
        ICRF(constraints="bio").fit([[[]] * 2] * 2, [["B-x", "B-y"], ["O", {"I-x", "I-y"}]])
    with pytest.raises(ValueError, match="needs tags such as I-NP"):
        ICRF(constraints="bio").fit(X, Y)


def test_min_count_and_all_pairs():
    tokens, y = [[["rare", "common"], ["common"], ["other"]]], [["a", "a", "b"]]
    assert ICRF().fit(tokens, y).coef_.nnz == 6
    assert ICRF(all_pairs=False).fit(tokens, y).coef_.nnz == 3
    common = ICRF(min_count=2).fit(tokens, y)
    assert common.attributes_ == ["common"] and common.coef_.nnz == 2


def test_the_number_of_states_is_chosen_on_held_out_sequences():
    rng = np.random.default_rng(0)
    firsts = rng.choice(["a", "b"], 30).tolist()
    X, y = [[[first], ["?"], ["!"]] for first in firsts], [["-", "-", first] for first in firsts]
    model = HRF([1, 2], n_init=16).fit(X, y)
    assert model.n_states_ == 2 and model.score(X, y) == 1
    with pytest.raises(ValueError, match="n_states is empty"):
        HRF([]).fit(X, y)
