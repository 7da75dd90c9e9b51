"""Features from a pretrained transformer, whose weights stay as they are."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from structseq._util.checks import check_choice, check_integer, check_number
from structseq._util.errors import InputError, InputTypeError
from structseq._util.files import PathLike
from structseq.data.containers import iterate
from structseq.estimator import Estimator
from structseq.neural.transformer.embedding import (
    PRECISIONS,
    USUAL_SCALE,
    FrozenEmbedding,
    words_in,
)
from structseq.neural.transformer.sources import as_parameters, check_source, locate

_SAMPLED_TOKENS = 50_000  # enough for each column's mean and deviation
_LEAST_DEVIATION = 1e-4  # a column that varies less holds only rounding errors


@dataclass(eq=False, repr=False)
class Pretrained(Estimator):
    """A vector for each token, in its context, from a frozen encoder such as RoBERTa.

    The vector is the mean over the token's subwords, with each column standardised. Of a token
    with several columns, only the first is read. It needs the extra `transformers`.

    Args:
        name: The encoder's name on the Hugging Face hub, or its folder.
        revision: A branch, tag or commit on the hub. None is the latest.
        layers: The layers whose outputs stand side by side; 0 is the input, and -1 the last.
            "auto" takes those a half and five sixths of the way up.
        scale: The typical length of a vector. The longer it is, the less a tagger's penalty
            holds back its weights. "auto" is 3, unless the tagger is given validation data. That
            then chooses the scale, the tagger's `c2` and a bias for `O`, as its `tuning_` shows.
        precision: "float32", "bfloat16" or "int8". The last always runs on the CPU.
        device: A PyTorch device, such as "cpu". None takes a GPU if there is one.
        cache: A folder that keeps vectors for other processes and later runs.

    Attributes:
        layers_: The layers in use.
        scale_: The scale in use.
        fingerprint_: A digest of the encoder's weights and tokenizer.
    """

    name: PathLike
    _: KW_ONLY
    revision: str | None = None
    layers: Sequence[int] | str = "auto"
    scale: float | str = "auto"
    precision: str = "float32"
    device: str | None = None
    cache: PathLike | None = None

    def fit(self, X: Iterable[Sequence[Any]], y: Any = None) -> Self:
        """Load the encoder, and measure its vectors on X. `y` is ignored."""
        self._check_parameters()
        words, n_columns = words_in(iterate(X), None)
        if n_columns is None:
            raise InputError("X has no tokens. Is it a generator that was already used?")
        from structseq.neural.transformer.frozen import open_frozen

        source = locate(self.name, self.revision)
        layers = None if isinstance(self.layers, str) else tuple(map(int, self.layers))
        cache = None if self.cache is None else os.fspath(self.cache)
        frozen = open_frozen(source, layers, self.precision, self.device)
        stride = math.ceil(sum(map(len, words)) / _SAMPLED_TOKENS)
        mean, deviation = _moments(frozen.read(list(filter(None, words))[::stride], cache))

        scale = USUAL_SCALE if self._leaves_scale_open else float(self.scale)
        deviation[deviation < _LEAST_DEVIATION] = np.inf
        self.embedding_ = FrozenEmbedding(
            name=source.name,
            revision=source.commit,
            by_offsets=True,
            fingerprint=frozen.fingerprint,
            layers=frozen.layers,
            precision=self.precision,
            n_columns=n_columns,
            mean=mean.astype(np.float32),
            gain=(scale / math.sqrt(frozen.width) / deviation).astype(np.float32),
            device=self.device,
            cache=cache,
        )
        self.layers_, self.scale_, self.fingerprint_ = frozen.layers, scale, frozen.fingerprint
        return self

    def transform(self, X: Iterable[Sequence[Any]]) -> list[np.ndarray]:
        """A `(length, width)` array for each sequence."""
        return self._extraction().extract(iterate(X))

    def fit_transform(self, X: Iterable[Sequence[Any]], y: Any = None) -> list[np.ndarray]:
        """`fit`, then `transform`."""
        X = list(iterate(X))
        return self.fit(X).transform(X)

    def edge_patterns(self) -> list[str]:
        """None: unless its `edge_features` says so, a `CRF` keeps the vectors off its edges."""
        return []

    @property
    def _leaves_scale_open(self) -> bool:
        return isinstance(self.scale, str) and self.scale == "auto"

    def _extraction(self) -> FrozenEmbedding:
        self._require("embedding_")
        return self.embedding_

    def _to_fields(self) -> dict[str, Any]:
        fields = super()._to_fields()
        return fields | {"parameters": as_parameters(fields["parameters"])}

    def _check_parameters(self) -> None:
        check_source(self.name, self.revision)
        if isinstance(self.layers, list | tuple | range) and self.layers:
            for layer in self.layers:
                check_integer("each of the layers", layer, low=-1000, high=1000)
        elif not (isinstance(self.layers, str) and self.layers == "auto"):
            raise InputError(
                f"layers must be 'auto' or a list such as [6, 10], not {self.layers!r}"
            )
        if not self._leaves_scale_open:
            check_number("scale", self.scale, low=1e-6, high=1e6)
        check_choice("precision", self.precision, PRECISIONS)
        if not isinstance(self.cache, str | os.PathLike | None):
            raise InputTypeError(f"cache must be a folder or None, not {self.cache!r}")


def _moments(arrays: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, over all the rows of all the arrays."""
    n_rows = sum(map(len, arrays))
    mean = np.sum([array.sum(axis=0, dtype=np.float64) for array in arrays], axis=0) / n_rows
    squares = sum(np.square(array - mean).sum(axis=0) for array in arrays)
    return mean, np.sqrt(squares / n_rows)
