"""Every tagging metric at once."""

import warnings

from structseq.data.tags import are_chunks, is_chunk_tag, stray_labels
from structseq.metrics.chunks import SpanCounts
from structseq.metrics.tagging import Labellings, Pairs, TokenCounts, align, outside_label


class Tally:
    """The counts behind all the scores. Its memory does not grow with the sequences added.

    With an `outside` label, the others are plain types of spans.
    """

    def __init__(self, outside: object = None) -> None:
        self.outside = outside
        self.tokens = TokenCounts()
        self.spans = SpanCounts(outside)

    def add(self, pairs: Pairs) -> None:
        self.tokens.add(pairs)
        if self.outside is not None or any(map(is_chunk_tag, self.tokens.labels())):
            self.spans.add(pairs)

    @property
    def strays(self) -> list[object]:
        """The few labels that are not chunk tags, where the others are."""
        return stray_labels(self.tokens.labels()) if self.outside is None else []

    @property
    def has_spans(self) -> bool:
        return self.outside is not None or are_chunks(self.tokens.labels())

    def scores(self, strict: bool = False) -> dict[str, float]:
        scores = {
            "macro_f1": self.tokens.macro_f1(),
            "accuracy": self.tokens.accuracy(),
            "mean_accuracy": self.tokens.mean_accuracy(),
            "instance_accuracy": self.tokens.instance_accuracy(),
        }
        if self.has_spans:
            scores["span_f1"] = self.spans.score(strict).f1
        return scores


def tagging_scores(y_true: Labellings, y_pred: Labellings) -> dict[str, float]:
    """Each metric that applies, by name: `span_f1` is there only for labels that mark spans.

    A stray label among chunk tags, such as `0` for `O`, marks no span and gives a warning.
    """
    pairs = align(y_true, y_pred)
    tally = Tally(outside_label(pairs))
    tally.add(pairs)
    if tally.strays:
        message = f"among chunk tags, these labels mark no span: {tally.strays!r:.200}"
        warnings.warn(message, stacklevel=2)
    return tally.scores()
