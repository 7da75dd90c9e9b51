"""Refusing JSON that Python would read wrongly or could not write back, or that lacks a key."""

import json
import math
from collections.abc import Callable
from typing import Any

Fault = Callable[[str], Exception]  # makes a format's own error from a message


class StrictDecoder(json.JSONDecoder):
    """Raises `fault` for a repeated key, a huge integer and, if `finite`, NaN or infinity.

    Faulty syntax and deep nesting raise what they always do, for each format to explain.
    """

    def __init__(self, *, fault: Fault, finite: bool) -> None:
        number = self._finite if finite else None
        super().__init__(
            object_pairs_hook=self._unique_keys, parse_float=number, parse_constant=number
        )
        self._fault = fault

    def raw_decode(self, s: str, idx: int = 0) -> tuple[Any, int]:
        try:
            return super().raw_decode(s, idx)
        except json.JSONDecodeError:
            raise
        except ValueError:
            raise self._fault("an integer has too many digits") from None

    def _unique_keys(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(value := dict(pairs)) != len(pairs):
            raise self._fault("an object has the same key twice")
        return value

    def _finite(self, text: str) -> float:
        if not math.isfinite(value := float(text)):
            raise self._fault(f"{text[:40]} is not a finite number")
        return value


def refuse_lone_surrogates(value: Any, fault: Fault) -> None:
    """JSON's escapes can spell half a character, which no UTF-8 file can hold."""
    try:
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        escape = ascii(error.object[error.start])[1:-1]
        raise fault(f"{escape} is half of a surrogate pair, and not a character") from None


def input_under(record: dict[str, Any], key: str, fault: Fault) -> Any:
    if key not in record:
        keys = ", ".join(map(repr, record))[:200]
        raise fault(f"there is no key {key!r} among {keys}; --columns names the input's")
    return record[key]
