"""Telling a comment from a row. `#` and `#hashtag` are tokens, so a comment is what is no row."""

import re
from dataclasses import dataclass
from typing import Self

from structseq.data.tags import intended_tag, is_chunk_tag
from structseq.formats.detect.rules import Rule, first_rule
from structseq.formats.io.source import most
from structseq.schema.dialect import BLANKS, Dialect, split_on_blanks

_METADATA = re.compile(r"#+ ?([\w.:-]+ ){1,3}=( |$)|# (newdoc|newpar|id|sent_id)\b")


@dataclass(frozen=True)
class RowShape:
    """What the first rows of a table are like."""

    dialect: Dialect
    width: int
    last_cells: frozenset[str]
    ends_in_tags: bool
    is_numbered: bool

    @classmethod
    def of(cls, rows: list[list[str]], dialect: Dialect, width: int) -> Self:
        """From the filled cells of each row."""
        return cls(
            dialect,
            width,
            last_cells=frozenset(cells[-1] for cells in rows if len(cells) == width),
            ends_in_tags=most(rows, lambda cells: is_chunk_tag(cells[-1])),
            is_numbered=width > 2 and bool(rows) and all(cells[0].isdigit() for cells in rows[1:]),
        )

    def is_label(self, cell: str) -> bool:
        return cell in self.last_cells or is_chunk_tag(cell)


class HashLine:
    """A line that opens with #, beside the rows of its table."""

    def __init__(self, text: str, shape: RowShape) -> None:
        self.text, self.shape = text.lstrip(" \t"), shape
        separator = shape.dialect.separator
        self.is_delimited = separator != BLANKS and separator in self.text
        by_dialect = self.is_delimited or shape.is_numbered
        self.cells = shape.dialect.filled(self.text) if by_dialect else split_on_blanks(text[:1000])
        self.is_full = len(self.cells) == shape.width
        self.is_labelled = bool(self.cells) and shape.is_label(self.cells[-1])
        self.is_metadata = bool(_METADATA.match(self.text))


def _lacks_a_number(line: HashLine) -> bool:
    is_row = line.is_full and (line.is_delimited or line.is_labelled) and not line.is_metadata
    return line.shape.is_numbered and not is_row


def _is_remark_between_separators(line: HashLine) -> bool:
    if not line.is_delimited or len(line.cells) == 1:
        return line.is_delimited and " " in line.cells[0]
    return line.text.startswith("# ") and not line.is_full and not line.is_labelled


def _is_ruler(line: HashLine) -> bool:
    is_drawn = line.text.startswith("###") or not line.text.strip("#-= \t")
    return is_drawn and len(line.cells) == 1 and line.shape.width > 1


def _lacks_a_tag(line: HashLine) -> bool:
    first, last = line.cells[0], line.cells[-1]
    return line.is_full and line.shape.ends_in_tags and first == "#" and not intended_tag(last)


def _fits(line: HashLine) -> bool:
    """With one word too few or too many it is a faulty row, which is then reported."""
    if line.is_full and line.shape.dialect.separator == BLANKS:
        return True
    return len(line.cells) == 1 or (line.is_labelled and len(line.cells) <= line.shape.width + 1)


# The first rule that applies decides. Each example is a row, and then the line that is decided.
COMMENT_RULES: list[Rule[HashLine, bool]] = [
    Rule("no row among numbered ones", "1 Ivo O\n# by hand", _lacks_a_number, True),
    Rule("a remark with separators", "Ivo,O\n# a, b, c", _is_remark_between_separators, True),
    Rule("cells between separators", "1,open\n#2,close", lambda x: x.is_delimited, False),
    Rule("a labelled token", "Ivo O\n#hashtag O", lambda x: x.is_full and x.is_labelled, False),
    Rule("a key and a value", "Ivo O\n# sent_id = 3", lambda x: x.is_metadata, True),
    Rule("a ruler", "Ivo O\n#-----", _is_ruler, True),
    Rule("a word where a tag belongs", "Ivo B-PER\n# names", _lacks_a_tag, True),
    Rule("the shape of a row", "dogs NOUN\n# SYM", _fits, False),
]


def is_comment(text: str, shape: RowShape) -> bool:
    """Of a line that opens with #. If no rule applies, it is a comment."""
    rule = first_rule(COMMENT_RULES, HashLine(text, shape))
    return rule is None or rule.verdict
