"""Do label features gain more on Cora if they learn from their base's out-of-fold scores?

structseq run benchmarks/out_of_fold.yaml --code benchmarks/out_of_fold.py

A base nearly memorises its training references, which leaves the features no mistakes to mend.
Here one CRF holds a model for each fold, beside that of all the data: a fold's attributes are
marked with its number, and learn from the other folds. Only the transitions and biases are shared.
"""

from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator

from structseq import CRF, RBMCRF


def marked(sequence, fold):
    return [[f"{name}#{fold}" for name in token] for token in sequence]


class OutOfFold(BaseEstimator):
    """Without `groups`, it is the base alone."""

    def __init__(self, features=None, groups=None, c2=3, base_c2=0.3, n_folds=5, random_state=0):
        self.features, self.groups, self.c2, self.base_c2 = features, groups, c2, base_c2
        self.n_folds, self.random_state = n_folds, random_state

    def fit(self, X, y):
        self.extractor_ = clone(self.features).fit(X)
        X, folds = self.extractor_.transform(X), [n % self.n_folds for n in range(len(X))]
        copies = [(n, fold) for fold in range(self.n_folds) for n in range(len(X))]
        copies = [(n, fold) for n, fold in copies if folds[n] != fold]
        self.model_ = CRF(c2=self.base_c2, edge_features=self.extractor_.edge_patterns())
        self.model_.fit(
            [*X, *(marked(X[n], fold) for n, fold in copies)], [*y, *(y[n] for n, _ in copies)]
        )
        if self.groups:
            base = FrozenEstimator(self.model_)
            self.model_ = RBMCRF(self.groups, base=base, c2=self.c2, random_state=self.random_state)
            self.model_.fit(list(map(marked, X, folds)), y)
        return self

    def predict(self, X):
        return self.model_.predict(self.extractor_.transform(X))
