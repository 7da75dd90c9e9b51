"""The state of a fine-tuning run, in a file from which it resumes. The file holds only arrays."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from structseq._util.files import PathLike
from structseq.neural.checkpoints import read_arrays, write_arrays
from structseq.neural.transformer.backend import torch
from structseq.training.trainer import History

Tensors = dict[str, torch.Tensor]


@dataclass
class Progress:
    """All that a run has to remember, besides its weights and its optimiser's moments."""

    seed: int
    step: int = 0
    loss: float = 0.0  # of the epoch so far
    history: History = field(default_factory=list)
    best_epoch: int = 0
    best_weights: Tensors = field(default_factory=dict)


class TuningCheckpoint:
    """The file is named after `run`, which describes the data and the settings.

    So runs can share a folder, and none resumes from another's state.
    """

    def __init__(self, folder: PathLike, run: object) -> None:
        digest = hashlib.sha256(json.dumps(run, default=repr).encode()).hexdigest()
        self.path = Path(folder).expanduser() / f"fine-tuning-{digest[:16]}.checkpoint"
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def save(
        self, network: torch.nn.Module, optimizer: torch.optim.Optimizer, state: Progress
    ) -> None:
        counters = {name: value for name, value in vars(state).items() if name != "best_weights"}
        groups: dict[str, Tensors] = {
            "weights": {name: w for name, w in network.named_parameters() if w.requires_grad},
            "best": state.best_weights,
            **optimizer.state_dict()["state"],  # by each parameter's number
        }
        arrays = {
            f"{group}/{name}": tensor.numpy(force=True)
            for group, tensors in groups.items()
            for name, tensor in tensors.items()
        }
        write_arrays(self.path, arrays | {"counters": np.array(json.dumps(counters))})

    def restore(
        self, network: torch.nn.Module, optimizer: torch.optim.Optimizer
    ) -> Progress | None:
        """The saved progress, if there is any. The network and the optimiser are changed."""
        arrays = read_arrays(self.path)
        if arrays is None:
            return None
        counters = json.loads(arrays.pop("counters").item())
        groups: dict[str, Tensors] = {"weights": {}, "best": {}}
        for key, array in arrays.items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = torch.from_numpy(array)
        network.load_state_dict(groups.pop("weights"), strict=False)
        state = Progress(**counters, best_weights=groups.pop("best"))
        moments = {int(number): tensors for number, tensors in groups.items()}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        return state
