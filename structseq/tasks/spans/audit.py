"""Looking for faults in annotations, and measuring how far the annotators agree."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import accumulate, combinations
from typing import Any, NamedTuple

from sklearn.base import clone

from structseq._util.errors import InputError
from structseq._util.files import atomic_write
from structseq._util.pages import render_page
from structseq.data.document import OUTSIDE, DoubtfulSpan
from structseq.data.examples import Examples
from structseq.data.splitting import Splitter
from structseq.formats.dataset import Dataset
from structseq.formats.spans.entry import Entry
from structseq.formats.spans.merging import Readings, have_one_job, labels_by_annotator
from structseq.metrics.chunks import spans
from structseq.metrics.offsets import offset_score
from structseq.schema.spans import SpanSchema
from structseq.spans.audit import Suspect, find_suspects
from structseq.tasks.base import Record
from structseq.tasks.destinations import AUDIT, check_destination
from structseq.tasks.inputs import Data, as_inputs, open_data
from structseq.tasks.options import Options
from structseq.tasks.registry import choose_task
from structseq.tasks.spans.mistakes import shown
from structseq.tasks.spans.task import SpanDataset, SpanTask

MAX_ON_PAGE = 1000

_N_FOLDS = 5
# A model that finds too much misses fewer of the missing spans. It meets no text in another case.
_SETTINGS = {"bonus": 2.0, "features.any_case": False}
_CONTEXT = 80  # characters on each side of a suspect


class Agreement(NamedTuple):
    """The F1 of one annotator's spans against another's, on the texts that both marked."""

    first: str | None
    second: str | None
    texts: int
    f1: float


@dataclass
class Audit:
    """`agreement` is the F1 over all pairs of annotators, if any text has two."""

    name: str
    entries: list[Entry]
    suspects: list[Suspect]
    agreement: float | None
    pairs: list[Agreement]

    def as_record(self) -> Record:
        """What `structseq audit --json` prints."""
        suspects = list(map(self._describe, self.suspects))
        pairs = [pair._asdict() for pair in self.pairs]
        return {"suspects": suspects, "agreement": self.agreement, "annotators": pairs}

    def _describe(self, suspect: Suspect) -> Record:
        entry = self.entries[suspect.record]

        def described(start: int, end: int, label: str) -> Record:
            return {"start": start, "end": end, "label": label, "text": entry.text[start:end]}

        return {
            "record": suspect.record,
            **described(*suspect[1:4]),
            "problem": suspect.problem,
            "confidence": round(suspect.confidence, 4),
            "proposal": suspect.proposal and described(*suspect.proposal),
            "place": entry.spans.get(suspect[1:4], entry.place),
        }


def audit(data: Data | list[Data], options: Options) -> Audit:
    """Each text is judged by a model that was trained on others. A page goes to `--errors`."""
    first, *more = inputs = as_inputs(data)
    if options.errors is not None:
        check_destination("--errors", options.errors, AUDIT, inputs)
    with open_data(first, options) as source:
        task = choose_task(source, options)
        if task.name not in ("spans", "tokens"):
            raise InputError(f"{source.name} is read as {task.description}, which have no spans")
        dataset = task.read_training(source, more, options)
    if not isinstance(dataset, SpanDataset):
        dataset = _as_texts(dataset)
        options = Options(tokenizer="whitespace", errors=options.errors)
    suspects = _suspects(dataset, options)
    result = Audit(dataset.name, dataset.entries, suspects, *_agreement(dataset.readings))
    if options.errors is not None:
        with atomic_write(options.errors) as file:
            file.write(_page(result).encode())
    return result


def _as_texts(data: Dataset) -> SpanDataset:
    """Tokens with chunk tags, as their words with spaces between."""
    examples, entries = data.collect(), []
    for number, (tokens, labels) in enumerate(zip(examples.X, examples.y or (), strict=True), 1):
        place = f"sequence {number}"
        words = [each[0] if isinstance(each, list | tuple) and each else each for each in tokens]
        if not all(isinstance(word, str) for word in words):
            raise InputError(f"{place}: an audit needs words, and this has attributes")
        starts = [0, *accumulate(len(word) + 1 for word in words)]
        tags = [label if isinstance(label, str) else OUTSIDE for label in labels]
        marked = [(starts[each.start], starts[each.stop] - 1, each.type) for each in spans(tags)]
        gaps = (t for t, label in enumerate(labels) if not isinstance(label, str))
        marked += [DoubtfulSpan(starts[t], starts[t + 1] - 1, OUTSIDE) for t in gaps]
        entries.append(Entry(" ".join(words), place, spans=dict.fromkeys(marked, place)))
    texts, true = [entry.text for entry in entries], [list(entry.spans) for entry in entries]
    batch = Examples(texts, true, groups=examples.groups)
    return SpanDataset(data.name, SpanSchema(format=None), [batch], entries=entries)


def _suspects(data: SpanDataset, options: Options) -> list[Suspect]:
    task, examples = SpanTask(), data.collect()
    true, splitter = list(examples.y or ()), Splitter.of(examples)
    if splitter.n_units < 2:
        raise InputError(f"{data.name} has one text, and an audit judges each by the others")
    untrained = task.default_model(data, replace(options, set=_SETTINGS, no_calibration=True))
    answers: dict[int, Any] = {}
    for fold in splitter.folds(min(_N_FOLDS, splitter.n_units), shuffle=0):
        if any(true[number] for number in fold.training):
            model, texts = clone(untrained), examples.take(fold.held_out).X
            task.fit(model, replace(data, batches=[examples.take(fold.training)]), None, options)
            fitted = model._fitted_model()
            found = zip(fitted.predict(texts), fitted.token_marginals(texts), strict=True)
            answers |= zip(fold.held_out, found, strict=True)
    records = sorted(answers)
    predicted, tokens = zip(*(answers[record] for record in records), strict=True)
    suspects = find_suspects([true[record] for record in records], predicted, tokens)
    return [suspect._replace(record=records[suspect.record]) for suspect in suspects]


def _agreement(texts: list[Readings]) -> tuple[float | None, list[Agreement]]:
    """F1 is the usual measure for spans, which have no count of negatives for a kappa."""
    labels, shared = labels_by_annotator(texts), defaultdict(list)
    for readings in texts:
        for first, second in combinations(sorted(readings, key=str), 2):
            if have_one_job(readings[first], readings[second], labels):
                shared[first, second].append((readings[first].spans, readings[second].spans))

    def f1(both: list[Any]) -> float:
        firsts, seconds = ([list(map(tuple, each[side])) for each in both] for side in (0, 1))
        return offset_score(firsts, seconds).f1 if any(firsts + seconds) else 1.0

    pairs = [Agreement(*names, len(both), f1(both)) for names, both in shared.items()]
    return f1([each for both in shared.values() for each in both]) if shared else None, pairs


def _page(result: Audit) -> str:
    rows = []
    for suspect in result.suspects[:MAX_ON_PAGE]:
        text, start, end = result.entries[suspect.record].text, suspect.start, suspect.end
        before = "… " * (start > _CONTEXT) + text[max(start - _CONTEXT, 0) : start]
        after = text[end : end + _CONTEXT] + " …" * (end + _CONTEXT < len(text))
        passage = list(map(shown, (before, text[start:end], after)))
        rows.append(result._describe(suspect) | {"passage": passage})
    return render_page(__package__, "audit.html.jinja", audit=result, rows=rows)
