"""What is done to a chain's weights after training, and can be undone to train on."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from structseq.data.labels import Label
from structseq.estimator import Estimator
from structseq.model.chain.model import ChainModel
from structseq.tuning.class_weights import weighted


class Correction(NamedTuple):
    """The weights are divided by any temperature, and then the class weights are added."""

    temperature: float | None
    class_weights: Mapping[Label, float]

    @classmethod
    def of(cls, tagger: Estimator) -> Self:
        """The one that a fitted tagger has had."""
        return cls(vars(tagger).get("temperature_"), vars(tagger).get("_class_weights_", {}))

    def attributes(self) -> dict[str, Any]:
        """What a tagger keeps of it."""
        both = {"temperature_": self.temperature, "_class_weights_": self.class_weights}
        return {name: value for name, value in both.items() if value}

    def apply(self, model: ChainModel) -> ChainModel:
        if self.temperature:
            model = model.with_temperature(self.temperature)
        return weighted(model, self.class_weights)

    def undo(self, model: ChainModel) -> ChainModel:
        model = weighted(model, self.class_weights, power=-1)
        return model.with_temperature(1 / self.temperature) if self.temperature else model
