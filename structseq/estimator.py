"""The base of every public class: scikit-learn's conventions, saving and pickling."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator

from structseq import storage
from structseq._util.checks import check_integer
from structseq._util.errors import InputError
from structseq._util.files import PathLike
from structseq._util.seeds import draw_seed
from structseq.schema import Schema, TaskName


class Estimator(BaseEstimator):
    """An estimator that is saved as its parameters and its fitted state."""

    task: ClassVar[TaskName]  # of a model; extractors have none

    # With metadata routing on, a pipeline offers `score` a `sample_weight`, if only None.
    __metadata_request__score: ClassVar = {"sample_weight": None}

    _fitted: Any  # of a model: the frozen part that predicts, which `runtime.load` returns
    _unpicklable: ClassVar[tuple[str, ...]] = ()  # attributes that `_set_state` makes again

    def save(self, path: PathLike) -> None:
        """Write the model to one file, which `structseq.load` reads.

        A failure leaves an earlier file of that name intact.
        """
        storage.write(path, self)

    @property
    def input_(self) -> Mapping[str, Any]:
        """The format and any columns of the training file, if `structseq train` made the model."""
        schema = self._fitted_model().schema
        if schema is None:
            raise AttributeError("this model was not trained from a file")
        return schema.describe_input()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments. Those of a part have names such as `base__c2`, a default part's too."""
        parameters = super().get_params(deep)
        for name, part in self._default_parts().items():
            if deep and parameters[name] is None:
                parameters |= {f"{name}__{key}": value for key, value in part.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Change arguments, by the names that `get_params` gives."""
        for name, part in self._default_parts().items():
            is_default = parameters.get(name, vars(self)[name]) is None
            if is_default and any(key.startswith(f"{name}__") for key in parameters):
                parameters[name] = part
        return super().set_params(**parameters)

    def _default_parts(self) -> dict[str, "Estimator"]:
        """For each argument that is an estimator, a new one of those that None stands for."""
        return {}

    def _check_parameters(self) -> None:
        """Refuse a bad argument."""

    def _fitted_model(self) -> Any:
        self._require("_fitted")
        return self._fitted

    def _keep_schema(self, schema: Schema | None) -> None:
        """Remember how the training data was read."""
        self._fitted = replace(self._fitted_model(), schema=schema)

    def _untuned(self) -> Self:
        """An untrained copy for use inside another estimator, a fold or a search.

        It does not correct itself on held-out data: only the outermost estimator does.
        """
        return clone(self)

    def _get_state(self) -> dict[str, Any]:
        """What `fit` has learnt, as values that a file can hold."""
        state = {name: value for name, value in vars(self).items() if name.endswith("_")}
        if "_fitted" in vars(self):
            state["fitted"] = self._fitted_model()
        return state

    def _set_state(self, state: dict[str, Any]) -> None:
        if "fitted" in state:
            self._fitted = state.pop("fitted")
        self.__dict__.update(state)

    def _to_fields(self) -> dict[str, Any]:
        parameters = self.get_params(deep=False)
        for name, value in parameters.items():
            if isinstance(value, FrozenEstimator):
                parameters[name] = Frozen(value.estimator)
            elif isinstance(value, np.random.Generator | np.random.RandomState):
                parameters[name] = draw_seed(deepcopy(value))  # the seed of the next fit
        return {"parameters": parameters, "state": self._get_state()}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        estimator = cls(**fields["parameters"])
        estimator._set_state(fields["state"])
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name not in self._unpicklable}
        return {"plain": plain, "state": self._get_state()}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        self.__dict__.update(pickled["plain"])
        self._set_state(dict(pickled["state"]))

    def _require(self, attribute: str) -> None:
        """Refuse to go on without an attribute that `fit` sets."""
        if attribute not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not trained yet. Call fit first.")

    def _chosen(self, name: str, low: int = 1, high: float = np.inf) -> int | None:
        """The value of an integer argument, or None if it is "auto"."""
        value = getattr(self, name)
        if isinstance(value, str):
            if value != "auto":
                raise InputError(f"{name} must be an integer or 'auto', not {value!r}")
            return None
        check_integer(name, value, low, high)
        return int(value)


@dataclass(frozen=True)
class Frozen(storage.Stored):
    """How a file holds scikit-learn's `FrozenEstimator`."""

    estimator: Estimator

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> FrozenEstimator:
        return FrozenEstimator(fields["estimator"])
