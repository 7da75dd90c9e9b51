"""What a release promises to keep: its signatures, and its stored models' answers."""

import argparse
import hashlib
import inspect
import json
import re
from copy import deepcopy

import numpy as np
from public import LAYERS, MODULES, bases, missing_layers, own_members, parameters, public_objects
from samples import INPUTS, SPACED, TEXTS, VARIED, cases, event

from structseq.commands.main import _COMMANDS as COMMANDS


def fingerprint(attributes):
    """A digest of each token's attributes, in their order."""
    return hashlib.sha256(json.dumps(attributes).encode()).hexdigest()


def answers(model, kind):
    if kind == "unfitted":
        return {"best": " ".join(repr(model).split()), "probabilities": []}
    if kind == "extractor":
        return {"best": fingerprint(model.transform(VARIED)), "probabilities": []}
    if kind == "text extractor":
        return {"best": fingerprint(model.transform(SPACED)), "probabilities": []}
    if kind == "stream":
        update = deepcopy(model).add("open", "b", event(9))
        return {"best": str(update.expected), "probabilities": [round(update.surprisal, 7)]}
    if kind == "cases":
        prefixes = [case[:2] for case in cases()[:3]]
        days = model.predict_time(prefixes) / 86_400
        figures = np.hstack([model.predict_proba(prefixes), model.predict_outcome(prefixes), days])
        return {"best": str(model.running(cases()[-9:])), "probabilities": figures.tolist()}
    if kind == "texts":
        spans = [span for own in model.predict([*TEXTS, "To Paris went Borel"]) for span in own]
        confidences = [round(span.confidence, 7) for span in spans]
        return {"best": str([span[:4] for span in spans]), "probabilities": confidences}
    X = INPUTS["symbols" if kind == "events" else kind]
    if kind == "symbols":
        best, probabilities = str(model.rank(X, 1)), model.predict_proba(X)
    elif kind == "events":
        attributes = [[event(t) for t in range(len(prefix))] for prefix in X]
        best = str(model.rank(X, 1, attributes=attributes))
        probabilities = model.predict_proba(X, attributes=attributes)
    else:
        best, probabilities = str(model.predict(X)), model.predict_marginals(X)[0]
    return {"best": best, "probabilities": np.round(probabilities, 7).tolist()}


def signatures():
    """For each public name, its parameters, as in `["X", "k=", "*fixed="]`.

    `=` marks one that has a default, and `*` one that needs its keyword.
    """
    found = {}
    for module in sorted({*MODULES, *LAYERS} - {*missing_layers()}):
        for name, thing in public_objects(module).items():
            found[f"{module}.{name}"] = _parameters(thing)
            for cls in [thing, *bases(thing)] if isinstance(thing, type) else []:
                for member in own_members(cls):
                    found[f"{module}.{name}.{member}"] = _parameters(getattr(thing, member))
    for name, command in COMMANDS.items():
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        found[f"structseq {name}"] = [
            name
            for action in parser._actions
            for name in [f"*{flag}=" for flag in action.option_strings] or [action.dest]
        ]
    return found


def keeps(new, old):
    """Whether every call that suits the old parameters suits the new."""
    old = [f"{each}=" if f"{each}=" in new else each for each in old]  # it may gain a default
    new_places, old_places = ([each for each in side if each[0] != "*"] for side in (new, old))
    are_optional = all("=" in added for added in set(new) - set(old))
    return new_places[: len(old_places)] == old_places and set(old) <= set(new) and are_optional


def _parameters(thing):
    if not (inspect.isroutine(thing) and callable(thing)) and not isinstance(thing, type):
        return []
    return [
        "*" * (each.kind == each.KEYWORD_ONLY) + re.sub("=.*", "=", str(each))
        for each in parameters(thing)
    ]
