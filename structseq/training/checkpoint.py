"""A folder from which a killed fit goes on.

It holds each evaluation of the likelihood, under a digest of the weights. Training is
deterministic, so a second run asks for the same evaluations in the same order, finds them here,
and so comes quickly to the very state that the first had. That serves every optimiser, and the
race between a hidden chain's starts.
"""

import hashlib
import json
import math
import re
from collections.abc import Callable, Mapping, Set
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from structseq._util.errors import InputError
from structseq._util.files import PathLike, atomic_write, needing_room
from structseq._util.sealed import read_sealed, write_sealed
from structseq._util.text import notify

Evaluation = tuple[float, np.ndarray]  # a loss and its gradient

_MANIFEST = "checkpoint.json"
_EVALUATIONS = "evaluation-*.bin"
_SAME_LOSS = 1e-12  # processors differ by less, and one label in a billion by more


@runtime_checkable
class Configurable(Protocol):
    """An estimator in scikit-learn's sense."""

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...


class Checkpoint:
    """`settings` holds all of a tagger's arguments that can change its model."""

    def __init__(self, folder: PathLike, settings: Mapping[str, Any]) -> None:
        """Refuse now, before the data is read, a folder that was made with other settings."""
        self._folder = Path(folder)
        self._settings = {name: _as_text(value) for name, value in settings.items()}
        if self._folder.exists() and not self._folder.is_dir():
            raise InputError(f"the checkpoint {folder} is a file. Name a folder.")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._manifest = self._read_manifest()
        if self._manifest is None and any(self._folder.glob(_EVALUATIONS)):
            raise self._refusal(f"by a fit whose {_MANIFEST} is gone")
        if self._manifest is not None:
            self._check_settings(self._manifest["settings"])

    def open(self, probe: float) -> None:
        """Start or resume. `probe` is the loss at fixed random weights: a digest of the data."""
        if self._manifest is None:
            self._manifest = {"settings": self._settings, "probe": probe}
            with atomic_write(self._folder / _MANIFEST) as file:
                file.write(json.dumps(self._manifest, indent=1).encode())
        elif not math.isclose(probe, self._manifest["probe"], rel_tol=_SAME_LOSS):
            raise self._refusal("from other data")
        elif n_done := len(list(self._folder.glob(_EVALUATIONS))):
            notify(f"Resuming from {self._folder}, which holds {n_done:,} passes over the data.")

    def recall(self, point: list[np.ndarray], evaluate: Callable[[], Evaluation]) -> Evaluation:
        """What this fit stored for this point, or else a new one, which it stores."""
        digest = hashlib.sha256(json.dumps(self._manifest).encode())
        for array in point:
            digest.update(np.ascontiguousarray(array).data)
        key = digest.hexdigest()[:32]
        path = self._folder / _EVALUATIONS.replace("*", key)
        if (stored := read_sealed(path, key)) is not None:
            numbers = np.frombuffer(stored, "<f8")
            return float(numbers[0]), numbers[1:].astype(np.float64)
        loss, gradient = evaluate()
        remedy = "move it to a larger disk. The same command then goes on from there"
        with needing_room(f"the checkpoint {self._folder}", remedy):
            write_sealed(path, key, np.append(loss, gradient).astype("<f8", copy=False).data)
        return loss, gradient

    def _read_manifest(self) -> dict[str, Any] | None:
        try:
            manifest = json.loads((self._folder / _MANIFEST).read_bytes())
            return {"settings": dict(manifest["settings"]), "probe": float(manifest["probe"])}
        except FileNotFoundError:
            return None
        except (ValueError, TypeError, KeyError):
            raise InputError(
                f"{self._folder / _MANIFEST} is damaged, or is not structseq's. Delete the "
                "checkpoint, or name another folder."
            ) from None

    def _check_settings(self, earlier: Mapping[str, str]) -> None:
        for name in {**self._settings, **earlier}:
            then, now = earlier.get(name), self._settings.get(name)
            if then != now:
                raise self._refusal(
                    f"with other settings ({name} was {then!s:.60}, not {now!s:.60})"
                )

    def _refusal(self, how: str) -> ValueError:
        return InputError(
            f"the checkpoint {self._folder} was made {how}. Delete it, or name another folder."
        )


def _as_text(setting: Any) -> str:
    """The same in every process. An estimator's own arguments are settings beside it."""
    if isinstance(setting, Configurable):
        return type(setting).__name__
    if isinstance(setting, Set):
        return repr(sorted(map(repr, setting)))
    if isinstance(setting, np.ndarray):
        return repr(setting.tolist())
    return re.sub(r" at 0x[0-9a-fA-F]+>", ">", repr(setting))
