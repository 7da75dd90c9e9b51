"""The exact models against enumeration, with scores written out from their equations."""

from itertools import pairwise, product

import numpy as np
import pytest
from samples import CHAINS, EXACT, labelled
from scipy.special import log_softmax, logsumexp

from structseq import HRF, ICRF, IOHMM, LogisticRegression, ProductTagger

X, Y = labelled()
TOKENS = labelled(1, seed=3, longest=1)[0][0] + X[0][:1] + X[1][:1] + X[2][:1]
LABELLINGS = [list(each) for each in product("abc", repeat=len(TOKENS))]


def term_scores(model, term):
    """For each token, its score in each of a term's columns."""
    stored = list(model._fitted.model.terms.values())[term]
    weights, n = stored.matrix.toarray(), stored.n_constants
    named = dict(zip(model.attributes_, weights[n:], strict=False))
    scores = np.array(
        [
            weights[0] + named.get(f"word:{t['word']}", 0) + named.get("noise", 0) * t["noise"]
            for t in TOKENS
        ]
    )
    if n == 3:
        scores[0] += weights[1]
        scores[-1] += weights[2]
    return scores


def path_score(unary, edges, path, local):
    total = 0
    for t, state in enumerate(path):
        step = unary[t] + (edges[t, path[t - 1]] if t else 0)
        total += (log_softmax(step) if local else step)[state]
    return total


def second_order_score(of_pairs, of_triples, labels):
    seen = sorted({pair for each in Y for pair in pairwise(each)})
    assert 0 < len(seen) < 9  # some labellings have pairs that training lacked
    total = 0
    for t, pair in enumerate(pairwise(labels), 1):
        if pair in seen and of_pairs.size:
            total += of_pairs[t, seen.index(pair)]
        if pair in seen and t + 1 < len(labels):
            total += of_triples[seen.index(pair), "abc".index(labels[t + 1])]
    return total


def chain_score(model, labels):
    path = ["abc".index(label) for label in labels]
    tokens, edges = term_scores(model, 0), term_scores(model, 1)
    is_local = "MEMM" in type(model).__name__
    total = path_score(tokens[:, :3], edges[:, :9].reshape(-1, 3, 3), path, is_local)
    if getattr(model, "order", 1) == 2:
        total += second_order_score(tokens[:, 3:], edges[0, 9:].reshape(-1, 3), labels)
    for t, label in enumerate(path if getattr(model, "field_states", False) else []):
        total += tokens[t, 3 + label] * (t == 0 or path[t - 1] != label)
        total += tokens[t, 6 + label] * (t == len(path) - 1 or path[t + 1] != label)
    return total


def hidden_scores(model, labels):
    """For each chain, the score of each path of its states together with these labels."""
    sizes = [e.n_states for e in model.experts] if hasattr(model, "experts") else [model.n_states]
    ends = [np.cumsum(each)[:-1] for each in (sizes, np.square(sizes), np.multiply(3, sizes))]
    parts = (np.split(term_scores(model, term), ends[term], axis=1) for term in range(3))
    local = isinstance(model, IOHMM)
    for n, unary, edges, emissions in zip(sizes, *parts, strict=True):
        emissions = emissions.reshape(-1, 3, n)
        emissions = log_softmax(emissions, axis=1) if local else emissions
        yield [
            path_score(unary, edges.reshape(-1, n, n), path, local)
            + sum(emissions[t, "abc".index(labels[t]), state] for t, state in enumerate(path))
            for path in product(range(n), repeat=len(labels))
        ]


@pytest.fixture(params=EXACT, scope="module")
def case(request):
    """A model, and the log-probability of each labelling of TOKENS."""
    model = EXACT[request.param]().fit(X, Y)
    if request.param in CHAINS:
        scores = [chain_score(model, labels) for labels in LABELLINGS]
    else:
        scores = [sum(map(logsumexp, hidden_scores(model, labels))) for labels in LABELLINGS]
    return model, log_softmax(scores)


def test_log_likelihood(case):
    model, expected = case
    found = model.log_likelihood([TOKENS] * len(LABELLINGS), LABELLINGS)
    np.testing.assert_allclose(found, expected, atol=1e-9)
    assert abs(np.exp(found).sum() - 1) < 1e-8


def test_marginals(case):
    model, log_p = case
    expected = np.tensordot(np.exp(log_p), np.equal.outer(LABELLINGS, model.classes_), 1)
    np.testing.assert_allclose(model.predict_marginals([TOKENS])[0], expected, atol=1e-9)


