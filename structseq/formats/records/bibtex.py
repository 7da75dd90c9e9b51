"""Items of CSL-JSON as entries of BibTeX."""

import re
from collections.abc import Iterable, Iterator

from structseq.formats.records.csl import ROLES, Item
from structseq.formats.records.names import Name

_TYPES = {
    "article-journal": "article",
    "paper-conference": "inproceedings",
    "chapter": "incollection",
    "book": "book",
    "thesis": "phdthesis",
    "report": "techreport",
}
_PUBLISHERS = {"thesis": "school", "report": "institution"}
_FIELDS = {
    "collection-title": "series",
    "volume": "volume",
    "issue": "number",
    "edition": "edition",
    "publisher-place": "address",
    "genre": "type",
    "medium": "howpublished",
    "source": "source",
    "ISBN": "isbn",
    "note": "note",
}
# BibTeX counts braces even after a backslash, so those of the text are written as commands.
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_"}
    | {"{": r"\textbraceleft{}", "}": r"\textbraceright{}", "\\": r"\textbackslash{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
)
_IN_LINKS = str.maketrans({"{": "%7B", "}": "%7D", "\\": "%5C"})
_OWN_CAPITALS = re.compile(r"(?<![\w\\])\w+[A-Z]\w*")  # such as DNA, which no style may lower


def render_bibtex(items: Iterable[Item]) -> Iterator[str]:
    """The text of each entry."""
    for item in items:
        kind = _TYPES.get(item["type"], "misc")
        if kind == "phdthesis" and "master" in item.get("genre", "").lower():
            kind = "mastersthesis"
        fields = "".join(f"  {name} = {{{text}}},\n" for name, text in _fields(item) if text)
        yield f"@{kind}{{{item['id']},\n{fields}}}\n\n"


def _fields(item: Item) -> Iterator[tuple[str, str]]:
    def text(variable: str) -> str:
        return item.get(variable, "").translate(_ESCAPES)

    for role in ROLES:
        yield role, " and ".join(map(_name, item.get(role, ())))
    yield "title", _OWN_CAPITALS.sub(r"{\g<0>}", text("title"))
    yield "journal" if item["type"] == "article-journal" else "booktitle", text("container-title")
    issued = item.get("issued", {})
    yield from zip(("year", "month"), map(str, issued.get("date-parts", [()])[0]), strict=False)
    yield "year", issued.get("literal", "").translate(_ESCAPES)
    yield "pages", text("page").replace("-", "--")
    yield _PUBLISHERS.get(item["type"], "publisher"), text("publisher")
    for variable, name in _FIELDS.items():
        yield name, text(variable)
    for variable in "DOI", "URL":
        yield variable.lower(), item.get(variable, "").translate(_IN_LINKS)


def _name(name: Name) -> str:
    if "literal" in name:
        return f"{{{name['literal'].translate(_ESCAPES)}}}"
    parts = [name[key].translate(_ESCAPES) for key in ("family", "suffix", "given") if key in name]
    return ", ".join(f"{{{part}}}" if "and" in part.lower().split() else part for part in parts)
