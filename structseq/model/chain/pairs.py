"""The probabilities of the labels at two neighbouring tokens, together."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from structseq._util.checks import check_memory
from structseq.data.labels import Targets
from structseq.data.rows import Rows
from structseq.engine.inference import Inference, check_possible
from structseq.model.chain.model import ChainModel

if TYPE_CHECKING:
    from structseq._ext.portable import PairBatch


def pair_marginals(
    model: ChainModel, rows: Rows, fixed: Targets | None, n_jobs: int | None
) -> list[np.ndarray]:
    """p(y_t, y_{t+1} | x), as a (length - 1, labels, labels) array for each sequence."""
    scorer, batch, k = model.scorer, rows.batch, len(model.classes)
    check_memory(8 * batch.n_tokens * k * k, "The pair marginals", "Ask for fewer at a time.")
    problem, labels = scorer.problem(rows, fixed), model.space.output_labels.astype(np.int64)
    kind: type[PairBatch] = scorer.layout.kernels.PairBatch
    new_kernel = partial(scorer.new_kernel_of, kind, problem, scorer.dense_scores(rows))
    log_z, out = np.empty(len(batch)), np.zeros((batch.n_tokens, k, k))
    Inference(batch, new_kernel, scorer.cost(problem), n_jobs).each_block(
        lambda kernel, start, stop: kernel.pair_marginals(start, stop, log_z, labels, out)
    )
    check_possible(log_z)
    return [pairs[1:] for pairs in batch.split(out)]
