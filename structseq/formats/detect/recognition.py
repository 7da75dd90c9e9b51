"""Telling the formats apart by a file's first rows."""

import re
from collections import Counter

from structseq._util.checks import check_choice
from structseq._util.errors import FormatError
from structseq.formats.detect.columns import are_codes, holds_chunk_tags
from structseq.formats.detect.headers import are_column_names
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import Format, Options, head, most
from structseq.formats.tokens.conll import Conll, Csv, Tsv, Xlsx
from structseq.formats.tokens.conllu import Conllu, declared_columns, is_conllu_row
from structseq.formats.tokens.crfsuite import WEIGHT_MARK, Crfsuite
from structseq.formats.tokens.jsonl import JsonLines
from structseq.formats.tokens.references import TAG, References, has_field
from structseq.formats.tokens.xml_fields import XmlFields, is_xml

FORMATS: dict[str, type[Format]] = {
    each.name: each
    for each in (Conll, Csv, Tsv, Xlsx, Conllu, References, XmlFields, Crfsuite, JsonLines)
}
TABLES = (Conll.name, Csv.name, Tsv.name, Xlsx.name)

_JSON_OBJECT = re.compile(r'\s*+\{\s*+"[^"]*+"\s*+:')
_JSON_ARRAY = re.compile(r"\s*+\[" + _JSON_OBJECT.pattern)
_ATTRIBUTE = re.compile(r".=|.\\:|.:[-+]?[0-9.]")  # as in `w=the` or `length:2`
_FEATURE = r"[A-Z][A-Za-z]++(?:\[[a-z]++\])?=[A-Z0-9][\w,]*+"
_MORPHOLOGY = re.compile(rf"_|(?:[A-Z]++[|+]{{1,2}})?{_FEATURE}(?:\|{_FEATURE})*+")  # `Case=Nom`


def open_reader(source: Source, options: Options, labelled: bool = True) -> Format:
    """The reader for a file, ready for `records`."""
    reader = make_format(options.format or recognise(source, options), options, labelled)
    reader.open(source)
    return reader


def make_format(name: str, options: Options, labelled: bool = True) -> Format:
    check_choice("format", name, FORMATS)
    return FORMATS[name](options, labelled)


def recognise(source: Source, options: Options, usual: str | None = None) -> str:
    """The format that most rows fit, so that a faulty row is reported as a fault.

    `usual` settles whether rows between tabs are a table or CRFsuite's attributes.
    """
    if source.is_workbook or options.separator is not None or options.sequence is not None:
        return Conll.name
    rows = head(source)
    is_array = _JSON_ARRAY.match("".join(rows[:3]))  # so that the error speaks of JSON
    if is_array or most(rows, _JSON_OBJECT.match):
        return JsonLines.name
    if is_xml(source, rows):
        return XmlFields.name
    uncommented = [row for row in rows if not row.lstrip().startswith("#")]
    if declared_columns(rows) or most(uncommented, is_conllu_row):
        return Conllu.name
    if most([row for row in rows if row.strip() != "<NEWREFERENCE>"], _is_reference):
        return References.name
    if options.columns is not None or options.label is not None or usual in TABLES:
        return Conll.name
    if usual == Crfsuite.name or _are_attributes(source, uncommented):
        return Crfsuite.name
    return Conll.name


def _is_reference(row: str) -> bool:
    # One tag proves nothing, since it can be a token of a CoNLL row; nor can it be its label.
    tags = TAG.finditer(row)
    first, second = next(tags, None), next(tags, None)
    if second or has_field(row):
        return True
    opens_a_field = first is not None and not first[1]
    return opens_a_field and "\t" not in row and len(row.split(maxsplit=5)) > 4


def _are_attributes(source: Source, rows: list[str]) -> bool:
    """Whether rows are a label and then attributes, as CRFsuite has them."""
    if any(row.startswith(WEIGHT_MARK) for row in rows):
        return True
    if not most(rows, lambda row: "\t" in row.rstrip()):
        return False
    table = [row.rstrip().split("\t") for row in rows]
    firsts = [cells[0].strip() for cells in table]
    lasts = [cells[-1].strip() for cells in table]
    n_firsts, n_rests = len(set(firsts)), len({tuple(cells[1:]) for cells in table})
    if holds_chunk_tags(lasts) or are_column_names(table[0]):
        return False

    is_named = most(table, lambda cells: most(cells[1:], _ATTRIBUTE.search))
    if holds_chunk_tags(firsts):
        # Without names, a colon is more likely to be in a word than before a value.
        are_bare = most(table, lambda cells: len(cells) > 2) and not any(":" in r for r in rows)
        has_offsets = all(cells[1].isdigit() for cells in table if len(cells) > 1)
        return is_named or (are_bare and not has_offsets) or _are_ragged(rows)
    if n_firsts > n_rests or all(map(_MORPHOLOGY.fullmatch, lasts)):
        return False
    if _are_ragged(rows):
        return not any(holds_chunk_tags(_column(table, n)) for n in range(1, 5))
    if not is_named and not most(lasts, _ATTRIBUTE.search):
        return False
    has_several = most(table, lambda cells: sum(map(_is_attribute, cells[1:])) > 1)
    if has_several or are_codes(firsts) or 3 * n_firsts <= n_rests:
        return True
    raise FormatError(
        f"{source.name} may have its labels first, before CRFsuite's attributes, or last. "
        "Give --format=crfsuite or --format=conll."
    )


def _is_attribute(cell: str) -> bool:
    return bool(_ATTRIBUTE.search(cell))


def _column(table: list[list[str]], position: int) -> list[str]:
    return [cells[position] for cells in table if position < len(cells)]


def _are_ragged(rows: list[str]) -> bool:
    """Whether many rows differ in their number of cells, be the empty ones counted or not."""
    as_typed = Counter(row.count("\t") for row in rows)
    filled = Counter(max(2, len(list(filter(None, row.rstrip().split("\t"))))) for row in rows)
    n_even = max(*as_typed.values(), *filled.values())
    return len(rows) - n_even > max(2, len(rows) / 5)
