"""A parsed string as a record with a value for each field, and records as CSV."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from structseq._util.errors import FormatError
from structseq.formats.io.rows import cell_text
from structseq.formats.records.values import value_of
from structseq.formats.spans.entry import Tagged, with_fields
from structseq.formats.spans.records import named_fields
from structseq.schema.dialect import Dialect

_CSV = Dialect(",", quoted=True)
# A spreadsheet would run a cell that opens so, unless it is a number.
_FORMULA = re.compile(r"(?![-+]?[0-9]+(?:[.,][0-9]+)?$)\s*[-=+@]|[\t\r]")


def as_record(parsed: Tagged, confidence: bool) -> dict[str, Any]:
    """The fields that were found, and then what else the input had."""
    own = {"confidence": confidence_of(parsed)} if confidence else {}
    return with_fields(with_fields(_values(parsed), own), named_fields(parsed.entry))


def as_row(parsed: Tagged, labels: Collection[str]) -> dict[str, Any]:
    """The same with every label, the confidence and the string itself."""
    own = {"confidence": confidence_of(parsed), "text": parsed.entry.text}
    values = dict.fromkeys(labels, "") | _values(parsed)
    return with_fields(with_fields(values, own), named_fields(parsed.entry))


def confidence_of(parsed: Tagged) -> float | None:
    """That of the least certain field; None if there is none."""
    return min((round(span.confidence, 4) for span in parsed.spans), default=None)


def render_csv(batches: Iterable[list[Tagged]], labels: Collection[str]) -> Iterator[str]:
    """A header, and a row for each string. The first batch settles the columns."""
    header = None
    for batch in batches:
        records = [as_row(each, labels) for each in batch]
        if header is None:
            header = dict.fromkeys(key for record in records for key in record)
            yield _row(header)
        for parsed, record in zip(batch, records, strict=True):
            if new := record.keys() - header.keys():
                raise FormatError(
                    f"{parsed.entry.place} has the key {min(new)!r}, which the first records lack, "
                    "so there is no column for it. Give it to the first record too."
                )
        yield "".join(_row(map(record.get, header)) for record in records)
    if header is None:
        yield _row([*labels, "confidence", "text"])


def _values(parsed: Tagged) -> dict[str, Any]:
    """Two fields with one label are joined."""
    values: dict[str, str] = {}
    for span in parsed.spans:
        if value := value_of(span.text):
            values[span.label] = f"{values[span.label]}; {value}" if span.label in values else value
    return values


def _row(values: Iterable[Any]) -> str:
    cells = map(cell_text, values)
    return _CSV.join("'" + cell if _FORMULA.match(cell) else cell for cell in cells) + "\n"
