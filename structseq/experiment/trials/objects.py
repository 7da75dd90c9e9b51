"""Settings, which are plain data, and the objects that they describe.

A mapping with a `type` stands for an instance of that class of the catalogue.
"""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any

from structseq._util.checks import suggest
from structseq._util.errors import InputError
from structseq.catalog import find_class
from structseq.experiment.trials.ceiling import Ceiling
from structseq.experiment.trials.mistake import Mistake

Settings = dict[str, Any]


def class_named(name: object) -> Any:
    """The class that a `type` names, in any letter case."""
    return Ceiling if str(name).lower() == "ceiling" else find_class(str(name))


@cache
def parameters_of(function: Any) -> Mapping[str, inspect.Parameter]:
    """The arguments that a class or a function takes by name."""
    parameters = inspect.signature(function).parameters
    return {name: p for name, p in parameters.items() if p.kind is not p.VAR_KEYWORD}


def check_arguments(
    arguments: Settings, parameters: Mapping[str, inspect.Parameter], owner: str
) -> None:
    """Refuse unknown and missing arguments, and a word such as `no` in place of a switch."""
    for name, value in arguments.items():
        if name not in parameters:
            advice = suggest(name, parameters) if parameters else "It takes none."
            raise Mistake(f"{owner} has no such option. {advice}", name)
        if parameters[name].annotation in (bool, "bool") and not isinstance(value, bool):
            raise Mistake(f"write true or false, not {value!r}.", name)
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise Mistake(f"{owner} needs a value for {name}.")


def resolve(value: Any) -> Any:
    """Check the objects in a value, and spell each type as the catalogue does."""
    if isinstance(value, list):
        return [_resolve_part(item, index) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    settings = {key: _resolve_part(item, key) for key, item in value.items()}
    if "type" not in settings:
        return settings
    kind = class_named(settings.pop("type"))
    check_arguments(settings, parameters_of(kind), kind.__name__)
    settings = {"type": kind.__name__, **settings}
    instance = build(settings, seed=0)
    if hasattr(instance, "_check_parameters"):
        instance._check_parameters()
    return settings


def _resolve_part(value: Any, key: str | int) -> Any:
    try:
        return resolve(value)
    except Mistake as mistake:
        raise Mistake(str(mistake), key, *mistake.location) from None
    except (ValueError, TypeError) as error:
        raise Mistake(str(error), key) from None


def build(value: Any, seed: int, threads: int | None = None) -> Any:
    """Construct the objects in a value. Those without a seed of their own get `seed`."""
    if isinstance(value, list):
        return [build(item, seed, threads) for item in value]
    if not isinstance(value, dict):
        return value
    arguments = {key: build(item, seed, threads) for key, item in value.items()}
    if "type" not in arguments:
        return arguments
    kind = class_named(arguments.pop("type"))
    parameters = parameters_of(kind)
    if "random_state" in parameters and arguments.get("random_state") is None:
        arguments["random_state"] = seed
    if "n_jobs" in parameters and threads is not None:
        arguments["n_jobs"] = threads
    return kind(**arguments)


def with_values(settings: Any, values: Settings) -> Any:
    """A copy with some values replaced. A key such as `groups.0.offsets` is a path."""
    for path, value in values.items():
        settings = _replaced(settings, path.split("."), value)
    return settings


def _replaced(part: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    key, *rest = path
    if isinstance(part, dict) and (key in part or not rest):
        return part | {key: _replaced(part.get(key), rest, value)}
    if isinstance(part, list) and key.isdecimal() and (index := int(key)) < len(part):
        return [*part[:index], _replaced(part[index], rest, value), *part[index + 1 :]]
    raise InputError(f"{key} is not among the row's settings. Write out the object that it is in.")
