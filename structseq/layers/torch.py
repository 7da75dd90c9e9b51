"""A CRF layer for PyTorch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from structseq._util.errors import InputTypeError, MissingExtraError
from structseq.data.labels import Label
from structseq.layers.arguments import Constraints, check_positions, check_scores, read_constraints
from structseq.layers.kernels import KernelChains
from structseq.layers.recursions import Step, TensorChains

try:
    import torch
    from torch import Tensor
except ImportError as error:
    raise MissingExtraError(
        f"This layer needs PyTorch ({error}). Install it with: pip install 'structseq[torch]'"
    ) from error

__all__ = ["CRFLayer"]


class CRFLayer(torch.nn.Module):
    """A linear-chain CRF over the scores that a network gives to each position's labels.

    p(y) is proportional to
    exp(start[y_1] + sum_t scores[t, y_t] + sum_t transitions[y_{t-1}, y_t] + end[y_T]).

    Scores are `(batch, time, labels)`; labels and masks are `(batch, time)`. A position whose mask
    is false does not exist: its neighbours are next to each other, whatever it holds.

    Args:
        n_labels: How many labels there are. They are numbered from 0.
        constraints: `"bio"`, `"bioes"`, or forbidden `(previous, current)` pairs, with None for
            the start or the end.
        label_names: The name of each label, by which `constraints` then refers to them.
        use_kernels: Whether tensors on the CPU go to the compiled kernels. Turn it off for second
            derivatives and for `torch.func`.
    """

    forbidden: Tensor

    def __init__(
        self,
        n_labels: int,
        *,
        constraints: Constraints = None,
        label_names: Sequence[Label] | None = None,
        use_kernels: bool = True,
    ) -> None:
        super().__init__()
        forbidden = read_constraints(n_labels, constraints, label_names)
        self.n_labels, self.use_kernels = n_labels, use_kernels
        self.transitions = torch.nn.Parameter(torch.zeros(n_labels, n_labels))
        self.start = torch.nn.Parameter(torch.zeros(n_labels))
        self.end = torch.nn.Parameter(torch.zeros(n_labels))
        # Not in the state dict, so that weights can move between layers with other constraints.
        self.register_buffer("forbidden", torch.as_tensor(forbidden), persistent=False)

    def forward(
        self, scores: Tensor, labels: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """`log_likelihood` if there are labels, and otherwise `marginals`."""
        if labels is None:
            return self.marginals(scores, mask)
        return self.log_likelihood(scores, labels, mask)

    def log_likelihood(self, scores: Tensor, labels: Tensor, mask: Tensor | None = None) -> Tensor:
        """log p(labels) of each sequence, summed over every label where one is -100."""
        inputs = self._inputs(scores, mask)
        labels = torch.as_tensor(labels, device=scores.device)
        check_positions("labels", labels.shape, scores.shape)
        if labels.is_floating_point() or labels.dtype == torch.bool:
            raise InputTypeError(f"labels must be integers, not {labels.dtype}")
        labels = labels.long()
        if not self._runs_kernels(scores):
            return inputs.on_device().log_likelihood(labels)
        if inputs.need_gradient():
            return _KernelLikelihood.apply(labels, *inputs)
        return torch.from_numpy(inputs.on_host().log_likelihood(labels.numpy()))

    @torch.no_grad()
    def decode(self, scores: Tensor, mask: Tensor | None = None) -> Tensor:
        """The likeliest labels of each sequence, with -100 at masked positions."""
        inputs = self._inputs(scores, mask)
        if self._runs_kernels(scores):
            return torch.from_numpy(inputs.on_host().decode())
        return inputs.on_device().decode()

    def marginals(self, scores: Tensor, mask: Tensor | None = None) -> Tensor:
        """p(y_t) as `(batch, time, labels)`, with zeros at masked positions. It has a gradient."""
        inputs = self._inputs(scores, mask)
        if self._runs_kernels(scores) and not inputs.need_gradient():
            return torch.from_numpy(inputs.on_host().marginals())
        return inputs.on_device().marginals()

    def extra_repr(self) -> str:
        return f"n_labels={self.n_labels}"

    def _runs_kernels(self, scores: Tensor) -> bool:
        # A tracer sees only PyTorch's operations, and would take our answers for constants.
        is_traced = torch.jit.is_tracing() or torch.compiler.is_compiling()
        return self.use_kernels and scores.device.type == "cpu" and not is_traced

    def _inputs(self, scores: Tensor, mask: Tensor | None) -> "_Inputs":
        if not isinstance(scores, Tensor):
            raise InputTypeError(f"scores must be a tensor, not {type(scores).__name__}")
        check_scores(scores.shape, self.n_labels)
        if mask is None:
            mask = scores.new_ones(scores.shape[:2], dtype=torch.bool)
        mask = torch.as_tensor(mask, device=scores.device)
        check_positions("mask", mask.shape, scores.shape)

        # Sums along a sequence need more than half precision.
        is_double = torch.float64 in (scores.dtype, self.transitions.dtype)
        dtype = torch.float64 if is_double else torch.float32
        forbidden = self.forbidden
        return _Inputs(
            scores=scores.to(dtype),
            transitions=self.transitions.to(dtype).masked_fill(forbidden[:-1, :-1], -torch.inf),
            start=self.start.to(dtype).masked_fill(forbidden[-1, :-1], -torch.inf),
            end=self.end.to(dtype).masked_fill(forbidden[:-1, -1], -torch.inf),
            mask=mask.bool(),
        )


class _Inputs(NamedTuple):
    scores: Tensor
    transitions: Tensor
    start: Tensor
    end: Tensor
    mask: Tensor

    def need_gradient(self) -> bool:
        return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in self)

    def on_host(self) -> KernelChains:
        return KernelChains(*(tensor.detach().numpy() for tensor in self))

    def on_device(self) -> TensorChains:
        device = self.scores.device
        return TensorChains(_Operations(device), *self, is_parallel=device.type != "cpu")


class _KernelLikelihood(torch.autograd.Function):
    """The kernels give each sequence's gradient with its value; `backward` only weighs them."""

    @staticmethod
    def forward(context: Any, labels: Tensor, *inputs: Tensor) -> Tensor:
        found = _Inputs(*inputs).on_host().log_likelihood_with_gradient(labels.numpy())
        gradients = found.scores, found.transitions, found.start, found.end
        context.save_for_backward(*map(torch.from_numpy, gradients))
        return torch.from_numpy(found.value)

    @staticmethod
    def backward(context: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("create_graph=True needs CRFLayer(..., use_kernels=False)")
        scores, *shared = context.saved_tensors
        transitions, start, end = (torch.tensordot(weights, each, dims=1) for each in shared)
        return None, weights[:, None, None] * scores, transitions, start, end, None


class _Operations:
    """PyTorch's operations, under the names that the recursions use."""

    argmax = staticmethod(torch.argmax)
    concatenate = staticmethod(torch.cat)
    cumsum = staticmethod(torch.cumsum)
    exp = staticmethod(torch.exp)
    expand_dims = staticmethod(torch.unsqueeze)
    full_like = staticmethod(torch.full_like)
    log = staticmethod(torch.log)
    max = staticmethod(torch.amax)
    reshape = staticmethod(torch.reshape)
    stack = staticmethod(torch.stack)
    stop_gradient = staticmethod(torch.detach)
    sum = staticmethod(torch.sum)
    swapaxes = staticmethod(torch.swapaxes)
    where = staticmethod(torch.where)

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def arange(self, stop: int) -> Tensor:
        return torch.arange(stop, device=self.device)

    def flip(self, x: Tensor, axis: int) -> Tensor:
        return x.flip(axis)

    def take(self, x: Tensor, indices: Tensor, axis: int) -> Tensor:
        return x.index_select(axis, indices)

    def scan(self, step: Step, first: Tensor, xs: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        state, outputs = first, []
        for position in zip(xs[0].unbind(), xs[1].unbind(), strict=True):
            state, output = step(state, position)
            outputs.append(output)
        if not outputs:
            return state, first.new_empty(0, *first.shape)
        return state, torch.stack(outputs)
