"""Feature templates in the language of CRF++, with Wapiti's additions."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import repeat
from typing import NamedTuple, Self

from structseq._util.errors import FormatError
from structseq._util.files import PathLike
from structseq.features.extractor import Attributes, Columns, Extractor
from structseq.features.wapiti import Pattern
from structseq.formats.source import open_source

MAX_TEMPLATE_CHARACTERS = 1_000_000
_MACRO = re.compile(
    r'%([xtmXTM])\[ *(@?)([-+]?[0-9]{1,6}) *, *([0-9]{1,6}) *(?:, *"((?:\\.|[^"\\])*+)" *)?\]'
)
_COMMENT = re.compile(r"\s#")
_WORD_WINDOW = """\
U00:%x[-2,0]
U01:%x[-1,0]
U02:%x[0,0]
U03:%x[1,0]
U04:%x[2,0]
U05:%x[-1,0]/%x[0,0]
U06:%x[0,0]/%x[1,0]
B
"""


class Template(Extractor):
    """Attributes from a CRF++ or Wapiti template. The expanded line is the attribute's name.

    Lines that start with `U` give token features, with `B` edge features, and with `*` both. A bare
    `B` is the shared edge. `%x[row,column]` is a cell of a nearby token.

    Args:
        text: The template itself; `Template.from_file` reads one. By default, a window of five
            words.

    Examples:
        >>> Template("U0:%x[-1,0]/%x[0,1]").transform([[["It", "PRP"], ["rains", "VBZ"]]])
        [[['U0:_B-1/PRP'], ['U0:It/VBZ']]]
    """

    def __init__(self, text: str = _WORD_WINDOW) -> None:
        self.text = text

    @classmethod
    def from_file(cls, path: PathLike, encoding: str | None = None) -> Self:
        """Read and check a template file."""
        with open_source(path, encoding) as source:
            lines, size = [], 0
            for line in source:
                lines.append(line)
                if (size := size + len(line) + 1) > MAX_TEMPLATE_CHARACTERS + 1:
                    break
        text = "\n".join(lines)
        _parse(text, source.name)
        return cls(text)

    def token_patterns(self) -> list[str]:
        """Patterns of the attribute names that score labels."""
        return ["[Uu*]*"]

    def edge_patterns(self) -> list[str]:
        """Patterns of the attribute names that score pairs of labels."""
        return ["[Bb*]*"] if any(line.on_edges and line.macros for line in self._lines()) else []

    def _has_edges(self) -> bool:
        return any(line.on_edges for line in self._lines())

    def _lines(self) -> list["_Line"]:
        if not isinstance(self.text, str):
            raise TypeError("text must be a template's text; Template.from_file reads a file")
        return _parse(self.text, "the template")

    def _check_parameters(self) -> None:
        self._lines()

    def _learn(self, sequences: list[Columns]) -> None:
        self._extraction()([column[:1] for column in sequences[0]])

    def _extraction(self) -> Callable[[Columns], Attributes]:
        lines = [line for line in self._lines() if line.macros or line.texts[0][0] not in "Bb"]
        commands = {macro: cache(partial(_apply, macro)) for line in lines for macro in line.macros}

        def extract(columns: Columns) -> Attributes:
            length, names = len(columns[0]), []
            for line in lines:
                parts: list[Sequence[str] | repeat[str]] = [repeat(line.texts[0], length)]
                for macro, text in zip(line.macros, line.texts[1:], strict=True):
                    if macro.column >= len(columns):
                        raise ValueError(
                            f"line {line.number} of the template reads column {macro.column}, and "
                            f"the input columns are 0 to {len(columns) - 1}. The label is not one."
                        )
                    cells = _cells(columns[macro.column], macro)
                    if macro.command != "x":
                        cells = list(map(commands[macro], cells))
                    parts += [cells, repeat(text, length)]
                names.append(map("".join, zip(*parts, strict=True)))
            return list(map(list, zip(*names, strict=True))) or [[] for _ in range(length)]

        return extract


class _Macro(NamedTuple):
    command: str
    absolute: bool
    row: int
    column: int
    pattern: Pattern | None


class _Line(NamedTuple):
    number: int
    texts: list[str]  # before, between and after the macros
    macros: list[_Macro]

    @property
    def on_edges(self) -> bool:
        return self.texts[0][0] in "Bb*"


def _parse(text: str, name: str) -> list[_Line]:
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


def _parse_line(number: int, rest: str) -> _Line:
    if rest[0] not in "UuBb*":
        raise ValueError(f"a line starts with U, B, * or #, as in U00:%x[0,0]; not {rest[:40]!r}")
    line, position = _Line(number, [], []), 0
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
        cell = str(found is not None).lower() if macro.command in "tT" else found or ""
    return cell.lower() if macro.command.isupper() else cell
