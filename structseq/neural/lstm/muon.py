"""The default recipe's optimiser."""

from typing import Any

from structseq.neural.lstm.backend import keras

ops = keras.ops

_MOMENTUM = 0.95
_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.99  # Adam's
_ADAM_EPSILON = 1e-7
_ADAM_RMS = 0.2  # of a typical Adam step: matching it lets both rules share one learning rate
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
_NEWTON_SCHULZ_STEPS = 4
_LEAST_BOUND = 1e-14  # covers the entries whose squares are too small for float32


class Muon(keras.optimizers.Optimizer):
    """Keller Jordan's Muon for the matrices in `inner`, and Adam for all other weights.

    Muon follows the momentum with its singular values all set near 1, so the rare directions of
    a matrix are learnt as fast as the common ones. Older versions of Keras do not have it.
    """

    def __init__(self, inner: list[Any], **options: Any) -> None:
        super().__init__(learning_rate=0.0, **options)
        self._inner = {id(variable) for variable in inner}

    def build(self, variables: list[Any]) -> None:
        super().build(variables)
        self._moments = []
        for variable in variables:
            names = ["momentum"] if id(variable) in self._inner else ["mean", "square"]
            moments = {name: self.add_variable_from_reference(variable, name) for name in names}
            self._moments.append(moments)

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        gradient = ops.convert_to_tensor(gradient, sparse=False)
        moments = self._moments[self._get_variable_index(variable)]
        if "momentum" in moments:
            momentum = self._average(moments["momentum"], gradient, _MOMENTUM)
            step = _orthogonalise(_MOMENTUM * momentum + (1 - _MOMENTUM) * gradient)
            step *= _ADAM_RMS * max(variable.shape) ** 0.5
        else:
            count = ops.cast(self.iterations + 1, "float32")
            mean = self._average(moments["mean"], gradient, _MEAN_DECAY)
            square = self._average(moments["square"], gradient * gradient, _SQUARE_DECAY)
            mean_bias = 1 - ops.power(_MEAN_DECAY, count)
            square_bias = 1 - ops.power(_SQUARE_DECAY, count)
            step = mean / ((ops.sqrt(square / square_bias) + _ADAM_EPSILON) * mean_bias)
        self.assign_sub(variable, step * learning_rate)

    def _average(self, moment: Any, value: Any, beta: float) -> Any:
        average = beta * moment + (1 - beta) * value
        self.assign(moment, average)
        return average


def _orthogonalise(x: Any) -> Any:
    """About U V' for x = U S V': each step maps a singular value s to a s + b s^3 + c s^5.

    A step multiplies x by a polynomial in x x'. That matrix is the smaller, so the steps are taken
    on it alone, and x is multiplied once, by the product of their polynomials.
    """
    if x.shape[0] > x.shape[1]:
        return ops.transpose(_orthogonalise(ops.transpose(x)))
    a, b, c = _NEWTON_SCHULZ
    gram = x @ ops.transpose(x)
    bound = ops.sqrt(ops.sum(gram * gram)) + _LEAST_BOUND  # no s^2 is larger
    gram /= bound
    identity = ops.eye(x.shape[0])
    factor = product = a * identity + b * gram + c * (gram @ gram)
    for _ in range(_NEWTON_SCHULZ_STEPS - 1):
        gram = factor @ gram @ factor
        factor = a * identity + b * gram + c * (gram @ gram)
        product = factor @ product
    return (product / ops.sqrt(bound)) @ x
