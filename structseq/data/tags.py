"""Chunk tags, such as `B-NP`: a role in a span, and the span's type.

A token Begins a span, is Inside it, Ends it, is a Single-token span, or is Outside any. BILOU
writes L and U for E and S, and BMES writes M for I. `B_NP`, `NP-B` and `NP_B` are `B-NP` too.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from structseq._util.errors import InputError

# The formats in which a span is a field: a run of one label, with no tag for its beginning.
FIELD_FORMATS = ("references", "xml")

BARE_TYPE = "span"  # what a span is called when its tags are B, I and O alone

_ROLE_FIRST = re.compile(r"(?P<role>[BIESLUM])(?:[-_](?P<type>.+))?", re.DOTALL)
_ROLE_LAST = re.compile(r"(?P<type>.{2,})[-_](?P<role>[BIESLUM])", re.DOTALL)
_CHUNK_TAG = re.compile(r"O|[BIESLUM](?:[-_].+)?|.{2,}[-_][BIESLUM]", re.DOTALL)
_MISSPELT_TAG = re.compile(r"([BIESLUM])(?:-|_|\u2010|\u2013| - |- | -)(\S.*)", re.IGNORECASE)
_OUTSIDE_NAME = re.compile(r"o|others?|out(side)?|none|nil", re.IGNORECASE)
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
    if not all(map(is_chunk_tag, distinct)):
        return False
    roles = {_parts(label)["role"] for label in distinct - {"O"}}
    are_sizes = "M" in roles and not {"B", "E"} <= roles  # S, M and L, and not BMES
    return bool(roles) and not are_sizes


def stray_labels(labels: Iterable[Any]) -> list[Any]:
    """The labels that are not chunk tags, if most of the others are. Else none."""
    distinct = [label for label in dict.fromkeys(labels) if label is not None]
    tags = set(filter(is_chunk_tag, distinct))
    others = [label for label in distinct if label not in tags]
    n_unrelated = sum(intended_tag(label) is None for label in others)
    # Bare letters such as E and S are labels of other kinds too, as of parts of speech.
    are_typed = any(tag.role in "BI" and tag.type for tag in parse_tags(tags).values())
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
    if is_chunk_tag(label) and label != "O" and (new := names.get(_parts(label)["type"])):
        start, stop = _parts(label).span("type")
        return new if new == "O" else label[:start] + new + label[stop:]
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
        role, kind = ("O", "") if label == "O" else _parts(label).group("role", "type")
        tags[label] = Tag(_ROLE_NAMES.get(role, role), kind or "")
    return tags


def are_chunks(labels: Collection[Any]) -> bool:
    """Whether the labels are chunk tags, but for a few strays at most."""
    return are_chunk_tags(labels) or bool(stray_labels(labels))


def tags_of(labels: Collection[Any], outside: Any = None) -> dict[Any, Tag]:
    """How each label marks spans.

    With an `outside` label, the others are plain types such as `PER`, and a span is a run of one.
    Without, they are chunk tags, and whatever is not one marks no span.
    """
    if outside is None:
        return dict.fromkeys(labels, OUTSIDE) | parse_tags(filter(is_chunk_tag, labels))
    return {label: OUTSIDE if label == outside else Tag("I", str(label)) for label in labels}


def find_outside(counts: Counter[Any]) -> str | None:
    """Among plain types, the label that marks no span: the commonest, if it has such a name."""
    if len(counts) < 2 or are_chunks(counts):
        return None
    most = max(counts.values())
    named = [each for each in counts if isinstance(each, str) and _OUTSIDE_NAME.fullmatch(each)]
    # O is the pronoun in some sets of parts of speech, where it is never near the commonest.
    return next((label for label in named if counts[label] >= 0.75 * most), None)


def _parts(tag: str) -> re.Match[str]:
    match = _ROLE_FIRST.fullmatch(tag) or _ROLE_LAST.fullmatch(tag)
    assert match is not None
    return match
