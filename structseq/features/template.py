"""Feature templates in the language of CRF++, with Wapiti's additions."""

from collections.abc import Iterator
from typing import Any, Self

from structseq._util.errors import InputTypeError
from structseq._util.files import PathLike
from structseq.encoding.extraction import Columns
from structseq.encoding.template import (
    MAX_TEMPLATE_CHARACTERS,
    TemplateAttributes,
    TemplateLine,
    check_columns,
    parse_template,
)
from structseq.features.extractor import Extractor
from structseq.formats.io.source import open_source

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

    _kind = TemplateAttributes

    def __init__(self, text: str = _WORD_WINDOW) -> None:
        self.text = text

    @classmethod
    def from_file(cls, path: PathLike, encoding: str | None = None) -> Self:
        """Read and check a template file."""
        with open_source(path, encoding) as source:
            lines, size = [], 0
            for line in source:
                lines.append(line)
                size += len(line) + 1
                if size > MAX_TEMPLATE_CHARACTERS + 1:
                    break  # parsing will refuse it
        text = "\n".join(lines)
        parse_template(text, source.name)
        return cls(text)

    def token_patterns(self) -> list[str]:
        """Patterns of the attribute names that score labels."""
        return ["[Uu*]*"]

    def edge_patterns(self) -> list[str]:
        """Patterns of the attribute names that score pairs of labels."""
        return ["[Bb*]*"] if any(line.on_edges and line.macros for line in self._lines()) else []

    def _has_edges(self) -> bool:
        return any(line.on_edges for line in self._lines())

    def _lines(self) -> list[TemplateLine]:
        if not isinstance(self.text, str):
            raise InputTypeError("text must be a template's text; Template.from_file reads a file")
        return parse_template(self.text)

    def _check_parameters(self) -> None:
        self._lines()

    def _learn(self, n_columns: int, sequences: Iterator[Columns]) -> None:
        check_columns(self._lines(), n_columns)

    def _settings(self) -> dict[str, Any]:
        return {"text": self.text}
