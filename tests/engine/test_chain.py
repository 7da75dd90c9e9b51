from collections import Counter

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from structseq import Chain


@st.composite
def chains(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    length, n_states = draw(st.integers(1, 5)), draw(st.integers(1, 4))
    size, forbidden = draw(st.sampled_from([0, 1, 100, 300, 5000])), draw(st.sampled_from([0, 0.3]))

    def scores(*shape):
        return np.where(rng.random(shape) < forbidden, -np.inf, size * rng.normal(size=shape))

    positions = draw(st.sampled_from([(), (length,)]))
    return scores(length, n_states), scores(*positions, n_states, n_states)


@settings(max_examples=300)
@given(chains(), st.booleans())
def test_every_query_matches_enumeration(scores, log_space):
    chain, paths = Chain(*scores, log_space=log_space), oracle.path_scores(*scores)
    log_z = oracle.log_sum(paths.values())
    assert_allclose(chain.log_partition(), [log_z], atol=1e-9, rtol=0)
    if log_z == -np.inf:
        for query in chain.marginals, chain.viterbi, chain.sample, lambda: chain.nbest(2):
            with pytest.raises(ValueError, match="every path is forbidden"):
                query()
        return
    tokens, pairs = oracle.marginals(oracle.probabilities(paths), scores[0].shape[1])
    assert_allclose(chain.marginals(), tokens, atol=1e-10)
    assert_allclose(chain.pair_marginals(), pairs, atol=1e-10)
    for n, filtered in enumerate(chain.filtered(), 1):
        so_far = oracle.path_scores(
            scores[0][:n], scores[1] if scores[1].ndim == 2 else scores[1][:n]
        )
        expected = oracle.marginals(oracle.probabilities(so_far), len(filtered))[0][-1]
        assert_allclose(filtered, expected, atol=1e-10)
    like_edges = pairs.sum(axis=0) if scores[1].ndim == 2 else pairs
    assert_allclose(chain.expectations().pair_marginals, like_edges, atol=1e-10)

    ranked = sorted((score for score in paths.values() if score > -np.inf), reverse=True)
    states, best = chain.viterbi()
    assert_allclose([best[0], paths[tuple(states)]], ranked[0], atol=1e-9)
    (found,) = chain.nbest(12)
    assert len({tuple(path) for path, _ in found}) == len(found)
    assert_allclose([paths[tuple(path)] for path, _ in found], ranked[:12], atol=1e-9)
    assert_allclose([log_p + log_z for _, log_p in found], ranked[:12], atol=1e-9)
    assert all(paths[tuple(path)] > log_z - 40 for path in chain.sample(5, random_state=0))


@pytest.mark.parametrize("log_space", [False, True])
@pytest.mark.parametrize("edge_shape", [(3, 3), (3, 3, 3)])
def test_samples_come_as_often_as_they_are_likely(log_space, edge_shape):
    rng = np.random.default_rng(0)
    unary, edges = rng.normal(size=(3, 3)), rng.normal(size=edge_shape)
    edges[..., 0, 1] = -np.inf
    n = 40_000
    draws = Chain(unary, edges, log_space=log_space).sample(n, random_state=1)
    counts = Counter(map(tuple, draws.tolist()))
    for path, p in oracle.probabilities(oracle.path_scores(unary, edges)).items():
        assert abs(counts[path] / n - p) <= 4 * np.sqrt(p * (1 - p) / n)


def test_a_path_that_underflows_and_later_wins_is_kept():
    unary = np.array([[100.0, 0]] * 10 + [[0, 100.0]] * 20)
    chain = Chain(unary, [[0, -2000], [-2000, 0]])
    assert_allclose(chain.log_partition(), [2000])
    assert_allclose(chain.marginals()[:, 1], 1)


@pytest.mark.parametrize("n_states", [2, 7, 13, 22, 29, 33, 70])
@pytest.mark.parametrize("shared", [True, False])
def test_the_scaled_recursion_equals_the_definition_at_any_width(n_states, shared):
    rng = np.random.default_rng(n_states)
    lengths = [300, 0, 1, 9]  # the longest outgrows the cache of edges at 70 states
    unary = 5 * rng.normal(size=(310, n_states))
    edges = 3 * rng.normal(size=(n_states, n_states) if shared else (310, n_states, n_states))
    fast, slow = (Chain(unary, edges, lengths, log_space=each) for each in (False, True))
    for ours, definition in zip(fast.expectations(), slow.expectations(), strict=True):
        assert_allclose(ours, definition, atol=1e-10)
    states, scores = fast.viterbi()
    steps = np.broadcast_to(edges, (310, n_states, n_states))[
        range(1, 300), states[:299], states[1:300]
    ]
    assert_allclose(scores[0], unary[range(300), states[:300]].sum() + steps.sum())


def test_a_batch_is_its_sequences_with_start_and_end_scores_added():
    rng = np.random.default_rng(0)
    unary, edges, (start, end) = (rng.normal(size=(n, 3)) for n in (5, 3, 2))
    chain = Chain(unary, edges, [1, 0, 4], start=start, end=end)
    expected = []
    for rows in unary[:1].copy(), unary[1:].copy():
        rows[0] += start
        rows[-1] += end
        expected.append(oracle.log_sum(oracle.path_scores(rows, edges).values()))
    assert_allclose(chain.log_partition(), [expected[0], 0, expected[1]])
    assert [len(part) for part in chain.split(chain.marginals())] == [1, 0, 4]
    assert [len(paths) for paths in chain.nbest(5)] == [3, 1, 5]


@pytest.mark.parametrize("edge_shape", [(3, 3), (9, 3, 3)])
def test_pairs_by_sequence_are_the_sums_of_their_tokens_pairs(edge_shape):
    rng = np.random.default_rng(0)
    chain = Chain(rng.normal(size=(9, 3)), rng.normal(size=edge_shape), [3, 0, 1, 5])
    expected = [pairs.sum(axis=0) for pairs in chain.split(chain.pair_marginals())]
    assert_allclose(chain._pairs_by_sequence().pair_marginals, expected, atol=1e-12)


def test_threads_do_not_change_a_bit():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(30_000, 9)), rng.normal(size=(9, 9)), [30] * 1000
    one, many = Chain(*scores, n_jobs=1), Chain(*scores, n_jobs=5)
    for ours, theirs in zip(one.expectations(), many.expectations(), strict=True):
        assert_array_equal(ours, theirs)
    assert_array_equal(one.sample(2, random_state=0), many.sample(2, random_state=0))


def test_a_million_tokens_have_marginals_that_sum_to_one():
    rng = np.random.default_rng(0)
    chain = Chain(20 * rng.normal(size=(10**6, 3)), rng.normal(size=(3, 3)))
    assert_allclose(chain.marginals().sum(axis=1), 1, atol=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1.0, 2.0], [[0.0]]), r"\(tokens, states\)"),
        ((np.zeros((2, 2)), np.zeros((3, 3))), r"\(2, 2\) or \(2, 2, 2\)"),
        (([[0.0, np.nan]], np.zeros((2, 2))), r"unary\[0, 1\] is nan"),
        (([[0.0]], [[np.inf]]), r"edges\[0, 0\] is inf"),
        ((np.zeros((2, 1)), [[0.0]], [3]), "add up to 3"),
        ((np.zeros((2, 1)), [[0.0]], [3, -1]), "negative"),
    ],
)
def test_bad_scores_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Chain(*arguments)
