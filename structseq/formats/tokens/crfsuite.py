"""CRFsuite's text format: a token a line; its label, then `name` or `name:value`, between tabs."""

import math
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from structseq._util.text import printable
from structseq.formats.detect.dialect import MAX_COLUMNS
from structseq.formats.tokens.base import (
    BadRecord,
    Format,
    Record,
    Tagging,
    label_text,
    rank_comment,
)

WEIGHT_MARK = "@weight:"

_ATTRIBUTE = re.compile(r"((?:\\[:\\]|[^:])*+)(?::(.*))?", re.DOTALL)
_ESCAPE = re.compile(r"\\([:\\])")


class Crfsuite(Format):
    """A token is a dict from attribute name to value. An empty first field is no label.

    A line such as `@weight:5` gives the weight of its sequence in training.
    """

    name = "crfsuite"

    def describe(self) -> dict[str, str]:
        return {"input": "attributes", "label": "column 0"}

    def parse(self, record: Record) -> None:
        for row, line in enumerate(record.lines):
            if not line.strip():
                continue
            if line.startswith(WEIGHT_MARK):
                record.weight = _parse_weight(line, row)
                continue
            if line.startswith("# ") and "\t" not in line.rstrip():  # a comment
                continue
            if line.count("\t") > MAX_COLUMNS:
                raise BadRecord(f"this row has more than the limit of {MAX_COLUMNS:,} columns", row)
            label, *items = (cell.strip(" ") for cell in line.split("\t"))
            if " " in label and not items:
                raise BadRecord("the label and the attributes must be separated by tabs", row)
            token: dict[str, float] = {}
            for item in filter(None, items):
                name, value = _parse_attribute(item, row)
                token[name] = token.get(name, 0.0) + value
            record.add(row, token, _unescape(label) or None)

    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        lines = []
        for token, label in zip(tokens, labels, strict=True):
            if not isinstance(token, Mapping | list | tuple):
                raise BadRecord(f"{token!r} is neither a dict nor a list of attribute names")
            items = token.items() if isinstance(token, Mapping) else [(name, 1) for name in token]
            cells = [_render_attribute(name, value) for name, value in items]
            if label is None and not cells:
                raise BadRecord("a token with neither label nor attributes would be a blank line")
            first = "" if label is None else _escape(label_text(label))
            lines.append(first + "\t" + "\t".join(cells))
        return lines

    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        lines = record.lines.copy()
        for position, row in enumerate(record.rows):
            label = _escape(printable(tagging.labels[position]).strip() or "_")
            note = f":{tagging.confidences[position]:.4f}" if tagging.confidences else ""
            _, tab, attributes = lines[row].partition("\t")
            lines[row] = label + note + tab + attributes
        return rank_comment(tagging) + lines


def _parse_weight(line: str, row: int) -> float:
    text = line.removeprefix(WEIGHT_MARK).strip()
    try:
        weight = float(text)
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise BadRecord(f"the weight {text[:40]!r} is not a finite number from 0", row)
    return weight


def _parse_attribute(item: str, row: int) -> tuple[str, float]:
    if ":" not in item:
        return _unescape(item), 1.0
    name, number = _ATTRIBUTE.findall(item)[0]
    try:
        value = float(number or 1)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise BadRecord(
            f"the value in {item[:80]!r} is not a finite number (a colon in a name is written \\:)",
            row,
        )
    return _unescape(name), value


def _render_attribute(name: str, value: Any) -> str:
    if isinstance(value, str):
        return _escape(f"{name}:{value}")
    if not isinstance(value, Real) or not math.isfinite(value):
        raise BadRecord(f"the value of {name!r} must be a string or a finite number: {value!r}")
    return _escape(name) if value == 1 else f"{_escape(name)}:{float(value)!r}"


def _escape(name: str) -> str:
    if not isinstance(name, str) or not name.strip() or "\t" in name or name != name.strip(" "):
        raise BadRecord(f"{name!r} cannot be a label or an attribute's name")
    return name.replace("\\", "\\\\").replace(":", "\\:")


def _unescape(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text
