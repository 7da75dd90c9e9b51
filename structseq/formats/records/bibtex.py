"""Items of CSL-JSON as entries of BibTeX."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from structseq.formats.io.rows import cell_text
from structseq.formats.records.csl import ROLES, Item
from structseq.formats.records.names import Name
from structseq.formats.records.numbers import MONTHS
from structseq.formats.tokens.tables import unused_name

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
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
)
# From a combining mark to its command, and from a letter that has no parts to its own.
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0307\u0308\u030a\u030c\u0327", "`'^~=.\"rvc", strict=True)
)
_LETTERS = {"\u00c6": "AE", "\u00d8": "O", "\u0141": "L"}
_IN_LINKS = str.maketrans({"{": "%7B", "}": "%7D", "\\": "%5C"})
_OWN_CAPITALS = re.compile(r"(?<![\w\\])\w+[A-Z]\w*")  # such as DNA, which no style may lower


def render_bibtex(items: Iterable[Item]) -> Iterator[str]:
    """The text of each entry."""
    for number, item in enumerate(items):
        kind = _TYPES.get(item["type"], "misc")
        if kind == "phdthesis" and "master" in item.get("genre", "").lower():
            kind = "mastersthesis"
        # A month is one of BibTeX's own abbreviations, which stand without braces.
        fields = "".join(
            f"  {name} = {text if name == 'month' else '{' + text + '}'},\n"
            for name, text in _fields(item)
            if text
        )
        yield ("\n" if number else "") + f"@{kind}{{{item['id']},\n{fields}}}\n"


def _fields(item: Item) -> Iterator[tuple[str, str]]:
    def text(variable: str) -> str:
        return item.get(variable, "").translate(_ESCAPES)

    for role in ROLES:
        names = list(map(_name, item.get(role, ())))
        has_more = names and role == "author" and item["custom"].get("et-al") is True
        yield role, " and ".join([*names, "others"] if has_more else names)
    yield "title", _OWN_CAPITALS.sub(r"{\g<0>}", text("title"))
    yield "journal" if item["type"] == "article-journal" else "booktitle", text("container-title")
    issued = item.get("issued", {})
    year, *later = issued.get("date-parts", [[issued.get("literal", "")]])[0]
    yield "year", str(year).translate(_ESCAPES)
    yield "month", MONTHS[later[0] - 1] if later else ""
    yield "pages", text("page").replace("-", "--")
    yield _PUBLISHERS.get(item["type"], "publisher"), text("publisher")
    yield "volume", text("volume")
    yield "number", text("number") or text("issue")
    for variable, name in _FIELDS.items():
        yield name, text(variable)
    for variable in "DOI", "URL":
        yield variable.lower(), item.get(variable, "").translate(_IN_LINKS)
    given = (each for each in item["custom"].items() if each[0] not in ("confidence", "et-al"))
    taken: dict[str, str] = {}
    for key, value in given:  # styles pass over fields that they do not know
        name = "input_" + re.sub(r"[^a-z0-9]+", "_", key.lower().removeprefix("input_"))
        taken[unused_name(name, list(taken))] = cell_text(value).translate(_ESCAPES)
    yield from taken.items()


def _name(name: Name) -> str:
    name = {key: text.translate(_ESCAPES) for key, text in name.items()}
    if "literal" in name:
        return f"{{{name['literal']}}}"
    if "given" in name:
        name["given"] = re.sub(r"\b\w", _as_command, name["given"])
    parts = [name[key] for key in ("family", "suffix", "given") if key in name]
    return ", ".join(f"{{{part}}}" if "and" in part.lower().split() else part for part in parts)


def _as_command(initial: re.Match[str]) -> str:
    """BibTeX shortens a given name to its first byte, which would cut an accented letter in two."""
    if initial[0] in _LETTERS:
        return f"{{\\{_LETTERS[initial[0]]}}}"
    parts = unicodedata.normalize("NFD", initial[0])
    letter, accent = parts[0], _ACCENTS.get(parts[1:])
    return f"{{\\{accent}{{{letter}}}}}" if accent and letter.isascii() else initial[0]
