"""A padded batch on any device: the chain's recursions, in a framework's own operations.

Nothing here reads a tensor's value, so nothing waits for the device or copies from it, and all of
it can be traced and differentiated. For the same reason bad values cannot raise: they give NaN.
"""

from collections.abc import Callable
from math import inf, nan
from typing import Any, Protocol

from structseq.layers.arguments import UNKNOWN

Tensor = Any  # of PyTorch, TensorFlow or JAX, which share no type
Step = Callable[[Tensor, tuple[Tensor, Tensor]], tuple[Tensor, Tensor]]


class Operations(Protocol):
    """The part of `keras.ops` that the recursions use."""

    def argmax(self, x: Tensor, axis: int) -> Tensor: ...
    def cumsum(self, x: Tensor, axis: int) -> Tensor: ...
    def exp(self, x: Tensor) -> Tensor: ...
    def expand_dims(self, x: Tensor, axis: int) -> Tensor: ...
    def flip(self, x: Tensor, axis: int) -> Tensor: ...
    def full_like(self, x: Tensor, value: float) -> Tensor: ...
    def log(self, x: Tensor) -> Tensor: ...
    def max(self, x: Tensor, axis: int) -> Tensor: ...
    def scan(
        self, step: Step, first: Tensor, xs: tuple[Tensor, Tensor]
    ) -> tuple[Tensor, Tensor]: ...
    def stop_gradient(self, x: Tensor) -> Tensor: ...
    def sum(self, x: Tensor, axis: int) -> Tensor: ...
    def swapaxes(self, x: Tensor, axis: int, other: int) -> Tensor: ...
    def take(self, x: Tensor, indices: Tensor, axis: int) -> Tensor: ...
    def where(self, condition: Tensor, x: Tensor, y: Tensor) -> Tensor: ...


class TensorChains:
    """The queries of a layer, on tensors. Forbidden steps have the weight `-inf`.

    Inside, time is the first axis: `unary` is `(time, batch, labels)`, and `mask` `(time, batch)`.
    """

    def __init__(
        self,
        ops: Operations,
        scores: Tensor,
        transitions: Tensor,
        start: Tensor,
        end: Tensor,
        mask: Tensor,
    ) -> None:
        self.ops = ops
        self.transitions = transitions
        self.reversed_transitions = ops.swapaxes(transitions, 0, 1)
        self.mask = ops.swapaxes(mask, 0, 1)
        count = ops.cumsum(self.mask, 0)
        is_first = self.mask & (count == 1)
        is_last = self.mask & (count == ops.sum(self.mask, 0))

        scores = ops.swapaxes(scores, 0, 1)
        unary = self._keep(self.mask[..., None], scores, 0.0)
        unary = ops.where(is_first[..., None], unary + start, unary)
        self.unary = ops.where(is_last[..., None], unary + end, unary)

    def log_likelihood(self, labels: Tensor, every_label: Tensor) -> Tensor:
        """`every_label` is 0, 1, ... on the labels' device."""
        ops = self.ops
        labels = ops.swapaxes(labels, 0, 1)[..., None]
        allowed = (labels == every_label) | (labels == UNKNOWN) | ~self.mask[..., None]
        clamped = self._log_scales(self._keep(allowed, self.unary, -inf))
        free = self._log_scales(self.unary)
        # Subtracting before summing keeps float32 accurate on long sequences.
        steps = self._keep(ops.sum(allowed, 2) > 0, clamped - free, nan)
        total = ops.sum(self._keep(self.mask, steps, 0.0), 0)
        return self._keep(total != -inf, total, -inf)  # impossible labels get no gradient

    def marginals(self) -> Tensor:
        """p(y_t) is proportional to exp(message from before + unary + message from after)."""
        ops = self.ops
        before = self._messages(self.unary, self.mask, self.transitions, self._log_sum)
        unary, mask = ops.flip(self.unary, 0), ops.flip(self.mask, 0)
        after = ops.flip(self._messages(unary, mask, self.reversed_transitions, self._log_sum), 0)
        belief = self._keep(self.mask[..., None], before + self.unary + after, 0.0)
        marginals = ops.exp(belief - self._log_sum(belief, 2)[..., None])
        return ops.swapaxes(self._keep(self.mask[..., None], marginals, 0.0), 0, 1)

    def decode(self) -> Tensor:
        """Viterbi. From the end, each label is the best one before the label just chosen."""
        ops = self.ops
        best = self.unary + self._messages(self.unary, self.mask, self.transitions, ops.max)

        def edges_into_choice(belief: Tensor) -> Tensor:
            return ops.take(self.reversed_transitions, ops.argmax(belief, 1), 0)

        onward = self._sweep(edges_into_choice, ops.flip(best, 0), ops.flip(self.mask, 0))
        belief = best + ops.flip(onward, 0)
        found = self.mask & (ops.max(belief, 2) > -inf)  # false for NaN too
        return ops.swapaxes(self._keep(found, ops.argmax(belief, 2), UNKNOWN), 0, 1)

    def _log_scales(self, unary: Tensor) -> Tensor:
        """What each position adds to log Z, since every message starts from a normalised belief."""
        before = self._messages(unary, self.mask, self.transitions, self._log_sum)
        return self._log_sum(before + unary, 2)

    def _messages(
        self, unary: Tensor, mask: Tensor, edges: Tensor, reduce: Callable[[Tensor, int], Tensor]
    ) -> Tensor:
        """message[t + 1, j] = reduce_i(normalised(message[t] + unary[t])[i] + edges[i, j])."""

        def send(belief: Tensor) -> Tensor:
            scale = reduce(belief, 1)[:, None]
            normalised = belief - self._keep(scale > -inf, scale, 0.0)
            return reduce(normalised[:, :, None] + edges, 1)

        return self._sweep(send, unary, mask)

    def _sweep(self, send: Callable[[Tensor], Tensor], unary: Tensor, mask: Tensor) -> Tensor:
        """The message that reaches each position. A masked position hands it on unchanged."""
        ops = self.ops

        def step(message: Tensor, position: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            scores, present = position
            return ops.where(present[:, None], send(message + scores), message), message

        nothing = ops.full_like(ops.stop_gradient(ops.sum(unary, 0)), 0.0)
        _, messages = ops.scan(step, nothing, (unary, mask))
        return messages

    def _log_sum(self, scores: Tensor, axis: int) -> Tensor:
        """logsumexp. The frameworks' own have a gradient of NaN where every score is `-inf`."""
        ops = self.ops
        top = ops.stop_gradient(ops.max(scores, axis))
        possible = top != -inf
        shift = ops.expand_dims(self._keep(possible, top, 0.0), axis)
        total = ops.sum(ops.exp(scores - shift), axis)
        return top + ops.log(self._keep(possible, total, 1.0))

    def _keep(self, condition: Tensor, values: Tensor, otherwise: float) -> Tensor:
        return self.ops.where(condition, values, self.ops.full_like(values, otherwise))
