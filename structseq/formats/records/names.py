"""A list of authors as separate people, each with a family name and given names."""

import re

from structseq.formats.records.values import value_of

Name = dict[str, str]  # as in CSL-JSON: "family", "given" and "suffix"; or "literal"

_ROLE = (
    r"edited by|translated by|directed by|produced by|ed\. by|trans\. by|a cura di|"
    r"editors?|eds?\.|eds\b|edd\.|\u00e9ds?\.|hrsg\.?|hg\.|dir\.|trans(?:l|lator)?\.|translators?|"
    r"directors?|producers?|coord\.|chairs?"
)
_NO_NAME = re.compile(
    rf"^in\b:?\s|\((?:{_ROLE}|ed|dir)(?:\)|$)|(?<![\w-])(?:{_ROLE})(?![\w-])|"
    r"\bet\.? al(?:ii)?\b\.?|\band others\b|\bu\. ?a\.$|\.\.\.|\u2026|[()\[\]]",
    re.IGNORECASE,
)
_BETWEEN_PEOPLE = re.compile(r";|&|/|\s(?:and|AND|und|et|with|[-\u2013])\s|\s[ye]\s(?=\w\.)")
_INITIALS = re.compile(r"(?:-?[^\W\d_a-z](?:[a-z]?\.|(?![^\W\d_]))|-[a-z]\.)+")
_GLUED_INITIALS = re.compile(r"(?<=[^\W\d_a-z]\.)(?=[^\W\d_a-z][^\W\d_]{2})")  # `A.Cau`
_SUFFIX = re.compile(r"(?:Jr|Sr|II|III|IV|2nd|3rd)\.?")
_PARTICLE = re.compile(
    r"al|bin|d'|das?|de[lnrs]?|della|di|dos?|du|el|l[ae]|st\.|te[nr]|v[ao]n|zu", re.IGNORECASE
)
_ORGANISATION = re.compile(
    r"\b(?:agency|association|bank|bureau|cent(?:er|re)|co\.|collaboration|commission|committee|"
    r"company|consortium|corp(?:oration)?|council|department|foundation|group|inc|institute|"
    r"laborator(?:y|ies)|ltd|ministry|nations|office|organi[sz]ation|project|society|team|"
    r"university)(?!\w)",
    re.IGNORECASE,
)


def split_names(text: str) -> list[Name]:
    """The people in `N. Quill and T. Lin`, `Quill, N., & Lin, T.` or `Quill N, Lin T`."""
    text = value_of(_GLUED_INITIALS.sub(" ", _NO_NAME.sub(" ", text)))
    words = [word for word in text.split() if word not in ("U.S.", "U.K.")]
    if _ORGANISATION.search(text) and not any(map(_INITIALS.fullmatch, words)):
        return [{"literal": text}]
    return [name for group in _BETWEEN_PEOPLE.split(text) for name in _names_between_commas(group)]


def _names_between_commas(group: str) -> list[Name]:
    parts = [words for part in group.split(",") if (words := _words(part))]
    names: list[Name] = []
    position = 0
    while position < len(parts):
        words, following = parts[position], parts[position + 1 : position + 2]
        position += 1
        if names and _SUFFIX.fullmatch(" ".join(words)):
            names[-1]["suffix"] = words[0]
        elif _ORGANISATION.search(" ".join(words)) and not _has_initials(words):
            names.append({"literal": " ".join(words)})
        elif following and _is_inverted(words, following[0]):
            names.append(_name(family=words, given=following[0]))
            position += 1
        else:
            names.append(_whole_name(words))
    return names


def _words(part: str) -> list[str]:
    return [word for word in part.split() if any(map(str.isalnum, word))]


def _is_inverted(before: list[str], after: list[str]) -> bool:
    """Whether a comma stands between one person's family name and given names."""
    if _has_initials(before) or _SUFFIX.fullmatch(" ".join(after)):
        return False
    spelt_out = [word for word in after if not _are_initials(word) and not _is_particle(word)]
    if not spelt_out or sum(not _is_particle(word) for word in before) == 1:
        return True
    return spelt_out == after[:1]  # `García Márquez, Gabriel J.`, but not `Nora Quill, T. Lin`


def _whole_name(words: list[str]) -> Name:
    if len(words) > 2 and _SUFFIX.fullmatch(words[-1]):
        return _whole_name(words[:-1]) | {"suffix": words[-1]}
    if len(words) > 1 and _are_initials(words[-1]) and not _INITIALS.fullmatch(words[0]):
        cut = next(n for n in range(1, len(words)) if _are_initials(words[n]))  # `de la Mar JC`
        return _name(family=words[:cut], given=words[cut:])
    if len(words[0]) > 3 and words[0].isupper() and not (words[-1].isupper() or "." in words[0]):
        cut = next(n for n, word in enumerate(words) if not word.isupper())  # `MARSH Ivo`
        return _name(family=words[:cut], given=words[cut:])
    cut = next((n for n, word in enumerate(words[:-1]) if _is_particle(word)), len(words) - 1)
    if _are_initials(words[0]):  # all that follows the initials, as in `G. García Márquez`
        cut = min(
            cut, max(n for n, word in enumerate(words[:-1] or words) if _are_initials(word)) + 1
        )
    return _name(family=words[cut:], given=words[:cut])


def _name(family: list[str], given: list[str]) -> Name:
    last, first = " ".join(family).rstrip("."), " ".join(given)
    # Styles take `NT` or `N.T.` for one name, and shorten it to `N.`. In `LEE, IAN` it is one.
    if first.isalpha() and first.isupper() and len(first) <= (2 if last.isupper() else 3):
        first = "".join(f"{letter}." for letter in first)
    parts = {"family": last, "given": re.sub(r"\.(?=\w)", ". ", first)}
    return {key: text for key, text in parts.items() if text}


def _are_initials(word: str) -> bool:
    letters = word.replace("-", "").removesuffix(".")
    return bool(_INITIALS.fullmatch(word)) or (letters.isupper() and len(letters) <= 3)


def _has_initials(words: list[str]) -> bool:
    """A lone word in capitals, such as `LEE`, is a name."""
    return any(map(_are_initials if len(words) > 1 else _INITIALS.fullmatch, words))


def _is_particle(word: str) -> bool:
    return bool(_PARTICLE.fullmatch(word))
