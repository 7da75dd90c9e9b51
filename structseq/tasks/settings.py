"""`--model` and `--set`: which model to train, and with which arguments."""

from collections.abc import Mapping
from inspect import signature
from typing import Any

from structseq._util.checks import suggest
from structseq._util.errors import InputError, InputTypeError
from structseq.catalog import MODELS, find_class
from structseq.tasks import pretrained
from structseq.tasks.options import Options


def model_class(options: Options) -> Any:
    """The class that the options ask for, or None if they leave it to the data."""
    model = options.model
    if isinstance(model, str):
        model = _class_named(model)
    elif model is not None:
        from structseq.estimator import Estimator

        model = model if isinstance(model, type) else type(model)
        if not issubclass(model, Estimator):
            raise InputTypeError(f"model must be a name or an estimator, not {options.model!r:.60}")
    return pretrained.model_class_for(options, model)


def given_model(options: Options) -> Any:
    """A copy of the estimator that `options.model` is; None if that is only a name or a class."""
    if options.model is None or isinstance(options.model, str | type):
        return None
    from sklearn.base import clone

    return clone(options.model)


def settings_of(options: Options) -> dict[str, Any]:
    """The model's arguments that the options set. A dot leads into a part: `features.window`."""
    settings = dict(options.set or {})
    if options.scheduler is not None:
        settings["scheduler"] = options.scheduler
    return settings


def check_setting_names(options: Options, kind: Any) -> None:
    """Before the data has chosen a model, refuse a name that none of them would take."""
    for name in settings_of(options):
        argument = name.partition(".")[0]
        candidates = [kind] if kind else map(find_class, ["CRF", *MODELS])
        if not any(argument in signature(candidate).parameters for candidate in candidates):
            advice = suggest(argument, signature(kind or find_class("CRF")).parameters)
            subject = f"{kind.__name__} has no" if kind else "no model has a"
            raise InputError(f"{subject} setting {name!r}. {advice}")


def apply_settings(model: Any, settings: Mapping[str, Any]) -> Any:
    """Set the model's arguments, and refuse a bad value now rather than in `fit`."""
    from structseq.estimator import Estimator

    for name, value in settings.items():
        valid = [known.replace("__", ".") for known in model.get_params()]
        if name not in valid:
            raise InputError(
                f"{type(model).__name__} has no setting {name!r}. {suggest(name, valid)}"
            )
        model.set_params(**{name.replace(".", "__"): value})
    for part in (model, *model.get_params().values()):
        if isinstance(part, Estimator):
            part._check_parameters()
    return model


def with_accepted(kind: Any, **settings: Any) -> Any:
    """A model of this class, with those of the settings that it has arguments for."""
    accepted = signature(kind).parameters
    return kind(**{name: value for name, value in settings.items() if name in accepted})


def _class_named(name: str) -> Any:
    for known in MODELS:
        if name.lower() in (known.lower(), known.lower().removesuffix("predictor")):
            return find_class(known)
    raise InputError(f"there is no model called {name!r}. {suggest(name, MODELS)}")
