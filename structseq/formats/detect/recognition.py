"""Telling the formats of labelled tokens apart by a file's first rows.

Most rows must fit a format, and not all, so that a faulty row is reported as a fault.
"""

import re
from collections import Counter
from contextlib import suppress
from functools import cached_property

from structseq._util.errors import FormatError
from structseq.data.findings import BadRecord
from structseq.data.tags import are_chunk_tags
from structseq.formats.detect.columns import are_codes, holds_chunk_tags, open_table
from structseq.formats.detect.headers import are_column_names
from structseq.formats.detect.rules import Rule, first_rule
from structseq.formats.io.markup import has_xml_prologue
from structseq.formats.io.source import Source, head, most
from structseq.formats.options import ReadOptions
from structseq.formats.tokens import conllu
from structseq.formats.tokens.crfsuite import WEIGHT_MARK
from structseq.formats.tokens.lists import is_list, labels_in
from structseq.formats.tokens.references import TAG, has_field
from structseq.schema.tokens import TABLES

JOINERS = "|/_"

_JSON_OBJECT = re.compile(r'\s*+\{\s*+"[^"]*+"\s*+:')
_JSON_ARRAY = re.compile(r"\s*+\[" + _JSON_OBJECT.pattern)
_OPENING_TAG = r"\s*+<(?!NEWREFERENCE)([^\W\d][\w:.-]*+)(?:\s[^<>]*+)?>"
_ROOT = re.compile(rf"{_OPENING_TAG}\s*+(?:<|$)")
_THREE_LEVELS = re.compile(_OPENING_TAG * 3)
_ATTRIBUTE = re.compile(r".=|.\\:|.:[-+]?[0-9.]")  # as in `w=the` or `length:2`
_FEATURE = r"[A-Z][A-Za-z]++(?:\[[a-z]++\])?=[A-Z0-9][\w,]*+"
_MORPHOLOGY = re.compile(rf"_|(?:[A-Z]++[|+]{{1,2}})?{_FEATURE}(?:\|{_FEATURE})*+")  # `Case=Nom`
_UPOS = re.compile(
    r"_|ADJ|ADP|ADV|AUX|[CS]?CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SYM|VERB|X"
)
_MAY_HOLD_LISTS = re.compile(r"""\[['"]|[ ,][BI]-\w+[ ,]+[OBI]\b""")
_ITEMS_JUDGED = 50  # of a line


class FirstRows:
    """The first rows of a file, and what is known beside them.

    Attributes:
        usual: The format of a model's training file.
    """

    def __init__(self, source: Source, options: ReadOptions, usual: str | None = None) -> None:
        self.source = source
        self.options = options
        self.usual = usual
        self.rows = head(source)
        self.uncommented = [row for row in self.rows if not row.lstrip().startswith("#")]

    @cached_property
    def cells(self) -> list[list[str]]:
        """The rows, cut at tabs."""
        return [row.rstrip().split("\t") for row in self.uncommented]

    def column(self, position: int) -> list[str]:
        return [cells[position].strip() for cells in self.cells if position < len(cells)]


def recognise(source: Source, options: ReadOptions, usual: str | None = None) -> str:
    """The name of a file's format. Any table of a token a row is "conll"."""
    rule = first_rule(FORMAT_RULES, FirstRows(source, options, usual))
    return rule.verdict if rule else "conll"


def declared_columns(rows: list[str]) -> list[str] | None:
    """The names that the first line of a CoNLL-U Plus file gives, in lower case."""
    declaration = conllu.DECLARATION.match(rows[0]) if rows else None
    return declaration[1].lower().split() if declaration else None


def inline_joiner(rows: list[str]) -> str | None:
    """The character that joins a tag to every word of most rows."""
    lines = [row.split(maxsplit=_ITEMS_JUDGED)[:_ITEMS_JUDGED] for row in rows]
    for joiner in JOINERS:
        if most([all(joiner in item[1:-1] for item in items) for items in lines], bool):
            return joiner
    return None


def _has_lists(start: FirstRows) -> bool:
    if not any(map(_MAY_HOLD_LISTS.search, start.rows)) or start.rows[0].lstrip()[0] in "{[<":
        return False
    with suppress(FormatError, BadRecord):
        table = open_table(
            start.source, ReadOptions(format="lists", separator=start.options.separator)
        )
        columns = list(zip(*table.sample, strict=True))
        return any(most(cells, is_list) or _are_runs_of_tags(cells) for cells in columns)
    return False


