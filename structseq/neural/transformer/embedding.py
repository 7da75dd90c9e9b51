"""The extractions that give each token a vector. PyTorch is imported when the first is needed."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from structseq._util.checks import check_choice, check_integer
from structseq._util.errors import InputError
from structseq.encoding.extraction import as_columns
from structseq.encoding.vectorizer import Sequences
from structseq.neural.transformer.sources import PackedNetwork, locate, name_for_file
from structseq.neural.transformer.spacing import words_of
from structseq.storage import Stored

if TYPE_CHECKING:
    from structseq.neural.transformer.frozen import FrozenEncoder

PRECISIONS = "float32", "bfloat16", "int8"
USUAL_SCALE = 3.0


def words_in(X: Sequences, n_columns: int | None) -> tuple[list[list[str]], int | None]:
    """The words of each sequence, and how many columns all the tokens have."""
    words = []
    for columns in as_columns(X, n_columns):
        words.append(words_of(columns))
        n_columns = len(columns) or n_columns
    return words, n_columns


@dataclass(frozen=True, eq=False, kw_only=True)
class FrozenEmbedding(Stored):
    """A token's vector is `(v - mean) * gain`, for the v of an encoder that is kept elsewhere.

    `device` and `cache` belong to the machine at hand, so a file does not hold them. Nor does it
    hold a folder's path. `revision` is a commit on the hub, and `by_offsets` is as in
    `SubwordTokenizer`.
    """

    name: str
    fingerprint: str
    layers: tuple[int, ...]
    precision: str
    n_columns: int
    mean: np.ndarray
    gain: np.ndarray
    revision: str | None = None
    by_offsets: bool = False
    device: str | None = None
    cache: str | None = None

    def extract(self, X: Sequences) -> list[np.ndarray]:
        words, _ = words_in(X, self.n_columns)
        return [(each - self.mean) * self.gain for each in self._frozen.read(words, self.cache)]

    @cached_property
    def _frozen(self) -> "FrozenEncoder":
        from structseq.neural.transformer.frozen import open_frozen

        try:
            source = locate(self.name, self.revision)
            frozen = open_frozen(source, self.layers, self.precision, self.device, self.by_offsets)
        except ValueError as error:
            raise InputError(
                f"{error}\nThis model needs that encoder. A copy of its folder will do, inside the "
                "folder that STRUCTSEQ_ENCODERS names."
            ) from error
        if frozen.fingerprint != self.fingerprint:
            raise InputError(
                f"the encoder {self.name!r} differs from the one that this model was trained on: "
                f"the fingerprint of its weights and tokenizer is {frozen.fingerprint[:12]}, and "
                f"was {self.fingerprint[:12]}. Restore the encoder, or train the model again."
            )
        return frozen

    def _to_fields(self) -> dict[str, Any]:
        fields = super()._to_fields()
        del fields["device"], fields["cache"]
        return fields | {"name": name_for_file(self.name)}

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle keeps the path, for workers that share the folder."""
        return self._from_fields, (super()._to_fields() | {"device": None, "cache": None},)

    def _check(self) -> None:
        check_choice("precision", self.precision, PRECISIONS)
        check_integer("n_columns", self.n_columns)
        for layer in self.layers:
            check_integer("a layer", layer, low=0)
        if not (isinstance(self.name, str) and isinstance(self.fingerprint, str)):
            raise InputError("it does not name its encoder")
        if self.mean.ndim != 1 or self.mean.shape != self.gain.shape or self.cache is not None:
            raise InputError("its embedding is not valid")


@dataclass(frozen=True, eq=False, kw_only=True)
class TunedEmbedding(Stored):
    """A token's vector is the last layer of an encoder that the model holds."""

    encoder: PackedNetwork
    precision: str
    n_columns: int | None
    device: str | None = None  # not held in a file

    def extract(self, X: Sequences) -> list[np.ndarray]:
        words, _ = words_in(X, self.n_columns)
        return self._frozen.read(words)

    @cached_property
    def _frozen(self) -> "FrozenEncoder":
        from structseq.neural.transformer.frozen import unpack_frozen

        return unpack_frozen(self.encoder, self.precision, self.device)

    def _to_fields(self) -> dict[str, Any]:
        fields = super()._to_fields()
        del fields["device"]
        return fields

    def _check(self) -> None:
        check_choice("precision", self.precision, PRECISIONS)
