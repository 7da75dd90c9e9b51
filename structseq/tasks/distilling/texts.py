"""The files of `--unlabelled` as a stream of sequences, whether they hold raw text or tokens."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from structseq._util.errors import FormatError, InputError
from structseq.data.document import Document
from structseq.data.findings import Findings
from structseq.formats.detect.spans import recognise_format
from structseq.formats.detect.strings import with_text_column
from structseq.formats.detect.tokens import detect_tokens
from structseq.formats.io.source import Source
from structseq.formats.options import ReadOptions
from structseq.formats.spans.reading import SPAN_FORMATS
from structseq.formats.spans.texts import open_texts
from structseq.formats.tokens.registry import UNLABELLED, open_reader
from structseq.schema.spans import SpanSchema
from structseq.schema.tokens import TokenSchema
from structseq.spans.windows import WINDOW
from structseq.tasks.distilling.teachers import Unlabelled
from structseq.tasks.inputs import Data, as_inputs, open_data

Item = str | list[Any]  # a text, or tokens


class OpenedTexts(NamedTuple):
    name: str
    is_raw: bool
    items: Iterator[Item]


class UnlabelledFiles:
    """Every file's layout is settled at once, so that a mistake shows before the teacher starts.

    Args:
        like: The tokens that the student takes.
        spans: The keys of the labelled file, if that has text with spans.
        stack: Closes what can be opened only once, such as a pipe.
    """

    def __init__(
        self,
        data: Data,
        options: ReadOptions,
        like: TokenSchema,
        spans: SpanSchema | None,
        stack: ExitStack,
    ) -> None:
        self._options, self._like, self._spans = options, like, spans
        self.findings = Findings(options.skip_bad)
        self._files: list[OpenedTexts | Data] = []
        self.are_raw = True
        for each in as_inputs(data):
            if isinstance(each, str | os.PathLike) and os.path.isfile(each):
                with open_data(each, options) as source:
                    opened = self._open(source, Findings(options.skip_bad))
                self._files.append(each)
            else:
                opened = self._open(stack.enter_context(open_data(each, options)), self.findings)
                self._files.append(opened)
            self.are_raw &= opened.is_raw

    def __iter__(self) -> Iterator[Item]:
        for each in self._files:
            with ExitStack() as stack:
                if not isinstance(each, OpenedTexts):
                    source = stack.enter_context(open_data(each, self._options))
                    each = self._open(source, self.findings)
                yield from each.items

    def _open(self, source: Source, findings: Findings) -> OpenedTexts:
        options = self._options_for_text(source)
        if options is None and (schema := self._schema_of_tokens(source, findings)):
            records = (each for each in open_reader(schema, source, findings) if each.tokens)
            if schema.format not in UNLABELLED:
                return OpenedTexts(source.name, False, (each.tokens for each in records))
            texts = (each.text or " ".join(each.tokens) for each in records)
        else:
            texts = (
                each.text
                for each in open_texts(
                    source, options or self._options, self._spans, findings
                ).entries
            )
        if self._like.n_inputs > 1:
            raise FormatError(
                f"{source.name} is raw text, and the data's tokens have {self._like.n_inputs} "
                "columns. Train on the words alone, with --columns."
            )
        return OpenedTexts(source.name, True, texts)

    def _schema_of_tokens(self, source: Source, findings: Findings) -> TokenSchema | None:
        """A student of spans takes a doubtful file for text, as `tag` would."""
        try:
            return detect_tokens(source, self._options, findings, self._like, labelled=False)
        except FormatError as error:
            if self._spans is not None:
                return None
            if self._like.format is None or "--format" not in error.args[0]:
                raise
            raise FormatError(
                f"{error.args[0]} Beside labelled data that option is for the data, so give this "
                'file as JSON Lines, with the key "text" or "tokens".'
            ) from None

    def _options_for_text(self, source: Source) -> ReadOptions | None:
        """None unless it is a file for spans, a list of texts, or a table with a column of them."""
        options = self._options
        if options.format in (*SPAN_FORMATS, "text", "document") or source.format == "text":
            return options
        if len(options.columns or ()) > 1:
            return None
        known = self._spans.text_key if self._spans else None
        key = str(options.columns[0]) if options.columns else known
        if options.format is None and any(recognise_format(source, k, None) for k in (None, key)):
            return options
        is_table = source.is_sheet or source.suffix in (".csv", ".tsv") or options.format
        return with_text_column(source, options) if is_table else None


def sequences_of(item: Item, tokenizer: Any, keeps_tokens: bool) -> Iterator[Unlabelled]:
    """The item as the student's `tokenizer` cuts it, in pieces that are no longer than a window."""
    if not isinstance(item, str):
        words = [token if isinstance(token, str) else token[0] for token in item]
        if not all(isinstance(word, str) for word in words):
            raise InputError("a teacher reads words, and --unlabelled has other tokens")
        text = " ".join(words)
        if keeps_tokens:
            lengths = np.array(list(map(len, words)))
            stops = np.cumsum(lengths + 1) - 1
            yield Unlabelled(Document(text, stops - lengths, stops), item, is_raw=False)
            return
        item = text
    for window in filter(len, tokenizer.windows(item, WINDOW, 0)):
        document = tokenizer.split(item[window.starts[0] : window.stops[-1]])
        yield Unlabelled(document, document.words(), is_raw=True)


def own_options(options: ReadOptions, has_labelled: bool, is_spans: bool) -> ReadOptions:
    """Those that are for the unlabelled files. A layout is that of the labelled data, if any."""
    own = ReadOptions(encoding=options.encoding, skip_bad=options.skip_bad)
    if has_labelled:
        return replace(own, columns=options.columns if is_spans else None)
    names = "format", "separator", "columns", "sequence"
    return replace(own, **{name: getattr(options, name) for name in names})
