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
FIRST = 30  # references that are labelled at the start
MORE_TOKENS = 750  # that are then chosen, in about 30 references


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
    """Accuracy after as many more tokens are labelled, by each way to choose the references."""
    X, y, *test = load_cora(split)
    first, pool = at(range(FIRST), X, y), X[FIRST:]
    lengths, crf = np.array(list(map(len, pool))), new_crf().fit(*first)
    orders = {
        "at random": np.random.default_rng(split).permutation(len(pool)),
        "least confident": np.argsort(crf.log_likelihood(pool, crf.predict(pool)) / lengths),
        "CRF": crf.rank_for_labelling(pool),
        "BayesianTagger": BayesianTagger(new_crf()).fit(*first).rank_for_labelling(pool),
    }
    scores = {"before": 100 * crf.score(*test)}
    for name, order in orders.items():
        more = FIRST + np.array(order)[np.cumsum(lengths[order]) <= MORE_TOKENS]
        scores[name] = 100 * new_crf().fit(*at([*range(FIRST), *more], X, y)).score(*test)
    return scores


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["styles", "labelling"]
    if "styles" in wanted:
        styles()
    if "labelling" in wanted:
        found = [labelling(split) for split in range(5)]
        for name in found[0]:
            column = np.array([scores[name] for scores in found])
            print(f"{name}: {column.mean():.2f}, by split {column.round(1)}")
