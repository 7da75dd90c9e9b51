"""Shibata and Heinz's networks, as Keras functional models built from shared branches.

There are no masks. Batches are padded on the right, which no earlier output can see.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from structseq.neural.lstm.backend import check_process, keras
from structseq.neural.lstm.design import Dropout, NetworkDesign
from structseq.neural.lstm.fused import FusedLSTM

Tensor = Any
layers, ops = keras.layers, keras.ops

_SIDE_DROPOUT = 0.5  # the share of training sequences that go without a damped branch
_DAMPED_DEVIATION = 0.1  # of a damped embedding's first values


class Network:
    """One set of weights, wired in three ways.

    `model` maps whole sequences to probabilities, and `scores` to logits. `window` reads part of
    a sequence: it takes and returns the LSTMs' states, and stops before the output layer.

    Weights start as Keras starts them, and dropout keeps one mask for a whole sequence. In a
    network `like_chainer`, kernels start with a variance of 1 / inputs, the forget gates' biases
    start at 0, and each step has a mask of its own.
    """

    def __init__(
        self, design: NetworkDesign, dropout: Dropout, seed: int = 0, like_chainer: bool = False
    ) -> None:
        check_process()
        self.design = design
        shared = _Layers(design, dropout, seed, like_chainer)
        whole = _Graph(shared, carry_states=False)
        self.output = shared.dense("output", design.n_codes, None)
        logits = self.output(whole.hidden)
        probabilities = layers.Activation("softmax", name="softmax", dtype="float32")(logits)
        self.model = keras.Model(whole.inputs, probabilities, name=design.architecture)
        self.scores = keras.Model(whole.inputs, logits)
        part = _Graph(shared, carry_states=True)
        self.window = keras.Model(part.inputs, {"hidden": part.hidden, **part.states})
        self.state_names = list(part.states)

    def inner_matrices(self) -> list[Any]:
        """The kernels that neither read symbols nor score them."""
        return [
            weight
            for layer in self.model.layers
            if layer is not self.output and not layer.name.endswith("_embedding")
            for weight in layer.weights
            if weight.ndim == 2
        ]


class _Layers:
    """Layers by name. Asking twice gives the same layer, and so the same weights."""

    def __init__(
        self, design: NetworkDesign, dropout: Dropout, seed: int, like_chainer: bool
    ) -> None:
        self.design, self.rates, self._like_chainer = design, dropout, like_chainer
        self._rng = np.random.default_rng(seed)
        self._made: dict[str, keras.Layer] = {}

    def embedding(self, name: str, n_rows: int, deviation: float) -> keras.Layer:
        normal = keras.initializers.RandomNormal(stddev=deviation, seed=self._seed())
        shape = n_rows, self.design.embedding
        return self._once(name, layers.Embedding, *shape, embeddings_initializer=normal)

    def lstm(self, name: str) -> keras.Layer:
        return self._once(
            name,
            FusedLSTM,
            self.design.size,
            return_sequences=True,
            return_state=True,
            unit_forget_bias=not self._like_chainer,
            kernel_initializer=self._start(keras.initializers.GlorotUniform),
            recurrent_initializer=self._start(keras.initializers.Orthogonal),
            seed=self._seed(),
        )

    def dense(
        self, name: str, size: int, activation: str | None = "relu", kind: type = layers.Dense
    ) -> keras.Layer:
        start = self._start(keras.initializers.GlorotUniform)
        return self._once(name, kind, size, activation, kernel_initializer=start)

    def dropout(self, name: str, rate: float, whole: bool = False) -> Callable[[Tensor], Tensor]:
        """Drops single units or, if `whole`, all of them together."""
        if not rate:
            return lambda x: x
        # The shape of the mask: None draws afresh along an axis, and 1 shares a draw.
        rows, times, units = None, (None if self._like_chainer else 1), (1 if whole else None)
        mask = rows, times, units
        return self._once(f"{name}_dropout", layers.Dropout, rate, mask, seed=self._seed())

    def _once(self, name: str, kind: type, *args: Any, **options: Any) -> keras.Layer:
        if name not in self._made:
            self._made[name] = kind(*args, name=name, **options)
        return self._made[name]

    def _start(self, usual: type) -> keras.Initializer:
        kind = keras.initializers.LecunNormal if self._like_chainer else usual
        return kind(seed=self._seed())

    def _seed(self) -> int:
        return int(self._rng.integers(1, 2**31))


class _Graph:
    """A network from its inputs to the last hidden layer."""

    def __init__(self, shared: _Layers, carry_states: bool) -> None:
        self.shared, self.design, self.rates = shared, shared.design, shared.rates
        self.carry_states = carry_states
        self.inputs: dict[str, Tensor] = {}
        self.states: dict[str, Tensor] = {}
        events = self._embed("symbols", self.design.n_codes)
        if self.design.scales:
            # The LSTMs read the attributes too, and so can remember those of earlier events.
            attributes = self._embed_attributes()
            events = layers.Add()([events, attributes])
        unigrams = self._recur("lstm_1", events)
        match self.design.architecture:
            case "simple":
                branches = [self._second_lstm(unigrams)]
            case "sp2":
                branches = [self._second_lstm(unigrams), self._piecewise()]
            case "bigram":
                branches = [self._second_lstm(_join([unigrams, *self._bigrams()]))]
            case "combined":
                branches = [
                    self._second_lstm(unigrams),
                    self._damp("piecewise", self._piecewise()),
                    self._damp("bigram_states", _join(self._bigrams())),
                ]
        if self.design.scales:
            branches.append(shared.dense("attributes_dense", self.design.size)(attributes))
        joined = shared.dropout("joined", self.rates.joined)(_join(branches))
        hidden = shared.dense("hidden", self.design.size // 2)(joined)
        self.hidden = shared.dropout("hidden", self.rates.hidden)(hidden)

    def _second_lstm(self, x: Tensor) -> Tensor:
        return self._recur("lstm_2", self.shared.dropout("between", self.rates.between)(x))

    def _damp(self, name: str, branch: Tensor) -> Tensor:
        """A side branch is a short cut that soon overfits, so the network must not lean on it."""
        if not self.design.is_damped:
            return branch
        kept = self.shared.dropout(name, _SIDE_DROPOUT, whole=True)(branch)
        return layers.Rescaling(self.design.side_scale)(kept)

    def _piecewise(self) -> Tensor:
        vectors = self._input("piecewise", (None, self.design.piecewise_width), "uint8")
        activation = None if self.design.linear_piecewise else "relu"
        width = self.design.embedding
        embed = self.shared.dense("piecewise_embedding", width, activation, PiecewiseDense)
        return self.shared.dense("piecewise_dense", self.design.size)(embed(vectors))

    def _embed_attributes(self) -> Tensor:
        vectors = self._input("attributes", (None, self.design.attribute_width))
        embedded = self.shared.dense("attributes_embedding", self.design.embedding, None)(vectors)
        return self.shared.dropout("attributes", self.rates.embedding)(embedded)

    def _bigrams(self) -> list[Tensor]:
        """The states at t and at t - 1 of one LSTM, run over the even bigrams and over the odd."""
        deviation = _DAMPED_DEVIATION if self.design.is_damped else 1.0
        embedded = self._embed("bigrams", len(self.design.bigrams) + 1, deviation)
        even = self._recur("bigram_lstm", embedded[:, ::2], "even")
        odd = self._recur("bigram_lstm", layers.ZeroPadding1D((0, 1))(embedded)[:, 1::2], "odd")
        # The state one step before the window is the last at an odd position.
        before = self.inputs["odd_h"] if self.carry_states else ops.zeros_like(odd[:, 0])
        return Interleave()([even, odd, before, embedded])

    def _embed(self, name: str, n_rows: int, deviation: float = 1.0) -> Tensor:
        codes = self._input(name, (None,), "int32")
        embedded = self.shared.embedding(f"{name}_embedding", n_rows, deviation)(codes)
        return self.shared.dropout(name, self.rates.embedding)(embedded)

    def _recur(self, layer: str, x: Tensor, run: str | None = None) -> Tensor:
        names = [f"{run or layer}_{part}" for part in "hc"]
        initial = None
        if self.carry_states:
            initial = [self._input(name, (self.design.size,)) for name in names]
        outputs, *final = self.shared.lstm(layer)(x, initial_state=initial)
        self.states.update(zip(names, final, strict=True))
        return outputs

    def _input(self, name: str, shape: tuple[int | None, ...], dtype: str = "float32") -> Tensor:
        self.inputs[name] = keras.Input(shape, dtype=dtype, name=name)
        return self.inputs[name]


@keras.saving.register_keras_serializable("structseq")
class PiecewiseDense(keras.layers.Dense):
    """A dense layer for SP-k vectors, which skips the columns that are 0 in the whole batch.

    With a large alphabet that is most of them. A mark never goes, so the last vectors hold all.
    """

    def call(self, vectors: Tensor) -> Tensor:
        kernel = self.kernel
        if keras.backend.backend() != "jax":  # which must know every shape beforehand
            columns = ops.nonzero(ops.max(vectors[:, -1], axis=0))[0]
            vectors, kernel = ops.take(vectors, columns, axis=2), ops.take(kernel, columns, axis=0)
        return self.activation(
            ops.matmul(ops.cast(vectors, self.compute_dtype), kernel) + self.bias
        )


@keras.saving.register_keras_serializable("structseq")
class Interleave(keras.Layer):
    """Puts the states at even and odd positions back in order, as they are and one step late."""

    def call(self, inputs: list[Tensor]) -> list[Tensor]:
        even, odd, before, like = inputs
        n_rows, length = ops.shape(like)[:2]
        states = ops.reshape(ops.concatenate([even, odd], axis=2), (n_rows, -1, even.shape[2]))
        late = ops.concatenate([before[:, None], states], axis=1)
        return [states[:, :length], late[:, :length]]

    def compute_output_shape(self, shapes: list[tuple]) -> list[tuple]:
        even, _, _, like = shapes
        shape = like[0], like[1], even[2]
        return [shape, shape]


def _join(branches: list[Tensor]) -> Tensor:
    return layers.Concatenate()(branches) if len(branches) > 1 else branches[0]
