"""JSON within stated limits, without what Python would read wrongly or could not write back."""

import gc
import json
import math
import re
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from structseq._util.memory import seldom_collecting
from structseq.data.findings import BadRecord, Findings
from structseq.formats.io.decoding import MAX_LINE_CHARACTERS
from structseq.formats.io.rows import ParsedLine, dump_json
from structseq.formats.io.source import Source, head

__all__ = ["dump_json", "is_json_document", "json_values", "load_json", "value_under"]

# The limits are those of one record. The longest sequence, with two columns and labels, fits.
MAX_NESTING = 20
MAX_VALUES = 6_500_000
MAX_CONTAINERS = 2_100_000

_PIECE_CHARACTERS = 2**16
# A list of objects or of lists, or a list or an object that goes on over several lines.
_ONE_DOCUMENT = re.compile(r"\s*+(?:\[\s*+[\[\]{]|[{\[][ \t]*+\n)")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_NOT_SPACE = re.compile(r"\S")


def load_json(line: str, finite: bool = False) -> Any:
    """The value on a line, or `BadRecord` if it is ill-formed or past a limit.

    Args:
        finite: Refuse NaN and infinity, which Python writes and JSON does not have.
    """
    if isinstance(line, ParsedLine) and line.record is not None:
        return line.record
    _check_size(line)
    try:
        value, end = _decode(line, len(line) - len(line.lstrip()), finite)
    except json.JSONDecodeError as error:
        raise BadRecord(f"the JSON is faulty ({error.msg}: column {error.colno})") from None
    if _NOT_SPACE.search(line, end):
        raise BadRecord(f"the line goes on after its JSON, at column {end + 1}")
    return value


def is_json_document(source: Source) -> bool:
    """Whether a file is one list or object, and not JSON Lines."""
    return not source.is_typed and bool(_ONE_DOCUMENT.match("\n".join(head(source)[:2])))


def json_values(source: Source, findings: Findings) -> Iterator[tuple[str, Any]]:
    """Each line of JSON Lines, or each item of one long list, with its place. Both stream."""
    if is_json_document(source):
        yield from _Document(source)
        return
    for number, line in enumerate(source, 1):
        is_header = number == 1 and source.is_sheet and source.header is not None
        if not is_header and (source.is_typed or line.strip()):
            try:
                yield source.place(number), load_json(line)
            except BadRecord as fault:
                findings.fault(source.place(number), fault.problem)


def value_under(record: dict[str, Any], key: str) -> Any:
    """A record's input."""
    if key not in record:
        keys = ", ".join(map(repr, record))[:200]
        raise BadRecord(f"there is no key {key!r} among {keys}; --columns names the input's")
    return record[key]


class _Document:
    """The items of the lists that make up a file. It holds little more than one at a time."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._pieces = (
            chunk[start : start + _PIECE_CHARACTERS]
            for chunk in source.chunks()
            for start in range(0, len(chunk), _PIECE_CHARACTERS)
        )
        self._text, self._position, self._line = "", 0, 1

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        number, in_list = 0, False
        while character := self._next_character():
            if character == ("]" if in_list else "["):
                in_list = not in_list
                self._position += 1
            elif character == "," and in_list:
                self._position += 1
            else:
                number += 1
                place = f"{self._source.place(self._line)}, item {number}"
                try:
                    yield place, self._next_value()
                except BadRecord as fault:
                    problem = f"in item {number}, {fault.problem}."
                    raise self._source.error(self._line, problem) from None
        if in_list:
            raise self._source.error(self._line, "the file ends before its list does. Is it whole?")

    def _next_character(self) -> str:
        while not (found := _NOT_SPACE.search(self._text, self._position)):
            self._move_to(len(self._text))
            if not self._read_more():
                return ""
        self._move_to(found.start())
        return found[0]

    def _next_value(self) -> Any:
        while True:
            try:
                value, end = _decode(self._text, self._position, finite=False)
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 10
                if is_cut and self._read_more():
                    continue
                self._move_to(error.pos)
                raise BadRecord(f"the JSON is faulty ({error.msg})") from None
            if end < len(self._text) or not self._read_more():  # a number may have been cut
                self._move_to(end)
                return value

    def _read_more(self) -> bool:
        """Double what is held, so that parsing a long item again and again takes linear time."""
        held = self._text[self._position :]
        if len(held) > MAX_LINE_CHARACTERS:
            raise BadRecord(f"it is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
        more, n_more = [], 0
        while n_more <= len(held) and (piece := next(self._pieces, "")):
            more.append(piece)
            n_more += len(piece)
        if more:
            self._text, self._position = "".join([held, *more]), 0
            _check_size(self._text)
        return bool(more)

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position


def _check_size(text: str) -> None:
    if len(text) > MAX_CONTAINERS and (
        text.count(",") > MAX_VALUES or text.count("[") + text.count("{") > MAX_CONTAINERS
    ):
        raise BadRecord(
            f"this record has more than the limit of {MAX_VALUES:,} values or "
            f"{MAX_CONTAINERS:,} lists and objects"
        )


def _decode(text: str, start: int, finite: bool) -> tuple[Any, int]:
    """The value that starts here, and its end."""
    try:
        with seldom_collecting() if len(text) > MAX_CONTAINERS else nullcontext():
            value, end = _DECODERS[finite].raw_decode(text, start)
    except RecursionError:
        raise _too_deep() from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise BadRecord("an integer has too many digits") from None
    if text.count("[", start, end) + text.count("{", start, end) > MAX_NESTING:
        _check_depth(value)
    if _SURROGATE_ESCAPE.search(text, start, end):
        _refuse_lone_surrogates(value)
    return value, end


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING):
        level = gc.get_referents(*level)  # the items of its lists and objects, without a loop
        if not level:
            return
    if any(isinstance(item, dict | list) for item in level):
        raise _too_deep()


def _too_deep() -> BadRecord:
    return BadRecord(f"the JSON is nested deeper than the limit of {MAX_NESTING} levels")


def _refuse_lone_surrogates(value: Any) -> None:
    """JSON's escapes can spell half a character, which no UTF-8 file can hold."""
    try:
        dump_json(value).encode()
    except UnicodeEncodeError as error:
        escape = ascii(error.object[error.start])[1:-1]
        raise BadRecord(f"{escape} is half of a surrogate pair, and not a character") from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) != len(pairs):
        raise BadRecord("an object has the same key twice")
    return value


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise BadRecord(f"{text[:40]} is not a finite number")
    return value


_DECODERS = {
    False: json.JSONDecoder(object_pairs_hook=_unique_keys),
    True: json.JSONDecoder(
        object_pairs_hook=_unique_keys, parse_float=_finite, parse_constant=_finite
    ),
}
