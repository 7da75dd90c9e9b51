"""What a trainer is: settings, and a method from a model and data to a better model."""

from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from structseq.model.protocols import Model
from structseq.training.corpus.survey import TrainingSet

AnyModel = TypeVar("AnyModel", bound=Model)

History = list[dict[str, float]]  # the `objective`, and any `validation` score, of each iteration


@dataclass(frozen=True)
class Trained(Generic[AnyModel]):
    """A model, and how its training went. A trainer that has no loss to report leaves that out."""

    model: AnyModel
    history: History = field(default_factory=list)
    objective: float | None = None  # the loss of this model, penalties included
    stop_reason: str | None = None


class Trainer(Protocol[AnyModel]):
    """The model that it is given says which weights exist, and holds their starting values."""

    def train(self, model: AnyModel, data: TrainingSet) -> Trained[AnyModel]: ...
