"""The best that can be done on generated data: labelling it by the generator's own posterior."""

from typing import Any, Self

from structseq.datasets import toy2_posterior

POSTERIORS = {"toy2": (toy2_posterior, "ABO")}  # with the labels of their columns


class Ceiling:
    """Gives each token its likeliest label under the generator of the data set `problem`."""

    def __init__(self, problem: str = "toy2") -> None:
        self.problem = problem

    def fit(self, X: Any, y: Any) -> Self:
        return self

    def predict(self, X: Any) -> list[list[str]]:
        posterior, labels = POSTERIORS[self.problem]
        return [[labels[best] for best in each.argmax(axis=1)] for each in posterior(X)]
