"""Telling the formats apart by a file's first rows."""

import re
from collections import Counter
from collections.abc import Sequence

from structseq._util.checks import check_choice
from structseq.formats.base import Column, Format, most
from structseq.formats.conll import Conll
from structseq.formats.conllu import Conllu, is_conllu_row
from structseq.formats.crfsuite import Crfsuite
from structseq.formats.jsonl import JsonLines
from structseq.formats.references import TAG, References

FORMATS: dict[str, type[Format]] = {
    each.name: each for each in (Conll, Conllu, References, Crfsuite, JsonLines)
}

_JSON_OBJECT = re.compile(r'\s*+\{\s*+"[^"]*+"\s*+:')
_JSON_ARRAY = re.compile(r"\s*+\[" + _JSON_OBJECT.pattern)
_WEIGHTED_OR_NAMED = re.compile(r"[^\t]=|[^\t]\\:|[^\t]:[-+]?[0-9.]")


def make_format(name: str, columns: Sequence[Column] | None, label: Column | None) -> Format:
    check_choice("format", name, FORMATS)
    return FORMATS[name](columns, label)


def recognise(rows: list[str]) -> str:
    """The format that most rows fit, so that a faulty row is reported as a fault."""
    is_array = _JSON_ARRAY.match("".join(rows[:3]))  # so that the error speaks of JSON
    if is_array or most(rows, _JSON_OBJECT.match):
        return JsonLines.name
    if most([row for row in rows if not row.lstrip().startswith("#")], is_conllu_row):
        return Conllu.name
    if most([row for row in rows if row.strip() != "<NEWREFERENCE>"], _has_field):
        return References.name
    if most(rows, lambda row: "\t" in row) and _label_comes_first(rows):
        return Crfsuite.name
    return Conll.name


def _has_field(row: str) -> bool:
    # One tag proves nothing, since it can be a token of a CoNLL row; nor can it be its label.
    tags = TAG.finditer(row)
    first, second = next(tags, None), next(tags, None)
    return bool(second or (first and not first[1] and "\t" not in row and len(row.split()) > 4))


def _label_comes_first(rows: list[str]) -> bool:
    """Whether rows go on with attributes: of varying number, or written as in `w=the`, `n:2`."""
    firsts, _, rests = zip(*(row.rstrip().partition("\t") for row in rows), strict=True)
    if len(set(firsts)) > len(set(rests)):
        return False
    widths = Counter(rest.count("\t") for rest in rests)
    ragged = len(rows) - max(widths.values()) > max(2, len(rows) / 5)
    lasts = [rest.rpartition("\t")[2] for rest in rests]
    named = most(lasts, _WEIGHTED_OR_NAMED.search)
    return ragged or named or (len(widths) > 1 and most(list(rests), _WEIGHTED_OR_NAMED.search))
