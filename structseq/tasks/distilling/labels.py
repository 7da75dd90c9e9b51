"""A teacher's marginals, in the labels of its student."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, Self

import numpy as np

from structseq._util.errors import InputError
from structseq.data.runs import TagSet
from structseq.data.schemes import SCHEMES
from structseq.data.sequences import Ragged
from structseq.data.tags import OUTSIDE, Tag, are_chunks, rename_label, tags_of
from structseq.data.taught import SoftTag
from structseq.model.chain.constraints import best_allowed

_STEPS = 1000  # to which a probability is rounded, so that most tokens share one `SoftTag`
_SEQUENCES_JUDGED = 5000  # for the scheme


@dataclass(frozen=True)
class LabelSet:
    """Labels, and how they mark spans: as chunk tags, as plain types beside `outside`, or not."""

    labels: tuple[Any, ...]
    outside: Any = None
    scheme: str | None = None

    @classmethod
    def of_spans(cls, types: Iterable[str]) -> Self:
        tags = (f"{role}-{name}" for name in types for role in "BIES")
        return cls(("O", *tags), scheme="bioes")

    @classmethod
    def of_data(cls, y: Sequence[Sequence[Any]], labels: Iterable[Any], outside: Any) -> Self:
        """With the scheme that `y` breaks least often, and every tag of that scheme."""
        given = cls(tuple(labels), outside)
        if outside is not None or not given.types:
            return given
        tag_of = dict(zip(given.labels, given.tags, strict=True))
        steps = Counter(
            step
            for labels in y[:_SEQUENCES_JUDGED]
            for step in pairwise(tag_of.get(str(label)) for label in ["O", *labels, "O"])
        )
        roles = {tag.role for tag in given.tags}
        scheme = min(
            (name for name, each in SCHEMES.items() if roles <= set(each.roles)),
            key=lambda name: sum(
                n for (a, b), n in steps.items() if a and b and not SCHEMES[name].allows(a, b)
            ),
        )
        wanted = (Tag(role, name) for name in given.types for role in SCHEMES[scheme].roles[:-1])
        lacking = [_spelt(tag) for tag in (OUTSIDE, *wanted) if tag not in given.tags]
        return cls((*given.labels, *lacking), scheme=scheme)

    def renamed(self, names: Mapping[str, str] | None) -> Self:
        """Under `--map`. A label may then occur twice."""
        renamed = (rename_label(each, names or {}) if isinstance(each, str) else each
                   for each in self.labels)  # fmt: skip
        return type(self)(tuple(renamed), self.outside, self.scheme)

    @cached_property
    def tags(self) -> list[Tag]:
        if self.outside is None and not are_chunks(self.labels):
            return [OUTSIDE] * len(self.labels)
        return list(map(tags_of(self.labels, self.outside).__getitem__, self.labels))

    @cached_property
    def types(self) -> list[str]:
        """Those of the spans; none if the labels mark no spans."""
        return sorted({tag.type for tag in self.tags if tag != OUTSIDE})

    def columns(self, roles: str, types: Sequence[str]) -> np.ndarray:
        """[label, type] is 1 if the label has that type and one of the roles."""
        own = np.array([tag.type if tag.role in roles else None for tag in self.tags], object)
        return np.equal.outer(own, np.array(types, object)).astype(np.float64)


def check_match(teacher: LabelSet, student: LabelSet) -> None:
    """A type of span that only one side knows would be taught as no span by the other."""
    if teacher.types and student.types:
        taught, wanted = set(teacher.types), set(student.types)
        match = taught == wanted
    else:
        taught, wanted = set(map(str, teacher.labels)), set(map(str, student.labels))
        match = wanted <= taught and not student.scheme
    if not match:
        sides = {"teacher": taught - wanted, "data": wanted - taught}
        found = [
            f"only the {side} has {', '.join(sorted(names)[:10])}"
            for side, names in sides.items()
            if names
        ]
        raise InputError(
            f"the teacher's labels are not those of the data: {', and '.join(found)}. Rename or "
            "drop labels, as in --map PER=person,MISC=O, or train a teacher on this data."
        )


class Translator:
    """From the columns of a teacher's marginals to a student's labels, in any scheme of tags."""

    def __init__(self, teacher: LabelSet, student: LabelSet) -> None:
        self._teacher, self._student = teacher, student
        self._soft = lru_cache(2**16)(self._new_soft)
        size = len(student.labels) + 1
        self._forbidden = np.zeros((size, size), bool)
        if student.scheme:
            self._forbidden = ~SCHEMES[student.scheme].allowed_steps([*student.tags, OUTSIDE])

    def labels(self, marginals: np.ndarray, batch: Ragged) -> tuple[list[Any], np.ndarray]:
        """Each token's entry of `y` for a `StudentCRF`, and the column of its best label."""
        chances = self.marginals(marginals.astype(np.float64), batch)
        best = best_allowed(chances, self._forbidden, batch)
        rows = np.rint(chances * _STEPS).astype(np.uint16)
        return list(map(self._soft, best.tolist(), map(np.ndarray.tobytes, rows))), best

    def spans(self, best: np.ndarray, batch: Ragged) -> Iterable[tuple[int, int, int, str]]:
        """The sequence, first token, stop and type of each span."""
        tags = self._student.tags
        firsts, stops = TagSet(tags).runs(best, batch)
        owners = batch.sequence_of(firsts)
        places = owners, firsts - batch.offsets[owners], stops - batch.offsets[owners]
        types = (tags[k].type for k in best[firsts].tolist())
        return zip(*(each.tolist() for each in places), types, strict=True)

    def marginals(self, marginals: np.ndarray, batch: Ragged) -> np.ndarray:
        teacher, student = self._teacher, self._student
        if teacher.types and student.types:
            found = self._by_roles(marginals, batch)
        else:
            names = (np.array(list(map(str, each.labels)), object) for each in (teacher, student))
            found = marginals @ np.equal.outer(*names)
        return found / found.sum(axis=1, keepdims=True).clip(1e-12)

    def _by_roles(self, marginals: np.ndarray, batch: Ragged) -> np.ndarray:
        """Given that a token is in a span, its being the first and the last are independent."""
        student, types = self._student, self._student.types

        def mass(roles: str) -> np.ndarray:
            return marginals @ self._teacher.columns(roles, types)

        def shifted(values: np.ndarray, step: int) -> np.ndarray:
            values = np.roll(values, step, axis=0)
            values[batch.firsts if step > 0 else batch.lasts] = 0
            return values

        inside = mass("BIES")
        continued = np.minimum(mass("IE"), shifted(mass("BI"), 1))
        opening, closing = inside - continued, inside - shifted(continued, -1)
        # The chances that the scheme marks the token as a beginning, and as an end
        begins = ends = np.zeros_like(inside)
        if student.scheme:
            scheme, share = SCHEMES[student.scheme], 1 / inside.clip(1e-12)
            if "B" in scheme.roles:
                begins = opening * share * (shifted(closing, 1) if scheme.first_if_touching else 1)
            if "E" in scheme.roles:
                ends = closing * share * (shifted(opening, -1) if scheme.last_if_touching else 1)
        by_role = {
            "B": begins * (1 - ends),
            "I": (1 - begins) * (1 - ends),
            "E": (1 - begins) * ends,
            "S": begins * ends,
        }
        found = sum((inside * p) @ student.columns(role, types).T for role, p in by_role.items())
        outside = student.labels.index("O" if student.outside is None else student.outside)
        found[:, outside] = 1 - inside.sum(axis=1)  # type: ignore[index]
        return np.clip(found, 0, 1)

    def _new_soft(self, best: int, row: bytes) -> Any:
        labels, steps = self._student.labels, np.frombuffer(row, np.uint16).tolist()
        chances = {label: n / _STEPS for label, n in zip(labels, steps, strict=True) if n}
        return SoftTag.of(labels[best], chances) if isinstance(labels[best], str) else chances


def _spelt(tag: Tag) -> str:
    return "-".join(filter(None, tag))
