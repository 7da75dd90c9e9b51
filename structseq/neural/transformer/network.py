"""A pretrained network that gives each token the mean of its subwords' vectors."""

import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np

from structseq.data.sequences import Ragged
from structseq.neural.transformer.backend import torch, transformers
from structseq.neural.transformer.subwords import Padded, SubwordTokenizer, Words
from structseq.neural.transformer.windows import batches_by_length

# Subwords in a batch. A CPU is fastest while a layer's activations fit in its cache.
_CPU_BATCH = 1024
_GPU_BATCH = 8192
# With gradients, activations are kept for this many subwords, and recomputed for more.
_KEPT_SUBWORDS = 2048


class TokenNetwork(torch.nn.Module):
    """Maps sequences of words to `(tokens, width)`, with the chosen layers side by side.

    Layer 0 is the input's embedding. Blocks above the highest chosen layer are dropped.
    """

    def __init__(
        self, model: transformers.PreTrainedModel, splitter: SubwordTokenizer, layers: Sequence[int]
    ) -> None:
        super().__init__()
        self.model, self.splitter, self.layers = model, splitter, tuple(layers)
        self.width: int = model.config.hidden_size * len(layers)
        self.reads_singly = False  # one window at a time
        self._drop_blocks_above(max(*layers, 1))

    def forward(self, sequences: Words) -> torch.Tensor:
        """The result is on the network's device if it has gradients, and else on the CPU."""
        subwords = self.splitter.split(sequences)
        device = self.model.device
        budget = _CPU_BATCH if device.type == "cpu" else _GPU_BATCH

        read = self._read
        if not torch.is_grad_enabled():
            device = torch.device("cpu")  # a corpus may not fit on a GPU
        elif len(subwords.ids) > _KEPT_SUBWORDS:
            read = partial(torch.utils.checkpoint.checkpoint, self._read, use_reentrant=False)

        sums = torch.zeros(len(subwords.counts), self.width, device=device)
        for windows in batches_by_length(subwords.windows, 1 if self.reads_singly else budget):
            padded = self.splitter.pad(subwords, windows)
            owners = torch.as_tensor(padded.owners, device=device)
            sums.index_add_(0, owners, read(padded).to(device, sums.dtype))
        return sums.div_(torch.as_tensor(subwords.counts, device=device)[:, None])

    @torch.no_grad()
    def arrays(self, sequences: Words) -> list[np.ndarray]:
        """A `(length, width)` array for each sequence."""
        batch = Ragged.of_lengths([len(words) for words in sequences])
        return batch.split(self(sequences).numpy())

    def _read(self, padded: Padded) -> torch.Tensor:
        """The vectors of a batch's kept subwords."""
        on_device = partial(torch.as_tensor, device=self.model.device)
        states = self.model(
            input_ids=on_device(padded.ids),
            attention_mask=on_device(padded.present),
            output_hidden_states=True,
        ).hidden_states
        places = on_device(padded.places)
        return torch.cat([states[layer].flatten(0, 1)[places] for layer in self.layers], dim=1)

    @torch.no_grad()
    def _drop_blocks_above(self, depth: int) -> None:
        """Designs such as ModernBERT normalise the last block's output, and so keep one more."""
        n_blocks = self.model.config.num_hidden_layers
        stacks = [
            module
            for module in self.model.modules()
            if isinstance(module, torch.nn.ModuleList) and len(module) == n_blocks
        ]
        if len(stacks) != 1 or depth == n_blocks:
            return  # any other design simply runs whole
        (blocks,) = stacks
        subwords = self.splitter.split([["a"]])
        example = self.splitter.pad(subwords, subwords.windows)
        del blocks[depth + 1 :]
        expected = self._read(example)
        spare = blocks.pop(depth)
        if not torch.allclose(self._read(example), expected, atol=1e-4):
            blocks.append(spare)


def at_precision(network: TokenNetwork, precision: str) -> TokenNetwork:
    """The network, changed in place to compute with narrower numbers."""
    if precision == "bfloat16":
        return network.bfloat16()
    if precision == "int8":
        # A layer's inputs are rounded to steps that suit their whole batch, padding included.
        network.reads_singly = True
        weights = {torch.nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
        with warnings.catch_warnings(action="ignore"):  # that this may move to another package
            return torch.ao.quantization.quantize_dynamic(network, weights, inplace=True)
    return network
