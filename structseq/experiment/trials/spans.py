"""The task of finding spans in raw text."""

from itertools import islice
from typing import Any

from structseq.experiment.trials.illustrations import illustrate
from structseq.metrics.calibration import calibration
from structseq.metrics.offsets import judge, offset_type_scores
from structseq.tasks.spans.mistakes import first_mistake

_EXAMPLES = 6


def describe_spans(model: Any, texts: Any, true: Any, predicted: Any) -> dict[str, Any]:
    by_type = offset_type_scores(true, predicted)
    examples = filter(None, map(first_mistake, texts, true, predicted))
    return {
        "breakdown": {f"f1({label})": score.f1 for label, score in by_type.items()},
        "calibration": calibration(*judge(true, predicted)).bands.tolist(),
        "examples": list(islice(examples, _EXAMPLES)),
        **illustrate(model.tagger_),
    }
