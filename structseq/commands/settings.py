"""`--model` and `--set`: which model to train, and with which arguments."""

import argparse
import json
from inspect import signature
from typing import Any, NamedTuple

from structseq._util.checks import suggest
from structseq._util.errors import InputError
from structseq._util.text import notify
from structseq.catalog import MODELS, find_class

_JSON_SPELLINGS = {"True": "true", "False": "false", "None": "null", "none": "null"}


class Setting(NamedTuple):
    name: str  # with a dot before the argument of a part, as in `features.window`
    value: Any


def parse_setting(text: str) -> Setting:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, as in c2=0.1, not {text!r}")
    for parse in (json.loads, float):
        try:
            return Setting(name, parse(_JSON_SPELLINGS.get(value, value)))
        except (ValueError, RecursionError):
            continue
    return Setting(name, value)


def model_class_named(name: str | None) -> Any:
    if name is None:
        return None
    for known in MODELS:
        if name.lower() in (known.lower(), known.lower().removesuffix("predictor")):
            return find_class(known)
    raise InputError(f"there is no model called {name!r}. {suggest(name, MODELS)}")


def check_setting_names(settings: list[Setting], model_class: Any) -> None:
    """Before the data has chosen a model, refuse a name that none of them would take."""
    for setting in settings:
        argument = setting.name.partition(".")[0]
        candidates = [model_class] if model_class else map(find_class, ["CRF", *MODELS])
        if not any(argument in signature(candidate).parameters for candidate in candidates):
            advice = suggest(argument, signature(model_class or find_class("CRF")).parameters)
            subject = f"{model_class.__name__} has no" if model_class else "no model has a"
            raise InputError(f"{subject} setting {setting.name!r}. {advice}")


def apply_settings(model: Any, settings: list[Setting]) -> Any:
    """Set the model's arguments, and refuse a bad value now rather than in `fit`."""
    for name, value in settings:
        valid = [known.replace("__", ".") for known in model.get_params()]
        if name not in valid:
            raise InputError(
                f"{type(model).__name__} has no setting {name!r}. {suggest(name, valid)}"
            )
        model.set_params(**{name.replace(".", "__"): value})
    for part in (model, *model.get_params().values()):
        if hasattr(part, "_check_parameters"):
            part._check_parameters()
    return model


def announce_training(model: Any) -> None:
    notify(f"Training {' '.join(repr(model).split())}")
