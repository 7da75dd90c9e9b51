"""Chunk tags, such as `B-NP`: a role in a span, and the span's type.

A token Begins a span, is Inside it, Ends it, is a Single-token span, or is Outside any. BILOU
writes L and U for E and S, and BMES writes M for I.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from structseq._util.errors import InputError

# The formats in which a span is a field: a run of one label, with no tag for its beginning.
FIELD_FORMATS = ("references", "xml")

_CHUNK_TAG = re.compile(r"O|[BIESLUM](-.+)?", re.DOTALL)
_MISSPELT_TAG = re.compile(r"([BIESLUM])(?:-|_|\u2010|\u2013| - |- | -)(\S.*)", re.IGNORECASE)
_ROLE_NAMES = {"L": "E", "U": "S", "M": "I"}


class Tag(NamedTuple):
    role: str  # one of B, I, E, S and O
    type: str


OUTSIDE = Tag("O", "")


def is_chunk_tag(label: Any) -> bool:
    return isinstance(label, str) and bool(_CHUNK_TAG.fullmatch(label))


def are_chunk_tags(labels: Iterable[Any]) -> bool:
    """Whether every label is `O` or like `B-X`, and at least one marks a span."""
    distinct = set(labels) - {None}
    if "M" in distinct and not {"B", "E"} <= distinct:  # sizes, say, and not BMES
        return False
    return all(map(is_chunk_tag, distinct)) and bool(distinct - {"O"})


def stray_labels(labels: Iterable[Any]) -> list[Any]:
    """The labels that are not chunk tags, if most of the others are. Else none."""
    distinct = [label for label in dict.fromkeys(labels) if label is not None]
    tags = set(filter(is_chunk_tag, distinct))
    others = [label for label in distinct if label not in tags]
    n_unrelated = sum(intended_tag(label) is None for label in others)
    # Bare letters such as E and S are labels of other kinds too, as of parts of speech.
    are_typed = any(len(tag) > 2 for tag in tags)
    are_bare = {"B", "I"} <= tags and not n_unrelated
    return others if (are_typed and n_unrelated <= len(tags)) or are_bare else []


def intended_tag(label: Any) -> str | None:
    """The chunk tag that a label such as `0` or `b-loc` is a slip for, if any."""
    if not isinstance(label, str) or is_chunk_tag(label):
        return None
    if label in ("0", "o"):
        return "O"
    match = _MISSPELT_TAG.fullmatch(label)
    return f"{match[1].upper()}-{match[2]}" if match else None


def rename_label(label: str, names: Mapping[str, str]) -> str:
    """A label under `--map`. A name is that of a whole label, or of a chunk tag's type.

    With `{"per": "PER", "MISC": "O"}`, `per` is `PER`, `B-per` is `B-PER`, and `I-MISC` is `O`.
    """
    if label in names:
        return names[label]
    if is_chunk_tag(label) and (new := names.get(label[2:])):
        return new if new == "O" else label[:2] + new
    return label


def parse_tags(labels: Iterable[Any]) -> dict[str, Tag]:
    """Each distinct label's role and type."""
    tags = {}
    for label in dict.fromkeys(labels):
        if not is_chunk_tag(label):
            raise InputError(
                f"span scores need chunk tags such as B-NP, I-NP and O, and {label!r} is not one. "
                "Score other labels by accuracy or macro_f1."
            )
        tags[label] = Tag(_ROLE_NAMES.get(label[0], label[0]), label[2:])
    return tags
