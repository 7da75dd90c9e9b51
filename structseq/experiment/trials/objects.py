"""Settings, which are plain data, and the objects that they describe.

A mapping with a `type` stands for an instance of that class: of the catalogue, or the user's own.
"""

import copy
import inspect
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import count
from typing import Any

from sklearn.frozen import FrozenEstimator

from structseq._util.checks import suggest
from structseq._util.errors import InputError
from structseq.catalog import CLASSES, find_class
from structseq.estimator import Estimator
from structseq.experiment.trials.ceiling import Ceiling

Settings = dict[str, Any]

DEFAULT = "default"  # the type of the model that `train` would make


class SettingError(InputError):
    """A bad value, and the keys that lead to it from the settings that are being checked."""

    def __init__(self, message: str, *location: str | int) -> None:
        super().__init__(message)
        self.location = location


class Types:
    """What a `type` can name. Among the `own`, an object that is no class stands for itself."""

    def __init__(self, own: Mapping[str, Any]) -> None:
        self.own = dict(own)

    def spelling(self, name: object) -> str:
        """The type's name as it is stored. Ours may be written in any letter case."""
        if isinstance(name, str) and name in self.own:
            return name
        names = [*CLASSES, "Ceiling", DEFAULT]
        for known in names:
            if known.lower() == str(name).lower():
                return known
        raise InputError(
            f"there is no type called {name!r}. {suggest(name, [*names, *self.own])} "
            "A class of your own needs --code."
        )

    def find(self, name: str) -> Any:
        if name in self.own:
            return self.own[name]
        return Ceiling if name == "Ceiling" else find_class(name)

    def parameters(self, name: str) -> Mapping[str, inspect.Parameter]:
        kind = self.find(name)
        return parameters_of(kind) if isinstance(kind, type) else {}

    def resolve(self, value: Any) -> Any:
        """Check the objects in a value, and give each type its spelling."""
        if isinstance(value, list):
            return [self._resolve_part(item, index) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        settings = {key: self._resolve_part(item, key) for key, item in value.items()}
        if "type" not in settings:
            return settings
        name = self.spelling(settings.pop("type"))
        if name != DEFAULT:  # whose settings can be checked only with the data
            check_arguments(settings, self.parameters(name), name)
            instance = self.build({"type": name, **settings}, seed=0)
            if isinstance(instance, Estimator):
                instance._check_parameters()
        return {"type": name, **settings}

    def _resolve_part(self, value: Any, key: str | int) -> Any:
        try:
            return self.resolve(value)
        except SettingError as error:
            raise SettingError(str(error), key, *error.location) from None
        except (ValueError, TypeError) as error:
            raise SettingError(str(error), key) from None

    def build(self, value: Any, seed: int, threads: int | None = None) -> Any:
        """Construct the objects in a value. Those without a seed of their own get `seed`."""
        if isinstance(value, list):
            return [self.build(item, seed, threads) for item in value]
        if not isinstance(value, dict):
            return value
        arguments = {key: self.build(item, seed, threads) for key, item in value.items()}
        if "type" not in arguments:
            return arguments
        kind = self.find(arguments.pop("type"))
        if isinstance(kind, Given):
            return copy.deepcopy(kind.value)
        parameters = parameters_of(kind)
        if "random_state" in parameters and arguments.get("random_state") is None:
            arguments["random_state"] = seed
        if "n_jobs" in parameters and threads is not None:
            arguments["n_jobs"] = threads
        return kind(**arguments)

    def describe(self, value: Any) -> Any:
        """The settings that build an object from Python. What they cannot spell out joins `own`."""
        if _is_plain(value):
            return value
        if type(value) is list:
            return list(map(self.describe, value))
        if type(value) is dict and set(map(type, value)) == {str}:
            return {key: self.describe(item) for key, item in value.items()}
        if isinstance(value, type | FrozenEstimator) or not hasattr(value, "get_params"):
            return {"type": self.name_for(Given(value))}
        kind: type = type(value)
        parameters = parameters_of(kind)
        return {"type": self.name_for(kind)} | {
            name: self.describe(argument)
            for name, argument in value.get_params(deep=False).items()
            if not (_is_plain(argument) and _is_default(argument, parameters.get(name)))
        }

    def name_for(self, kind: Any) -> str:
        """The type that names a class, or a `Given` object, from now on."""
        plain = kind.name if isinstance(kind, Given) else kind.__name__
        if plain in CLASSES and find_class(plain) is kind:
            return plain
        names = (f"{plain} ({number})" if number > 1 else plain for number in count(1))
        name = next(n for n in names if n not in CLASSES and self.own.get(n, kind) is kind)
        self.own[name] = kind
        return name


class Given:
    """An object from Python that has no settings. Each trial gets a copy."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.name = value.__name__ if inspect.isroutine(value) else type(value).__name__


def _is_plain(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_plain, value))
    return value is None or type(value) in (str, int, bool) or _is_finite(value)


def _is_finite(value: Any) -> bool:
    return type(value) is float and abs(value) < float("inf")


def _is_default(value: Any, parameter: inspect.Parameter | None) -> bool:
    return parameter is not None and repr(value) == repr(parameter.default)


def mappings_in(value: Any) -> Iterator[Settings]:
    """Some settings, and all those inside them."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from mappings_in(item)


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
            raise SettingError(f"{owner} has no such option. {advice}", name)
        if parameters[name].annotation in (bool, "bool") and not isinstance(value, bool):
            raise SettingError(f"write true or false, not {value!r}.", name)
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise SettingError(f"{owner} needs a value for {name}.")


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
