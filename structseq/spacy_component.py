"""A spaCy component that finds spans: `nlp.add_pipe("structseq", config={"model": PATH})`."""

import tempfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from spacy.language import Language
from spacy.scorer import Scorer, get_ner_prf
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import filter_spans, minibatch

from structseq._util.errors import InputError

_MODEL_FILE = "structseq.model"
_INHERITED = "tag", "pos", "morph", "ent_type", "ent_kb_id", "ent_id"


@Language.factory(
    "structseq",
    assigns=["doc.ents", "doc.spans", "token.ent_iob", "token.ent_type", "span._.confidence"],
    retokenizes=True,
    default_config={"model": None, "spans_key": None, "tokenizer": None},
)
def make_component(
    nlp: Language, name: str, model: str | None, spans_key: str | None, tokenizer: str | None
) -> "SpanComponent":
    return SpanComponent(model, spans_key, tokenizer)


class SpanComponent:
    """Sets `doc.ents` or, with `spans_key`, a group in `doc.spans`, whose spans may overlap.

    The model reads `doc.text`. Where a span starts or ends inside one of spaCy's tokens, that
    token is split, so the offsets are the model's own.

    Args:
        model: A model's file. A saved pipeline holds a copy, and no longer needs it.
        tokenizer: For a model that was trained on tokens, as in `structseq tag --tokenizer`.
    """

    def __init__(self, model: str | None, spans_key: str | None, tokenizer: str | None) -> None:
        self.spans_key, self._tokenizer, self._name = spans_key, tokenizer, model
        # spaCy makes a saved component from its config first, when that file may be long gone.
        self._saved = Path(model).read_bytes() if model and Path(model).is_file() else None
        _add_confidence()

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 128) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            found = self._model.predict([doc.text for doc in batch])
            yield from map(self._annotate, batch, found)

    def score(self, examples: Iterable[Example], **_: Any) -> dict[str, Any]:
        """For `nlp.evaluate`, under the names that spaCy's `ner` and `spancat` use."""
        if self.spans_key is None:
            return get_ner_prf(examples)
        return Scorer.score_spans(
            examples,
            f"spans_{self.spans_key}",
            getter=lambda doc, _: doc.spans.get(self.spans_key, []),
            has_annotation=lambda doc: self.spans_key in doc.spans,
            allow_overlap=True,
        )

    @property
    def labels(self) -> tuple[str, ...]:
        try:
            return tuple(map(str, self._model.classes_))
        except InputError:  # spaCy asks while it loads a pipeline, before the model has come
            return ()

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        if self._saved is None:
            raise InputError(
                f"there is no model at {self._name!r}. Name its file, as in "
                "nlp.add_pipe('structseq', config={'model': 'names.model'})."
            )
        return self._saved

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        self._saved = data
        vars(self).pop("_model", None)
        return self

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(exist_ok=True)
        Path(path, _MODEL_FILE).write_bytes(self.to_bytes())

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self.from_bytes(Path(path, _MODEL_FILE).read_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        # Through `__init__`, since a process that is spawned must register the extension again.
        arguments = None, self.spans_key, self._tokenizer
        return type(self), arguments, {"_saved": self._saved, "_name": self._name}

    @cached_property
    def _model(self) -> Any:
        # spaCy imports every registered component whenever it starts, so these wait until now.
        from structseq.tasks.inputs import trained_model
        from structseq.tasks.options import Options
        from structseq.tasks.spans.tagging import span_model

        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, Path(self._name or _MODEL_FILE).name)
            path.write_bytes(self.to_bytes())
            model = trained_model(path)
        if model.task == "symbols":
            raise InputError(f"{self._name} is a predictor, and the component needs a tagger")
        return span_model(model, Options(tokenizer=self._tokenizer))

    def _annotate(self, doc: Doc, found: list[Any]) -> Doc:
        _split_tokens(doc, sorted({offset for span in found for offset in (span.start, span.end)}))
        spans = []
        for each in found:
            label, id = str(each.label), "" if each.id is None else str(each.id)
            span = doc.char_span(each.start, each.end, label, id, alignment_mode="expand")
            span._.confidence = float(each.confidence)
            spans.append(span)
        if self.spans_key is None:
            _add_entities(doc, filter_spans(spans))
        else:
            doc.spans[self.spans_key] = spans
        return doc


def _add_entities(doc: Doc, spans: list[Span]) -> None:
    """Earlier entities stay, unless they overlap one of these."""
    taken = {token.i for span in spans for token in span}
    earlier = [ent for ent in doc.ents if taken.isdisjoint(range(ent.start, ent.end))]
    for position in taken:
        doc[position].ent_id = 0  # spaCy would pass it on from the entity that is replaced
    doc.ents = earlier + spans


def _split_tokens(doc: Doc, offsets: list[int]) -> None:
    """Make a boundary between tokens at each of these offsets, which are in order."""
    pieces = {}
    for token in doc if offsets else ():
        start, end = token.idx, token.idx + len(token)
        if inside := offsets[bisect_left(offsets, start + 1) : bisect_left(offsets, end)]:
            cuts = pairwise([start, *inside, end])
            pieces[token.i] = [token.text[left - start : right - start] for left, right in cuts]
    if not pieces:
        return
    # spaCy counts a group's spans in tokens, and does not move them when it splits one.
    groups = {
        key: [(span.start_char, span.end_char, span.label, span.kb_id, span.id) for span in group]
        for key, group in doc.spans.items()
    }
    _retokenize(doc, pieces)
    for key, spans in groups.items():
        for position, (start, end, label, kb_id, span_id) in enumerate(spans):
            doc.spans[key][position] = doc.char_span(start, end, label, kb_id, span_id=span_id)


def _retokenize(doc: Doc, pieces: dict[int, list[str]]) -> None:
    """Split the token at each position into its pieces, which keep its annotations."""
    is_parsed, has_sentences = doc.has_annotation("DEP"), doc.has_annotation("SENT_START")
    with doc.retokenize() as retokenizer:
        for position, texts in pieces.items():
            token, n_more = doc[position], len(texts) - 1
            if is_parsed:  # the first piece takes the token's place in the tree
                heads = [(token, 0) if token.head == token else token.head] + [(token, 0)] * n_more
                attributes = {"DEP": [token.dep_] + ["dep"] * n_more}
            else:
                heads, attributes = [(token, n) for n in range(len(texts))], {}
            retokenizer.split(token, texts, heads, attributes)
    # spaCy adds a row too many for each split, which would shift a later component's whole batch.
    doc.tensor = doc.tensor[: len(doc)]
    n_added = 0
    for position, texts in pieces.items():
        first, *others = doc[position + n_added : position + n_added + len(texts)]
        n_added += len(others)
        # spaCy leaves in a new token the annotations of the one that stood in its place.
        for token in others:
            for name in _INHERITED:
                setattr(token, name, getattr(first, name))
            token.lemma = token.orth if first.lemma else 0
            if not is_parsed:
                token.is_sent_start = False if has_sentences else None


def _add_confidence() -> None:
    """spaCy's own storage would give one value to two spans that differ only in their label."""
    if not Span.has_extension("confidence"):
        Span.set_extension("confidence", getter=_get_confidence, setter=_set_confidence)


def _key(span: Span) -> str:
    return f"structseq confidence {span.start_char} {span.end_char} {span.label_}"


def _get_confidence(span: Span) -> float | None:
    return span.doc.user_data.get(_key(span))


def _set_confidence(span: Span, value: float) -> None:
    span.doc.user_data[_key(span)] = value
