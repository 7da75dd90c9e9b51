"""The layout of a CRFsuite model: a header, and five chunks at the offsets that it gives.

FEAT  the weights, which CRFsuite calls features: a kind, a source, a label and a value each
CQDB  the labels
CQDB  the attributes
LFRF  for each label, the numbers of the transitions that leave it
AFRF  for each attribute, the numbers of its weights
"""

import struct
from typing import NamedTuple, Self

import numpy as np

from structseq._util.errors import InputError
from structseq.storage.crfsuite.chunk import WORD, Chunk, new_chunk, run_offsets, words
from structseq.storage.crfsuite.names import read_names, write_names
from structseq.storage.nodes import CRFSUITE_MAGIC as MAGIC

_KIND, _VERSION = b"FOMC", 100  # a first-order Markov chain, the only kind there is
_HEADER = struct.Struct("<4sI4s9I")
_FEATURE = np.dtype([("kind", WORD), ("source", WORD), ("label", WORD), ("value", "<f8")])
_STATE, _TRANSITION = 0, 1
_SPARE_LABELS = 2  # LFRF has offsets for a start and an end, which are never used
_LARGEST_WEIGHT = 1e150  # so that no score can overflow


class Header(NamedTuple):
    """The fields have the names that `crfsuite dump` gives them."""

    magic: bytes
    size: int
    type: bytes
    version: int
    num_features: int  # CRFsuite leaves it at 0
    num_labels: int
    num_attrs: int
    off_features: int
    off_labels: int
    off_attrs: int
    off_labelrefs: int
    off_attrrefs: int

    @classmethod
    def read(cls, file: bytes) -> Self:
        if not file.startswith(MAGIC):
            raise InputError("it does not start as a CRFsuite model does")
        if len(file) < _HEADER.size:
            raise InputError("it ends within its header")
        header = cls(*_HEADER.unpack_from(file))
        if (header.type, header.version) != (_KIND, _VERSION):
            raise InputError(f"it has the unknown type {header.type!r}, version {header.version}")
        if header.size != len(file):
            raise InputError(f"it has {len(file):,} bytes, and should have {header.size:,}")
        return header


class Weights(NamedTuple):
    """Weight i leads from `sources[i]`, an attribute or the previous label, to `labels[i]`.

    They are sorted by source and then by label.
    """

    sources: np.ndarray
    labels: np.ndarray
    values: np.ndarray


class SuiteFile(NamedTuple):
    """All that a file holds."""

    labels: list[str]
    attributes: list[str]
    states: Weights
    transitions: Weights

    @classmethod
    def read(cls, file: bytes) -> Self:
        """Raises `ValueError` at any damage that shows: the weights' values have no checksum."""
        header = Header.read(file)
        k, n_attributes = header.num_labels, header.num_attrs
        labels = read_names(file, header.off_labels, k, "labels")
        attributes = read_names(file, header.off_attrs, n_attributes, "attributes")
        chunk = Chunk(file, header.off_features, b"FEAT", "weights")
        features = chunk.array(12, chunk.array(8, 1).item(), _FEATURE)
        chunk.require(((features["kind"] <= _TRANSITION) & (features["label"] < k)).all())
        chunk.require((np.abs(features["value"]) <= _LARGEST_WEIGHT).all())
        of_attributes = Chunk(file, header.off_attrrefs, b"AFRF", "lists of weights")
        of_labels = Chunk(file, header.off_labelrefs, b"LFRF", "lists of transitions")
        states = _read_weights(of_attributes, n_attributes, features, _STATE)
        transitions = _read_weights(of_labels, k, features, _TRANSITION)
        return cls(labels, attributes, states, transitions)

    def to_bytes(self) -> bytes:
        states, transitions = self.states, self.transitions
        n_states, k = len(states.values), len(self.labels)
        features = np.zeros(n_states + len(transitions.values), _FEATURE)
        features["kind"][n_states:] = _TRANSITION
        for field, *parts in zip(("source", "label", "value"), states, transitions, strict=True):
            features[field] = np.concatenate(parts)

        body, offsets = bytearray(_HEADER.size), []
        for chunk in (
            new_chunk(b"FEAT", words([len(features)]), features.tobytes()),
            write_names(self.labels),
            write_names(self.attributes),
        ):
            offsets.append(len(body))
            body += chunk
        body += bytes(-len(body) % WORD.itemsize)
        offsets.append(len(body))
        body += _lists(b"LFRF", len(body), transitions.sources, k, n_states, _SPARE_LABELS)
        offsets.append(len(body))
        body += _lists(b"AFRF", len(body), states.sources, len(self.attributes))
        if len(body) >= 2**32:
            raise InputError("the model needs more than 4 GiB, the limit of CRFsuite's files")
        counts = 0, k, len(self.attributes)
        _HEADER.pack_into(body, 0, MAGIC, len(body), _KIND, _VERSION, *counts, *offsets)
        return bytes(body)


def _read_weights(lists: Chunk, n_sources: int, features: np.ndarray, kind: int) -> Weights:
    """The features of one kind, once it is clear that each is in its source's list."""
    starts = lists.array(12, n_sources).astype(np.int64) - lists.start
    counts = lists.words_at(starts)
    expected = np.flatnonzero(features["kind"] == kind)
    lists.require(counts.sum() == len(expected))
    listed = lists.words_at(run_offsets(starts + 4, counts, 4))
    lists.require(np.array_equal(np.sort(listed), expected))
    sources, labels = np.repeat(np.arange(n_sources), counts), features["label"][listed]
    lists.require((features["source"][listed] == sources).all())
    keys = sources << 32 | labels
    order = np.argsort(keys, kind="stable")
    lists.require(np.diff(keys[order]).all())  # no pair has two weights
    values = features["value"][listed[order]].astype(np.float64)
    return Weights(sources[order], labels[order].astype(np.int64), values)


def _lists(
    tag: bytes, start: int, sources: np.ndarray, n_sources: int, first: int = 0, n_spare: int = 0
) -> bytes:
    """A chunk at `start` in the file, for weights whose numbers begin at `first`.

    It has the offset in the file of each source's list. A list is a count, and so many numbers.
    """
    counts = np.bincount(sources, minlength=n_sources)
    n_before = np.cumsum(counts) - counts
    lists = np.insert(first + np.arange(len(sources)), n_before, counts)
    n_offsets = n_sources + n_spare
    offsets = start + 12 + 4 * (n_offsets + n_before + np.arange(n_sources))
    return new_chunk(tag, words([n_offsets]), words(offsets), bytes(4 * n_spare), words(lists))
