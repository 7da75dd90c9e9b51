"""Sparse edges, second-order chains and labels with parts."""

from itertools import pairwise, product

import numpy as np
import pytest
from oracle import numerical_gradient
from scipy.special import log_softmax

from structseq import CRF, ICRF, RBMCRF, load
from structseq.data.labels import encode_labels
from structseq.model.chain import edges, second_order
from structseq.model.chain.pairs import pair_marginals
from structseq.model.chain.terms import flat_values
from structseq.model.runs import Marking
from structseq.training.chain import support
from structseq.training.objective import Loss, Objective


def walks(n_labels, n=40, seed=0):
    """Each label leads to one of three others, and a token hints at its label."""
    rng = np.random.default_rng(seed)
    y = [np.cumsum(rng.choice([1, 2, 7], length)) % n_labels for length in rng.integers(1, 9, n)]
    y = [((codes + 3 * start) % n_labels).tolist() for start, codes in enumerate(y)]
    return [[[f"hint{label // 2}"] for label in labels] for labels in y], y


def answers(model, data):
    """Every query, and the gradients of both halves of the loss."""
    posterior = model.posterior(data.rows)
    objective = Objective(model, data, Loss(c2=0))
    value, gradient = objective(objective.start())
    return {
        "log Z": posterior.log_partition(),
        "marginals": posterior.marginals(),
        "best": posterior.inference.viterbi().scores,
        "n best": [log_p for each in posterior.nbest(3) for _, log_p in each],
        "samples": posterior.inference.sample(2, np.random.default_rng(0)),
        "filtered": posterior.inference.filtered(model.space.n_states),
        "pairs": np.concatenate(pair_marginals(model, data.rows.of_sequences([1, 2]), None, 1)),
        "loss": value,
        "gradient": gradient,
    }


