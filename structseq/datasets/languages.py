"""Generated languages, whose true probabilities are known."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from structseq._util.checks import check_choice, check_integer, check_memory
from structseq._util.seeds import Seed, as_generator
from structseq.datasets.benchmarks import Split
from structseq.datasets.toys import check_size

_CUES, _CLOSERS, _FILLERS = "abcdefgh", "ABCDEFGH", "wxyz"
_N_CUES = 4  # in a sequence
# Each gives the answer to some letters, or None if they are not in the language.
_RULES: dict[str, Callable[[str], bool | None]] = {
    "sp2": lambda s: "a" in s,
    "sp3": lambda s: s.index("a") < s.rindex("b") if "a" in s and "b" in s else None,
    "local": lambda s: s[-2] == s[-1],
    "parity": lambda s: s.count("a") % 2 == 1 if 2 <= s.count("a") <= 4 else None,
}
_KINDS = "hmm", "pfa", "dpfa"
_DENSITIES = 0.2, 0.8  # the range of the share of symbols that a state can write
_MOST_SUCCESSORS = 4
_MEAN_LENGTHS = 5, 20


def make_long_distance(
    distance: int = 10, n_train: int = 2000, n_test: int = 500, random_state: Seed = None
) -> Split:
    """A language that forbids the subsequences `a...A`, `b...B`, and so on to `h...H`.

    A sequence is four of the letters a-h, `distance` random letters from w-z, a colon, and one of
    the four capitals that are still allowed. A test prefix stops at the colon, and its target
    gives each of those capitals a quarter.
    """
    check_integer("distance", distance, low=0)
    check_size(n_train=n_train, n_test=n_test)
    check_memory(8 * (distance + 50) * (n_train + n_test), "these sequences", "Ask for fewer.")
    rng = as_generator(random_state)
    prefixes, allowed = [], []
    for _ in range(n_test + n_train):
        order = rng.permutation(len(_CUES))
        fillers = [_FILLERS[n] for n in rng.integers(len(_FILLERS), size=distance)]
        prefixes.append([*(_CUES[n] for n in order[:_N_CUES]), *fillers, ":"])
        allowed.append([_CLOSERS[n] for n in order[_N_CUES:]])
    train = [[*prefix, closers[0]] for prefix, closers in zip(prefixes, allowed, strict=True)]
    targets = [dict.fromkeys(sorted(closers), 1 / len(closers)) for closers in allowed[:n_test]]
    return Split(train[n_test:], None, prefixes[:n_test], targets)


def make_subregular(
    language: str,
    distance: int = 10,
    n_train: int = 2000,
    n_test: int = 500,
    random_state: Seed = None,
) -> Split:
    """Four languages that differ only in what decides their last symbol, Y or N.

    A sequence is six letters from a-d, `distance` letters from w-z, a colon, and the answer. A
    test prefix stops at the colon. Half of the answers are Y, so a blind guess is right in half.

    Args:
        language: The answer is Y, in "sp2", if there is an `a`; in "sp3", if some `a` comes before
            some `b`; in "local", if the two letters before the colon are the same; and in
            "parity", if the number of `a`s is odd. In "sp3" both letters always occur, and
            "parity" has only those two, each at least twice, so that a shorter subsequence gives
            nothing away.
    """
    check_choice("language", language, _RULES)
    check_integer("distance", distance, low=2)
    check_size(n_train=n_train, n_test=n_test)
    check_memory(8 * (distance + 50) * (n_train + n_test), "these sequences", "Ask for fewer.")
    rng = as_generator(random_state)
    # Among four letters, an even number of a's would nearly always be two, and an odd one three.
    cues = [*"ab"] if language == "parity" else [*"abcd"]
    sequences = []
    for answer in rng.random(n_test + n_train) < 0.5:
        letters = None
        while letters is None or _RULES[language](letters) != answer:
            letters = "".join([*rng.choice(cues, 6), *rng.choice([*_FILLERS], distance)])
        sequences.append([*letters, ":", "Y" if answer else "N"])
    prefixes, targets = zip(*((each[:-1], each[-1]) for each in sequences[:n_test]), strict=True)
    return Split(sequences[n_test:], None, list(prefixes), list(targets))


class Automaton(NamedTuple):
    """A probabilistic automaton over the symbols 0, 1, ....

    From state i it stops with probability `stop[i]`, or writes a and moves to j with probability
    `arcs[i, a, j]`.
    """

    start: np.ndarray
    arcs: np.ndarray
    stop: np.ndarray

    def sample(self, n: int, random_state: Seed = None) -> list[list[int]]:
        """Draw `n` sequences."""
        check_integer("n", n, low=0)
        rng = as_generator(random_state)
        n_states = len(self.start)
        moves = self.arcs.reshape(n_states, -1).cumsum(axis=1)
        sequences: list[list[int]] = [[] for _ in range(n)]
        for sequence, state in zip(sequences, rng.choice(n_states, n, p=self.start), strict=True):
            while (move := int(moves[state].searchsorted(rng.random(), "right"))) < moves.shape[1]:
                symbol, state = divmod(move, n_states)
                sequence.append(symbol)
        return sequences

    def log_likelihood(self, sequences: Iterable[Sequence[int]]) -> np.ndarray:
        """The natural logarithm of each sequence's probability."""
        with np.errstate(divide="ignore"):
            return np.array([self._log_probability(sequence) for sequence in sequences])

    def _log_probability(self, sequence: Sequence[int]) -> float:
        belief, total = self.start, 0.0
        for symbol in sequence:
            belief = (
                belief @ self.arcs[:, symbol] if 0 <= symbol < self.arcs.shape[1] else 0 * belief
            )
            if not (scale := belief.sum()):
                return -np.inf
            belief, total = belief / scale, total + np.log(scale)
        return total + np.log(belief @ self.stop)


def make_automaton(
    kind: str = "pfa", n_states: int = 10, n_symbols: int = 10, random_state: Seed = None
) -> Automaton:
    """A random sparse automaton, of one of the three kinds in the PAutomaC competition.

    In an "hmm" the next state does not depend on the symbol written. In a "pfa" it does, and in a
    "dpfa" the symbol decides it. Each distribution is a flat Dirichlet draw on a random support.
    """
    check_choice("kind", kind, _KINDS)
    check_integer("n_states", n_states)
    check_integer("n_symbols", n_symbols)
    check_memory(32 * n_states**2 * n_symbols, "this automaton", "Use fewer states.")
    rng = as_generator(random_state)

    def draw(shape: tuple[int, ...], n_outcomes: int, n_possible: int) -> np.ndarray:
        weights = rng.exponential(size=(*shape, n_outcomes))
        weights *= rng.random(weights.shape).argsort(axis=-1) < n_possible
        return weights / weights.sum(axis=-1, keepdims=True)

    writes = draw((n_states,), n_symbols, max(2, round(rng.uniform(*_DENSITIES) * n_symbols)))
    n_successors = 1 if kind == "dpfa" else int(rng.integers(2, _MOST_SUCCESSORS + 1))
    moves = draw((n_states, 1 if kind == "hmm" else n_symbols), n_states, n_successors)
    # Every state can stop, so no part of the automaton is a trap.
    stop = rng.uniform(0.1, 1.9, n_states) / rng.uniform(*_MEAN_LENGTHS)
    arcs = ((1 - stop[:, None]) * writes)[:, :, None] * moves
    return Automaton(draw((), n_states, n_successors), arcs, stop)
