"""Lists of terms and of patterns, from files and from Python's values."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from numbers import Integral
from typing import Any

from structseq._util.errors import FormatError, InputError, InputTypeError
from structseq.data.containers import is_frame, iterate
from structseq.data.findings import BadRecord, Findings
from structseq.data.lists import ListedPattern, ListedTerm
from structseq.formats.io.json_values import json_values
from structseq.formats.io.source import Source, open_source
from structseq.formats.io.table import Table
from structseq.schema.dialect import TAB, Dialect

PlacedRow = tuple[str, list[Any]]  # a place, and the cells there

_TERM_COLUMNS = "term", "name"
_TERMS = "Give a file, a dict such as {'DRUG': ['aspirin']}, or a list of (term, label, id)."
_PATTERNS = r"Give a file, a dict such as {'ORDER': r'A\d+'}, or a list of (label, pattern)."


def read_terms(given: Any, encoding: str | None = None) -> Iterator[ListedTerm]:
    """The terms of a file or "LABEL=FILE", a frame, a dict, or a list of files or of terms."""
    if isinstance(given, str | os.PathLike):
        yield from _terms_of_table(*_label_and_file(given), encoding)
    elif is_frame(given):
        yield from _terms_of_table(None, given, encoding)
    elif isinstance(given, Mapping):
        yield from _terms_of_dict(given, encoding)
    else:
        for number, item in enumerate(iterate(given, "terms", _TERMS)):
            if isinstance(item, Mapping):
                item = item.get("term", item.get("name")), item.get("label"), item.get("id")
            if isinstance(item, tuple | list) and len(item) in (2, 3):
                yield _term(f"terms[{number}]", *item)
            elif isinstance(item, str | os.PathLike) or is_frame(item):
                yield from read_terms(item, encoding)
            else:
                raise InputTypeError(f"terms[{number}] is {item!r:.60}. {_TERMS}")


def read_patterns(given: Any, encoding: str | None = None) -> Iterator[ListedPattern]:
    """The patterns of a file, a frame, a dict by label, or a list of files or of patterns."""
    if isinstance(given, str | os.PathLike) or is_frame(given):
        with open_source(given, encoding) as source:
            yield from _patterns_of_table(source)
    elif isinstance(given, Mapping):
        for label, own in given.items():
            for expression in own if isinstance(own, list | tuple) else [own]:
                yield _pattern(f"patterns[{label!r}]", label, expression)
    else:
        for number, item in enumerate(iterate(given, "patterns", _PATTERNS)):
            if isinstance(item, Mapping):
                item = item.get("label"), item.get("pattern")
            if isinstance(item, tuple | list) and len(item) == 2:
                yield _pattern(f"patterns[{number}]", *item)
            elif isinstance(item, str | os.PathLike):
                yield from read_patterns(item, encoding)
            else:
                raise InputTypeError(f"patterns[{number}] is {item!r:.60}. {_PATTERNS}")


def _label_and_file(given: Any) -> tuple[str | None, Any]:
    label, _, path = os.fspath(given).partition("=")
    return (label, path) if path and not os.path.exists(given) else (None, given)


def _terms_of_dict(given: Mapping[Any, Any], encoding: str | None) -> Iterator[ListedTerm]:
    """A label has a list of terms, a dict of their ids, or a `Path`. Or a term has a label."""
    for key, value in given.items():
        place = f"terms[{key!r}]"
        if isinstance(value, str):
            yield _term(place, key, value)
        elif isinstance(value, os.PathLike) or is_frame(value):
            yield from _terms_of_table(key, value, encoding)
        elif isinstance(value, Mapping):
            yield from (_term(place, term, key, id) for term, id in value.items())
        else:
            yield from (_term(place, term, key) for term in iterate(value, place, _TERMS))


def _terms_of_table(label: str | None, data: Any, encoding: str | None) -> Iterator[ListedTerm]:
    with open_source(data, encoding) as source:
        names, rows = _table(source, _TERM_COLUMNS, is_list=label is not None)
        if names is None:
            names = ["term", "label", "id"] if label is None else ["term", "id"]
        term = next((names.index(name) for name in _TERM_COLUMNS if name in names), None)
        if term is None or (label is None and "label" not in names):
            raise FormatError(
                f"{source.name} has the columns {names!r:.80}. A table of terms needs one called "
                "term or name, and one called label unless it is given as LABEL=FILE."
            )
        ids = [k for k, name in enumerate(names) if name == "id"]
        ids += [k for k, name in enumerate(names) if name.endswith(("id", "code", "cui"))]
        n_terms = 0
        for place, cells in rows:
            if len(cells) > len(names) and any(cells[len(names) :]):
                raise FormatError(
                    f"{place}: this row has {len(cells)} cells, for the columns "
                    f"{', '.join(names)}. Put a term with a comma in quotes, or add a header."
                )
            cells += [None] * (len(names) - len(cells))
            if cells[term] not in (None, ""):
                own = label or cells[names.index("label")]
                if own in (None, ""):
                    raise FormatError(
                        f"{place}: the term {cells[term]!r:.60} has no label. Add a column of "
                        "labels, or give one for the whole file, as LABEL=FILE."
                    )
                n_terms += 1
                yield _term(place, str(cells[term]), str(own), cells[ids[0]] if ids else None)
        if not n_terms:
            raise FormatError(f"{source.name} has no terms")


def _patterns_of_table(source: Source) -> Iterator[ListedPattern]:
    names, rows = _table(source, ("pattern",), has_patterns=True)
    names = names or ["label", "pattern"]
    if not {"label", "pattern"} <= set(names):
        raise FormatError(
            f"{source.name} needs the columns label and pattern; it has {names!r:.80}"
        )
    for place, cells in rows:
        row = dict(zip(names, cells, strict=False))
        label, expression = row.get("label"), row.get("pattern")
        if not label or not expression:
            raise FormatError(
                f"{place}: a row needs a label and a pattern, with a tab between them"
            )
        yield _pattern(place, label, expression)


def _table(
    source: Source, known: tuple[str, ...], is_list: bool = False, has_patterns: bool = False
) -> tuple[list[str] | None, Iterable[PlacedRow]]:
    """The columns' names in lower case, if a header has one that is `known`, and the rows.

    Args:
        is_list: Without a header, only a tab ends a cell, so that a term may hold a comma.
    """
    if source.suffix in (".json", ".jsonl"):
        records = [each for each in json_values(source, Findings()) if isinstance(each[1], dict)]
        keys = list(dict.fromkeys(key for _, record in records for key in record))
        return _names(keys), [(place, list(map(each.get, keys))) for place, each in records]
    if source.is_typed:
        table = Table(source, names=[*known, "label"], exact=True)
        rows = [(source.place(line), cells) for line, cells in table.values()]
        if table.header is None:
            return None, rows
        if source.header is not None or set(known) & set(_names(table.header)):
            return _names(table.header), rows
        return None, [(source.place(table.header_line), list(table.header)), *rows]
    lines: Iterator[tuple[int, str]]
    lines = ((number, line) for number, line in enumerate(source, 1) if not _is_remark(line))
    first = next(lines, None)
    if first is None:
        return None, []
    separator = TAB if TAB in first[1] else max(",;", key=first[1].count)
    dialect = Dialect(separator, quoted=True)
    names = None
    if set(known).isdisjoint(_names(dialect.filled(first[1]))):
        lines = chain([first], lines)
        is_one_column = is_list and source.suffix != ".csv"
    else:
        names = _names(dialect.split(first[1]))
        is_one_column = len(names) == 1
    if is_one_column:
        dialect = Dialect(TAB, quoted=True)
    if has_patterns and (names is None or names[-1] == "pattern"):
        n_before = len(names) - 1 if names else 1
        return names, (
            (source.place(n), _ending_in_pattern(line, dialect, n_before)) for n, line in lines
        )
    return names, (_row(source, number, line, dialect) for number, line in lines)


def _is_remark(line: str) -> bool:
    return not line.strip(" \t,;") or line.startswith("# ")


def _names(header: Iterable[str]) -> list[str]:
    return [name.strip().casefold() for name in header]


def _row(source: Source, number: int, line: str, dialect: Dialect) -> PlacedRow:
    try:
        return source.place(number), [cell.strip() for cell in dialect.split(line)]
    except BadRecord as fault:
        raise source.error(number, fault.problem) from None


def _ending_in_pattern(line: str, dialect: Dialect, n_before: int) -> list[str]:
    """The pattern is the rest of the line, commas and all. Its quotes are CSV's if they can be."""
    *cells, rest = line.split(dialect.separator, n_before)
    rest = rest.strip(" \t")
    inner = rest[1:-1]
    is_quoted = len(rest) > 2 and rest[0] == rest[-1] == '"' and '"' not in inner.replace('""', "")
    if is_quoted and (dialect.is_csv or '""' in inner):
        rest = inner.replace('""', '"')
    return [*(cell.strip(' "') for cell in cells), rest]


def _term(place: str, text: Any, label: Any, id: Any = None) -> ListedTerm:
    if not (isinstance(text, str) and isinstance(label, str) and label.strip()):
        raise InputTypeError(
            f"{place} has the term {text!r:.40} and the label {label!r:.40}. {_TERMS}"
        )
    if label == "O":
        raise InputError(f"{place}: O is no label of a term. To forbid a span, use --patterns.")
    if id is not None and not isinstance(id, str):
        id = int(id) if isinstance(id, Integral) else str(id)
    return ListedTerm(text, label, None if id == "" else id)


def _pattern(place: str, label: Any, expression: Any) -> ListedPattern:
    if not (isinstance(label, str) and label.strip() and isinstance(expression, str)):
        raise InputTypeError(
            f"{place} has the label {label!r:.40} and the pattern {expression!r:.40}, which must "
            f"both be strings. {_PATTERNS}"
        )
    return ListedPattern(label, expression, place)
