"""The abbreviations that texts define, as in "Wilson disease (WD)", and where they are used."""

from typing import NamedTuple

import numpy as np

from structseq._ext.attributes import Field, abbreviations
from structseq.data.sequences import Ragged
from structseq.encoding.phrases import Phrases

_LONGEST = 5  # tokens of a short form, as in "(A-T; 208900)"


class ShortForms(NamedTuple):
    """Use k is the tokens `firsts[k]` to `stops[k] - 1`. Its long form stops at `meanings[k]`."""

    firsts: np.ndarray
    stops: np.ndarray
    meanings: np.ndarray


def short_forms(words: Field, folded: Field, batch: Ragged) -> ShortForms:
    """Every use of an abbreviation, before or after its definition in the same sequence."""
    places = np.array([place for _, place in abbreviations(words, folded)], int)
    if not len(places):
        return ShortForms(places, places, places)
    meanings, sequences = {}, batch.sequence_of(places)
    for place, sequence in zip(places.tolist(), sequences.tolist(), strict=True):
        ahead = words.between(place, min(place + _LONGEST + 1, batch.offsets[sequence + 1]))
        length = next((k for k, word in enumerate(ahead) if word in (")", ";", ",")), 0)
        spelling = "".join(ahead[:length])
        if len(spelling) > 1 and 2 * sum(map(str.islower, spelling)) <= len(spelling):
            meanings[sequence, "\0".join(ahead[:length])] = place - 1
    phrases = list(dict.fromkeys(phrase for _, phrase in meanings))
    firsts, stops, numbers = Phrases(phrases).matches(words)
    uses = zip(batch.sequence_of(firsts).tolist(), numbers.tolist(), strict=True)
    found = np.array([meanings.get((sequence, phrases[k]), -1) for sequence, k in uses], int)
    return ShortForms(*(column[found >= 0] for column in (firsts, stops, found)))
