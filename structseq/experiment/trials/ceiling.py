"""The best that can be done on generated data: labelling it by the generator's own posterior."""

from typing import Any, Self

from structseq.datasets import toy2_posterior


class Ceiling:
    """Gives each token its likeliest label under toy 2's generator, with these arguments."""

    def __init__(self, generator: dict[str, float] | None = None) -> None:
        self.generator = generator

    def fit(self, X: Any, y: Any) -> Self:
        return self

    def predict(self, X: Any) -> list[list[str]]:
        posteriors = toy2_posterior(X, **self.generator or {})
        return [["ABO"[best] for best in each.argmax(axis=1)] for each in posteriors]
