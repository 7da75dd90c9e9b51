"""Reading format 1, whose fields were positions in lists, as the nodes of format 2."""

from collections.abc import Callable
from typing import Any

import numpy as np

from structseq._util.errors import InputError
from structseq.storage.nodes import Fields, Node, is_flat

_EXTRACTIONS = {
    "WordFeatures": "WordAttributes",
    "ReferenceFeatures": "ReferenceAttributes",
    "Template": "TemplateAttributes",
}
_TERM = "indptr", "columns", "values", "n_columns", "n_constants"
_TERMS = "tokens", "edges", "emissions"
_NGRAM_TABLE = "contexts", "grams", "counts", "totals", "kinds"
_DROPOUT = "embedding", "between", "joined", "hidden"
_SWEEPS = "n_chains", "burn_in", "n_sweeps"


def read_format_1(value: Any, read_array: Callable[[str, str, list[int]], np.ndarray]) -> Any:
    """Decode the JSON of a format-1 file."""
    if isinstance(value, list) and not is_flat(value):
        return [read_format_1(item, read_array) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, contents),) = value.items()
    match kind, read_format_1(contents, read_array):
        case "range", [start, stop, step]:
            return range(start, stop, step)
        case "dict", [keys, values]:
            return dict(zip(keys, values, strict=True))
        case "array", [number, dtype, shape]:
            return read_array(f"arrays/{number}", dtype, shape)
        case "frozen", estimator:
            return Node("Frozen", {"estimator": estimator})
        case "object", [name, parameters, state]:
            return _estimator(name, parameters, state)
        case "tuple", items:
            return tuple(items)
        case "set", items:
            return set(items)
        case "frozenset", items:
            return frozenset(items)
    raise InputError(f"unknown entry {kind!r}")


def _estimator(name: str, parameters: Fields, state: Fields) -> Node:
    if name in _EXTRACTIONS and "n_columns_" in state:
        state["version_"] = 1
    elif "chain" in state or "sampler" in state:
        state["fitted"] = _fitted_tagger(parameters, state)
        if name == "RBMCRF":
            state |= {"groups_": _groups(parameters), "c2_": parameters["c2"], "proposals_": []}
    elif "tables_" in state:
        state["tables_"] = [_named(_NGRAM_TABLE, table) for table in state["tables_"]]
    elif "dropout_" in state:
        state["dropout_"] = _named(_DROPOUT, state["dropout_"])
    return Node(name, {"parameters": parameters, "state": state})


def _fitted_tagger(parameters: Fields, state: Fields) -> Node:
    """The node of all that predicts. Its parts are taken out of the state."""
    if "base_" in state:
        base = state["base_"].fields["state"]["fitted"].fields
        encoder, chain = base["encoder"], base["model"]
    else:
        encoder = _attribute_encoder(state.pop("columns"))
        structure, terms, dense = state.pop("chain")
        n_dense = encoder.fields["width"] if dense else 0
        chain = _chain_model(state["classes_"], structure, terms, n_dense)
    if state["features_"] is not None:
        extraction = _extraction(state["features_"])
        encoder = Node("ExtractingEncoder", {"extraction": extraction, "inner": encoder})
    fields = {
        "encoder": encoder,
        "model": chain,
        "n_jobs": parameters["n_jobs"],
        "input_layout": state.pop("input_", None),
    }
    seed, experts = state.pop("sampler", (0, []))
    if experts:
        experts = tuple(_expert(len(state["classes_"]), *expert) for expert in experts)
        fields["model"] = Node("ProductModel", {"base": chain, "experts": experts, "seed": seed})
        fields["sweeps"] = Node("Sweeps", {name: parameters[name] for name in _SWEEPS})
        return Node("FittedSampledTagger", fields)
    if "decoding" in parameters:
        return Node("FittedHiddenTagger", fields | {"decoding": parameters["decoding"]})
    return Node("FittedChainTagger", fields)


def _groups(parameters: Fields) -> list[Node]:
    if parameters["groups"] is None:
        return [Node("LabelFeatures", {"parameters": {}, "state": {}})]
    return list(parameters["groups"])


def _attribute_encoder(columns: int | tuple[np.ndarray, np.ndarray]) -> Node:
    if isinstance(columns, int):
        return Node("AttributeEncoder", {"width": columns})
    return Node("AttributeEncoder", _named(("names", "name_ends"), columns))


def _extraction(extractor: Node) -> Node:
    parameters, state = extractor.fields["parameters"], extractor.fields["state"]
    fields = parameters | {"version": 1, "n_columns": state["n_columns_"]}
    if "vocabulary_" in state:
        fields["vocabulary"] = tuple(state["vocabulary_"])
    return Node(_EXTRACTIONS[extractor.kind], fields)


def _chain_model(classes: list[Any], structure: Fields, terms: list[Any], n_dense: int) -> Node:
    n_labels = structure["n_labels"]
    if structure["chains"]:
        space = Node("HiddenStates", {"n_labels": n_labels, "chains": structure["chains"]})
    else:
        kind = "FieldStates" if structure["fields"] else "LabelStates"
        space = Node(kind, {"n_labels": n_labels, "forbidden": structure["forbidden"]})
    normalisation = "global"
    if structure["local"]:
        normalisation = "local"
    elif structure["independent"]:
        normalisation = "independent"
    fields = {
        "classes": tuple(classes),
        "space": space,
        "terms": _terms(_TERMS[: len(terms)], terms),
        "normalisation": normalisation,
        "n_dense": n_dense,
    }
    return Node("ChainModel", fields)


def _expert(n_labels: int, terms: list[Any], *window: list[int]) -> Node:
    if not window:
        return Node("ChainExpert", {"n_labels": n_labels, "terms": _terms(_TERMS, terms)})
    offsets, observation_offsets = window
    names = "labels", *(f"observations[{offset}]" for offset in observation_offsets)
    fields = {
        "n_labels": n_labels,
        "offsets": tuple(offsets),
        "observation_offsets": tuple(observation_offsets),
        "terms": _terms(names, terms),
    }
    return Node("FeatureExpert", fields)


def _terms(names: tuple[str, ...], terms: list[Any]) -> Fields:
    return _named(names, [Node("Term", _named(_TERM, term)) for term in terms])


def _named(names: tuple[str, ...], values: Any) -> Fields:
    return dict(zip(names, values, strict=True))
