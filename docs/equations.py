"""A hook for MkDocs that turns equations into MathML, which browsers draw without a script."""

import html
import re
from typing import Any

from latex2mathml.converter import convert

# What the extension arithmatex makes of $...$ and $$...$$.
_EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.S)


def on_page_content(content: str, **unused: Any) -> str:
    return _EQUATION.sub(_as_mathml, content)


def _as_mathml(equation: re.Match[str]) -> str:
    tag, latex = equation.groups()
    return convert(html.unescape(latex), display="block" if tag == "div" else "inline")
