"""Continuing sequences: at random, or in a typical way."""

from collections.abc import Callable

import numpy as np

from structseq._ext.edits import similarities
from structseq.data.corpus import MISSING, UNKNOWN_COLUMN
from structseq.data.states import State, take_rows
from structseq.predictors.models.base import CodeModel

N_DRAWS = 32  # among which a typical continuation is chosen

_STRAGGLERS = 3  # the last draws to end, which are not typical, and may be caught in a loop
_COMPARED = 100  # codes at the start of each; the others count by their number

# For a step and the numbers of the sequences still growing, a draw from [0, 1) for each of those.
# A negative one asks for the likeliest code, and 1 for END.
Draws = Callable[[int, np.ndarray], np.ndarray]


class Continuer:
    """Draws codes until END, or until `max_length`. UNKNOWN is never drawn.

    The new events' attributes are missing. Sequences that are still alike share a row of the state.
    """

    def __init__(self, model: CodeModel, n_columns: int, max_length: int) -> None:
        self.model, self.n_columns, self.max_length = model, n_columns, max_length

    def random(self, state: State, rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """A continuation of each of these rows of the state."""
        return self._continue(state, rows, lambda _, growing: rng.random(len(growing)))

    def typical(self, state: State, may_end: np.ndarray) -> list[np.ndarray]:
        """For each row: the likeliest next code, and then the draw that is most like the others.

        The likeliest whole continuation is no guide, since the shortest nearly always wins. The
        draw that is nearest to the rest has the best expected edit similarity. It tends to be
        short too, so it is chosen among those of the median length.

        Args:
            may_end: For each row, whether END may come next.
        """
        rng, is_cut = np.random.default_rng(0), np.zeros((len(may_end), N_DRAWS), bool)

        def draws(step: int, growing: np.ndarray) -> np.ndarray:
            # Every prefix gets the same draws, spread evenly, so its answer never varies.
            own = (rng.permutation(N_DRAWS) + rng.random(N_DRAWS)) / N_DRAWS
            own[: 1 if step else N_DRAWS] = -1
            prefixes = growing // N_DRAWS
            stops = np.bincount(prefixes)[prefixes] <= _STRAGGLERS
            is_cut.flat[growing[stops]] = True
            return np.where(stops, 1, own[growing % N_DRAWS])

        rows = np.repeat(np.arange(len(may_end)), N_DRAWS)
        drawn = self._continue(state, rows, draws, may_end)
        return [
            _medoid(drawn[n * N_DRAWS : (n + 1) * N_DRAWS], cut) for n, cut in enumerate(is_cut)
        ]

    def _continue(
        self, state: State, rows: np.ndarray, draws: Draws, may_end: np.ndarray | None = None
    ) -> list[np.ndarray]:
        n_sequences, growing = len(rows), np.arange(len(rows))
        owners, all_codes = [growing[:0]], [growing[:0]]
        for step in range(self.max_length):
            # Without UNKNOWN, the last column is END and the others keep their codes.
            p = np.delete(self.model.distribution(state), UNKNOWN_COLUMN, axis=1)
            end = p.shape[1] - 1
            if step == 0 and may_end is not None:
                p[~may_end, end] = 0
            cumulative, drawn = p.cumsum(axis=1)[rows], draws(step, growing)
            codes = (cumulative <= drawn[:, None] * cumulative[:, -1:]).sum(axis=1)
            codes = np.where(drawn < 0, p.argmax(axis=1)[rows], codes)
            growing, rows, codes = (each[codes < end] for each in (growing, rows, codes))
            if not len(growing):
                break
            owners.append(growing)
            all_codes.append(codes)
            branches, rows = np.unique(rows * end + codes, return_inverse=True)
            levels = np.full((len(branches), self.n_columns), MISSING, np.uint8)
            state = self.model.advance(take_rows(state, branches // end), branches % end, levels)
        owner = np.concatenate(owners)
        in_order = np.concatenate(all_codes)[np.argsort(owner, kind="stable")].astype(np.int32)
        return np.split(in_order, np.cumsum(np.bincount(owner, minlength=n_sequences))[:-1])


def _medoid(sequences: list[np.ndarray], is_cut: np.ndarray) -> np.ndarray:
    lengths = np.array([len(each) for each in sequences], np.int64)
    starts = np.zeros((len(sequences), min(_COMPARED, lengths.max())), np.int32)
    for row, each in zip(starts, sequences, strict=True):
        row[: len(each)] = each[:_COMPARED]
    low, high = np.sort(lengths)[[N_DRAWS // 2 - 1, N_DRAWS // 2]]
    may_win = (low <= lengths) & (lengths <= high) & ~is_cut
    return sequences[(may_win * similarities(starts, lengths).sum(axis=1)).argmax()]
