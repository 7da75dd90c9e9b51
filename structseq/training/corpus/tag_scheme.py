"""Finding the scheme of chunk tags, such as BIO, that the training labels follow."""

from collections.abc import Mapping, Sequence

import numpy as np

from structseq.data.labels import Label
from structseq.data.schemes import SCHEMES
from structseq.data.tags import OUTSIDE, Tag, are_chunk_tags, parse_tags
from structseq.training.corpus.shards import Shard
from structseq.training.corpus.survey import TrainingSet

_CANDIDATES = "bio", "iob1", "ioe2", "ioe1", "bioes"  # of those that fit as well, the first wins
_SLIPS = 0.05  # the share of the tagged tokens' steps that may break a scheme by mistake
_ALL = "steps"


def count_misfits(data: TrainingSet) -> dict[str, int]:
    """How many steps into or out of a span break each scheme. Batches' counts can be added."""
    tags = _chunk_tags(data.survey.classes)
    if not tags:
        return {}
    tags.append(OUTSIDE)  # the start and the end
    steps = np.sum(list(data.shards.map(_steps_in)), axis=0)
    outside = np.array([tag == OUTSIDE for tag in tags])
    counts = {name: steps[~SCHEMES[name].allowed_steps(tags)].sum() for name in _CANDIDATES}
    counts[_ALL] = steps[~np.outer(outside, outside)].sum()
    return {name: int(count) for name, count in counts.items()}


def best_scheme(classes: Sequence[Label], misfits: Mapping[str, int]) -> str | None:
    """The scheme that nearly all steps obey, if there is one and it forbids anything."""
    tags = _chunk_tags(classes)
    fitting = [name for name in _CANDIDATES if all(tag.role in SCHEMES[name].roles for tag in tags)]
    if not (misfits and tags and fitting):
        return None
    best = min(fitting, key=lambda name: misfits.get(name, 0))
    allowed = SCHEMES[best].allowed_steps([*tags, OUTSIDE])
    # A label that can fill a whole sequence, as O can, makes sure that every input has an answer.
    fills = (allowed[-1] & allowed.diagonal() & allowed[:, -1])[:-1].any()
    is_obeyed = misfits.get(best, 0) <= _SLIPS * misfits.get(_ALL, 0)
    return best if is_obeyed and fills and not allowed.all() else None


def find_scheme(data: TrainingSet) -> str | None:
    return best_scheme(data.survey.classes, count_misfits(data))


def _chunk_tags(classes: Sequence[Label]) -> list[Tag]:
    """Their tags, or none. Bare letters without a B, such as E and I in genes, are not tags."""
    if not are_chunk_tags(classes):
        return []
    tags = list(parse_tags(classes).values())
    return tags if any(tag.type or tag.role == "B" for tag in tags) else []


def _steps_in(shard: Shard) -> np.ndarray:
    """How often each label follows each, with a last row and column for the two ends."""
    batch, k = shard.rows.batch, shard.targets.allowed.shape[1]
    end, choice = k, k + 1
    labels = np.where(shard.targets.codes < k, shard.targets.codes, choice).astype(np.int64)
    previous = np.roll(labels, 1)
    previous[batch.firsts] = end
    keys = np.concatenate([previous * (k + 2) + labels, labels[batch.lasts] * (k + 2) + end])
    return np.bincount(keys, minlength=(k + 2) ** 2).reshape(k + 2, k + 2)[:-1, :-1]
