"""The attributes of `Template`: parsing a template's text, and expanding its lines."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import repeat
from typing import NamedTuple

from structseq._util.errors import FormatError
from structseq.encoding.extraction import Attributes, ColumnExtraction, Columns
from structseq.encoding.wapiti import Pattern

MAX_TEMPLATE_CHARACTERS = 1_000_000
_MACRO = re.compile(
    r'%([xtmXTM])\[ *(@?)([-+]?[0-9]{1,6}) *, *([0-9]{1,6}) *(?:, *"((?:\\.|[^"\\])*+)" *)?\]'
)
_COMMENT = re.compile(r"\s#")


class _Macro(NamedTuple):
    command: str
    absolute: bool
    row: int
    column: int
    pattern: Pattern | None


class Line(NamedTuple):
    number: int
    texts: list[str]  # before, between and after the macros
    macros: list[_Macro]

    @property
    def on_edges(self) -> bool:
        return self.texts[0][0] in "Bb*"

    @property
    def is_shared_edge(self) -> bool:
        """Whether it is a bare `B`, which names no attribute."""
        return self.texts[0][0] in "Bb" and not self.macros


@dataclass(frozen=True, kw_only=True)
class TemplateAttributes(ColumnExtraction):
    """Each line of the template, with its macros filled in, names one attribute of a token."""

    text: str

    @cached_property
    def _lines(self) -> list[Line]:
        return [line for line in parse_template(self.text) if not line.is_shared_edge]

    def _start(self) -> Callable[[Columns], Attributes]:
        lines = self._lines
        commands = {macro: cache(partial(_apply, macro)) for line in lines for macro in line.macros}

        def extract(columns: Columns) -> Attributes:
            check_columns(lines, len(columns))
            length = len(columns[0])
            if not lines:
                return [[] for _ in range(length)]
            names = []
            for line in lines:
                parts: list[Sequence[str] | repeat[str]] = [repeat(line.texts[0], length)]
                for macro, text in zip(line.macros, line.texts[1:], strict=True):
                    cells = _cells(columns[macro.column], macro)
                    if macro.command != "x":
                        cells = list(map(commands[macro], cells))
                    parts += [cells, repeat(text, length)]
                names.append(map("".join, zip(*parts, strict=True)))
            return list(map(list, zip(*names, strict=True)))

        return extract

    def _check(self) -> None:
        super()._check()
        parse_template(self.text)


def check_columns(lines: list[Line], n_columns: int) -> None:
    """Refuse a template that reads a column which the tokens lack."""
    for line in lines:
        for macro in line.macros:
            if macro.column >= n_columns:
                raise ValueError(
                    f"line {line.number} of the template reads column {macro.column}, and "
                    f"the input columns are 0 to {n_columns - 1}. The label is not one."
                )


def parse_template(text: str, name: str = "the template") -> list[Line]:
    """The lines that are not blank or comments. `name` is for messages."""
    if len(text) > MAX_TEMPLATE_CHARACTERS:
        raise FormatError(
            f"{name} is longer than the limit of {MAX_TEMPLATE_CHARACTERS:,} characters"
        )
    lines = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
        if (line := line.strip()) and not line.startswith("#"):
            try:
                lines.append(_parse_line(number, line))
            except ValueError as error:
                raise FormatError(f"{name}, line {number}: {error}") from None
    if not lines:
        raise FormatError(f"{name} is empty. It needs lines such as U00:%x[0,0]")
    return lines


def _parse_line(number: int, rest: str) -> Line:
    if rest[0] not in "UuBb*":
        raise ValueError(f"a line starts with U, B, * or #, as in U00:%x[0,0]; not {rest[:40]!r}")
    line, position = Line(number, [], []), 0
    while True:
        start = rest.find("%", position)
        text = rest[position:] if start < 0 else rest[position:start]
        if (comment := _COMMENT.search(text)) or start < 0:
            line.texts.append((text[: comment.start()] if comment else text).rstrip())
            return line
        match = _MACRO.match(rest, start)
        if not match or (match[1] in "xX") != (match[5] is None):
            raise ValueError(
                f"{rest[start : start + 40]!r} is not a macro. Write %x[row,column], "
                '%t[row,column,"pattern"] or %m[row,column,"pattern"].'
            )
        command, absolute, row, column, pattern = match.groups()
        pattern = None if pattern is None else Pattern(pattern)
        line.texts.append(text)
        line.macros.append(_Macro(command, bool(absolute), int(row), int(column), pattern))
        position = match.end()


def _cells(column: Sequence[str], macro: _Macro) -> list[str]:
    """What the macro reads at each position; outside the sequence, `_B-1`, `_B+1` and so on."""
    length = len(column)
    if macro.absolute:  # @1 is the first token and @-1 the last
        rows: Sequence[int] = [macro.row + length if macro.row < 0 else macro.row - 1] * length
    else:
        rows = range(macro.row, macro.row + length)
    return [
        column[row] if 0 <= row < length else f"_B{row if row < 0 else row - length + 1:+d}"
        for row in rows
    ]


def _apply(macro: _Macro, cell: str) -> str:
    if macro.pattern is not None:
        found = macro.pattern.search(cell)
        if macro.command in "tT":
            return "false" if found is None else "true"
        cell = found or ""
    return cell.lower() if macro.command.isupper() else cell
