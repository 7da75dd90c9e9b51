"""The three toy problems of Stewart and Zemel's slides, reconstructed from their error rates.

Each generator returns `X, y`. A token is a list of one attribute name, its observation.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from structseq._util.checks import check_integer, check_memory, check_number
from structseq._util.errors import InputError
from structseq._util.seeds import Seed, as_generator

Toy = tuple[list[list[list[str]]], list[list[str]]]

MAX_SEQUENCES = 1_000_000

_BYTES_A_SEQUENCE = 5_000
_LONGEST = 100  # tokens
_STRUCTURE_RATE = 0.075

_TOY1_OBSERVATIONS = dict(zip("ABCQDE", "123455", strict=True))

# A toy 2 state is a label and its chances of being observed as 1 to 5.
_A, _B = np.array([0.55, 0.25, 0.12, 0.07, 0.01]), np.array([0.07, 0.12, 0.25, 0.55, 0.01])
_BACKGROUND = ("O", np.array([0.0, 0.0, 0.0, 0.0, 1.0]))
_TOY2_OBSERVATIONS = "12345"


def make_toy1(n_sequences: int = 100, random_state: Seed = None) -> Toy:
    """Runs of `ABBBBD` and `CBBBBE` among Q's, 50 tokens long.

    D and E look the same, so only the token five places back tells them apart.
    """

    def draw(random: np.random.Generator) -> tuple[Sequence[str], Sequence[str]]:
        labels = ""
        while len(labels) < 50:
            if len(labels) <= 50 - 6 and random.random() < _STRUCTURE_RATE:
                labels += ("ABBBBD", "CBBBBE")[random.integers(2)]
            else:
                labels += "Q"
        return [_TOY1_OBSERVATIONS[label] for label in labels], labels

    return _generate(draw, n_sequences, random_state)


def make_toy2(
    n_sequences: int = 100,
    random_state: Seed = None,
    *,
    interior: float = 0.5,
    rate: float = _STRUCTURE_RATE,
    length: int = 30,
) -> Toy:
    """Noisily observed runs `AAAAAA`, `BBBBBB`, `BBB`, `AA` and `BA` among O's.

    The slides give none of the last three arguments. The experiment `toy2` has values that were
    fitted to their figures for logistic regression and the CRF.

    Args:
        interior: How often a token inside a run of six is observed as its own label would be,
            and not as the other.
        rate: The chance that a run starts after an O.
        length: The tokens of a sequence.
    """
    structures = _toy2_structures(interior, rate)
    check_integer("length", length, high=_LONGEST)

    def draw(random: np.random.Generator) -> tuple[Sequence[str], Sequence[str]]:
        states: list[tuple[str, np.ndarray]] = []
        while len(states) < length:
            states.append(_BACKGROUND)
            if random.random() < rate:
                states += structures[random.integers(len(structures))]
        labels, chances = zip(*states[:length], strict=True)
        drawn = random.multinomial(1, chances).argmax(axis=1)
        return [_TOY2_OBSERVATIONS[index] for index in drawn], labels

    return _generate(draw, n_sequences, random_state)


def make_toy3(n_sequences: int = 100, random_state: Seed = None) -> Toy:
    """A problem that needs two memories, 50 tokens long.

    A is labelled "0" and B "1"; R as the last A or B; and the I's "1", "0", "1", ... in turn.
    """

    def draw(random: np.random.Generator) -> tuple[Sequence[str], Sequence[str]]:
        rest = random.choice(4, size=49, p=[0.25, 0.25, 0.4, 0.1])
        observations = ["ABRI"[index] for index in (random.integers(2), *rest)]
        labels, remembered, parity = [], 0, 0
        for observation in observations:
            if observation == "I":
                parity = 1 - parity
            elif observation != "R":
                remembered = "AB".index(observation)
            labels.append(str(parity if observation == "I" else remembered))
        return observations, labels

    return _generate(draw, n_sequences, random_state)


def toy2_posterior(
    X: Iterable[Sequence[Sequence[str]]], *, interior: float = 0.5, rate: float = _STRUCTURE_RATE
) -> list[np.ndarray]:
    """p(label | sequence) under toy 2's generator: a `(length, 3)` array each, for A, B and O.

    The generator is a hidden Markov model, and no tagger can expect to beat its likeliest labels.
    """
    from structseq.engine.chain import Chain

    structures = _toy2_structures(interior, rate)
    labels, emissions = zip(_BACKGROUND, *(s for each in structures for s in each), strict=True)
    transitions = np.zeros((len(labels), len(labels)))
    transitions[0, 0], first = 1 - rate, 1
    for structure in structures:
        states = np.arange(first, first + len(structure))
        transitions[0, first] = rate / len(structures)
        transitions[states, [*states[1:], 0]] = 1
        first += len(structure)

    X = list(X)
    observed = [_toy2_observation(token) for tokens in X for token in tokens]
    lengths = [len(tokens) for tokens in X]
    with np.errstate(divide="ignore"):
        unary, edges = np.log(emissions).T[observed], np.log(transitions)
        start = np.log(np.eye(len(labels))[0])
    marginals = Chain(unary, edges, lengths, start=start).marginals()
    by_label = marginals @ np.equal.outer(labels, ["A", "B", "O"])
    return np.split(by_label, np.cumsum(lengths))[:-1]


def _toy2_structures(interior: float, rate: float) -> list[list[tuple[str, np.ndarray]]]:
    check_number("interior", interior, high=1)
    check_number("rate", rate, high=1)
    inside_a, inside_b = interior * _A + (1 - interior) * _B, interior * _B + (1 - interior) * _A
    return [
        [("A", _A), *[("A", inside_a)] * 4, ("A", _A)],
        [("B", _B), *[("B", inside_b)] * 4, ("B", _B)],
        [("B", _B)] * 3,
        [("A", _A)] * 2,
        [("B", _B), ("A", _A)],
    ]


def _toy2_observation(token: Any) -> int:
    if list(token) not in [[each] for each in _TOY2_OBSERVATIONS]:
        raise InputError(f"a token of toy problem 2 is one of ['1'] to ['5'], not {token!r}")
    return _TOY2_OBSERVATIONS.index(token[0])


def check_size(**numbers: int) -> None:
    """Refuse numbers of sequences that would take many minutes to generate."""
    for name, number in numbers.items():
        check_integer(name, number, high=MAX_SEQUENCES)


def check_toy_size(**numbers: int) -> None:
    """As `check_size`, and refuse more of a toy problem's sequences than memory holds."""
    check_size(**numbers)
    total = sum(numbers.values())
    check_memory(_BYTES_A_SEQUENCE * total, f"{total:,} sequences", "Ask for fewer.")


def _generate(
    draw: Callable[[np.random.Generator], tuple[Sequence[str], Sequence[str]]],
    n_sequences: int,
    random_state: Seed,
) -> Toy:
    check_toy_size(n_sequences=n_sequences)
    random = as_generator(random_state)
    pairs = [draw(random) for _ in range(n_sequences)]
    X = [[[observation] for observation in observations] for observations, _ in pairs]
    return X, [list(labels) for _, labels in pairs]
