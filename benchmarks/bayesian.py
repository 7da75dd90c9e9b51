"""`BayesianTagger` on references: its log loss on new styles, and its choice of what to label.

python benchmarks/bayesian.py [styles] [labelling]
"""

import sys
import time

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.model_selection import KFold

from structseq import CRF, BayesianTagger, formats
from structseq.datasets import load_cora
from structseq.datasets.cache import fetch
from structseq.features import ReferenceFeatures

PENALTIES = 0.1, 0.3, 1, 3, 10
FIRST, MORE = 30, 30  # references that are labelled at the start, and then chosen


def new_crf(c2=1.0):
    return CRF(features=ReferenceFeatures(), c2=c2, tol=1e-4)


def log_loss(classes, marginals, y):
    """The mean of -log p(y_t | x), over the tokens whose label the model has."""
    labels = [label for labels in y for label in labels]
    pairs = zip(np.concatenate(marginals), labels, strict=True)
    return -np.mean([np.log(row[classes.index(label)]) for row, label in pairs if label in classes])


def loss_of(tagger, X, y):
    return log_loss(tagger.classes_, tagger.predict_marginals(X), y)


def tempered_loss(tagger, temperature, X, y):
    fitted = tagger._fitted_model()
    posterior = fitted.model.with_temperature(temperature).posterior(fitted.vectorizer.encode(X))
    return log_loss(tagger.classes_, [posterior.marginals()], y)


def at(numbers, *columns):
    return [[column[number] for number in numbers] for column in columns]


def styles():
    """Both rivals are chosen by log loss, in three-fold cross-validation on Cora."""
    X, y = formats.read_references(fetch("cora/tagged_references.txt"))
    parts = KFold(3, shuffle=True, random_state=0).split(X)
    folds = [(at(kept, X, y), at(held, X, y)) for kept, held in parts]
    fits = {c2: [(new_crf(c2).fit(*kept), held) for kept, held in folds] for c2 in PENALTIES}
    c2 = min(PENALTIES, key=lambda c2: sum(loss_of(crf, *held) for crf, held in fits[c2]))
    temperature = minimize_scalar(
        lambda t: sum(tempered_loss(crf, t, *held) for crf, held in fits[1]),
        bounds=(0.5, 3),
        options={"xatol": 0.02},
    ).x
    single, tuned, start = new_crf().fit(X, y), new_crf(c2).fit(X, y), time.process_time()
    bayesian = BayesianTagger(new_crf()).fit(X, y)
    print(f"Spread {bayesian.spread_}, temperature {bayesian.temperature_:.2f}")
    print(f"{time.process_time() - start:.0f} CPU seconds")
    for name in "iconip", "en-humanities":
        test = formats.read_references(fetch(f"parscit/{name}.tagged.txt"), skip_bad=True)
        print(
            f"{name}: single {loss_of(single, *test):.4f}, c2={c2} {loss_of(tuned, *test):.4f}, "
            f"temperature {temperature:.2f} {tempered_loss(single, temperature, *test):.4f}, "
            f"Bayesian {loss_of(bayesian, *test):.4f}"
        )


def labelling(split):
    """Accuracy after more labels: by rank, or as many references or tokens at random."""
    X, y, *test = load_cora(split)
    first, lengths = np.arange(FIRST), np.array([len(tokens) for tokens in X])
    ranker = BayesianTagger(new_crf()).fit(*at(first, X, y))
    ranked = FIRST + np.array(ranker.rank_for_labelling(X[FIRST:])[:MORE])

    def accuracy(more):
        return 100 * new_crf().fit(*at([*first, *more], X, y)).score(*test)

    rng = np.random.default_rng(split)
    orders = [rng.permutation(np.arange(FIRST, len(X))) for _ in range(3)]
    as_long = [order[np.cumsum(lengths[order]) <= lengths[ranked].sum()] for order in orders]
    return (
        accuracy([]),
        accuracy(ranked),
        np.mean([accuracy(order[:MORE]) for order in orders]),
        np.mean(list(map(accuracy, as_long))),
    )


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["styles", "labelling"]
    if "styles" in wanted:
        styles()
    if "labelling" in wanted:
        found = np.array([labelling(split) for split in range(5)])
        names = "before", "ranked", "random, as many references", "random, as many tokens"
        for name, column in zip(names, found.T, strict=True):
            print(f"{name}: {column.mean():.2f}, by split {column.round(1)}")
