"""Every tagging metric at once."""

import warnings

from structseq.data.tags import are_chunk_tags, is_chunk_tag, stray_labels
from structseq.metrics.chunks import SpanCounts
from structseq.metrics.tagging import Labellings, Pairs, TokenCounts, align


class Tally:
    """The counts behind all the scores. Its memory does not grow with the sequences added."""

    def __init__(self) -> None:
        self.tokens = TokenCounts()
        self.spans = SpanCounts()

    def add(self, pairs: Pairs) -> None:
        self.tokens.add(pairs)
        if any(map(is_chunk_tag, self.tokens.labels())):
            self.spans.add(pairs)

    @property
    def strays(self) -> list[object]:
        """The few labels that are not chunk tags, where the others are."""
        return stray_labels(self.tokens.labels())

    @property
    def has_spans(self) -> bool:
        return are_chunk_tags(self.tokens.labels()) or bool(self.strays)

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
    """Each metric that applies, by name: `span_f1` is there only for chunk tags.

    A stray label among chunk tags, such as `0` for `O`, marks no span and gives a warning.
    """
    tally = Tally()
    tally.add(align(y_true, y_pred))
    if tally.strays:
        message = f"among chunk tags, these labels mark no span: {tally.strays!r:.200}"
        warnings.warn(message, stacklevel=2)
    return tally.scores()
