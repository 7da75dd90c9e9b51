"""A CRF layer for PyTorch."""

from structseq._util.errors import InputTypeError, MissingExtraError
from structseq.layers.arguments import (
    LabelNames,
    check_positions,
    check_scores,
    names_in_order,
    read_constraints,
)
from structseq.model.chain.constraints import Constraints

try:
    import torch
    from torch import Tensor
except ImportError as error:
    raise MissingExtraError(
        f"This layer needs PyTorch ({error}). Install it with: pip install 'structseq[torch]'"
    ) from error

from structseq.layers.torch_queries import Inputs, answer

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
        label_names: The name of each label, by which `constraints` then refers to them: a list, or
            a dict between names and numbers, such as a configuration's `label2id` or `id2label`.
        use_kernels: Whether tensors on the CPU go to the compiled kernels. Turn it off for second
            derivatives and for `torch.func`.
    """

    def __init__(
        self,
        n_labels: int,
        *,
        constraints: Constraints = None,
        label_names: LabelNames | None = None,
        use_kernels: bool = True,
    ) -> None:
        super().__init__()
        forbidden = read_constraints(n_labels, constraints, names_in_order(label_names))
        self.n_labels, self.use_kernels = n_labels, use_kernels
        self.transitions = torch.nn.Parameter(torch.zeros(n_labels, n_labels))
        self.start = torch.nn.Parameter(torch.zeros(n_labels))
        self.end = torch.nn.Parameter(torch.zeros(n_labels))
        # No buffer: loaders replace those with empty memory, and casts and averages change them.
        self.forbidden = torch.from_numpy(forbidden)
        self._was_built_empty = self.transitions.is_meta

    def reset_parameters(self) -> None:
        """Set the weights to 0, as is needed after `to_empty`."""
        for weights in self.parameters():
            torch.nn.init.zeros_(weights)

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
        return answer("log_likelihood", inputs, labels.long(), self.use_kernels)

    @torch.no_grad()
    def decode(self, scores: Tensor, mask: Tensor | None = None) -> Tensor:
        """The likeliest labels of each sequence, with -100 at masked positions."""
        return answer("decode", self._inputs(scores, mask), None, self.use_kernels)

    def marginals(self, scores: Tensor, mask: Tensor | None = None) -> Tensor:
        """p(y_t) as `(batch, time, labels)`, with zeros at masked positions. It has a gradient."""
        return answer("marginals", self._inputs(scores, mask), None, self.use_kernels)

    def extra_repr(self) -> str:
        return f"n_labels={self.n_labels}"

    @property
    def _is_hf_initialized(self) -> bool:
        """transformers sets this once it has initialised a module, which it does only for its own.

        `from_pretrained` builds a network without values, and gives empty memory to the weights
        that the checkpoint lacks. So those that nobody has loaded or written are zeroed here.
        """
        return False

    @_is_hf_initialized.setter
    def _is_hf_initialized(self, _: bool) -> None:
        if self._was_built_empty and not self.transitions.is_meta:
            self._was_built_empty = False
            for weights in self.parameters():
                if not (vars(weights).get("_is_hf_initialized") or weights._version):
                    torch.nn.init.zeros_(weights)

    def _inputs(self, scores: Tensor, mask: Tensor | None) -> Inputs:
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
        forbidden = self.forbidden.to(self.transitions.device, non_blocking=True)
        return Inputs(
            scores=scores.to(dtype),
            transitions=self.transitions.to(dtype).masked_fill(forbidden[:-1, :-1], -torch.inf),
            start=self.start.to(dtype).masked_fill(forbidden[-1, :-1], -torch.inf),
            end=self.end.to(dtype).masked_fill(forbidden[:-1, -1], -torch.inf),
            mask=mask.bool(),
        )
