"""Shibata and Heinz's LSTMs."""

from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from structseq._util.checks import check_choice, check_integer, check_memory, check_number
from structseq._util.files import PathLike
from structseq._util.seeds import Seed
from structseq.data.corpus import Corpus, Parts
from structseq.data.symbols import Symbol
from structseq.encoding.piecewise import MAX_K, check_piecewise_size
from structseq.neural.lstm.design import ARCHITECTURES, EMBEDDING, Dropout, NetworkDesign
from structseq.neural.lstm.recipes import DefaultRecipe, PaperRecipe, Recipe
from structseq.predictors.events import ResumablePredictor
from structseq.predictors.models.base import Learnt
from structseq.predictors.models.network import NetworkModel

_RECIPES: dict[str, type[Recipe]] = {"default": DefaultRecipe, "paper": PaperRecipe}
_BYTES_A_WEIGHT = 32  # itself, its gradient, the optimiser's moments, and copies of them


class LSTMPredictor(ResumablePredictor):
    """A two-layer LSTM, helped by SP-k vectors, by bigrams or by both. Needs the `lstm` extra.

    Events' attributes, if there are any, have one more branch.

    Args:
        architecture: "simple", "sp2", "bigram" or "combined".
        recipe: "default" chooses the size, the regularisation and when to stop from the training
            data. "paper" is that of Shibata and Heinz (2016), and takes far longer.
        size: The width of the LSTMs. "auto" leaves it to the recipe; the paper's is 400.
        k: The SP-k vector of "sp2" and "combined" marks the subsequences of length k - 1.
        epochs: The most passes over the data. "auto" leaves it to the recipe.
        max_learning_rate: Lowers any rate of the recipe that is above it.
        alphabet: Symbols to know besides those of the training data.
        random_state: Seeds the held-out part, the first weights, the batches and dropout.

    Attributes:
        symbols_: The known symbols, then UNKNOWN and END.
        network_: The Keras model, from a dict of inputs to probabilities at every position.
        size_: The width of the LSTMs.
        dropout_: The rates after the embedding, between the LSTMs and in the last two layers.
        history_: For each epoch, the learning `rate`, and the training loss (`objective`) and
            held-out loss (`validation`) in nats a symbol.
    """

    def __init__(
        self,
        architecture: str = "sp2",
        *,
        recipe: str = "default",
        size: int | str = "auto",
        k: int = 2,
        epochs: int | str = "auto",
        max_learning_rate: float | None = None,
        alphabet: Iterable[Symbol] | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.architecture = architecture
        self.recipe = recipe
        self.size = size
        self.k = k
        self.epochs = epochs
        self.max_learning_rate = max_learning_rate
        self.alphabet = alphabet
        self.random_state = random_state

    @property
    def network_(self) -> Any:
        """The Keras model."""
        return self._model(NetworkModel).inference.network.model

    @property
    def dropout_(self) -> Dropout:
        """The rates of dropout."""
        return self._model(NetworkModel).dropout

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("architecture", self.architecture, ARCHITECTURES)
        check_choice("recipe", self.recipe, _RECIPES)
        check_integer("k", self.k, low=2, high=MAX_K)
        self._chosen("size", low=2)
        self._chosen("epochs")
        if self.max_learning_rate is not None:
            check_number("max_learning_rate", self.max_learning_rate, low=1e-9)
        import_module("structseq.neural.lstm.backend")

    def _split(self, corpus: Corpus, seed: int) -> Parts:
        if self.recipe == "paper":  # it has nothing to choose
            return Parts(corpus, train=corpus, held_out=corpus.take(np.arange(0)))
        return super()._split(corpus, seed)

    def _check_size(self, parts: Parts) -> None:
        self._choose_recipe(parts)

    def _learn(self, parts: Parts, seed: int, checkpoint: PathLike | None) -> Learnt:
        from structseq.neural.lstm.training import Training

        recipe = self._choose_recipe(parts)
        training = Training(recipe, parts, seed)
        training.run(checkpoint)
        facts = {"size_": recipe.design.size, "history_": training.history}
        return Learnt(NetworkModel(training.inference, recipe.dropout), training.held_out, facts)

    def _choose_recipe(self, parts: Parts) -> Recipe:
        """The recipe for this data, or an error if its network cannot fit in memory."""
        n_codes = parts.whole.n_codes
        design = NetworkDesign(
            architecture=self.architecture,
            size=self._chosen("size", low=2) or 0,  # the recipe fills in the size and the bigrams
            n_codes=n_codes,
            k=int(self.k),
            bigrams=np.arange(0),
            scales=parts.whole.scales,
        )
        if design.has_piecewise:
            check_piecewise_size(n_codes - 2, self.k, EMBEDDING * _BYTES_A_WEIGHT)
        recipe = _RECIPES[self.recipe].choose(design, parts.train, self._chosen("epochs"))
        if self.max_learning_rate is not None:
            recipe = replace(recipe, rate=min(recipe.rate, self.max_learning_rate))
        design = recipe.design
        n_weights = design.multiplications + design.embedding * (n_codes + len(design.bigrams))
        check_memory(
            _BYTES_A_WEIGHT * n_weights + 4 * design.floats * recipe.largest_batch(parts.train),
            f"a network of size {design.size:,} over {n_codes:,} symbols, with its batches,",
            "Use a smaller size, k or alphabet.",
        )
        return recipe
