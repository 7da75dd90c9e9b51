"""Training an encoder, a linear map and a CRF layer together, by AdamW on the likelihood."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from structseq._util.errors import InputError
from structseq._util.progress import progress
from structseq.data.labels import Label
from structseq.layers.torch import CRFLayer
from structseq.model.chain.constraints import Constraints
from structseq.model.chain.model import ChainModel
from structseq.model.chain.spaces import EDGES, N_TOKEN_CONSTANTS, TOKENS, LabelStates
from structseq.neural.student.export import term_of
from structseq.neural.transformer.backend import torch
from structseq.neural.transformer.checkpoint import Progress, TuningCheckpoint
from structseq.neural.transformer.loading import Encoder
from structseq.neural.transformer.network import TokenNetwork
from structseq.neural.transformer.subwords import Words
from structseq.training.corpus.survey import TrainingSet
from structseq.training.trainer import Trained

_LEAST_EPOCHS, _MOST_EPOCHS = 3, 30
_WANTED_UPDATES = 600
_WARM_UP = 0.1  # the share of the updates over which the rate rises; it then falls to 0
# New weights start from nothing, so they take longer steps than the encoder's.
_HEAD_RATE, _CHAIN_RATE = 1e-3, 2e-2
_POOLED_BATCHES = 20  # sequences are sorted by length within so many batches, to save padding
_SAVE_SECONDS = 600


class LabelledWords(NamedTuple):
    """Some sequences, with what is known of their labels."""

    words: Words
    allowed: list[np.ndarray]  # (length, labels) of bool for each sequence
    weights: np.ndarray


class TaggingNetwork(torch.nn.Module):
    """The encoder's last layer, a linear map from it to the labels' scores, and the chain."""

    def __init__(
        self, encoder: Encoder, classes: tuple[Label, ...], constraints: Constraints
    ) -> None:
        super().__init__()
        depth = encoder.model.config.num_hidden_layers
        self.classes, self.has_constraints = classes, constraints is not None
        self.tokens = TokenNetwork(encoder.model, encoder.splitter, [depth])
        # A corpus moves few rows of this table, and training it would double the memory.
        encoder.model.get_input_embeddings().requires_grad_(False)
        self.dropout = torch.nn.Dropout(0.1)
        self.head = torch.nn.Linear(self.tokens.width, len(classes))
        self.crf = CRFLayer(len(classes), constraints=constraints, label_names=classes)

    def forward(self, examples: LabelledWords) -> torch.Tensor:
        """The weighted sum of -log p."""
        lengths = [len(words) for words in examples.words]
        scores = _padded(self.head(self.dropout(self.tokens(examples.words))), lengths).float()
        flat_allowed = np.concatenate(examples.allowed)
        allowed = _padded(torch.as_tensor(flat_allowed, device=scores.device), lengths)
        mask = allowed.any(dim=2)
        if (flat_allowed.sum(axis=1) == 1).all():
            log_p = self.crf.log_likelihood(scores, allowed.int().argmax(dim=2), mask)
        else:
            # For any allowed path, p(allowed) = p(path) / p(path | allowed).
            clamped = scores.masked_fill(~allowed, -math.inf)
            path = self.crf.decode(clamped, mask)
            given_allowed = self.crf.log_likelihood(clamped, path, mask)
            log_p = self.crf.log_likelihood(scores, path, mask) - given_allowed
        return -(log_p * torch.as_tensor(examples.weights).to(log_p)).sum()

    def chain_model(self) -> ChainModel:
        """The linear map and the layer as an ordinary chain, whose attributes are the vectors."""
        crf, width = self.crf, self.tokens.width
        constants = torch.stack([self.head.bias, crf.start, crf.end])
        token_weights = torch.cat([constants, self.head.weight.T])
        terms = {
            TOKENS: term_of(token_weights.numpy(force=True), N_TOKEN_CONSTANTS),
            EDGES: term_of(crf.transitions.numpy(force=True).reshape(1, -1), n_constants=1),
        }
        forbidden = crf.forbidden.numpy(force=True) if self.has_constraints else None
        return ChainModel(self.classes, LabelStates(crf.n_labels, forbidden), terms, n_dense=width)


Judge = Callable[[TaggingNetwork], float]  # a score on held-out data; higher is better


@dataclass(frozen=True, kw_only=True)
class FineTuning:
    """Each update's randomness follows from the seed and its number, so a resumed run is exact.

    With a `judge`, the best epoch's weights are kept, and `patience` epochs below it end the run.
    """

    epochs: int | None
    batch_tokens: int
    learning_rate: float
    precision: str
    patience: int | None
    judge: Judge | None
    checkpoint: TuningCheckpoint | None

    def train(
        self, network: TaggingNetwork, words: Words, data: TrainingSet, seed: int
    ) -> Trained[ChainModel]:
        """Train the network in place."""
        optimizer, state = self._new_optimizer(network), Progress(seed)
        if self.checkpoint is not None:
            state = self.checkpoint.restore(network, optimizer) or state
        allowed = data.rows.batch.split(data.targets.allowed[data.targets.codes])
        weights = data.sample_weight / data.survey.mean_weight
        batches, epoch_ends = self._plan(network, words, weights, state.seed)

        last_save = time.monotonic()
        with progress("Fine-tuning", len(batches) - state.step) as advance:
            while state.step < len(batches) and not self._is_out_of_patience(state):
                batch = batches[state.step]
                examples = LabelledWords(
                    [words[n] for n in batch], [allowed[n] for n in batch], weights[batch]
                )
                torch.manual_seed(state.seed + state.step)
                _set_rates(optimizer, (state.step + 0.5) / len(batches))
                state.loss += self._update(network, optimizer, examples)
                state.step += 1
                advance(f"epoch {len(state.history) + 1} of {len(epoch_ends)}")

                ends_epoch = state.step in epoch_ends
                if ends_epoch:
                    self._end_epoch(network, state)
                is_due = ends_epoch or time.monotonic() - last_save > _SAVE_SECONDS
                if self.checkpoint is not None and is_due:
                    self.checkpoint.save(network, optimizer, state)
                    last_save = time.monotonic()

        network.load_state_dict(state.best_weights, strict=False)
        network.eval()
        objective = state.history[state.best_epoch - 1]["objective"]
        stop_reason = "epochs" if state.step == len(batches) else "validation"
        return Trained(network.chain_model(), state.history, objective, stop_reason)

    def _new_optimizer(self, network: TaggingNetwork) -> torch.optim.AdamW:
        rates = {
            network.tokens: self.learning_rate,
            network.head: _HEAD_RATE,
            network.crf: _CHAIN_RATE,
        }
        groups = [
            {"params": [each for each in part.parameters() if each.requires_grad], "peak": rate}
            for part, rate in rates.items()
        ]
        return torch.optim.AdamW(groups, weight_decay=0.01, fused=True)

    def _plan(
        self, network: TaggingNetwork, words: Words, weights: np.ndarray, seed: int
    ) -> tuple[list[list[int]], set[int]]:
        """The sequences of every update, and the numbers of updates after which an epoch ends."""
        n_tokens = np.array([len(sequence) for sequence in words])
        n_subwords = network.tokens.splitter.split(words).lengths
        useful = np.flatnonzero((n_tokens > 0) & (weights > 0))
        rng = np.random.default_rng(seed)

        def shuffled_epoch() -> list[list[int]]:
            batches = []
            shuffled = rng.permutation(useful)
            for pool in _runs(shuffled, n_tokens, _POOLED_BATCHES * self.batch_tokens):
                pool.sort(key=lambda number: n_subwords[number])
                batches += _runs(np.array(pool), n_tokens, self.batch_tokens)
            rng.shuffle(batches)
            return batches

        epochs = [shuffled_epoch()]
        wanted = math.ceil(_WANTED_UPDATES / len(epochs[0]))
        n_epochs = self.epochs or min(max(wanted, _LEAST_EPOCHS), _MOST_EPOCHS)
        epochs += [shuffled_epoch() for _ in range(n_epochs - 1)]
        ends = np.cumsum([len(epoch) for epoch in epochs])
        return [batch for epoch in epochs for batch in epoch], set(ends.tolist())

    def _update(
        self, network: TaggingNetwork, optimizer: torch.optim.AdamW, examples: LabelledWords
    ) -> float:
        network.train()
        device = network.head.weight.device
        with torch.autocast(device.type, torch.bfloat16, enabled=self.precision == "bfloat16"):
            loss = network(examples)
        (loss / self.batch_tokens).backward()
        if not torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            raise InputError("the gradient is no longer finite. Use a lower learning_rate.")
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    def _end_epoch(self, network: TaggingNetwork, state: Progress) -> None:
        record, state.loss = {"objective": state.loss}, 0.0
        state.history.append(record)
        if self.judge is not None:
            record["validation"] = self.judge(network.eval())
        if self.judge is None or self.patience is None:
            state.best_epoch = len(state.history)
        elif record["validation"] == max(each["validation"] for each in state.history):
            state.best_epoch = len(state.history)
            state.best_weights = {
                name: weights.detach().to("cpu", copy=True)
                for name, weights in network.named_parameters()
                if weights.requires_grad
            }

    def _is_out_of_patience(self, state: Progress) -> bool:
        return len(state.history) - state.best_epoch == self.patience


@contextmanager
def own_randomness_and_threads(seed: int, n_threads: int) -> Iterator[None]:
    """Seed PyTorch and limit its threads, and afterwards leave both as they were."""
    earlier = torch.get_num_threads()
    every_gpu = range(torch.cuda.device_count())  # several give a warning, unless they are named
    with torch.random.fork_rng(every_gpu, device_type="cuda"), torch.enable_grad():
        torch.manual_seed(seed)
        torch.set_num_threads(min(n_threads, earlier))
        try:
            yield
        finally:
            torch.set_num_threads(earlier)


def _set_rates(optimizer: torch.optim.AdamW, share_done: float) -> None:
    factor = min(share_done / _WARM_UP, (1 - share_done) / (1 - _WARM_UP))
    for group in optimizer.param_groups:
        group["lr"] = factor * group["peak"]


def _runs(numbers: np.ndarray, n_tokens: np.ndarray, size: int) -> list[list[int]]:
    """The sequences, in order, cut into runs of about `size` tokens."""
    starts = np.cumsum(n_tokens[numbers]) - n_tokens[numbers]
    cuts = np.flatnonzero(np.diff(starts // size)) + 1
    return [run.tolist() for run in np.split(numbers, cuts)]


def _padded(by_token: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    return torch.nn.utils.rnn.pad_sequence(list(by_token.split(lengths)), batch_first=True)
