"""Chunk tags, such as `B-NP`: a role in a span, and the span's type."""

import re
from collections.abc import Iterable
from typing import Any

_CHUNK_TAG = re.compile(r"O|[BIESLU](-.+)?", re.DOTALL)
_BILOU_ROLES = {"L": "E", "U": "S"}


def are_chunk_tags(labels: Iterable[Any]) -> bool:
    """Whether every label is `O` or like `B-X`, and at least one marks a span."""
    distinct = set(labels) - {None}
    return all(map(_is_chunk_tag, distinct)) and bool(distinct - {"O"})


def _is_chunk_tag(label: Any) -> bool:
    return isinstance(label, str) and bool(_CHUNK_TAG.fullmatch(label))


def parse_tags(labels: Iterable[Any]) -> dict[str, tuple[str, str]]:
    """Each distinct label's role (one of B, I, E, S, O) and type."""
    tags = {}
    for label in dict.fromkeys(labels):
        if not _is_chunk_tag(label):
            raise ValueError(
                f"span scores need chunk tags such as B-NP, I-NP and O, and {label!r} is not one. "
                "Score other labels by accuracy or macro_f1."
            )
        tags[label] = _BILOU_ROLES.get(label[0], label[0]), label[2:]
    return tags
