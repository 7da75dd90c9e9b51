"""CRFsuite's text format: a token a line; its label, then `name` or `name:value`, between tabs."""

import math
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from structseq.formats.base import BadRecord, Format, Record, Tagging, label_text, rank_comment

_ATTRIBUTE = re.compile(r"((?:\\[:\\]|[^:])*+)(?::(.*))?", re.DOTALL)
_ESCAPE = re.compile(r"\\([:\\])")


class Crfsuite(Format):
    """A token is a dict from attribute name to value. An empty first field is no label."""

    name = "crfsuite"

    def parse(self, record: Record) -> None:
        for row, line in enumerate(record.lines):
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
        lines = []
        for position, line in enumerate(record.lines):
            note = f":{tagging.confidences[position]:.4f}" if tagging.confidences else ""
            _, tab, attributes = line.partition("\t")
            lines.append(_escape(str(tagging.labels[position])) + note + tab + attributes)
        return rank_comment(tagging) + lines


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
