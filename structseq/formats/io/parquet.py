"""Parquet files, a batch of rows at a time. Only this module imports pyarrow."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from structseq._util.errors import FormatError, MissingExtraError
from structseq.formats.io.rows import TypedRows, as_python, distinct_names

_BATCH_ROWS = 2_000
_UNBUFFERED_BYTES = 2**26  # up to this size, a row group is read at once
_SIGNS_OF_DAMAGE = OSError, ValueError, OverflowError, KeyError, TypeError
# Spark and Avro go by these notes of a file's columns, and would not see one that is added.
_FOREIGN_SCHEMAS = (
    b"org.apache.spark.sql.parquet.row.metadata",
    b"parquet.avro.schema",
    b"avro.schema",
)


def is_parquet(start: bytes, name: str) -> bool:
    """By its first five bytes or by its name. The letters PAR1 alone may be a token."""
    return start == b"PAR1\x15" or name.lower().endswith(".parquet")


def parquet_records(file: BinaryIO, name: str) -> TypedRows:
    parquet = _ParquetFile(file, name)
    # pandas saves an index without a name, which is no part of the data.
    fields = [each for each in parquet.schema if not each.name.startswith("__index_level_")]
    names = distinct_names([each.name for each in fields], name)
    ranges = parquet.range_index()

    def records() -> Iterator[dict[str, Any]]:
        n_read = 0
        for batch in parquet.batches():
            columns = {name: parquet.as_list(batch.column(name)) for name in names}
            for index, values in ranges.items():
                columns[index] = list(values[n_read : n_read + len(batch)])
            for row in zip(*columns.values(), strict=True):
                yield dict(zip(columns, map(as_python, row), strict=True))
            n_read += len(batch)

    types = {each.name: _type_name(each.type) for each in fields}
    return TypedRows(types | dict.fromkeys(ranges, "number"), records())


def rewrite_parquet(
    path: str,
    out: BinaryIO,
    column: str,
    new_column: str,
    example: Any,
    convert: Callable[[list[str]], list[Any]],
) -> None:
    """Copy a file, with a column that is made from its texts. A missing text gives a missing value.

    Args:
        column: That of the texts.
        new_column: It takes the place of `column`, if it has that name, and else comes last. Any
            other column of its name becomes `input_NAME`.
        example: A value of a further column. It gives the type, even to a file without rows.
    """
    pa = _pyarrow(path)
    with open(path, "rb") as file:
        parquet = _ParquetFile(file, path)
        schema = _without_foreign_schemas(parquet.schema)
        source = schema.get_field_index(column)
        if _type_name(schema.types[source]) == "number" or schema.types[source] == pa.null():
            # Without a text to go by, pandas gives the column one of these types.
            schema = schema.set(source, pa.field(column, pa.string()))
        if new_column != column:
            field = pa.field(new_column, pa.infer_type([example]))
            schema = _with_name_free(schema, new_column).append(field)
        target = schema.get_field_index(new_column)
        with pa.parquet.ParquetWriter(out, schema) as writer:
            for batch in parquet.batches():
                texts = parquet.as_list(batch.column(column))
                if wrong := [text for text in texts if not isinstance(text, str | None)]:
                    raise FormatError(f"{path}: {column!r} must hold texts, not {wrong[0]!r:.60}.")
                made = iter(convert([text for text in texts if text is not None]))
                values = [None if text is None else next(made) for text in texts]
                columns = batch.columns
                columns[source] = columns[source].cast(schema.types[source])
                columns[target : target + 1] = [pa.array(values, schema.types[target])]
                writer.write_batch(pa.record_batch(columns, schema=schema))


def _without_foreign_schemas(schema: Any) -> Any:
    notes = (schema.metadata or {}).items()
    return schema.with_metadata({key: note for key, note in notes if key not in _FOREIGN_SCHEMAS})


def _with_name_free(schema: Any, name: str) -> Any:
    """Any column of this name is renamed, also in pandas' note of the columns' types."""
    if (position := schema.get_field_index(name)) < 0:
        return schema
    other, note = name, schema.pandas_metadata
    while other in schema.names:
        other = f"input_{other}"
    schema = schema.set(position, schema.field(position).with_name(other))
    if not note:
        return schema
    for each in note["columns"]:
        if each.get("field_name") == name:
            each.update(name=other, field_name=other)
    note["index_columns"] = [other if each == name else each for each in note["index_columns"]]
    return schema.with_metadata(schema.metadata | {b"pandas": json.dumps(note)})


class _ParquetFile:
    """pyarrow's, with one kind of error for all damage."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._name, self._pa = name, _pyarrow(name)
        with self._reading():
            self._file = self._pa.parquet.ParquetFile(
                file,
                # A buffer grows to the size that a damaged page claims, so a small file gets none.
                buffer_size=2**20 if file.seek(0, os.SEEK_END) > _UNBUFFERED_BYTES else 0,
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",  # in nanoseconds, Spark's year 9999 is 1816
            )
            self.schema = self._file.schema_arrow
            self.schema.names  # noqa: B018 (they may not be UTF-8)

    def batches(self) -> Iterator[Any]:
        with self._reading():
            yield from self._file.iter_batches(_BATCH_ROWS, use_threads=False)

    def as_list(self, column: Any) -> list[Any]:
        pa, kind = self._pa, column.type
        with self._reading():
            if pa.types.is_timestamp(kind) and kind.unit == "ns":  # which Python's times lack
                column = column.cast(pa.timestamp("us", kind.tz), safe=False)
            elif kind == pa.duration("ns"):
                column = column.cast(pa.duration("us"), safe=False)
            elif kind == pa.binary():  # Impala does not mark text as text
                with suppress(pa.ArrowInvalid):
                    column = column.cast(pa.string())
            return column.to_pylist()

    def range_index(self) -> dict[str, range]:
        """By its name, an index of evenly spaced integers. pandas notes it, and saves no column."""
        with self._reading():
            match self.schema.pandas_metadata:
                case {"index_columns": [{"name": str(name)} as index]}:
                    values = range(index["start"], index["stop"], index["step"])
                    # Other programs keep the note when they drop rows.
                    if len(values) == self._file.metadata.num_rows:
                        return {} if name in self.schema.names else {name: values}
        return {}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (self._pa.ArrowException, *_SIGNS_OF_DAMAGE) as error:
            raise FormatError(f"{self._name} is a damaged Parquet file ({error!s:.100}).") from None


def _pyarrow(name: str) -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise MissingExtraError(
            f"{name} is a Parquet file, which needs pyarrow: pip install 'structseq[parquet]'"
        ) from None
    return pyarrow


def _type_name(arrow: Any) -> str:
    from pyarrow import types

    if types.is_dictionary(arrow):
        return "category"
    if arrow.num_fields:  # `is_nested` misses lists of a fixed size in pyarrow 15
        return "list"
    if types.is_boolean(arrow):
        return "boolean"
    if types.is_timestamp(arrow) or types.is_date(arrow) or types.is_time(arrow):
        return "time"
    is_number = types.is_primitive(arrow) or types.is_decimal(arrow)
    return "number" if is_number and not types.is_null(arrow) else "text"
