"""What `SpanTagger` shares with the taggers of tokens: all that predicts is one frozen part."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from structseq.estimator import Estimator
from structseq.schema import Schema

if TYPE_CHECKING:
    from structseq.model.fitted import FittedTagger
    from structseq.spans.model import FittedSpanTagger

Held = TypeVar("Held", bound="FittedTagger | FittedSpanTagger")


class Holder(Estimator, Generic[Held]):
    """An estimator around a fitted tagger, which its file holds for `runtime.load`."""

    _fitted: Held  # `fit` sets it once, when nothing more can fail

    @property
    def input_(self) -> Mapping[str, Any]:
        """The format and any columns of the training file, if `structseq train` made the model."""
        schema = self._tagger().schema
        if schema is None:
            raise AttributeError("this model was not trained from a file")
        return asdict(schema)

    def _keep_schema(self, schema: Schema | None) -> None:
        self._fitted = replace(self._tagger(), schema=schema)

    def _fitted_model(self) -> Held:
        return self._tagger()

    def _tagger(self) -> Held:
        self._require("_fitted")
        return self._fitted

    def _get_state(self) -> dict[str, Any]:
        state = super()._get_state()
        if "_fitted" in vars(self):
            state["fitted"] = self._tagger()
        return state

    def _set_state(self, state: dict[str, Any]) -> None:
        if "fitted" in state:
            self._fitted = state.pop("fitted")
        super()._set_state(state)
