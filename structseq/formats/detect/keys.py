"""Under which names a sequence has its tokens and its labels: keys of JSON, or columns of lists."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from structseq._util.errors import FormatError
from structseq.data.findings import BadRecord, Findings
from structseq.formats.detect.columns import holds_chunk_tags, open_table
from structseq.formats.detect.headers import names_labels, role_of
from structseq.formats.io.json_values import json_values, load_json
from structseq.formats.io.source import Source, first_lines, most
from structseq.formats.options import ReadOptions
from structseq.formats.tokens.lists import is_list, labels_in
from structseq.schema.tokens import KEYED, TokenSchema

_RECORDS_JUDGED = 300
_LONG_LINE = 1_000_000
_LIST_OPENS = re.compile(r": ?\[")
_ENDS_IN_KEY = re.compile(r'"(\w+)" ?$')

Lists = dict[str, list[Any]]  # under each key that has lists, some of their items


def detect_keys(
    format: str, source: Source, options: ReadOptions, like: TokenSchema | None, labelled: bool
) -> TokenSchema:
    layout, columns, label = None, options.columns, options.label
    if format == "lists":
        table = open_table(source, replace(options, format=format), like.header if like else None)
        layout, names = table.layout, table.keys
        columns = columns and [names[table.column(each)] for each in columns]
        label = None if label is None else names[table.column(label)]
        lists = _lists_in_cells(names, table.sample)
    else:
        names, lists = _lists_in_json(format, source)
    trained = like if like and like.format in KEYED else None
    inputs = list(map(str, columns or _inputs(lists, trained, label)))
    if format == "lists" and not set(inputs) <= set(names):
        raise FormatError(f"{source.name} has no column {inputs[0]!r}. Name it with --columns.")
    if label is None:
        others = {key: items for key, items in lists.items() if key not in inputs}
        label = _label(source, others, trained, labelled)
    if str(label) in inputs:
        raise FormatError(f"the key {label!r} cannot be both input and label")
    return TokenSchema(
        format=format,
        columns=tuple(inputs),
        label=str(label),
        table=layout,
        document=tuple(name for name in names if role_of(name) == "document" and name not in lists),
    )


def _inputs(lists: Lists, trained: TokenSchema | None, label: object) -> list[Any]:
    """As in training, or else by their name, or else the only list beside the labels."""
    if trained and trained.columns and (len(trained.columns) > 1 or trained.columns[0] in lists):
        return list(trained.columns)
    if "tokens" in lists:
        return ["tokens"]
    others = [key for key in lists if key != label and not _holds_labels(key, lists[key])]
    named = [key for key in others if role_of(key) == "word"]
    return named[:1] or (others if len(others) == 1 else ["tokens"])


def _label(source: Source, lists: Lists, trained: TokenSchema | None, labelled: bool) -> str:
    # "labels" is the default, which need not have been chosen.
    if trained and (trained.label in lists or trained.label != "labels" or not labelled):
        return str(trained.label)
    if "labels" in lists:
        return "labels"
    keys = list(filter(names_labels, lists)) or [
        key for key in lists if _holds_labels(key, lists[key])
    ]
    if len(keys) > 1 and labelled:
        raise FormatError(
            f"the labels of {source.name} may be under {' or '.join(map(repr, keys))}. "
            f"Choose with --label, as in --label={keys[-1]}."
        )
    return keys[0] if len(keys) == 1 else "labels"


def _holds_labels(key: str, items: list[Any]) -> bool:
    return names_labels(key) or holds_chunk_tags([each for each in items if isinstance(each, str)])


def _lists_in_cells(names: list[str], rows: list[list[str]]) -> Lists:
    """The columns of lists in brackets, and those of tags or of words with spaces between."""
    columns = dict(zip(names, zip(*rows, strict=True), strict=False))
    in_brackets = {name: _items(cells) for name, cells in columns.items() if most(cells, is_list)}
    spaced = {
        name: _items(cells)
        for name, cells in columns.items()
        if name not in in_brackets and most(cells, lambda cell: " " in cell or "," in cell)
    }
    if any(not _holds_labels(name, items) for name, items in in_brackets.items()):
        spaced = {name: items for name, items in spaced.items() if _holds_labels(name, items)}
    return in_brackets | spaced


def _items(cells: tuple[str, ...]) -> list[Any]:
    try:
        return [item for cell in cells[:20] for item in labels_in(cell)]
    except BadRecord:  # the reader will say so
        return []


def _lists_in_json(format: str, source: Source) -> tuple[list[str], Lists]:
    """The keys of the first record that has any labels, or else of the first; and its lists."""
    lines = list(islice(source.peek(), len(first_lines(source))))
    if lines and format == "jsonl" and len(lines[0]) > _LONG_LINE and not source.is_typed:
        # It is too slow to parse twice.
        ends = [match.start() for match in islice(_LIST_OPENS.finditer(lines[0]), 100)]
        keys = [key for end in ends for key in _ENDS_IN_KEY.findall(lines[0], end - 50, end)]
        return keys, {key: [] for key in keys}
    found: tuple[list[str], Lists] = [], {}
    for entry in _first_values(format, source, lines):
        if isinstance(entry, dict):
            lists = {key: value for key, value in entry.items() if isinstance(value, list)}
            if any(map(names_labels, lists)):
                return list(entry), lists
            found = found if found[1] else (list(entry), lists)
    return found


def _first_values(format: str, source: Source, lines: list[str]) -> Iterator[Any]:
    if format == "jsonl":
        for line in lines:
            with suppress(BadRecord):
                yield load_json(line)
        return
    with suppress(FormatError):  # the reader will say so, with its place
        values = json_values(Source(source.peek(), source.name), Findings(skip_bad=True))
        yield from (value for _, value in islice(values, _RECORDS_JUDGED))
