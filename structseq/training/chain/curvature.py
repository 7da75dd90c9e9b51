"""An estimate of the loss's Hessian, from which L-BFGS gets a much better preconditioner.

The Hessian of log Z is the covariance of the weights' counts. For two labellings drawn from the
model, with d the difference of their counts, that is the mean of d d' / 2. The two mostly agree,
and each run of tokens on which they differ adds to d with a sign of its own. So each run becomes
a short row of a sparse matrix D, and the Hessian is about D'D / 2 for each pair that was drawn.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from structseq import _ext
from structseq._util.parallel import map_threads
from structseq.data.labels import Targets
from structseq.data.rows import Rows, SparseRows
from structseq.data.sequences import Ragged
from structseq.model.chain.model import ChainModel
from structseq.model.chain.spaces import EDGES, END, START, TOKENS
from structseq.model.chain.terms import Term
from structseq.training.corpus.shards import Shard
from structseq.training.corpus.survey import Survey, TrainingSet

_LEAST_WORK = 500_000
_WORK_A_CELL = 40  # of the block
_SMALLEST_BLOCK, _LARGEST_BLOCK = 400, 2000
_SAMPLED_TOKENS = 800_000  # draw as many pairs of labellings as cover so many
_MOST_PAIRS = 8
_PART_TOKENS = 2**14  # that a thread samples at a time
_ROWS_AT_ONCE = 256  # of the block, that a thread works out
_GRID = 256  # D is rounded to its inverse, so that sums over shards are exact
# Weights outside the block are taken to be stiffer than they are, since many move a token together.
_OVERLAP, _OUTSIDE = 3, 1.5  # factors of the data's share, and then of the whole


class Mixing(NamedTuple):
    """L: the identity, but for a lower triangular `factor` among the weights in `block`."""

    block: np.ndarray
    factor: np.ndarray


def block_size(model: ChainModel, survey: Survey) -> int:
    """How many weights' Hessian costs little beside a pass over the data; 0 if none will help."""
    if model.normalisation == "local" or not survey.complete or survey.n_dense:
        return 0
    work = survey.counts.sum() * len(model.classes)  # of scoring the tokens once
    if work < _LEAST_WORK:
        return 0
    size = int(np.clip(np.sqrt(work / _WORK_A_CELL), _SMALLEST_BLOCK, _LARGEST_BLOCK))
    return min(size, sum(len(term.values) for term in model.terms.values()))


def estimate_curvature(
    model: ChainModel, data: TrainingSet, c2: float, margin: float, n_jobs: int | None
) -> tuple[np.ndarray, Mixing]:
    """A diagonal and an L, such that the Hessian is about S L L' S, with S = sqrt(diagonal).

    It is that at the model's weights, in the attributes' units. The long vectors are changed in
    place, since this is where training would need the most memory.
    """
    survey = data.survey
    n_pairs = int(np.clip(round(_SAMPLED_TOKENS / survey.n_tokens), 1, _MOST_PAIRS))
    # The sampler gets a copy of the model, so that the scorer which it makes goes with it.
    sampler = _Sampler(replace(model), survey.units, survey.mean_weight, margin, n_pairs, n_jobs)
    differences = data.shards.transform(sampler.differences)
    del sampler
    scale, size = survey.mean_weight / (2 * n_pairs), block_size(model, survey)
    diagonal = np.zeros(sum(len(term.values) for term in model.terms.values()))
    for weights, of_shard in differences.map(_squares):
        diagonal[weights] += of_shard
    diagonal *= scale
    block = np.sort(np.argpartition(diagonal, -size)[-size:])
    hessian = np.zeros((size, size))
    for columns in differences.map(_columns, block):
        _add_products(columns, hessian, n_jobs)
    hessian *= scale

    penalty = 2 * c2 / survey.weight_units(model.terms) ** 2
    # The rest of the model gives way when the block's weights move, so they get a floor too.
    hessian[np.diag_indices(size)] += penalty[block] + diagonal[block].min()
    diagonal *= _OVERLAP
    diagonal += penalty
    diagonal *= _OUTSIDE
    diagonal[block] = hessian.diagonal()
    roots = np.sqrt(diagonal[block])
    hessian /= roots
    hessian /= roots[:, None]
    hessian[np.diag_indices(size)] += 1e-9  # so that rounding cannot make it singular
    factor = linalg.cholesky(hessian.T, lower=True, overwrite_a=True, check_finite=False)
    return diagonal, Mixing(block, factor)


