"""Active learning: the order in which sequences are most worth labelling."""

import heapq
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from structseq.data.splitting import fingerprint

_OVERHEAD = 5  # what taking up a sequence costs an annotator, in tokens
_LEFT = 0.25  # of the doubt about a word, once a sequence that doubts it has been chosen


def entropies(marginals: np.ndarray) -> np.ndarray:
    """That of each row, in nats."""
    return -(marginals * np.log(np.where(marginals > 0, marginals, 1))).sum(axis=1)


def most_instructive(sequences: Iterable[Any], doubts: Sequence[np.ndarray]) -> Iterator[int]:
    """The numbers of the sequences, those that teach the most for their length first.

    A sequence is worth the entropy of its words, each once, and the more so the more sequences have
    the word. Choosing it settles most of the doubt about those words, which spreads a batch out.
    Worth only falls, so a sequence is valued again only when it comes up (lazy greedy selection).
    Copies, up to letter case, come last.

    Args:
        doubts: For each sequence, the entropy of each token's label.
    """
    numbers: dict[Hashable, int] = {}
    distinct: dict[bytes, int] = {}
    words, copies = {}, []
    for number, (tokens, entropy) in enumerate(zip(sequences, doubts, strict=True)):
        codes = np.array([numbers.setdefault(word_of(each), len(numbers)) for each in tokens], int)
        if distinct.setdefault(codes.tobytes(), number) != number:
            copies.append(number)
            continue
        by_doubt = np.argsort(-entropy)
        own, firsts = np.unique(codes[by_doubt], return_index=True)
        words[number] = own, entropy[by_doubt][firsts]

    spread = np.zeros(len(numbers))
    for own, entropy in words.values():
        spread[own] += np.minimum(entropy, 1)
    weights = np.sqrt(1 + spread)

    def worth(number: int) -> float:
        own, entropy = words[number]
        return float(entropy @ weights[own]) / (len(doubts[number]) + _OVERHEAD)

    heap = [(-worth(number), number) for number in words]
    heapq.heapify(heap)
    while heap:
        _, number = heapq.heappop(heap)
        if heap and (now := -worth(number), number) > heap[0]:
            heapq.heappush(heap, (now, number))
            continue
        own, entropy = words[number]
        weights[own] *= _LEFT ** np.minimum(entropy / np.log(2), 1)
        yield number
    yield from copies


def word_of(token: Any) -> Hashable:
    """A token's word without letter case, which is its first column if it has several."""
    if isinstance(token, list | tuple) and token and isinstance(token[0], str):
        token = token[0]
    return token.casefold() if isinstance(token, str) else fingerprint(token)
