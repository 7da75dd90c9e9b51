"""Files of labelled tokens as data sets: one as a stream, or several as a corpus to train on."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

from structseq._util.errors import FormatError, InputError
from structseq.data.examples import Examples, concatenate
from structseq.data.findings import Findings
from structseq.data.packed import PackedSequences
from structseq.data.streams import LabelledStream, Pair
from structseq.data.tags import find_outside
from structseq.formats.dataset import Dataset
from structseq.formats.io.source import Source, open_source
from structseq.formats.options import ReadOptions
from structseq.formats.tokens.base import TokenRecord
from structseq.formats.tokens.labelled import TokenFile
from structseq.formats.tokens.registry import READERS, open_reader
from structseq.formats.tokens.stats import LabelStats
from structseq.schema.tokens import TABLES, TokenSchema
from structseq.tasks.inputs import Data, open_data
from structseq.tasks.options import Options
from structseq.tasks.summary import Summary

_TOKENS_SHOWN = 1_000


@dataclass
class TokenDataset(Dataset):
    """Its `stats` are complete once the last batch has been read."""

    schema: TokenSchema
    stats: LabelStats = field(default_factory=LabelStats)


def read_tokens(source: Source, options: ReadOptions, like: TokenSchema | None) -> TokenDataset:
    if source.is_folder:
        raise InputError(f"{source.name} is a folder. Name the files in it, as in {source.name}/*")
    file = TokenFile(source, options, like, checks_labels=like is None)

    def batches() -> Iterator[Examples]:
        yield from map(file.examples, source.batches(file, TokenRecord.size))
        if not file.stats.labels.keys() - {"_"}:
            raise FormatError(
                f"{file.name}, read as {file.schema.format}, has no labelled tokens. Check the "
                "file, or give --format or --label."
            )

    return TokenDataset(file.name, file.schema, batches(), file.findings, stats=file.stats)


def summarise(data: TokenDataset, options: Options) -> Summary:
    """How a file that has been read through would be trained on."""
    stats, schema = data.stats, _without_fillers([data], options)
    tokens, labels = stats.first
    shown = zip(_kept(schema.fillers, tokens[:_TOKENS_SHOWN]), labels, strict=False)
    layout = READERS[str(schema.format)].describe(schema)
    if outside := schema.outside or find_outside(stats.labels):
        layout["outside spans"] = outside
    return Summary(
        name=data.name,
        format=str(schema.format),
        sequences=stats.n_sequences,
        tokens=stats.n_tokens,
        unlabelled=stats.n_unlabelled,
        labels=stats.labels,
        findings=data.findings,
        layout=layout,
        first=[(_as_text(token), "(none)" if label is None else label) for token, label in shown],
    )


def hint_from(first: TokenDataset) -> TokenSchema:
    """How to read further files, once this one has been read through."""
    return replace(
        first.schema,
        labels=tuple(first.stats.labels),
        n_inputs=len(first.schema.columns or ()) or 1,
        takes_attributes=first.schema.format == "crfsuite",
    )


def read_corpus(
    first: TokenDataset, path: str | None, more: list[Data], options: Options, scheduler: str | None
) -> TokenDataset:
    """The first file, which is at `path`, and more like it. Each is checked and announced in turn.

    Their sequences then wait in a temporary file, and are never all held as Python objects. The
    workers of a cluster parse the further files, if there is one.
    """
    parts = [_packed(first)]
    summarise(parts[0], options).announce()
    like = hint_from(first)
    for part in _further_files(more, options, like, scheduler):
        summarise(part, options).announce()
        parts.append(part)

    schema, examples = _without_fillers(parts, options), _joined([part.collect() for part in parts])
    if schema.fillers:
        examples.X.convert = partial(_kept, schema.fillers)  # type: ignore[attr-defined]
    labels = sum((part.stats.labels for part in parts), Counter[Any]())
    schema = replace(
        schema,
        labels=tuple(labels),
        n_inputs=like.n_inputs - len(schema.fillers),
        takes_attributes=like.takes_attributes,
    )
    paths = [_path_for_workers(each) for each in (path, *more)]
    stream = None
    if scheduler is not None and all(paths):
        files = zip(parts, map(str, paths), strict=True)
        on_workers = [_WorkerFile.of(*each, options, schema.fillers) for each in files]
        stream = LabelledStream(on_workers, examples.X)
    return TokenDataset(first.name, schema, [examples], for_workers=stream)


@dataclass(frozen=True)
class _WorkerFile:
    """A file that has been checked, for a worker of a cluster to read again."""

    name: str
    path: str
    encoding: str | None
    skip_bad: bool
    schema: TokenSchema
    n_sequences: int
    n_tokens: int

    @classmethod
    def of(cls, data: TokenDataset, path: str, options: Options, fillers: tuple[int, ...]) -> Any:
        schema = replace(data.schema, fillers=fillers)
        sizes = data.stats.n_sequences, data.stats.n_tokens
        return cls(data.name, path, options.encoding, options.skip_bad, schema, *sizes)

    def __len__(self) -> int:
        return self.n_sequences

    def __iter__(self) -> Iterator[Pair]:
        n_tokens = 0
        with open_source(self.path, self.encoding) as source:
            for record in open_reader(self.schema, source, Findings(self.skip_bad)):
                if record.is_sequence:
                    n_tokens += len(record.tokens)
                    yield _kept(self.schema.fillers, record.tokens), record.labels
        if n_tokens != self.n_tokens:
            raise FormatError(
                f"a worker finds {n_tokens:,} tokens in {self.path}, which had {self.n_tokens:,}. "
                "Every worker must see the same files, unchanged."
            )


def _further_files(
    more: list[Data], options: Options, like: TokenSchema, scheduler: str | None
) -> Iterator[TokenDataset]:
    paths = list(map(_path_for_workers, more))
    if scheduler is None or not more or not all(paths):
        for each in more:
            with open_data(each, options) as source:
                yield _packed(read_tokens(source, options, like))
        return
    from structseq.training.corpus.cluster import Cluster

    plain = ReadOptions(**{each.name: getattr(options, each.name) for each in fields(ReadOptions)})
    with closing(Cluster(scheduler)) as cluster:
        files = zip(map(os.fspath, more), map(str, paths), strict=True)
        pending = [cluster.read(partial(_read_packed, *each, plain, like)) for each in files]
        while pending:
            yield cluster.result(pending.pop(0))


def _read_packed(name: str, path: str, options: ReadOptions, like: TokenSchema) -> TokenDataset:
    with open_source(path, options.encoding) as source:
        source.name = name
        return _packed(read_tokens(source, options, like))


def _path_for_workers(data: Data) -> str | None:
    """None for what cannot be read twice."""
    path = os.fspath(data) if isinstance(data, str | os.PathLike) else "-"
    is_file = path != "-" and not path.startswith("/dev/") and os.path.isfile(path)
    return os.path.abspath(path) if is_file else None


def _packed(data: TokenDataset) -> TokenDataset:
    X, y, others = PackedSequences(), PackedSequences(), []
    for batch in data:
        for tokens, labels in zip(batch.X, batch.y or (), strict=True):
            X.append(tokens)
            y.append(labels)
        others.append(_without_sequences(batch))
    return replace(data, batches=[replace(concatenate(others), X=X, y=y)])


def _joined(parts: list[Examples]) -> Examples:
    others = concatenate(list(map(_without_sequences, parts)))
    X: Any = parts[0].X
    y: Any = parts[0].y
    for part in parts[1:]:
        X.extend(part.X)
        y.extend(part.y)
    return replace(others, X=X, y=y)


def _without_sequences(examples: Examples) -> Examples:
    return replace(examples, X=[None] * len(examples), y=None)


def _without_fillers(parts: Iterable[TokenDataset], options: Options) -> TokenSchema:
    """The first file's schema, without the columns that always hold the same, such as `-X-`.

    They say nothing, and a model that took them could not tag text.
    """
    first, *others = parts
    schema, constants = first.schema, first.stats.constants.items()
    are_attributes = options.features == "none"  # and then one is a bias
    if options.columns or options.template or are_attributes or schema.format not in TABLES:
        return schema
    fillers = {
        n for n, value in constants if all(each.stats.constants.get(n) == value for each in others)
    }
    columns = tuple(each for n, each in enumerate(schema.columns or ()) if n not in fillers)
    return replace(schema, columns=columns, fillers=tuple(sorted(fillers))) if columns else schema


def _kept(fillers: tuple[int, ...], tokens: list[Any]) -> list[Any]:
    if not fillers or not tokens:
        return tokens
    kept = sorted(set(range(len(tokens[0]))) - set(fillers))
    if len(kept) == 1:
        return [token[kept[0]] for token in tokens]
    return [[token[position] for position in kept] for token in tokens]


def _as_text(token: Any) -> str:
    return token if isinstance(token, str) else " | ".join(token)
