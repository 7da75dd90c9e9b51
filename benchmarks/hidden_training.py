"""Four ways to train a hidden chain: how often, and how soon, each finds the best optimum.

python benchmarks/hidden_training.py [--starts N]

The best optimum is the lowest loss of any run on a problem, and a run finds it by ending within 5 %
of it. "direct", "EM" and "annealing" begin from the same weights.
"""

import argparse
import time
from dataclasses import replace

import numpy as np

from structseq import HRF, IOHMM
from structseq.datasets import make_toy1, make_toy2, make_toy3
from structseq.model.chain.spaces import BIAS, EDGES, EMISSIONS, TOKENS, HiddenStates
from structseq.model.chain.ties import Tie
from structseq.training.chain.race import direct, em
from structseq.training.chain.starts import Starts
from structseq.training.objective import Loss, Objective
from structseq.training.optimize import Stopping, minimize

PROBLEMS = [
    (make_toy1, HRF(3)),
    (make_toy1, IOHMM(3)),
    (make_toy2, HRF(6)),
    (make_toy2, IOHMM(6)),
    (make_toy3, HRF(4)),
]
N_SEQUENCES = 40
LOSS = Loss(c2=0.1)
STOPPING = Stopping(max_iter=300, tol=1e-4)
NEAR = 1.05


def by_descent(objective, x):
    return direct(objective, x, STOPPING, "lbfgs").loss


def by_em(objective, x):
    return em(objective, x, STOPPING._replace(max_iter=50), "lbfgs").loss  # each of ten steps


def by_annealing(objective, x):
    """EM whose E step sees the weights times a factor that rises to 1; then descent."""
    expected = objective.fork(1)
    for factor in np.linspace(0.3, 1, 8):
        expected.freeze(factor * x)
        x = minimize(expected, x, None, Stopping(10)).x
    return by_descent(objective, x)


def by_splitting(model, n_states, data, rng):
    """From one state, descend for a while, split the busiest state in two, and so on."""
    objective = Objective(model, data, LOSS, 1)
    x = objective.start()
    while model.space.n_states < n_states:
        model = objective.model_at(direct(objective, x, Stopping(30), "lbfgs").x)
        states = model.posterior(data.rows, data.targets).over_hidden_states()
        model = split(model, states.marginals(model.space.n_states).sum(axis=0).argmax())
        objective = Objective(model, data, LOSS, 1)
        x = objective.start() + rng.normal(0, 0.3, len(objective)) / objective.scales
    return by_descent(objective, x)


def split(model, state):
    """A model with one more state, which takes half of this one's probability."""
    n, k = model.space.n_states, model.space.n_labels
    parent = np.append(np.arange(n), state)
    sources = {
        TOKENS: parent,
        EDGES: np.add.outer(n * parent, parent).ravel(),
        EMISSIONS: np.add.outer(n * np.arange(k), parent).ravel(),
    }
    terms = {
        name: Tie([sources[name]], term.n_columns).apply(term).term
        for name, term in model.terms.items()
    }
    tokens = terms[TOKENS]
    halved = (tokens.rows == BIAS) & (parent[tokens.columns] == state)
    terms[TOKENS] = tokens.with_values(tokens.values - np.log(2) * halved)
    return replace(model, space=HiddenStates(k, (n + 1,)), terms=terms)


def runs(make, tagger, n_starts):
    """Each run's method, final loss and CPU seconds."""
    features, data = tagger._read(*make(N_SEQUENCES, 0), None)
    model, single = tagger._new_model(data, features), tagger._new_model(data, features, (1,))
    objective, rng = Objective(model, data, LOSS, 1), np.random.default_rng(0)
    settled = direct(objective, objective.start(), Stopping(30), "lbfgs").x * objective.gains
    starts = Starts(model, data.survey, rng)
    for number in range(n_starts):
        x = starts.draw(0, number, settled) / objective.gains
        for name, method, arguments in [
            ("direct", by_descent, (objective, x)),
            ("EM", by_em, (objective, x)),
            ("annealing", by_annealing, (objective, x)),
            ("splitting", by_splitting, (single, tagger.n_states, data, rng)),
        ]:
            start = time.process_time()
            yield name, method(*arguments), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--starts", type=int, default=12)
    n_starts = parser.parse_args().starts
    for make, tagger in PROBLEMS:
        names, losses, seconds = map(np.array, zip(*runs(make, tagger, n_starts), strict=True))
        print(f"{make.__name__[5:]}, {tagger}: the best loss is {losses.min():.1f}")
        for name in dict.fromkeys(names):
            own = names == name
            n_found = (losses[own] <= NEAR * losses.min()).sum()
            print(
                f"  {name:10} found {n_found} of {n_starts}, least {losses[own].min():.1f}, "
                f"median {np.median(losses[own]):.1f}, {seconds[own].mean():.2f} s a run",
                flush=True,
            )


if __name__ == "__main__":
    main()
