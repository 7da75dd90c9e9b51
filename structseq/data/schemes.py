"""The schemes of chunk tags, which differ in how they mark a span's first and last token.

Two spans *touch* if they are of one type and have no token between them. IOB1 writes B, and IOE1
writes E, only where spans touch.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from structseq.data.tags import Tag

_ROLES = "BIESO"


class Scheme(NamedTuple):
    """The roles that it has, and those with which a span may open and close."""

    roles: str
    first: str
    last: str
    first_if_touching: str = ""
    last_if_touching: str = ""

    def opens(self, role: str, touching: bool) -> bool:
        return role in self.first or (touching and role in self.first_if_touching)

    def closes(self, role: str, touching: bool) -> bool:
        return role in self.last or (touching and role in self.last_if_touching)

    def allows(self, previous: Tag, current: Tag) -> bool:
        """Whether one tag may follow another. The start and the end of a sequence count as O."""
        if continues(previous, current):
            return True
        touching = touch(previous, current)
        may_close = previous.role == "O" or self.closes(previous.role, touching)
        may_open = current.role == "O" or self.opens(current.role, touching)
        return may_close and may_open

    def allowed_steps(self, tags: Sequence[Tag]) -> np.ndarray:
        """`allows` for every pair of these tags, as [previous, current]."""
        by_roles = np.array(
            [
                [[self.allows(Tag(a, ""), Tag(b, other)) for b in _ROLES] for a in _ROLES]
                for other in ("other", "")
            ]
        )
        roles = np.array([_ROLES.index(tag.role) for tag in tags])
        _, types = np.unique([tag.type for tag in tags], return_inverse=True)
        return by_roles[np.equal.outer(types, types).astype(int), roles[:, None], roles]


# Where tags fit several schemes equally well, the earliest is taken.
SCHEMES = {
    "bio": Scheme("BIO", first="B", last="BI"),
    "iob1": Scheme("BIO", first="I", last="BI", first_if_touching="B"),
    "ioe2": Scheme("IEO", first="IE", last="E"),
    "ioe1": Scheme("IEO", first="IE", last="I", last_if_touching="E"),
    "bioes": Scheme("BIESO", first="BS", last="ES"),
}
SCHEMES |= {"iob2": SCHEMES["bio"], **dict.fromkeys(["iobes", "bilou", "bmes"], SCHEMES["bioes"])}


def continues(previous: Tag, current: Tag) -> bool:
    """Whether two neighbouring tokens are in one span, as conlleval judges it in any scheme."""
    return previous.role in "BI" and current.role in "IE" and previous.type == current.type


def touch(previous: Tag, current: Tag) -> bool:
    return previous.role != "O" and current.role != "O" and previous.type == current.type


def fill_gaps(truths: Sequence[Tag | None], guesses: Sequence[Tag]) -> list[Tag]:
    """The true tags, with one for each unlabelled token.

    A gap between two parts of a span is inside that span. In any other, the guess cannot be wrong.
    """
    filled = [truth or guess for truth, guess in zip(truths, guesses, strict=True)]
    known = [position for position, truth in enumerate(truths) if truth is not None]
    for before, after in pairwise(known if len(known) < len(truths) else ()):
        if continues(filled[before], filled[after]):
            filled[before + 1 : after] = [Tag("I", filled[before].type)] * (after - before - 1)
    return filled