def _are_runs_of_tags(cells: tuple[str, ...]) -> bool:
    """Whether cells are like `B-PER I-PER O`."""
    runs = list(map(labels_in, cells))
    tags = [tag for run in runs for tag in run]
    return len(tags) >= 2 * len(runs) and are_chunk_tags(tags)


def _is_faulty_json(start: FirstRows) -> bool:
    """With a remark or a code fence above it, JSON is best explained by its own reader."""
    opening = "".join("".join(start.rows[:5]).split())
    return start.source.suffix in (".json", ".jsonl") and '{"' in opening


def _is_xml(start: FirstRows) -> bool:
    """Whether a file is one XML document. Each line of tagged references closes its own tags."""
    rows = start.rows
    if not rows or not rows[0].lstrip().startswith("<"):
        return False
    if has_xml_prologue(rows[0]) or rows[0].lstrip().startswith("<!--"):
        return True
    if not (root := _ROOT.match(rows[0])):
        return False
    if f"</{root[1]}>" not in rows[0]:
        return (
            start.source.suffix == ".xml" or 2 * sum("</" in row for row in rows) >= len(rows) - 2
        )
    is_one_element = rows[0].rstrip().endswith(f"</{root[1]}>") and len(rows) == 1
    return is_one_element and bool(_THREE_LEVELS.match(rows[0]))


def _is_conllu_row(line: str) -> bool:
    width = len(conllu.FIELDS)
    try:
        cells = conllu.split_row(line, width, may_go_on=True)
    except BadRecord:
        return False
    if len(cells) < width or not conllu.ID.fullmatch(cells[0]):
        return False
    parent = cells[conllu.FIELDS.index("head")]
    has_head = parent == conllu.UNSET or parent.isdigit()
    if len(cells) > width:  # CoNLL-2009 has as many columns, with other meanings
        return "\t" in line and has_head and bool(_UPOS.fullmatch(cells[3]))
    return "\t" in line or (conllu.UNSET in cells and has_head)  # and no address of ten words


def _are_references(start: FirstRows) -> bool:
    return most([row for row in start.rows if row.strip() != "<NEWREFERENCE>"], _is_reference)


def _is_reference(row: str) -> bool:
    # One tag proves nothing, since it can be a token of a CoNLL row; nor can it be its label.
    tags = TAG.finditer(row)
    first, second = next(tags, None), next(tags, None)
    if second or has_field(row):
        return True
    opens_a_field = first is not None and not first[1]
    return opens_a_field and "\t" not in row and len(row.split(maxsplit=5)) > 4


def _has_inline_tags(start: FirstRows) -> bool:
    rows = start.uncommented
    if not most(rows, lambda row: " " in row.strip() and "\t" not in row.strip()):
        return False
    if (joiner := inline_joiner(rows)) is None:
        return False
    items = [item for row in rows for item in row.split(maxsplit=_ITEMS_JUDGED)[:_ITEMS_JUDGED]]
    tags = [item.rpartition(joiner)[2] for item in items if joiner in item]
    has_words = any(map(str.isalpha, "".join(tags)))
    return has_words and (are_codes(tags) or 3 * len(set(tags)) <= len(set(items)))


def _has_attributes(start: FirstRows) -> bool:
    """Whether rows are a label and then attributes, as CRFsuite has them."""
    rule = first_rule(ATTRIBUTE_RULES, start)
    if rule is None:
        raise FormatError(
            f"{start.source.name} may have its labels first, before CRFsuite's attributes, or "
            "last. Give --format=crfsuite or --format=conll."
        )
    return rule.verdict


def _are_named(start: FirstRows) -> bool:
    return most(start.cells, lambda cells: most(cells[1:], _ATTRIBUTE.search))


def _are_bare_attributes(start: FirstRows) -> bool:
    """Without names, a colon is more likely to be in a word than before a value."""
    has_offsets = all(map(str.isdigit, start.column(1)))
    has_colons = any(":" in row for row in start.uncommented)
    return most(start.cells, lambda cells: len(cells) > 2) and not has_colons and not has_offsets


def _opens_with_tags(start: FirstRows) -> bool:
    return holds_chunk_tags(start.column(0))


def _count_rests(start: FirstRows) -> int:
    return len({tuple(cells[1:]) for cells in start.cells})


def _are_ragged(start: FirstRows) -> bool:
    """Whether many rows differ in their number of cells, be the empty ones counted or not."""
    rows = start.uncommented
    as_typed = Counter(row.count("\t") for row in rows)
    filled = Counter(max(2, sum(map(bool, cells))) for cells in start.cells)
    n_even = max(*as_typed.values(), *filled.values())
    return len(rows) - n_even > max(2, len(rows) / 5)


