"""Turning the records of format 2 into those of format 3."""

from collections.abc import Callable
from typing import Any

from structseq.storage.records import Record, is_flat


def upgrade_format_2(root: Record) -> Record:
    """Change every record in place, after the records inside it."""
    done: set[Record] = set()

    def visit(value: Any) -> None:
        if isinstance(value, Record) and value not in done:
            done.add(value)
            visit(value.fields)
            for step in _STEPS.get(value.kind, ()):
                step(value)
        elif isinstance(value, dict):
            visit(list(value.values()))
        elif isinstance(value, list | tuple) and not is_flat(value):
            for item in value:
                visit(item)

    visit(root)
    return root


# Taggers of tokens


def _token_schema(fitted: Record) -> None:
    if layout := fitted.fields.pop("input_layout", None):
        fields = {"format": layout["format"], "layout": layout}
        fitted.fields["schema"] = Record("TokenSchema", fields)


# Taggers of raw text


def _span_schema(fitted: Record) -> None:
    if layout := fitted.fields.pop("input_layout", None):
        fitted.fields["schema"] = Record("SpanSchema", {"format": layout["format"]})


# Predictors


def _log_schema(predictor: Record) -> None:
    state = predictor.fields["state"]
    if layout := state.pop("input_", None):
        state["schema_"] = Record("LogSchema", {"format": layout.pop("format"), "layout": layout})


# For each class of format 2, what is done to its records, in order.
_STEPS: dict[str, list[Callable[[Record], None]]] = {
    "FittedChainTagger": [_token_schema],
    "FittedHiddenTagger": [_token_schema],
    "FittedSampledTagger": [_token_schema],
    "FittedSummedTagger": [_token_schema],
    "FittedBayesianTagger": [_token_schema],
    #
    "FittedSpanTagger": [_span_schema],
    #
    "NGramPredictor": [_log_schema],
    "HMMPredictor": [_log_schema],
    "BoostedPredictor": [_log_schema],
    "LSTMPredictor": [_log_schema],
    "MixturePredictor": [_log_schema],
}