@pytest.mark.parametrize("spread", [0.5, 4, 8, 40, 2000])
@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("order", [1, 2, "seen triples"])
def test_sparse_edges_equal_the_whole_matrix(spread, constrained, order, monkeypatch):
    if order == "seen triples":
        order = 2
        monkeypatch.setattr(second_order, "_FEW_TRIPLES", 0)
        monkeypatch.setattr(support, "MANY_LABELS", 5)  # and only seen transitions
    n_labels = 110 if order == 1 else 9
    X, y = walks(n_labels, n=120 if order == 1 else 12)
    y[0][0] = None
    steps = {step for labels in y for step in pairwise(labels)}
    classes = {label for labels in y for label in labels} - {None}
    unseen = [pair for pair in product(classes, repeat=2) if pair not in steps]
    forbidden = [(a, b) for a, b in unseen if b % 5 == 0 or (a + b) % 13 == 0]
    tagger = ICRF(order=order, constraints=forbidden if constrained else None)
    features, data = tagger._read(X, y, None)
    model = tagger._new_model(data, features)
    weights = np.random.default_rng(1).normal(0, spread, len(flat_values(model.terms)))

    monkeypatch.setattr(edges, "sparse_cost", lambda n_edges, n_states: 0)
    sparse = answers(model.with_values(weights), data)
    assert model.scorer.listed is not None
    assert (model.scorer.listed.free is not None) == (support.MANY_LABELS == 5)
    monkeypatch.setattr(edges, "sparse_cost", lambda n_edges, n_states: n_states**2)
    for name, expected in answers(model.with_values(weights), data).items():
        np.testing.assert_allclose(sparse[name], expected, rtol=1e-9, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("n_types", [2, 30])
@pytest.mark.parametrize("spread", [0.5, 8, 2000])
def test_a_span_is_as_likely_as_its_labels_under_bioes(n_types, spread):
    y = [["O", f"B-{n}", f"I-{n}", f"E-{n}", f"S-{n}", "O", f"S-{n}"] for n in range(n_types)]
    tagger = ICRF(constraints="bioes")
    features, data = tagger._read([[[tag[0]] for tag in tags] for tags in y], y, None)
    model = tagger._new_model(data, features)
    size, rows = len(flat_values(model.terms)), data.rows.of_sequences([0])
    model = model.with_values(np.random.default_rng(1).normal(0, spread, size))
    posterior, marking = model.posterior(rows), Marking(model.classes)
    best = posterior.best()
    runs = marking.runs(best, rows.batch)
    assert len(runs.firsts)
    found = marking.probabilities(posterior, best, runs, rows.batch)
    for first, stop, probability in zip(*runs, found, strict=True):
        labels = [model.classes[best[t]] if first <= t < stop else None for t in range(7)]
        log_p = model.log_likelihood(rows, encode_labels(labels, model.classes))[0]
        assert probability == pytest.approx(np.exp(log_p), rel=1e-8)


@pytest.mark.parametrize("spread", [0.5, 8, 2000])
def test_bioes_lists_edges_in_proportion_to_its_types(spread, monkeypatch):
    y = [["O", f"B-{n}", f"I-{n}", f"E-{n}", f"S-{n // 2}", "O", f"S-{n}"] for n in range(30)]
    tagger = ICRF(constraints="bioes")
    features, data = tagger._read([[[tag[0]] for tag in tags] for tags in y], y, None)
    model = tagger._new_model(data, features)
    listed = model.scorer.listed
    assert len(listed.shared.cells) + len(listed.own.cells) < 12 * 30
    weights = np.random.default_rng(1).normal(0, spread, len(flat_values(model.terms)))
    sparse = answers(model.with_values(weights), data)
    monkeypatch.setattr(edges, "sparse_cost", lambda n_edges, n_states: n_states**2)
    for name, expected in answers(model.with_values(weights), data).items():
        np.testing.assert_allclose(sparse[name], expected, rtol=1e-9, atol=1e-8, err_msg=name)


def test_many_labels_get_only_the_transitions_that_were_seen():
    X, y = walks(150, n=200)
    model = ICRF().fit(X, y)
    seen = {step for labels in y for step in pairwise(labels)}
    assert set(zip(*np.nonzero(model.transitions_), strict=True)) == seen
    assert model._fitted.model.scorer.listed is not None
    assert model.log_likelihood([[["hint0"], ["hint40"]]], [[0, 80]])[0] > -np.inf
    assert np.count_nonzero(ICRF(all_pairs=True, tol=0.1).fit(X, y).transitions_) == 150**2


@pytest.mark.parametrize("kind", [ICRF, CRF])
def test_only_a_second_order_chain_learns_a_rhythm_of_pairs(kind):
    y = [list("aabbaabbaabb"[:length]) for length in range(5, 13)]
    X = [[["x"]] * len(labels) for labels in y]
    assert kind(order=2, c2=0.01).fit(X, y).predict(X) == y
    assert kind(c2=0.01).fit(X, y).score(X, y) < 0.8


PARTED = ["N+Case=Nom|Num=Sg", "N+Case=Gen|Num=Sg", "A+Case=Nom|Num=Sg", "A+Case=Gen|Num=Sg", "V"]
WORDS = [["noun", "-0"], ["noun", "-s"], ["adjective", "-0"], ["odd"], ["verb"]]
PARTED_X, PARTED_Y = (
    [WORDS[:3] * 5, WORDS[3:], WORDS[::-1]],
    [PARTED[:3] * 5, PARTED[3:], PARTED[::-1]],
)


def test_a_rare_label_is_known_by_its_parts(tmp_path):
    unseen = [[["verb"], ["adjective", "-s"], ["verb"]]]
    shared, plain = (ICRF(label_parts=on, c2=0.1).fit(PARTED_X, PARTED_Y) for on in (True, False))
    rare = shared.classes_.index("A+Case=Gen|Num=Sg")
    chance = shared.predict_marginals(unseen)[0][1, rare]
    assert chance > 1.5 * plain.predict_marginals(unseen)[0][1, rare]
    shared.save(tmp_path / "model")
    assert load(tmp_path / "model").predict_marginals(unseen)[0][1, rare] == chance
    explanation = shared.explain(unseen[0], 1)
    assert sum(each.weight for each in explanation.evidence) == pytest.approx(explanation.log_odds)


def test_a_label_scores_its_own_weights_and_those_of_its_parts():
    model = ICRF(label_parts=True).fit(PARTED_X, PARTED_Y)
    weights = model._fitted.model.terms["tokens"].matrix.toarray()
    by_column = weights[:3].sum(axis=0) + weights[3 + model.attributes_.index("noun")]
    parts = ["A", "Case=Gen", "Case=Nom", "N", "Num=Sg"]  # no other label shares V
    scores = [
        by_column[number]
        + sum(by_column[5 + at] for at, part in enumerate(parts) if part in pieces)
        for number, pieces in enumerate(
            name.replace("+", "|").split("|") for name in model.classes_
        )
    ]
    found = model.predict_marginals([[["noun"]]])[0][0]
    np.testing.assert_allclose(np.log(found), log_softmax(scores))


def test_the_gradient_with_parts():
    tagger = ICRF(label_parts=True, all_pairs=False)
    features, data = tagger._read(PARTED_X, PARTED_Y, None)
    objective = Objective(tagger._new_model(data, features), data, Loss(margin=1))
    x = np.random.default_rng(0).normal(size=len(objective))
    expected = numerical_gradient(lambda x: objective(x)[0], x)
    np.testing.assert_allclose(objective(x)[1], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ICRF(order=3), "order"),
        (ICRF(order=2, field_states=True), "cannot be combined"),
        (ICRF(order=2, optimizer="perceptron"), "order=2 needs all the data"),
        (RBMCRF(base=ICRF(label_parts=True), base_training="joint"), "label_parts"),
    ],
)
def test_what_cannot_be_combined_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(PARTED_X, PARTED_Y)
