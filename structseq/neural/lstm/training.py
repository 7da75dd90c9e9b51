"""The training loop, which can be stopped and taken up again after any epoch."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from structseq._util.files import PathLike
from structseq._util.progress import progress
from structseq.data.corpus import Parts, background
from structseq.neural.checkpoints import read_arrays, write_arrays
from structseq.neural.lstm.backend import keras, padded_size, to_numpy, training_step
from structseq.neural.lstm.batches import CutCorpus
from structseq.neural.lstm.inference import NetworkRunner
from structseq.neural.lstm.loss import CrossEntropy
from structseq.neural.lstm.muon import Muon
from structseq.neural.lstm.networks import Network
from structseq.neural.lstm.recipes import Epoch, History, PaperRecipe, Recipe

_WARM_UP_STEPS = 30
_FORGETFUL_SHARE = 0.2  # of an epoch's sequences lack their later attributes


class Training:
    """One fit. Its random choices depend only on the seed and the number of the epoch."""

    def __init__(self, recipe: Recipe, parts: Parts, seed: int) -> None:
        self.recipe, self.parts, self.seed = recipe, parts, seed
        self.network = Network(recipe.design, recipe.dropout, seed, recipe.like_chainer)
        self.inference = NetworkRunner(self.network)
        self.history: History = []
        self.held_out = np.empty(0)  # log-probabilities, from before the network learnt them
        self._optimizer = self._prepare()
        self._step = training_step(self.network.scores)
        self._best = self.network.model.get_weights()

    def run(self, checkpoint: PathLike | None = None) -> None:
        """Train to the end. With a folder, start from what it holds and save every epoch there."""
        path = None
        if checkpoint is not None:
            Path(checkpoint).mkdir(parents=True, exist_ok=True)
            path = Path(checkpoint) / f"lstm-{self._fingerprint()}.checkpoint"
            self._restore(path)
        with progress("LSTM batches") as advance:
            while epoch := self.recipe.next_epoch(self.history):
                self._run_epoch(epoch, advance)
                if path:
                    self._save(path)

    def _prepare(self) -> keras.optimizers.Optimizer:
        model = self.network.scores
        if isinstance(self.recipe, PaperRecipe):
            optimizer = keras.optimizers.SGD(0.0, momentum=0.9, global_clipnorm=5.0)
        else:
            optimizer = Muon(
                self.network.inner_matrices(),
                weight_decay=self.recipe.weight_decay,
                global_clipnorm=1.0,
            )
            optimizer.exclude_from_weight_decay(var_names=["bias"])
            # Start from the symbols' frequencies, which small steps would take long to reach.
            train = self.parts.train
            counts = np.bincount(train.codes, minlength=train.n_codes) + background(train.n_codes)
            self.network.output.bias.assign(np.log(counts / counts.mean()).astype(np.float32))
        model.compile(optimizer, CrossEntropy(), auto_scale_loss=False)
        optimizer.build(model.trainable_variables)
        return optimizer

    def _run_epoch(self, epoch: Epoch, advance: Callable[[str], None]) -> None:
        recipe, number = self.recipe, len(self.history) + 1
        if epoch.from_best:
            self.network.model.set_weights(self._best)
        corpus = self.parts.whole if epoch.on_whole else self.parts.train
        rng = np.random.default_rng([self.seed, number])
        if corpus.scales:
            corpus = corpus.with_dropout(_FORGETFUL_SHARE, rng)
        pieces = CutCorpus(corpus, recipe.design, recipe.longest)
        batches = recipe.batches(pieces, rng)
        rates = np.linspace(epoch.first_rate, epoch.last_rate, len(batches), endpoint=False)
        if number == 1 and not isinstance(recipe, PaperRecipe):
            n_warm = min(_WARM_UP_STEPS, len(rates))
            rates[:n_warm] *= np.arange(1, n_warm + 1) / n_warm
        loss = n_symbols = 0.0
        for chosen, rate in zip(batches, rates, strict=True):
            self._optimizer.learning_rate = float(rate)
            batch, divisor = pieces.batch(chosen, padded_size), recipe.divisor(chosen)
            results = self._step(batch.inputs, batch.targets, batch.real / divisor)
            loss += float(results["loss"]) * divisor
            n_symbols += float(batch.real.sum())
            advance(f"epoch {number} of at most {recipe.epochs}, loss {loss / n_symbols:.3f}")
        if not np.isfinite(loss):
            raise FloatingPointError(f"the loss is {loss} in epoch {number}; try another seed")
        record = {"objective": loss / n_symbols, "rate": epoch.first_rate}
        if len(self.parts.held_out) and not epoch.on_whole:
            self.held_out = self.inference.log_probabilities(self.parts.held_out)
            record["validation"] = self.parts.held_out.loss(self.held_out)
            if all(record["validation"] < earlier["validation"] for earlier in self.history):
                self._best = self.network.model.get_weights()
        self.history.append(record)

    def _fingerprint(self) -> str:
        """A name that only the same fit would give its checkpoint."""
        settings = self.recipe, self.seed, keras.backend.backend(), keras.__version__
        digest = hashlib.sha256(repr(settings).encode())
        for part in self.parts:
            digest.update(part.codes.tobytes())
            digest.update(part.levels.tobytes())
            digest.update(np.flatnonzero(~part.taught).tobytes())
        return digest.hexdigest()[:16]

    def _variables(self) -> list[Any]:
        return [*self.network.model.variables, *self._optimizer.variables]  # dropout's seeds too

    def _save(self, path: Path) -> None:
        text = np.array(json.dumps(self.history))
        variables = [to_numpy(variable) for variable in self._variables()]
        arrays = [text, *variables, *self._best, self.held_out]
        write_arrays(path, {str(number): array for number, array in enumerate(arrays)})

    def _restore(self, path: Path) -> None:
        saved, variables = read_arrays(path), self._variables()
        if saved is None:
            return
        text, *arrays, held_out = saved.values()
        for variable, array in zip(variables, arrays, strict=False):
            variable.assign(array)
        self.history, self.held_out = json.loads(text.item()), held_out
        self._best = arrays[len(variables) :]
