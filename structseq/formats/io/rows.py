"""Rows whose cells are known: from workbooks, Parquet files, pandas frames and lists of records.

Each also has a line of text, by which its format is recognised and which `tag` echoes.
"""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from structseq._util.errors import FormatError, InputTypeError
from structseq.schema.dialect import TAB, Dialect

SHEET_DIALECT = Dialect(TAB, quoted=True)

_TYPES = (
    ("boolean", (bool, np.bool_)),
    ("number", (Number, timedelta)),
    ("time", (date, time, np.datetime64)),
    ("list", (list, tuple, dict, set, frozenset, np.ndarray)),
)


class TypedRows(NamedTuple):
    """Rows, and by its name the type of each column.

    A type is "boolean", "number", "time", "category", "text", or "list" for lists and objects.
    """

    types: dict[str, str]
    rows: Iterable[dict[str, Any]]

    @property
    def is_nested(self) -> bool:
        return "list" in self.types.values()

    def lines(self) -> Iterator["ParsedLine"]:
        """With lists in them, records look like JSON Lines; else like a table with a header."""
        names, is_nested = list(self.types), self.is_nested
        if not is_nested:
            yield sheet_line(names)
        for record in self.rows:
            values = list(map(record.get, names))
            if is_nested:
                yield ParsedLine(dump_json(record), (), values, record)
            else:
                yield sheet_line(values, record)


class ParsedLine(str):
    """A row's raw line, which carries its cells, so that nobody parses it again.

    Attributes:
        cells: Empty for a line of JSON, which is seldom read as a table.
        values: The cells as Python values, if they have types.
        record: The values by name, if the columns have names.
    """

    __slots__ = ("cells", "record", "values")
    cells: Sequence[str]
    values: Sequence[Any]
    record: Any

    def __new__(
        cls, line: str, cells: Sequence[str] = (), values: Sequence[Any] = (), record: Any = None
    ) -> "ParsedLine":
        parsed = str.__new__(cls, line)
        parsed.cells, parsed.values, parsed.record = cells, values, record
        return parsed


def sheet_line(values: Sequence[Any], record: Any = None) -> ParsedLine:
    cells = list(map(cell_text, values))
    line = SHEET_DIALECT.join(cells).replace("\r", "").replace("\n", " ")
    return ParsedLine(line, cells, values, record)


def cell_text(value: Any) -> str:
    """A value as a CSV file would have it."""
    match value:
        case str():
            return value
        case None:
            return ""
        case float() if value.is_integer() and abs(value) < 2**53:  # a gap makes integers floats
            return str(int(value))
        case date() | time():
            return value.isoformat()
        case timedelta():
            return cell_text(value.total_seconds())
        case list() | dict():
            return dump_json(value)
    return str(value)


def dump_json(value: Any) -> str:
    """One line of JSON. Times are written as in ISO 8601."""
    return json.dumps(value, ensure_ascii=False, default=_for_json)


def _for_json(value: Any) -> Any:
    match value:
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case np.ndarray() | np.generic() | set() | frozenset():
            return as_python(value)
    return str(value)


def as_python(value: Any) -> Any:
    """A value without NumPy's types and pandas' marks of a gap. A tuple becomes a list."""
    match value:
        case np.datetime64() | np.timedelta64():
            return value.astype(f"{value.dtype.kind}8[us]").item()
        case np.floating() if value.itemsize < 8:
            return as_python(float(str(value)))  # 0.1, and not 0.10000000149
        case np.ndarray() | np.generic():
            return as_python(value.tolist())
        case str() | int() | None:
            return value
        case float() | Decimal():
            return None if math.isnan(value) else float(value)
        case Mapping():
            return {str(key): as_python(item) for key, item in value.items()}
        case list() | tuple():
            return [item if type(item) is str else as_python(item) for item in value]
        case set() | frozenset():
            return sorted(map(as_python, value), key=str)
    pandas = sys.modules.get("pandas")
    return None if pandas and (value is pandas.NA or value is pandas.NaT) else value


def frame_records(frame: Any) -> TypedRows:
    """An index with a name is a column too."""
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(level=named)
    names = distinct_names(list(map(str, frame.columns)), "the frame")
    types = {}
    for name, (_, column) in zip(names, frame.items(), strict=True):
        values = column.dropna() if column.dtype.kind == "O" else column.dropna().iloc[:1]
        types[name] = "category" if column.dtype == "category" else _type_of(values)
    rows = frame.itertuples(index=False, name=None)
    return TypedRows(types, (dict(zip(names, map(as_python, row), strict=True)) for row in rows))


def listed_records(items: Iterable[Any]) -> TypedRows:
    """A record is a dict, spaCy's pair of a text and a dict, or a list of tokens."""
    records = []
    for number, item in enumerate(map(as_python, items)):
        if not isinstance(item, dict | list):
            raise InputTypeError(
                f"item {number} of the list is {item!r:.60}. Give only texts, only records "
                "(dicts), or only lists of tokens."
            )
        match item:
            case [str() as text, dict() as annotations]:
                item = annotations | {"text": text}
            case list():
                item = {"tokens": item}
        records.append(item)
    columns: dict[str, list[Any]] = {}
    for record in records:
        for key, value in record.items():
            columns.setdefault(key, []).append(value)
    return TypedRows({key: _type_of(values) for key, values in columns.items()}, records)


def _type_of(values: Iterable[Any]) -> str:
    found = {
        next((name for name, classes in _TYPES if issubclass(each, classes)), "text")
        for each in set(map(type, values)) - {type(None)}
    }
    return "list" if "list" in found else found.pop() if len(found) == 1 else "text"


def distinct_names(names: list[str], where: str) -> list[str]:
    seen = set()
    for name in names:
        if name in seen:
            raise FormatError(f"{where} has two columns called {name!r}. Rename or drop one.")
        seen.add(name)
    return names
