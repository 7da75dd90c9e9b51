"""What a model file holds: nodes, each the name of a class and the values of its fields."""

import dataclasses
from collections.abc import Callable
from typing import Any

from structseq._util.errors import InputError

Fields = dict[str, Any]

CRFSUITE_MAGIC = b"lCRF"  # how a file of CRFsuite's begins, which is read as nodes too


class NewerFormatError(InputError):
    """The file is whole, but only a later release can read it."""


@dataclasses.dataclass(eq=False)
class Node:
    """An object as it was read, before any class is looked up."""

    kind: str
    fields: Fields


class Stored:
    """A dataclass that can be part of a model file, under its own name and those of its fields.

    Those names are the file format: to change one, add a step to `upgrade`. A new field needs a
    default, which earlier files then get.
    """

    def _to_fields(self) -> Fields:
        names = [field.name for field in dataclasses.fields(self)]  # type: ignore[arg-type]
        return {name: getattr(self, name) for name in names}

    @classmethod
    def _from_fields(cls, fields: Fields) -> Any:
        restored = cls(**fields)
        restored._check()
        return restored

    def _check(self) -> None:
        """Raise an error if fields that came from a file cannot be used safely."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickles go the way of files, since cached kernels suit only the process that made them.
        return self._from_fields, (self._to_fields(),)


def build(node: Node, find_class: Callable[[str], type[Stored]]) -> Any:
    """The object that a node describes. A node that occurs twice gives one object."""
    built: dict[Node, Any] = {}

    def convert(value: Any) -> Any:
        if isinstance(value, Node):
            if value not in built:
                built[value] = find_class(value.kind)._from_fields(convert(value.fields))
            return built[value]
        if isinstance(value, dict):
            return {key: convert(item) for key, item in value.items()}
        if isinstance(value, list | tuple) and not is_flat(value):
            return type(value)(map(convert, value))
        return value

    return convert(node)


def is_flat(values: list[Any] | tuple[Any, ...]) -> bool:
    """Whether all are values that JSON has, so that a long list needs no loop in Python."""
    return set(map(type, values)) <= {type(None), bool, int, float, str}
