"""The PyTorch layer's queries: by the kernels, by PyTorch's operations, or as one operator.

A compiler would unroll a loop over time, and so compile again for every length. It is given one
opaque operator, `structseq::query`, of which it knows only the shapes.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from structseq.layers.kernels import KernelChains
from structseq.layers.recursions import Step, TensorChains


class Inputs(NamedTuple):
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


def answer(query: str, inputs: Inputs, labels: Tensor | None, use_kernels: bool) -> Tensor:
    """The result of "log_likelihood", which alone takes labels, of "marginals" or of "decode"."""
    # A tracer sees only PyTorch's operations, and would take the kernels' answers for constants.
    if torch.jit.is_tracing():
        return _by_operations(query, inputs, labels)
    use_kernels = use_kernels and inputs.scores.device.type == "cpu"
    if not torch.compiler.is_compiling():
        return _eagerly(query, inputs, labels, use_kernels)
    # Only an export that does without Dynamo shows whether the length is fixed, or is a `SymInt`.
    if not torch.compiler.is_dynamo_compiling() and isinstance(inputs.scores.shape[1], int):
        return _by_operations(query, inputs, labels)  # which then runs without structseq
    *potentials, mask = inputs
    return _query(potentials, mask, labels, query, use_kernels)


def _eagerly(query: str, inputs: Inputs, labels: Tensor | None, use_kernels: bool) -> Tensor:
    if use_kernels and not inputs.need_gradient():
        return _by_kernels(query, inputs, labels)
    if use_kernels and labels is not None:
        return _KernelLikelihood.apply(labels, *inputs)
    return _by_operations(query, inputs, labels)


def _by_kernels(query: str, inputs: Inputs, labels: Tensor | None) -> Tensor:
    arguments = [] if labels is None else [labels.numpy()]
    return torch.from_numpy(getattr(inputs.on_host(), query)(*arguments))


def _by_operations(query: str, inputs: Inputs, labels: Tensor | None) -> Tensor:
    arguments = [] if labels is None else [labels]
    return getattr(inputs.on_device(), query)(*arguments)


class _KernelLikelihood(torch.autograd.Function):
    """The kernels give each sequence's gradient with its value; `backward` only weighs them."""

    @staticmethod
    def forward(context: Any, labels: Tensor, *inputs: Tensor) -> Tensor:
        value, *gradients = _likelihood_with_gradients(Inputs(*inputs), labels)
        context.save_for_backward(*gradients)
        return value

    @staticmethod
    def backward(context: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("create_graph=True needs CRFLayer(..., use_kernels=False)")
        return None, *_weighted(weights, *context.saved_tensors), None


def _likelihood_with_gradients(inputs: Inputs, labels: Tensor) -> list[Tensor]:
    found = inputs.on_host().log_likelihood_with_gradient(labels.numpy())
    return list(map(torch.from_numpy, found))


def _weighted(weights: Tensor, scores: Tensor, *shared: Tensor) -> list[Tensor]:
    """The gradients of a weighted sum over the sequences, from those of each sequence."""
    summed = [torch.tensordot(weights, each, dims=1) for each in shared]
    return [weights[:, None, None] * scores, *summed]


@torch.library.custom_op("structseq::query", mutates_args=())
def _query(
    potentials: list[Tensor], mask: Tensor, labels: Tensor | None, query: str, use_kernels: bool
) -> Tensor:
    compute = _by_kernels if use_kernels else _by_operations
    return compute(query, Inputs._make([*potentials, mask]), labels).contiguous()


@_query.register_fake
def _shape_of_answer(
    potentials: list[Tensor], mask: Tensor, labels: Tensor | None, query: str, use_kernels: bool
) -> Tensor:
    scores = potentials[0]
    if query == "decode":
        return scores.new_empty(mask.shape, dtype=torch.long)
    return scores.new_empty(scores.shape if labels is None else scores.shape[:1])


@torch.library.custom_op("structseq::query_backward", mutates_args=())
def _query_backward(
    weights: Tensor,
    potentials: list[Tensor],
    mask: Tensor,
    labels: Tensor | None,
    query: str,
    use_kernels: bool,
) -> list[Tensor]:
    if use_kernels and labels is not None:
        _, *gradients = _likelihood_with_gradients(Inputs._make([*potentials, mask]), labels)
        return _weighted(weights, *gradients)

    def forward(*potentials: Tensor) -> Tensor:
        return _by_operations(query, Inputs._make([*potentials, mask]), labels)

    _, pull_back = torch.func.vjp(forward, *potentials)
    return [each.clone(memory_format=torch.contiguous_format) for each in pull_back(weights)]


@_query_backward.register_fake
def _shapes_of_gradients(weights: Tensor, potentials: list[Tensor], *_: Any) -> list[Tensor]:
    return [each.new_empty(each.shape) for each in potentials]


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    potentials, mask, labels, *ctx.settings = inputs
    ctx.save_for_backward(*potentials, mask, labels)


def _differentiate(ctx: Any, weights: Tensor) -> tuple[Any, ...]:
    *potentials, mask, labels = ctx.saved_tensors
    return _query_backward(weights, potentials, mask, labels, *ctx.settings), *[None] * 4


_query.register_autograd(_differentiate, setup_context=_remember)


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
