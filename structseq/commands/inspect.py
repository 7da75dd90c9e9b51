"""Show a model's settings, how its training went, and its strongest weights."""

import argparse
from typing import Any

import numpy as np

from structseq._util.checks import check_integer
from structseq.catalog import load
from structseq.commands.output import print_table
from structseq.taggers.proposals import PROPOSAL_COLUMNS, proposal_rows
from structseq.tasks.inputs import trained_model

_FACTS = {
    "n_iter_": "iterations",
    "objective_": "objective",
    "stop_reason_": "stopped",
    "temperature_": "temperature",
    "bonus_": "bonus used",
    "order_": "order used",
    "c2_": "c2 used",
}
_ITEMS_SHOWN = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument(
        "--top", type=int, default=5, metavar="N", help="weights for each label (default: 5)"
    )


def execute(args: argparse.Namespace) -> int:
    check_integer("--top", args.top, low=0)
    schema = trained_model(args.model).schema
    model = load(args.model)
    facts: list[tuple[str, object]] = [("model", type(model).__name__)]
    facts += [
        (name, " ".join(repr(value).split()))
        for name, value in model.get_params(deep=False).items()
    ]
    if schema is not None:
        facts.append(("trained on", schema.format))
    for name, title in {"classes_": "labels", "symbols_": "symbols"}.items():
        if len(items := getattr(model, name, [])):
            more = " ..." if len(items) > _ITEMS_SHOWN else ""
            facts.append(
                (f"{title} ({len(items):,})", " ".join(map(str, items[:_ITEMS_SHOWN])) + more)
            )
    if (attributes := getattr(model, "attributes_", None)) is not None:
        facts.append(("attributes", f"{len(attributes):,}"))
    facts += [
        (title, getattr(model, name)) for name, title in _FACTS.items() if hasattr(model, name)
    ]
    print_table([], facts, n_left=2)
    if proposals := getattr(model, "proposals_", None):
        print_table(PROPOSAL_COLUMNS, proposal_rows(proposals), n_left=1)
    tagger = model.tagger_ if model.task == "spans" else model
    if args.top and hasattr(tagger, "coef_"):
        _print_weights(tagger, args.top)
    return 0


def _print_weights(model: Any, top: int) -> None:
    labels, weights = model.classes_, model.coef_
    if np.any(transitions := getattr(model, "transitions_", 0)):
        rows = _strongest(labels, labels, np.transpose(transitions), top=min(top, 3))
        print_table(["label", "next label", "weight"], rows, n_left=2)
    names = range(weights.shape[0]) if model.attributes_ is None else model.attributes_
    print_table(["label", "attribute", "weight"], _strongest(labels, names, weights, top), n_left=2)


def _strongest(labels: Any, names: Any, weights: Any, top: int) -> list[tuple[Any, Any, str]]:
    """For each label, the largest weights in its column, with the names of their rows."""
    rows = []
    for number, label in enumerate(labels):
        column = weights[:, [number]]
        column = np.ravel(column.toarray() if hasattr(column, "toarray") else column)
        best = np.argsort(-column, kind="stable")[:top]
        rows += [(label, names[row], f"{column[row]:.3f}") for row in best if column[row] > 0]
    return rows
