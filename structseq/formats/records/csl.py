"""References as items of CSL-JSON, which pandoc and Zotero read."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from structseq.formats.io.json_values import dump_json
from structseq.formats.records.names import split_names
from structseq.formats.records.numbers import MONTH, lone_years, read_date, read_ranges, read_volume
from structseq.formats.records.rows import confidence_of
from structseq.formats.records.values import value_of
from structseq.formats.spans.entry import Tagged, with_fields

Item = dict[str, Any]

ROLES = "author", "editor", "translator", "director", "producer"

# Cora's, ParsCit's, AnyStyle's and BibTeX's names for CSL's variables, where they differ.
_SYNONYMS = {
    "authors": "author",
    "editors": "editor",
    "booktitle": "container-title",
    "book-title": "container-title",
    "series": "collection-title",
    "year": "date",
    "number": "issue",
    "pages": "page",
    "location": "publisher-place",
    "address": "publisher-place",
    "institution": "publisher",
    "tech": "genre",
    "url": "URL",
    "doi": "DOI",
    "isbn": "ISBN",
}
_PLAIN = "title", "collection-title", "publisher", "publisher-place", "genre", "medium", "source"

_DAY_BEFORE_VOLUME = re.compile(r"([1-3]?\d);\s*(\d.*)")  # PubMed's `2014 Mar 5;47(1)`
_IDENTIFIERS = {
    "URL": re.compile(r"(?:\w+://|www\.)\S+"),
    "DOI": re.compile(r"10\.\d{4,9}/\S+"),
    "ISBN": re.compile(r"\d[\d -]{8,16}[\dXx]"),
    "edition": re.compile(r"\d+"),
}
_NUMBER_SIGN = re.compile(r"^(?:no|nr|number)\b\.?\s*", re.IGNORECASE)
_OPENING_IN = re.compile(r"^(?:in|dans|en)\b:?\s+(?:the (?=proc))?", re.IGNORECASE)
# The variables that keep only a part of their field, and the words that may go unnoticed.
_REDUCED = "date", "volume", "issue", "page", *_IDENTIFIERS
_WORD = re.compile(r"[^\W\d]{3}[^\s,;:.()]*")
_USUAL_WORD = re.compile(
    r"vol\w*|nos|num(?:ber)?|iss(?:ue)?|heft|pages?|edn|edition|isbn|doi|url|https?|available|"
    r"retrieved|from|online|[ivxlc]+",
    re.IGNORECASE,
)
_ET_AL = re.compile(r"\bet\.? al\b|\band others\b")
_SAME_AUTHORS = re.compile(r"\s*(?:[-_\u2013]{3}|[\u2014\u2015]{2}|\u2e3b)")
_MEETING = re.compile(
    r"\b(?:proc\b|proceedings|conf\b|conference|sympos|workshop|congress|meeting)", re.I
)
_THESIS = re.compile(r"thesis|dissertation|\bdiss\b|th\u00e8se|\bph\. ?d", re.IGNORECASE)
_REPORT = re.compile(r"report|\brep\b|\btech|\bmemo|working paper|\bTR\b", re.IGNORECASE)
_OF_BOOKS = "publisher", "publisher-place", "ISBN", "edition", "editor"
_SMALL_WORDS = frozenset({"a", "an", "the", "on", "of", "in"})


def are_reference_fields(labels: Iterable[Any]) -> bool:
    """Whether a model with these labels parses references."""
    return {"author", "title"} <= {_variable(str(label)) for label in labels}


def citations(references: Iterable[Tagged]) -> Iterator[Item]:
    """An item for each parsed reference. What else its input had goes under `custom`."""
    n_uses, item = Counter[str](), Item()
    for parsed in references:
        authors, text = item.get("author"), parsed.entry.text
        item = _item([(span.label, span.text) for span in parsed.spans] or [("note", text)])
        if authors and _SAME_AUTHORS.match(text):  # a rule stands for those of the one before
            item["author"] = authors
        own: Item = {"confidence": confidence_of(parsed)}
        if any(
            _variable(span.label) == "author" and _ET_AL.search(span.text) for span in parsed.spans
        ):
            own["et-al"] = True
        item["custom"] = with_fields(own, parsed.entry.fields)
        key = _key(item)
        n_uses[key] += 1
        yield {"id": key if n_uses[key] == 1 else f"{key}-{n_uses[key]}"} | item


def render_csl(items: Iterable[Item]) -> Iterator[str]:
    """The lines of one JSON array."""
    yield "["
    for number, item in enumerate(items):
        yield ("," if number else "") + "\n" + dump_json(item)
    yield "\n]\n"


def _variable(label: str) -> str:
    name = label.lower().replace("_", "-").replace(" ", "-")
    return _SYNONYMS.get(name, name)


def _item(fields: list[tuple[str, str]]) -> Item:
    """Each variable takes its texts out of `texts`, and what is left becomes the note."""
    texts = _by_variable(fields)
    kind = _type(texts)
    reduced = [text for variable in _REDUCED for text in texts.get(variable, ())]

    def take(*variables: str) -> str:
        return _joined(text for variable in variables for text in texts.pop(variable, ()))

    item: Item = {}
    for role in ROLES:
        item[role] = [name for text in texts.pop(role, ()) for name in split_names(text)]
    for variable in _PLAIN:
        item[variable] = take(variable)
    item["container-title"] = _OPENING_IN.sub("", take("journal", "container-title"))
    item["issued"] = read_date(take("date") or _joined(lone_years(text for _, text in fields)[-1:]))
    item |= read_volume(take("volume"))
    if kind == "report":  # which has a number, such as `TR-95-12`, and no issue
        item["number"] = _NUMBER_SIGN.sub("", take("issue"))
    for variable in "issue", "page":
        if text := take(variable):
            item[variable] = read_ranges(text)
    for variable, pattern in _IDENTIFIERS.items():
        text = take(variable)
        item[variable] = value_of(found[0]) if (found := pattern.search(text)) else text
    item["citation-number"] = take("citation-number")
    kept = str(list(item.values()))
    unused = [text for text in reduced if _has_lost_words(text, kept)]
    item["note"] = _joined(chain(*texts.values(), unused))
    return {"type": kind} | {variable: value for variable, value in item.items() if value}


def _by_variable(fields: list[tuple[str, str]]) -> dict[str, list[str]]:
    texts: dict[str, list[str]] = defaultdict(list)
    for label, text in fields:
        if value_of(text):
            texts[_variable(label)].append(text)
    has_month = MONTH.search(" ".join(texts.get("date", ())))
    if has_month and (day := _DAY_BEFORE_VOLUME.match(texts.get("volume", [""])[0])):
        texts["date"][-1] += f" {day[1]}"
        texts["volume"][0] = day[2]
    return texts


def _has_lost_words(field: str, kept: str) -> bool:
    """Whether a field says more than what was `kept` of it, as `Oakmere 1936` does as a date."""
    words = (word for word in _WORD.findall(field) if word not in kept)
    return any(not (_USUAL_WORD.fullmatch(word) or MONTH.match(word)) for word in words)


def _joined(texts: Iterable[str]) -> str:
    return ", ".join(map(value_of, texts))


def _type(texts: dict[str, list[str]]) -> str:
    kind = " ".join(texts.get("genre", []) + texts.get("note", []))
    if "journal" in texts:
        return "article-journal"
    if "container-title" in texts:
        container = " ".join(texts["container-title"])
        if _MEETING.search(container):
            return "paper-conference"
        is_book = _OPENING_IN.match(container) or texts.keys() & _OF_BOOKS
        return "chapter" if is_book or "volume" not in texts else "article-journal"
    if _THESIS.search(kind):
        return "thesis"
    if "genre" in texts and _REPORT.search(kind):
        return "report"
    if texts.keys() & _OF_BOOKS:
        return "book"
    return "webpage" if "URL" in texts else "document"


def _key(item: Item) -> str:
    """Such as `quill1936oaks`: letters and digits of ASCII, which every program takes."""
    first: dict[str, str] = next((item[role][0] for role in ROLES if role in item), {})
    name = _ascii(first.get("family") or first.get("literal", ""))
    year = item.get("issued", {}).get("date-parts", [[""]])[0][0]
    words = (
        word for word in map(_ascii, item.get("title", "").split()) if word not in _SMALL_WORDS
    )
    return f"{name[:20] or 'ref'}{year}{next(words, '')[:20]}"


def _ascii(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", text.casefold()))