def _squares(differences: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The diagonal of D'D, as the places that are not 0 and their values."""
    squares = np.bincount(differences.indices, differences.data**2)
    weights = np.flatnonzero(squares)
    return weights, squares[weights]


def _columns(differences: sparse.csr_array, block: np.ndarray) -> sparse.csr_array:
    return differences[:, block]


def _add_products(columns: sparse.csr_array, hessian: np.ndarray, n_jobs: int | None) -> None:
    """Add the upper triangle of D'D among these columns of D."""
    columns.sort_indices()
    rows = columns.indptr.astype(np.int64), columns.indices.astype(np.int32), columns.data

    def add(first: int) -> None:
        _ext.kernels.add_outer_products(first, first + _ROWS_AT_ONCE, *rows, hessian)

    map_threads(add, range(0, len(hessian), _ROWS_AT_ONCE), n_jobs)


_Features = dict[str, dict[int, SparseRows]]  # by term, and by their first row in it


class _Counts(NamedTuple):
    """A labelling counts the weight `weights[i]` at `tokens[i]`, with `values[i]`."""

    tokens: np.ndarray
    weights: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class _Sampler:
    model: ChainModel
    units: np.ndarray | None
    mean_weight: float
    margin: float
    n_pairs: int
    n_jobs: int | None

    def differences(self, shard: Shard) -> sparse.csr_array:
        """The shard's rows of D."""
        parts = shard.rows.batch.blocks(_PART_TOKENS)
        found = map_threads(lambda part: self._of_part(shard, *part), parts, self.n_jobs)
        return sparse.vstack(list(chain.from_iterable(found)), format="csr")

    def _of_part(self, shard: Shard, start: int, stop: int) -> list[sparse.csr_array]:
        sequences = np.arange(start, stop)
        rows, tokens = shard.rows.of_sequences(sequences), shard.rows.batch.tokens_of(sequences)
        targets = Targets(shard.targets.codes[tokens], shard.targets.allowed)
        scorer = self.model.scorer
        problem = scorer.problem(rows, targets)._replace(margin=self.margin, clamps=False)
        paths = scorer.inference(problem, None, 1).sample_with(_uniforms(rows, 2 * self.n_pairs))
        importance = np.sqrt(shard.sample_weight[start:stop] / self.mean_weight)
        importance = importance.repeat(rows.batch.lengths)
        features = {
            name: self._features(rows, name, term) for name, term in self.model.terms.items()
        }
        pairs = paths.reshape(self.n_pairs, 2, rows.batch.n_tokens)
        return [self._runs(rows.batch, features, pair, importance) for pair in pairs]

    def _runs(
        self, batch: Ragged, features: _Features, paths: np.ndarray, importance: np.ndarray
    ) -> sparse.csr_array:
        differs = paths[0] != paths[1]
        follows = np.roll(differs, 1)
        follows[batch.firsts] = False
        run_of = np.cumsum(differs & ~follows) - 1
        matter = {TOKENS: differs, EDGES: differs | follows}
        parts = []
        for sign, path in zip((1, -1), paths, strict=True):
            for counts in self._counts(batch, features, path, matter):
                values = np.clip(sign * counts.values * importance[counts.tokens], -_GRID, _GRID)
                parts.append((run_of[counts.tokens], counts.weights, np.rint(_GRID * values)))
        runs, weights, values = map(np.concatenate, zip(*parts, strict=True))
        shape = run_of.max(initial=-1) + 1, sum(len(t.values) for t in self.model.terms.values())
        return sparse.csr_array((values / _GRID, (runs, weights)), shape)

    def _counts(
        self, batch: Ragged, features: _Features, path: np.ndarray, matter: dict[str, np.ndarray]
    ) -> Iterator[_Counts]:
        """What a path counts at the tokens that matter to each term."""
        space, n_before = self.model.space, 0
        labels = Targets(space.output_labels[path], np.eye(space.n_labels, dtype=bool))
        all_uses = space.uses(labels, batch)
        for name, term in self.model.terms.items():
            kept = matter[name][all_uses[name].tokens]
            tokens, columns = (each[kept].astype(np.int64) for each in all_uses[name])
            for first_row, rows in features[name].items():
                uses, numbers, values = _ext.kernels.weights_used(
                    term, first_row, rows, tokens, columns
                )
                yield _Counts(tokens[uses], n_before + numbers, values)
            n_before += len(term.values)

    def _features(self, rows: Rows, name: str, term: Term) -> dict[int, SparseRows]:
        """The rows of the term that each token counts: its constant ones, and its attributes'."""
        constants = np.ones((rows.batch.n_tokens, term.n_constants))
        if name == TOKENS:
            constants[:, [START, END]] = 0
            constants[rows.batch.firsts, START] = constants[rows.batch.lasts, END] = 1
        if not term.n_attributes:
            return {0: SparseRows.of_matrix(constants)}
        indptr, ids, values = rows.all_sparse
        if self.units is not None:
            values = (1 if values is None else values) / self.units[ids]
        return {
            0: SparseRows.of_matrix(constants),
            term.n_constants: SparseRows(indptr, ids, values),
        }


def _uniforms(rows: Rows, n: int) -> np.ndarray:
    """n numbers for each token. They come from its sequence alone, whatever shard that is in."""
    batch, entries = rows.batch, rows.all_sparse
    sums = np.concatenate([[0], np.cumsum(entries.ids, dtype=np.int64)])
    of_sequence = np.diff(sums[entries.indptr[batch.offsets]])
    seeds = (of_sequence * 2**20 - batch.offsets[:-1]).repeat(batch.lengths)
    seeds += np.arange(batch.n_tokens)
    bits = np.add.outer(np.arange(n), n * seeds).view(np.uint64)
    for odd in 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:  # as in SplitMix64
        bits *= np.uint64(odd)
        bits ^= bits >> np.uint64(31)
    return bits / 2.0**64
