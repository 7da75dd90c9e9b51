"""From a teacher, unlabelled files and any labelled data, to a trained student."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from structseq._util.errors import InputError
from structseq._util.files import is_stream
from structseq.data.examples import Examples, concatenate
from structseq.data.sequences import Ragged
from structseq.data.splitting import Splitter
from structseq.data.tags import are_chunks
from structseq.data.taught import TaughtSpans
from structseq.encoding.cutting import Cutter
from structseq.encoding.tokenizer import Tokenizer
from structseq.features.words import WordFeatures
from structseq.formats.dataset import Dataset
from structseq.neural.transformer.cache import FolderCache
from structseq.schema.cutting import Cutting
from structseq.schema.spans import SpanSchema
from structseq.schema.tokens import TokenSchema
from structseq.spans.nested import have_overlaps
from structseq.taggers.features import extractors_in
from structseq.tasks.base import Task
from structseq.tasks.distilling.labels import LabelSet, Translator, check_match
from structseq.tasks.distilling.teachers import (
    SpanTeacher,
    Teacher,
    TokenTeacher,
    Unlabelled,
    open_teacher,
)
from structseq.tasks.distilling.teaching import answered
from structseq.tasks.distilling.texts import UnlabelledFiles, own_options, sequences_of
from structseq.tasks.options import Options
from structseq.tasks.registry import TASKS, refuse_other_options
from structseq.tasks.spans.tagging import span_hint
from structseq.tasks.summary import log
from structseq.tasks.tokens.defaults import labels_of
from structseq.tasks.tokens.hints import recut, schema_to_keep
from structseq.tasks.tokens.text import span_finder

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 2000  # of the sequences, if there is no validation file
_LEAST_TO_SPLIT = 10  # documents or distinct sequences


class Distilling:
    """Making one checks all that can be checked. Only `fit` is slow.

    Attributes:
        task, data: Those of the student. Without labelled data, `data` has only a schema.
        model: The student.
    """

    _tokenizer: Tokenizer | Cutter

    def __init__(self, given: tuple[Task, Dataset] | None, options: Options, stack: ExitStack):
        self._options = replace(options, checkpoint=None)  # which is the teacher's
        self._folder = _folder_for_answers(options)
        self._is_folder_ours = options.checkpoint is None
        teacher = open_teacher(options.teacher)
        like = _tokens_taken(teacher, given and given[1])
        schema = given and given[1].schema
        spans = schema if isinstance(schema, SpanSchema) else None
        reading = own_options(options, given is not None, spans is not None)
        if given is None and isinstance(teacher, SpanTeacher):
            spans = span_hint(teacher.model.schema) or SpanSchema(format="text")
        self._files = UnlabelledFiles(options.unlabelled, reading, like, spans, stack)

        self._taught = teacher.labels.renamed(options.map)
        self.task, self.data = given or self._without_labels(teacher, like)
        if self.task.name == "spans":
            self._prepare_spans(teacher)
        else:
            self._prepare_tokens(teacher)
        check_match(self._taught, self._labels)
        self._tagger._check_features()

    def fit(self, validation: Dataset | None) -> None:
        true = _in_memory(self.data.collect())
        held_out = validation and validation.collect()
        if held_out and isinstance(self.data.schema, TokenSchema):
            held_out = recut(held_out, self.data.schema)
        taught = self._teach(chain(true.X, held_out.X if held_out else ()))
        if held_out is None:
            true, held_out = _split(true, "labelled")
        if held_out is None:
            taught, held_out = _split(taught, "taught")

        data = replace(self.data, batches=[concatenate([true, taught])], for_workers=None)
        log.info("Training %s", " ".join(repr(self.model).split()))
        validation = replace(data, batches=[held_out]) if held_out else None
        if isinstance(data.schema, TokenSchema):  # all is cut already, which its task would redo
            Task.fit(self.task, self.model, data, validation, self._options)
            if data.schema.fillers:
                self.model._accept_fillers(data.schema.fillers)
        else:
            self.task.fit(self.model, data, validation, self._options)

    def forget_answers(self) -> None:
        """Once the model is saved. A folder that the user named stays, for further students."""
        if self._folder is not None and self._is_folder_ours:
            FolderCache(self._folder, "answers").path.unlink(missing_ok=True)
            with suppress(OSError):  # it holds something else
                os.rmdir(self._folder)

    def _without_labels(self, teacher: Teacher, like: TokenSchema) -> tuple[Task, Dataset]:
        """The student is of its teacher's kind. A classifier's is of the kind of its texts."""
        is_spans = isinstance(teacher, SpanTeacher) or (
            not isinstance(teacher, TokenTeacher) and self._files.are_raw and self._taught.types
        )
        schema: Any = SpanSchema(format="text")
        if not is_spans:
            labels = tuple(dict.fromkeys(self._taught.labels))
            schema = replace(like, labels=labels, outside=self._taught.outside)
        task = TASKS["spans" if is_spans else "tokens"]
        refuse_other_options(task, "--unlabelled", self._options)
        return task, Dataset("the unlabelled texts", schema, [Examples([], [])])

    def _prepare_spans(self, teacher: Teacher) -> None:
        y = self.data.collect().y or ()
        if isinstance(teacher, TokenTeacher):
            teacher = SpanTeacher(span_finder(teacher.model, Options()), teacher.digest)
            self._taught = teacher.labels.renamed(self._options.map)
        types = sorted({span[2] for spans in y for span in spans}) or self._taught.types
        self._teacher, self._labels = teacher, LabelSet.of_spans(types)
        self.model = self.task.default_model(self.data, self._options)
        self._tagger, self._tokenizer = self.model.tagger, Tokenizer(self.model.tokenizer)
        is_nested = have_overlaps(y) if self.model.overlap == "auto" else self.model.overlap
        if is_nested and not teacher.overlaps:
            raise InputError(
                "the data's spans overlap, and the teacher's never do. Train a teacher on this "
                "data, or keep to the outermost spans with --set overlap=false."
            )
        if y and self.model.overlap == "auto":
            self.model.overlap = is_nested

    def _prepare_tokens(self, teacher: Teacher) -> None:
        options, true, schema = self._options, self.data.collect(), self.data.schema
        assert isinstance(schema, TokenSchema)
        labels = schema.labels or sorted(labels_of(true), key=str)
        if len(true):
            self.model = self.task.default_model(self.data, options)
            schema = schema_to_keep(schema, true, options, self.model.min_count)
            true = _in_memory(recut(true, schema))
        else:
            example = Examples([[["a"] * schema.n_inputs if schema.n_inputs > 1 else "a"]], [[]])
            self.model = self.task.default_model(replace(self.data, batches=[example]), options)
            schema = replace(schema, tokenizer=options.tokenizer or schema.tokenizer or "compounds")
        self.data = replace(self.data, schema=replace(schema, labels=()), batches=[true])
        self._teacher, self._tagger = teacher, self.model
        self._tokenizer = Cutter(schema.cutting or Cutting(tokenizer="compounds"))
        self._labels = LabelSet.of_data(true.y or (), labels, schema.outside)
        if not self._labels.types:  # the data may lack a rare one
            known = set(map(str, labels))
            further = [each for each in self._taught.labels if str(each) not in known]
            check_match(self._taught, self._labels)
            self._labels = LabelSet((*labels, *dict.fromkeys(further)))
        if are_chunks(labels) and options.model is None:  # as for the usual tagger
            for each in extractors_in(self.model.features):
                if isinstance(each, WordFeatures) and "features.0.any_case" not in (
                    options.set or {}
                ):
                    each.any_case = True

    def _teach(self, labelled: Iterable[Any]) -> Examples:
        if self._folder is not None:
            log.info(
                "The teacher's answers go to %s, from which a killed run goes on.", self._folder
            )
        translator = Translator(self._taught, self._labels)
        X: list[Any] = []
        y: list[Any] = []
        for batch in answered(self._teacher, self._new_sequences(labelled), self._folder):
            ragged = Ragged.of_lengths([len(each.tokens) for each, _ in batch])
            marginals = [self._teacher.marginals(answer, each) for each, answer in batch]
            labels, best = translator.labels(np.concatenate(marginals), ragged)
            if self.task.name == "tokens":
                X += [each.tokens for each, _ in batch]
                y += ragged.split(labels)
                continue
            X += [each.document.text for each, _ in batch]
            y += map(
                TaughtSpans,
                self._spans(batch, translator.spans(best, ragged)),
                ragged.split(labels),
            )
        self._files.findings.report()
        if not X:
            raise InputError("--unlabelled has no text, or none that the labelled data lacks")
        return Examples(X, y)

    def _spans(
        self, batch: list[tuple[Unlabelled, bytes]], runs: Iterable[tuple[int, int, int, str]]
    ) -> list[list[Any]]:
        teacher = self._teacher
        if isinstance(teacher, SpanTeacher) and teacher.overlaps:
            return [teacher.spans(answer, dict(self._options.map or {})) for _, answer in batch]
        spans: list[list[Any]] = [[] for _ in batch]
        for number, first, stop, label in runs:
            document = batch[number][0].document
            spans[number].append(
                (document.starts.item(first), document.stops.item(stop - 1), label)
            )
        return spans

    def _new_sequences(self, labelled: Iterable[Any]) -> Iterator[Unlabelled]:
        """Without repeats, and without those whose truth is known."""
        seen = set(map(_letters, labelled))
        for item in self._files:
            if (letters := _letters(item)) not in seen:
                seen.add(letters)
                yield from sequences_of(item, self._tokenizer, self.task.name == "tokens")


def _tokens_taken(teacher: Teacher, data: Dataset | None) -> TokenSchema:
    """The hint by which a file of unlabelled tokens is read."""
    words = TokenSchema(format=None, labels=teacher.labels.labels, n_inputs=1)
    own = teacher.hint if isinstance(teacher, TokenTeacher) else words
    if data is None:
        return own
    like = data.schema if isinstance(data.schema, TokenSchema) else words
    if own.n_inputs not in (1, like.n_inputs):
        raise InputError(
            f"the teacher's tokens have {own.n_inputs} columns, and the data's have {like.n_inputs}"
        )
    return like


def _folder_for_answers(options: Options) -> str | None:
    if options.checkpoint is not None:
        return os.fspath(options.checkpoint)
    if options.out is None or is_stream(Path(options.out)):
        return None
    return f"{os.fspath(options.out)}.teaching"


def _in_memory(examples: Examples) -> Examples:
    return replace(examples, X=list(examples.X), y=list(examples.y or ()))


def _split(examples: Examples, kind: str) -> tuple[Examples, Examples | None]:
    """Those to train on, and those that choose the student and calibrate it."""
    splitter = Splitter.of(examples)
    if splitter.n_units < _LEAST_TO_SPLIT:
        return examples, None
    n_folds = max(round(1 / _HELD_OUT_SHARE), len(examples) // _MOST_HELD_OUT)
    training, held_out = map(examples.take, splitter.folds_of_neighbours(n_folds)[0])
    log.info("With no --validation, %s %s sequences are held out.", f"{len(held_out):,}", kind)
    return training, held_out


def _letters(item: Any) -> int:
    """A number that a text shares with its tokens."""
    words = [item] if isinstance(item, str) else (t if isinstance(t, str) else t[0] for t in item)
    return hash("".join("".join(map(str, words)).split()))