def test_partial_labels_and_spans(case):
    model, log_p = case
    fits = [labels[1] in "ac" and labels[2] == "b" for labels in LABELLINGS]
    expected = logsumexp(log_p[fits])
    assert model.log_likelihood([TOKENS], [[None, {"a", "c"}, "b", None]]) == pytest.approx(
        expected
    )
    assert model.span_probability(TOKENS, 1, [{"a", "c"}, "b"]) == pytest.approx(np.exp(expected))


def test_an_unknown_label_is_impossible(case):
    found = case[0].log_likelihood([TOKENS, [], TOKENS], [[*"azaa"], [], [*"aaaa"]])
    assert found.tolist() == [-np.inf, 0, pytest.approx(case[1][0])]


def test_decoding(case):
    model, log_p = case
    if hasattr(model, "predict_nbest"):
        order = np.argsort(-log_p)[:10]
        labellings, logs = zip(*model.predict_nbest([TOKENS], 10)[0], strict=True)
        assert list(labellings) == [LABELLINGS[number] for number in order]
        np.testing.assert_allclose(logs, log_p[order], atol=1e-9)
    else:
        log_p = [sum(map(max, hidden_scores(model, labels))) for labels in LABELLINGS]
    assert model.predict([TOKENS]) == [LABELLINGS[np.argmax(log_p)]]


@pytest.mark.parametrize("name", CHAINS)
def test_an_explanation_adds_up_to_the_odds_against_the_best_rival(name):
    model = CHAINS[name]().fit(X, Y)
    log_p = log_softmax([chain_score(model, labels) for labels in LABELLINGS])
    for position in range(len(TOKENS)):
        label, rival, log_odds, evidence = model.explain(TOKENS, position)
        others = np.where([labels[position] != label for labels in LABELLINGS], log_p, -np.inf)
        assert rival == LABELLINGS[others.argmax()][position]
        assert log_odds == pytest.approx(log_p.max() - others.max())
        assert sum(each.weight for each in evidence) == pytest.approx(log_odds)
    assert (0, "word:a") in [each[:2] for each in model.explain([{"word": "a"}], 0).evidence[:2]]


@pytest.mark.parametrize("name", CHAINS)
def test_explanations_in_a_long_sequence_agree_with_decoding_under_a_fixed_label(name):
    model, tokens = CHAINS[name]().fit(X, Y), [dict(token) for each in X[:6] for token in each]
    for word in "ac":  # the same list, changed in place
        tokens[7]["word"] = word
        ((best, log_p),) = model.predict_nbest([tokens], 1)[0]
        explanations = [model.explain(tokens, position) for position in range(len(tokens))]
        assert explanations == model.explain(tokens)
        for position, (label, rival, log_odds, evidence) in enumerate(explanations):
            fixed = [None] * len(tokens)
            fixed[position] = set("abc") - {label}
            (other,) = model.predict([tokens], fixed=[fixed])
            assert (label, rival) == (best[position], other[position])
            assert log_odds == pytest.approx(log_p - model.log_likelihood([tokens], [other])[0])
            assert sum(each.weight for each in evidence) == pytest.approx(log_odds)


def test_hidden_states():
    model = HRF(2, n_init=1).fit(X, Y)
    paths = np.array(list(product(range(2), repeat=len(TOKENS))))
    joint = np.array([next(hidden_scores(model, labels)) for labels in LABELLINGS])
    expected = np.exp(log_softmax(logsumexp(joint, axis=0))) @ paths
    np.testing.assert_allclose(model.predict_state_marginals([TOKENS])[0][:, 1], expected)
    assert model.predict_states([TOKENS])[0].tolist() == paths[joint.max(axis=0).argmax()].tolist()
    model.set_params(decoding="marginal")
    likeliest = [["abc"[code] for code in m.argmax(axis=1)] for m in model.predict_marginals(X)]
    assert model.predict(X) == likeliest


def test_a_model_lacks_what_it_cannot_do():
    assert not hasattr(HRF(), "predict_nbest") and "constraints" not in HRF().get_params()
    assert hasattr(ProductTagger(), "log_likelihood")
    assert not hasattr(ProductTagger([HRF(9), HRF(9)]), "log_likelihood")


@pytest.mark.parametrize("kind", [ICRF, LogisticRegression])
def test_a_million_tokens(kind):
    marginals = kind().fit(X, Y).predict_marginals([TOKENS * 250_000])[0]
    np.testing.assert_allclose(marginals.sum(axis=1), 1)