def _has_several_attributes(cells: list[str]) -> bool:
    return sum(bool(_ATTRIBUTE.search(cell)) for cell in cells[1:]) > 1


FORMAT_RULES: list[Rule[FirstRows, str]] = [
    Rule("lists in cells", "id,tokens\n1,\"['a', 'b']\"", _has_lists, "lists"),
    Rule("a sheet", "", lambda start: start.source.is_sheet, "conll"),
    Rule(
        "an option of tables",
        "",
        lambda start: start.options.separator is not None or start.options.sequence is not None,
        "conll",
    ),
    Rule(
        "a list of objects",
        '[\n{\n"tokens": ["a"]}]',
        lambda start: _JSON_ARRAY.match("".join(start.rows[:3])),
        "json",
    ),
    Rule(
        "an object a line",
        '{"tokens": ["a"]}',
        lambda start: start.source.is_typed or most(start.rows, _JSON_OBJECT.match),
        "jsonl",
    ),
    Rule("JSON by its name", "", _is_faulty_json, "jsonl"),
    Rule("one root element", "<all>\n<one><a>x</a></one>\n</all>", _is_xml, "xml"),
    Rule(
        "declared columns",
        "# global.columns = ID FORM NE",
        lambda start: declared_columns(start.rows),
        "conllu",
    ),
    Rule(
        "a number and ten columns",
        "1\tIvo\t_\tPROPN\t_\t_\t0\troot\t_\t_",
        lambda start: most(start.uncommented, _is_conllu_row),
        "conllu",
    ),
    Rule("tags around words", "<author> N. Quill </author>", _are_references, "references"),
    Rule("a tag on each word", "Ivo|B-PER left|O", _has_inline_tags, "inline"),
    Rule(
        "chosen columns",
        "",
        lambda start: start.options.columns is not None or start.options.label is not None,
        "conll",
    ),
    Rule("a model of a table", "", lambda start: start.usual in TABLES, "conll"),
    Rule("a model of attributes", "", lambda start: start.usual == "crfsuite", "crfsuite"),
    Rule("a label and attributes", "O\tw=left\tlength:4", _has_attributes, "crfsuite"),
]

# Whether rows are CRFsuite's. If none applies, the file is in doubt.
ATTRIBUTE_RULES: list[Rule[FirstRows, bool]] = [
    Rule(
        "a weight",
        "@weight:2",
        lambda start: any(row.startswith(WEIGHT_MARK) for row in start.rows),
        True,
    ),
    Rule("no tabs", "Ivo B-PER", lambda start: not most(start.cells, lambda row: row[1:]), False),
    Rule("tags last", "Ivo\tB-PER", lambda start: holds_chunk_tags(start.column(-1)), False),
    Rule("a header", "word\tlabel", lambda start: are_column_names(start.cells[0]), False),
    Rule(
        "tags first, then attributes",
        "B-PER\tivo\ttitle",
        lambda start: (
            _opens_with_tags(start)
            and (_are_named(start) or _are_bare_attributes(start) or _are_ragged(start))
        ),
        True,
    ),
    Rule("tags first, then a word", "B-PER\tIvo", _opens_with_tags, False),
    Rule(
        "varied first cells",
        "a\tx=1\nb\tx=1",
        lambda start: len(set(start.column(0))) > _count_rests(start),
        False,
    ),
    Rule(
        "morphology last",
        "Ivo\tCase=Nom",
        lambda start: all(map(_MORPHOLOGY.fullmatch, start.column(-1))),
        False,
    ),
    Rule(
        "ragged rows without tags",
        "N\ta\nN\ta\tb\nV\ta\tb\tc\nV\ta\tb\tc\td",
        lambda start: (
            _are_ragged(start) and not any(holds_chunk_tags(start.column(n)) for n in range(1, 5))
        ),
        True,
    ),
    Rule("ragged rows with tags", "a\tB-X\tb\nb\tO\nc\tO\tb\tc\nd\tO\tb\tc\td", _are_ragged, False),
    Rule(
        "no names and values",
        "Ivo\tNNP",
        lambda start: not _are_named(start) and not most(start.column(-1), _ATTRIBUTE.search),
        False,
    ),
    Rule(
        "several names and values",
        "noun\tw=ivo\tlength:3",
        lambda start: most(start.cells, _has_several_attributes),
        True,
    ),
    Rule(
        "codes first, or few labels",
        "NNP\tw=ivo",
        lambda start: (
            are_codes(start.column(0)) or 3 * len(set(start.column(0))) <= _count_rests(start)
        ),
        True,
    ),
]
