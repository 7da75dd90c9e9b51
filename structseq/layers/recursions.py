"""A padded batch on any device: the chain's recursions, in a framework's own operations.

Nothing here reads a tensor's value, so nothing waits for the device or copies from it, and all of
it can be traced and differentiated. For the same reason bad values cannot raise: they give NaN.
"""

from collections.abc import Callable, Sequence
from math import inf, nan, prod
from typing import Any, Protocol

from structseq.layers.arguments import UNKNOWN

Tensor = Any  # of PyTorch, TensorFlow or JAX, which share no type
Step = Callable[[Tensor, tuple[Tensor, Tensor]], tuple[Tensor, Tensor]]
Reduce = Callable[[Tensor, int], Tensor]  # the maximum or the log-sum along an axis

# Halving holds batch * time * labels^3 numbers. This many take 256 MB in single precision.
_MOST_HALVED = 2**26


class Operations(Protocol):
    """The part of `keras.ops` that the recursions use."""

    def arange(self, stop: int) -> Tensor: ...
    def argmax(self, x: Tensor, axis: int) -> Tensor: ...
    def concatenate(self, xs: Sequence[Tensor], axis: int) -> Tensor: ...
    def cumsum(self, x: Tensor, axis: int) -> Tensor: ...
    def exp(self, x: Tensor) -> Tensor: ...
    def expand_dims(self, x: Tensor, axis: int) -> Tensor: ...
    def flip(self, x: Tensor, axis: int) -> Tensor: ...
    def full_like(self, x: Tensor, value: float) -> Tensor: ...
    def log(self, x: Tensor) -> Tensor: ...
    def max(self, x: Tensor, axis: int) -> Tensor: ...
    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor: ...
    def scan(
        self, step: Step, first: Tensor, xs: tuple[Tensor, Tensor]
    ) -> tuple[Tensor, Tensor]: ...
    def stack(self, xs: Sequence[Tensor], axis: int) -> Tensor: ...
    def stop_gradient(self, x: Tensor) -> Tensor: ...
    def sum(self, x: Tensor, axis: int) -> Tensor: ...
    def swapaxes(self, x: Tensor, axis: int, other: int) -> Tensor: ...
    def take(self, x: Tensor, indices: Tensor, axis: int) -> Tensor: ...
    def where(self, condition: Tensor, x: Tensor, y: Tensor) -> Tensor: ...


class TensorChains:
    """The queries of a layer, on tensors. Forbidden steps have the weight `-inf`.

    Inside, time is the first axis: `unary` is `(time, batch, labels)`, and `mask` `(time, batch)`.
    `is_parallel` says that the device, like a GPU, prefers a few large operations to many small.
    """

    def __init__(
        self,
        ops: Operations,
        scores: Tensor,
        transitions: Tensor,
        start: Tensor,
        end: Tensor,
        mask: Tensor,
        *,
        is_parallel: bool,
    ) -> None:
        self.ops, self.is_parallel = ops, is_parallel
        self.every_label = ops.arange(transitions.shape[0])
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

    def log_likelihood(self, labels: Tensor) -> Tensor:
        """log Z of the paths that agree with the labels, less log Z of all paths."""
        ops = self.ops
        labels = ops.swapaxes(labels, 0, 1)[..., None]
        allowed = (labels == self.every_label) | (labels == UNKNOWN) | ~self.mask[..., None]
        both = ops.stack([self._keep(allowed, self.unary, -inf), self.unary], 1)
        before = self._messages(both, self.mask[:, None], self.transitions, self._log_sum)
        # Every message starts from a normalised belief, so this is what a position adds to log Z.
        log_scales = self._log_sum(before + both, -1)
        clamped, free = log_scales[:, 0], log_scales[:, 1]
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

    def _messages(self, unary: Tensor, mask: Tensor, edges: Tensor, reduce: Reduce) -> Tensor:
        """message[t + 1, j] = reduce_i(normalised(message[t] + unary[t])[i] + edges[i, j])."""
        if self._can_halve(tuple(unary.shape)):
            return self._messages_by_halving(unary, mask, edges, reduce)
        return self._sweep(lambda belief: self._send(belief, edges, reduce), unary, mask)

    def _send(self, belief: Tensor, edges: Tensor, reduce: Reduce) -> Tensor:
        normalised = self._less(belief, reduce(belief, -1)[..., None])
        return reduce(normalised[..., None] + edges, -2)

    def _sweep(self, send: Callable[[Tensor], Tensor], unary: Tensor, mask: Tensor) -> Tensor:
        """The message that reaches each position. A masked position hands it on unchanged."""
        ops = self.ops

        def step(message: Tensor, position: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            scores, present = position
            return ops.where(present[..., None], send(message + scores), message), message

        nothing = ops.full_like(ops.stop_gradient(ops.sum(unary, 0)), 0.0)
        _, messages = ops.scan(step, nothing, (unary, mask))
        return messages

    def _can_halve(self, shape: tuple[Any, ...]) -> bool:
        if not (self.is_parallel and all(isinstance(size, int) for size in shape)):
            return False  # a graph may not know its sizes
        return 0 < prod(shape) * shape[-1] ** 2 <= _MOST_HALVED

    def _messages_by_halving(
        self, unary: Tensor, mask: Tensor, edges: Tensor, reduce: Reduce
    ) -> Tensor:
        """The same messages in log(time) rounds, since a step is a matrix, and matrices multiply.

        A position's step is edges[i, j] + unary[j]. A masked one's is the identity.
        """
        ops = self.ops
        zeros = ops.full_like(edges, 0.0)
        identity = self._keep(self.every_label[:, None] == self.every_label, zeros, -inf)
        is_after_first = ops.cumsum(mask, 0) > 1
        edges = ops.where(is_after_first[..., None, None], edges, zeros)
        steps = ops.where(mask[..., None, None], edges + unary[..., None, :], identity)
        return self._send(self._beliefs_before(steps, reduce)[..., 0, :], edges, reduce)

    def _beliefs_before(self, steps: Tensor, reduce: Reduce) -> Tensor:
        """The belief that meets each step, up to a constant, as a matrix of one row."""
        ops, length = self.ops, steps.shape[0]
        if length == 1:
            return ops.full_like(steps[..., :1, :], 0.0)
        if length % 2:
            steps = ops.concatenate([steps, steps[-1:]], 0)  # any will do: nothing comes after it
        evens, odds = steps[0::2], steps[1::2]
        before_evens = self._beliefs_before(self._product(evens, odds, reduce), reduce)
        before_odds = self._product(before_evens, evens, reduce)
        in_turn = ops.stack([before_evens, before_odds], 1)
        return ops.reshape(in_turn, (-1, *before_odds.shape[1:]))[:length]

    def _product(self, left: Tensor, right: Tensor, reduce: Reduce) -> Tensor:
        """reduce_k(left[i, k] + right[k, j]), with a largest entry of 0, to keep its precision."""
        ops = self.ops
        product = reduce(left[..., None] + right[..., None, :, :], -2)
        top = ops.max(ops.max(ops.stop_gradient(product), -1), -1)
        return self._less(product, top[..., None, None])

    def _less(self, scores: Tensor, scale: Tensor) -> Tensor:
        """scores - scale, where impossible scores stay `-inf` and do not become NaN."""
        return scores - self._keep(scale > -inf, scale, 0.0)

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
