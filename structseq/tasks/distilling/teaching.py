"""Passing the unlabelled sequences through a teacher, whose answers are kept as they come."""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator

from structseq._util.progress import progress
from structseq.neural.transformer.cache import FolderCache
from structseq.tasks.distilling.teachers import Teacher, Unlabelled
from structseq.tasks.summary import log

_BATCH_TOKENS = 8192  # between two saves; enough for a network to find sequences of like lengths
_SECONDS_BETWEEN_NOTES = 300


def answered(
    teacher: Teacher, sequences: Iterable[Unlabelled], folder: str | None
) -> Iterator[list[tuple[Unlabelled, bytes]]]:
    """The sequences with their answers, in batches. Those in the `folder` are not asked again."""
    cache = None if folder is None else FolderCache(folder, "answers")
    n_tokens, n_known, last_note = 0, 0, time.monotonic()
    with progress("Teacher") as advance:
        for batch in _batches(sequences):
            by_key = {_key(teacher, each): each for each in batch}
            found = {} if cache is None else cache.find(by_key)
            n_known += sum(len(by_key[key].tokens) for key in found)
            if new := [key for key in by_key if key not in found]:
                answers = dict(zip(new, teacher.answers([by_key[key] for key in new]), strict=True))
                if cache is not None:
                    cache.keep(answers)
                found |= answers
            size = sum(len(each.tokens) for each in batch)
            n_tokens += size
            advance("tokens", steps=size)
            if time.monotonic() - last_note > _SECONDS_BETWEEN_NOTES:  # a log has no bar
                log.info("The teacher has labelled %s tokens so far.", f"{n_tokens:,}")
                last_note = time.monotonic()
            yield [(each, found[key]) for key, each in by_key.items()]
    earlier = f", {n_known:,} of them in an earlier run" if n_known else ""
    log.info("The teacher labelled %s tokens%s.", f"{n_tokens:,}", earlier)


def _batches(sequences: Iterable[Unlabelled]) -> Iterator[list[Unlabelled]]:
    batch, size = [], 0
    for sequence in sequences:
        batch.append(sequence)
        if (size := size + len(sequence.tokens)) >= _BATCH_TOKENS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _key(teacher: Teacher, sequence: Unlabelled) -> bytes:
    described = [teacher.digest, sequence.document.text, sequence.tokens, sequence.is_raw]
    return hashlib.sha256(json.dumps(described).encode()).digest()
