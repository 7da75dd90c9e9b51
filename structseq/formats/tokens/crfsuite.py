"""CRFsuite's text format: a token a line; its label, then `name` or `name:value`, between tabs."""

import math
import re

from structseq._util.text import printable
from structseq.data.findings import BadRecord
from structseq.formats.tokens.base import Reader, Tagging, TokenRecord
from structseq.schema.dialect import check_width
from structseq.schema.tokens import TokenSchema

WEIGHT_MARK = "@weight:"

_ATTRIBUTE = re.compile(r"((?:\\[:\\]|[^:])*+)(?::(.*))?", re.DOTALL)
_ESCAPE = re.compile(r"\\([:\\])")


class Crfsuite(Reader):
    """A token is a dict from attribute name to value. An empty first field is no label.

    A line such as `@weight:5` gives the weight of its sequence in training.
    """

    @staticmethod
    def describe(schema: TokenSchema) -> dict[str, str]:
        return {"input": "attributes", "label": "column 0"}

    def parse(self, record: TokenRecord) -> None:
        for row, line in enumerate(record.lines):
            if not line.strip():
                continue
            if line.startswith(WEIGHT_MARK):
                record.weight = _parse_weight(line, row)
                continue
            if line.startswith("# ") and "\t" not in line.rstrip():  # a comment
                continue
            check_width(line, "\t", row)
            label, *items = (cell.strip(" ") for cell in line.split("\t"))
            if " " in label and not items:
                raise BadRecord("the label and the attributes must be separated by tabs", row)
            token: dict[str, float] = {}
            for item in filter(None, items):
                name, value = _parse_attribute(item, row)
                token[name] = token.get(name, 0.0) + value
            record.add(row, token, _unescape(label) or None)

    def annotate(self, record: TokenRecord, tagging: Tagging) -> list[str]:
        lines = record.lines.copy()
        for position, row in enumerate(record.rows):
            label = escape(printable(tagging.labels[position]).strip() or "_")
            note = f":{tagging.confidences[position]:.4f}" if tagging.confidences else ""
            _, tab, attributes = lines[row].partition("\t")
            lines[row] = label + note + tab + attributes
        return tagging.rank_comment() + lines


def _parse_weight(line: str, row: int) -> float:
    text = line.removeprefix(WEIGHT_MARK).strip()
    weight = _number(text)
    if not 0 <= weight < math.inf:
        raise BadRecord(f"the weight {text[:40]!r} is not a finite number from 0", row)
    return weight


def _parse_attribute(item: str, row: int) -> tuple[str, float]:
    if ":" not in item:
        return _unescape(item), 1.0
    name, number = _ATTRIBUTE.findall(item)[0]
    value = _number(number or "1")
    if not math.isfinite(value):
        raise BadRecord(
            f"the value in {item[:80]!r} is not a finite number (a colon in a name is written \\:)",
            row,
        )
    return _unescape(name), value


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def escape(name: str) -> str:
    if not isinstance(name, str) or not name.strip() or "\t" in name or name != name.strip(" "):
        raise BadRecord(f"{name!r} cannot be a label or an attribute's name")
    return name.replace("\\", "\\\\").replace(":", "\\:")


def _unescape(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text
