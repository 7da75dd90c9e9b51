"""The attributes of `Template`: parsing a template's text, and expanding its lines."""

import re
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

from structseq._ext.attributes import Field, Names
from structseq._util.errors import FormatError, InputError
from structseq.encoding.extraction import ColumnExtraction
from structseq.encoding.wapiti import Pattern

MAX_TEMPLATE_CHARACTERS = 1_000_000
_MACRO = re.compile(
    r'%([xtmXTM])\[ *(@?)([-+]?[0-9]{1,6}) *, *([0-9]{1,6}) *(?:, *"((?:\\.|[^"\\])*+)" *)?\]'
)
_COMMENT = re.compile(r"\s#")


class _Command(NamedTuple):
    """What a macro does to the cell that it reads."""

    letter: str
    pattern: Pattern | None

    def apply(self, cell: str) -> str:
        if self.pattern is not None:
            found = self.pattern.search(cell)
            if self.letter in "tT":
                return "false" if found is None else "true"
            cell = found or ""
        return cell.lower() if self.letter.isupper() else cell

    def apply_outside(self, distance: int, version: int) -> str:
        """Beyond the ends of a sequence, CRF++'s `%x` reads `_B-1`, `_B+1` and so on.

        Wapiti's own macros read what they do there: `_x-1` to `_x-4`, and then `_x-#`.
        """
        if self.letter == "x" or version == 1:
            return self.apply(f"_B{distance:+d}")
        sign, steps = "-" if distance < 0 else "+", abs(distance)
        return self.apply(f"_x{sign}{steps if steps <= 4 else '#'}")


class _Macro(NamedTuple):
    command: _Command
    absolute: bool  # @1 is the first token and @-1 the last
    row: int
    column: int


class TemplateLine(NamedTuple):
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

    latest_version = 2

    text: str

    @cached_property
    def _lines(self) -> list[TemplateLine]:
        return [line for line in parse_template(self.text) if not line.is_shared_edge]

    def _add_names(self, names: Names, columns: list[Field]) -> None:
        check_columns(self._lines, len(columns))

        @cache  # for this batch: macros that differ only in their row share the work
        def applied(command: _Command, column: int) -> Field:
            return columns[column] if command.letter == "x" else columns[column].map(command.apply)

        for line in self._lines:
            parts: list[str | Field] = [line.texts[0]]
            for macro, text in zip(line.macros, line.texts[1:], strict=True):
                field = applied(macro.command, macro.column)
                read = field.at_place if macro.absolute else field.at
                outside = partial(macro.command.apply_outside, version=self.version)
                parts += [read(macro.row, outside), text]
            names.add(*parts)

    def _check(self) -> None:
        super()._check()
        parse_template(self.text)


def check_columns(lines: list[TemplateLine], n_columns: int) -> None:
    """Refuse a template that reads a column which the tokens lack."""
    for line in lines:
        for macro in line.macros:
            if macro.column >= n_columns:
                raise InputError(
                    f"line {line.number} of the template reads column {macro.column}, and "
                    f"the input columns are 0 to {n_columns - 1}. The label is not one."
                )


def parse_template(text: str, name: str = "the template") -> list[TemplateLine]:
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


def _parse_line(number: int, rest: str) -> TemplateLine:
    if rest[0] not in "UuBb*":
        raise InputError(f"a line starts with U, B, * or #, as in U00:%x[0,0]; not {rest[:40]!r}")
    line, position = TemplateLine(number, [], []), 0
    while True:
        start = rest.find("%", position)
        text = rest[position:] if start < 0 else rest[position:start]
        if (comment := _COMMENT.search(text)) or start < 0:
            line.texts.append((text[: comment.start()] if comment else text).rstrip())
            return line
        match = _MACRO.match(rest, start)
        if not match or (match[1] in "xX") != (match[5] is None):
            raise InputError(
                f"{rest[start : start + 40]!r} is not a macro. Write %x[row,column], "
                '%t[row,column,"pattern"] or %m[row,column,"pattern"].'
            )
        letter, absolute, row, column, pattern = match.groups()
        command = _Command(letter, None if pattern is None else Pattern(pattern))
        line.texts.append(text)
        line.macros.append(_Macro(command, bool(absolute), int(row), int(column)))
        position = match.end()
