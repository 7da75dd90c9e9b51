"""A network whose weights no longer change, which turns sequences of words into arrays."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from structseq._util.errors import InputError
from structseq._util.progress import progress
from structseq.neural.transformer import loading
from structseq.neural.transformer.backend import choose_device, torch
from structseq.neural.transformer.cache import FolderCache, MemoryCache, Vectors
from structseq.neural.transformer.network import TokenNetwork, at_precision
from structseq.neural.transformer.sources import EncoderSource, PackedNetwork, file_stamps
from structseq.neural.transformer.subwords import Words

_CHUNK_TOKENS = 8192  # read between two saves; enough to find batches of equal lengths
_memory = MemoryCache()


class FrozenEncoder:
    """Vectors are rounded to half precision, which halves the caches and costs no accuracy.

    Args:
        encoder: It is changed in place.
        layers: As in `Pretrained`, with None for "auto".
    """

    def __init__(
        self,
        encoder: loading.Encoder,
        layers: tuple[int, ...] | None,
        precision: str,
        device: torch.device,
    ) -> None:
        self.fingerprint = loading.fingerprint(encoder)
        self.layers = _choose_layers(layers, encoder.model.config.num_hidden_layers)
        self._identity = [
            self.fingerprint,
            loading.settings_digest(encoder),
            self.layers,
            precision,
        ]
        network = TokenNetwork(encoder.model, encoder.splitter, self.layers).to(device)
        self.network, self.width = at_precision(network, precision), network.width

    def read(self, sequences: Words, folder: str | None = None) -> list[np.ndarray]:
        """A read-only `(length, width)` array for each sequence. `folder` is a further cache."""
        keys = [self._key(words) for words in sequences]
        words_of = dict(zip(keys, sequences, strict=True))
        found = _memory.find(words_of)
        on_disk = None if folder is None else FolderCache(folder)
        if on_disk is not None:
            stored = on_disk.find(words_of)
            on_disk.keep({key: found[key] for key in found.keys() - stored.keys()})
            found |= stored

        missing = {key: words for key, words in words_of.items() if key not in found}
        with progress("Embedding", sum(map(len, missing.values()))) as advance:
            for chunk in _chunks(missing):
                computed = self._compute({key: missing[key] for key in chunk})
                if on_disk is not None:
                    on_disk.keep(computed)
                found |= computed
                advance(steps=sum(len(missing[key]) for key in chunk))
        _memory.keep(found)
        return [np.frombuffer(found[key], "<f2").reshape(-1, self.width) for key in keys]

    def _key(self, words: object) -> bytes:
        return hashlib.sha256(json.dumps([self._identity, words]).encode()).digest()

    def _compute(self, words_of: dict[bytes, Sequence[str]]) -> Vectors:
        arrays = self.network.arrays(list(words_of.values()))
        if not all(np.abs(array).max(initial=0) <= np.finfo("f2").max for array in arrays):
            raise InputError("the encoder's vectors are NaN or beyond 65,504. Choose other layers.")
        halves = [array.astype("<f2").tobytes() for array in arrays]
        return dict(zip(words_of, halves, strict=True))


def open_frozen(
    source: EncoderSource,
    layers: tuple[int, ...] | None,
    precision: str,
    device: str | None,
    by_offsets: bool = True,
) -> FrozenEncoder:
    """A pretrained encoder, which is loaded once for all the models that share it."""
    return _open_frozen(source, layers, precision, device, by_offsets, file_stamps(source))


def unpack_frozen(packed: PackedNetwork, precision: str, device: str | None) -> FrozenEncoder:
    """An encoder that a model holds, of which the last layer is read."""
    return FrozenEncoder(loading.unpack(packed), (-1,), precision, choose_device(device))


@lru_cache(maxsize=2)
def _open_frozen(
    source: EncoderSource,
    layers: tuple[int, ...] | None,
    precision: str,
    device: str | None,
    by_offsets: bool,
    _stamps: object,
) -> FrozenEncoder:
    target = choose_device("cpu" if precision == "int8" else device)
    encoder = loading.open_encoder(source, by_offsets)
    if by_offsets:  # a model of format 2 may have been trained on a decoder
        loading.check_reads_ahead(encoder)
    return FrozenEncoder(encoder, layers, precision, target)


def _choose_layers(layers: tuple[int, ...] | None, depth: int) -> tuple[int, ...]:
    if layers is None:
        # The last layers are bent to the task of pretraining, and say less about each token.
        return tuple(sorted({depth // 2, round(depth * 5 / 6)}))
    if not all(-depth - 1 <= layer <= depth for layer in layers):
        raise InputError(f"the encoder has the layers 0 to {depth}; got layers={list(layers)}")
    return tuple(layer % (depth + 1) for layer in layers)


def _chunks(words_of: dict[bytes, Sequence[str]]) -> Iterator[list[bytes]]:
    """The keys, longest sequences first, in groups of about `_CHUNK_TOKENS`."""
    chunk, n_tokens = [], 0
    for key in sorted(words_of, key=lambda key: -len(words_of[key])):
        chunk.append(key)
        n_tokens += len(words_of[key])
        if n_tokens >= _CHUNK_TOKENS:
            yield chunk
            chunk, n_tokens = [], 0
    if chunk:
        yield chunk
