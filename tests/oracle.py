"""Answers by enumeration, which share no code with the library."""

import itertools
import math

import numpy as np


def path_scores(unary, edges):
    """The score of every path through one sequence."""
    length, n_states = unary.shape
    edges = np.broadcast_to(edges, (length, n_states, n_states))
    return {
        path: sum(unary[t, state] for t, state in enumerate(path))
        + sum(edges[t, path[t - 1], path[t]] for t in range(1, length))
        for path in itertools.product(range(n_states), repeat=length)
    }


def log_sum(scores):
    scores = list(scores)
    top = max(scores)
    return top if top == -math.inf else top + math.log(sum(math.exp(s - top) for s in scores))


def probabilities(scores):
    log_z = log_sum(scores.values())
    return {path: math.exp(score - log_z) for path, score in scores.items()}


def marginals(probability, n_states):
    """Token and pair marginals of a distribution over paths."""
    length = len(next(iter(probability)))
    tokens, pairs = np.zeros((length, n_states)), np.zeros((length, n_states, n_states))
    for path, p in probability.items():
        for t, state in enumerate(path):
            tokens[t, state] += p
            if t:
                pairs[t, path[t - 1], state] += p
    return tokens, pairs


def numerical_gradient(function, point, step=1e-5):
    steps = step * np.eye(len(point))
    return np.array([function(point + h) - function(point - h) for h in steps]) / (2 * step)
