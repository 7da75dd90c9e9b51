"""The task of finding spans in raw text."""

from itertools import islice, pairwise
from typing import Any

from structseq.experiment.trials.illustrations import illustrate
from structseq.metrics.calibration import calibration
from structseq.metrics.offsets import attainable, judge, offset_type_scores

_EXAMPLES = 6
_CONTEXT = 100  # characters on each side of a mistake


def describe_spans(model: Any, texts: Any, true: Any, predicted: Any) -> dict[str, Any]:
    by_type = offset_type_scores(true, predicted)
    examples = filter(None, map(_first_mistake, texts, true, predicted))
    return {
        "breakdown": {f"f1({label})": score.f1 for label, score in by_type.items()},
        "calibration": calibration(*judge(true, predicted)).bands.tolist(),
        "examples": list(islice(examples, _EXAMPLES)),
        **illustrate(model.tagger_),
    }


def _first_mistake(text: str, true: Any, predicted: Any) -> dict[str, Any] | None:
    """The text around it, in pieces that are shown as a tagger's tokens are."""
    wanted, found = attainable(true), {span[:3] for span in predicted}
    if wanted == found:
        return None
    start, end, _ = min(wanted ^ found)
    start, end = max(start - _CONTEXT, 0), min(end, start + _CONTEXT) + _CONTEXT
    cuts = {offset for span in wanted | found for offset in span[:2] if start < offset < end}
    pieces = [each for each in pairwise(sorted({start, end, *cuts})) if text[slice(*each)].strip()]
    covers = [(_covering(found, left), _covering(wanted, left)) for left, _ in pieces]
    return {
        "tokens": [" ".join(text[left:right].split()) for left, right in pieces],
        "predicted": [guess[2] if guess else "" for guess, _ in covers],
        "corrections": [
            None if guess == truth else truth[2] if truth else "no span" for guess, truth in covers
        ],
        "cut": [start > 0, end < len(text)],
    }


def _covering(spans: set[Any], offset: int) -> Any:
    return min((span for span in spans if span[0] <= offset < span[1]), default=None)
