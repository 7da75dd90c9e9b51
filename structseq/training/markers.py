"""Finding a flag in the training data that marks every token, or every first or last one."""

import numpy as np

from structseq.model.export import EVERY, FIRST, LAST, Marker
from structseq.training.survey import TrainingSet


def find_marker(data: TrainingSet) -> Marker | None:
    """A name with `:` or `=` is one value of a feature, and may be there by chance."""
    survey, rows = data.survey, data.rows
    if rows.sparse is None:
        return None
    batch = rows.batch
    places = {EVERY: np.arange(batch.n_tokens), FIRST: batch.firsts, LAST: batch.lasts}
    for place, tokens in places.items():
        columns = np.flatnonzero(survey.counts == len(tokens)).tolist()[:100]
        for column, name in zip(columns, survey.encoder.names(columns) or (), strict=False):
            if ":" in name or "=" in name:
                continue
            entries = np.flatnonzero(rows.sparse.ids == column)
            found = np.searchsorted(rows.sparse.indptr, entries, side="right") - 1
            all_ones = rows.sparse.values is None or (rows.sparse.values[entries] == 1).all()
            if all_ones and np.array_equal(found, tokens):
                return Marker(name, place)
    return None
