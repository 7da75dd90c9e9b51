"""Turning the nodes of format 2 into those of format 3."""

from collections.abc import Callable
from typing import Any

from structseq.storage.nodes import Fields, Node, is_flat


def upgrade_format_2(root: Node) -> Node:
    """Change every node in place, after the nodes inside it."""
    done: set[Node] = set()

    def visit(value: Any) -> None:
        if isinstance(value, Node) and value not in done:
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


def _vectorizer_field(fitted: Node) -> None:
    fitted.fields["vectorizer"] = fitted.fields.pop("encoder")


def _vectorizer_class(node: Node) -> None:
    node.kind = node.kind.replace("Encoder", "Vectorizer")


def _sampled_tagger(fitted: Node) -> None:
    fitted.kind = "FittedTagger"
    fitted.fields["model"].fields["sweeps"] = fitted.fields.pop("sweeps")


def _summed_tagger(fitted: Node) -> None:
    fitted.kind = "FittedExactTagger"


def _sweeps_of_draws(average: Node) -> None:
    sweeps = average.fields.pop("sweeps")
    for draw in average.fields["draws"]:
        if draw.kind == "ProductModel":
            draw.fields["sweeps"] = sweeps


def _default_constraints(tagger: Node) -> None:
    """An untrained tagger that had the default keeps the default."""
    if not tagger.fields["state"] and tagger.fields["parameters"].get("constraints") is None:
        tagger.fields["parameters"]["constraints"] = "auto"


def _token_schema(fitted: Node) -> None:
    if not (layout := fitted.fields.pop("input_layout", None)):
        return
    fields = {name: layout.get(name) for name in ("format", "label", "has_codes")}
    fields |= {name: tuple(layout.get(name) or ()) for name in ("sequence", "label_names")}
    fields["columns"] = tuple(layout.get("columns") or ()) or None
    if "width" in layout:  # its separator was not kept, and a new file's is detected anyway
        dialect = Node("Dialect", {"separator": " "})
        header = tuple(layout.get("header") or ()) or None
        table = {"dialect": dialect, "width": layout["width"], "header": header}
        fields["table"] = Node("TableLayout", table)
    fitted.fields["schema"] = Node("TokenSchema", fields)


# Taggers of raw text


def _span_schema(fitted: Node) -> None:
    if layout := fitted.fields.pop("input_layout", None):
        fitted.fields["schema"] = Node("SpanSchema", {"format": layout["format"]})


def _first_tokenizer(fitted: Node) -> None:
    fitted.fields["tokenizer_version"] = 1


def _first_keys(known: Node) -> None:
    known.fields["version"] = 1


def _chain_finder(fitted: Node) -> None:
    """The tagger moves into a finder, for which a blank line was like any other space."""
    fields = fitted.fields
    form = Node("TokenForm", {"known": fields.pop("known")})
    parts = {"tagger": fields.pop("tagger"), "form": form}
    fields["finder"] = Node("ChainFinder", parts | {"blank_line": "space"})
    fields["fitted_bonus"] = fields.pop("bonus")


def _bonus_in_fitted(estimator: Node) -> None:
    estimator.fields["state"].pop("bonus_", None)


# Predictors


def _log_schema(predictor: Node) -> None:
    state = predictor.fields["state"]
    if not (layout := state.pop("input_", None)):
        return
    attributes = state.get("event_attributes_", [])
    types = {each.fields["name"]: "time" for each in attributes if each.kind == "TimeAttribute"}
    types |= dict.fromkeys(layout.get("numbers", []), "number")
    columns = [{"name": name, "type": types.get(name, "category")} for name in layout["columns"]]
    fields = {
        "format": layout["format"],
        "case": layout["sequence"],
        "activity": layout["symbol"],
        "time": layout["time"],
        "clock": layout["time"],
        "times": Node("TimeSpelling", {"format": layout["time_format"]}),
        "attributes": tuple(Node("AttributeColumn", column) for column in columns),
    }
    state["schema_"] = Node("LogSchema", fields)


def _fitted_predictor(predictor: Node) -> None:
    """What predicts moves out of the estimator's state, into a frozen part."""
    state = predictor.fields["state"]
    if not state:
        return
    symbols, attributes = state.pop("symbols_"), state.pop("event_attributes_", [])
    fields = {
        "symbols": tuple(symbols),
        "attributes": tuple(attributes),
        "model": _code_model(predictor.kind, state, len(symbols) + 2, attributes),
        "schema": state.pop("schema_", None),
    }
    if "held_out_peaks_" in state:
        fields["held_out_peaks"] = state.pop("held_out_peaks_")
    state["fitted"] = Node("FittedPredictor", fields)


def _code_model(kind: str, state: Fields, n_codes: int, attributes: list[Node]) -> Node:
    if kind == "NGramPredictor":
        tables = tuple(Node("NGramTable", table) for table in state.pop("tables_"))
        fields = {"tables": tables, "discounts": state["discounts_"], "n_codes": n_codes}
        return Node("NGramModel", fields)
    if kind == "HMMPredictor":
        names = "start", "transitions", "emissions"
        return Node("HMM", {name: state.pop(f"{name}_") for name in names})
    if kind == "BoostedPredictor":
        fields = {name: state.pop(f"{name}_") for name in ("commonest", "log_bigrams", "forest")}
        scales = tuple(scale for attribute in attributes for scale in _scales(attribute))
        return Node("BoostedModel", fields | {"scales": scales})
    if kind == "LSTMPredictor":
        fields = {"design": state.pop("design"), "weights": state.pop("weights")}
        return Node("NetworkModel", fields | {"dropout": state.pop("dropout_")})
    members = [each.fields["state"]["fitted"].fields["model"] for each in state["predictors_"]]
    return Node("MixtureModel", {"members": tuple(members), "weights": state["weights_"]})


def _scales(attribute: Node) -> list[tuple[int, bool]]:
    """For each of its columns, the number of levels and whether they are ordered."""
    if attribute.kind == "CategoryAttribute":
        return [(len(attribute.fields["known"]), False)]
    edges = attribute.fields["edges"]
    return [(len(each) + 1, True) for each in (edges if isinstance(edges, list) else [edges])]


# For each class of format 2, what is done to its nodes, in order.
_STEPS: dict[str, list[Callable[[Node], None]]] = {
    "AttributeEncoder": [_vectorizer_class],
    "ExtractingEncoder": [_vectorizer_class],
    "JoinedEncoder": [_vectorizer_class],
    "FittedChainTagger": [_token_schema, _vectorizer_field],
    "FittedHiddenTagger": [_token_schema, _vectorizer_field],
    **{
        name: [_default_constraints]
        for name in ("CRF", "ICRF", "MEMM", "IMEMM", "LogisticRegression")
    },
    "AveragedModel": [_sweeps_of_draws],
    "FittedSampledTagger": [_token_schema, _vectorizer_field, _sampled_tagger],
    "FittedSummedTagger": [_token_schema, _vectorizer_field, _summed_tagger],
    "FittedBayesianTagger": [_token_schema, _vectorizer_field],
    #
    "FittedSpanTagger": [_span_schema, _first_tokenizer, _chain_finder],
    "KnownSpans": [_first_keys],
    "SpanTagger": [_bonus_in_fitted],
    #
    "NGramPredictor": [_log_schema, _fitted_predictor],
    "HMMPredictor": [_log_schema, _fitted_predictor],
    "BoostedPredictor": [_log_schema, _fitted_predictor],
    "LSTMPredictor": [_log_schema, _fitted_predictor],
    "MixturePredictor": [_log_schema, _fitted_predictor],
}
