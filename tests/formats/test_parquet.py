"""Parquet files as other programs write them."""

import io
from datetime import datetime, timedelta

import pytest

from structseq.formats.io.parquet import parquet_records, rewrite_parquet

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")


def read_back(table, **how):
    pq.write_table(table, file := io.BytesIO(), **how)
    records = parquet_records(file, "a.parquet")
    return records.types, list(records.rows)


@pytest.mark.parametrize(
    ("value", "arrow_type", "kind", "expected"),
    [
        (1_000_001_999, pa.timestamp("ns"), "time", datetime(1970, 1, 1, 0, 0, 1, 1)),
        (1_000_001_999, pa.duration("ns"), "number", timedelta(0, 1, 1)),
        ("Zoë".encode(), pa.binary(), "text", "Zoë"),
        (b"\xff", pa.binary(), "text", b"\xff"),
        ([1, 2], pa.list_(pa.int8(), 2), "list", [1, 2]),
    ],
)
def test_values_are_pythons_own(value, arrow_type, kind, expected):
    types, (row,) = read_back(pa.table({"x": pa.array([value], arrow_type)}))
    assert (types["x"], row["x"], type(row["x"])) == (kind, expected, type(expected))


def test_sparks_times_may_be_far_off():
    table = pa.table({"until": [datetime(9999, 12, 31)]})
    _, rows = read_back(table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert rows == table.to_pylist()


def test_an_index_of_evenly_spaced_ids_is_a_column(monkeypatch):
    pd = pytest.importorskip("pandas")
    monkeypatch.setattr("structseq.formats.io.parquet._BATCH_ROWS", 2)
    frame = pd.DataFrame({"word": list("abc")}, pd.RangeIndex(7, 13, 2, name="id"))
    table = pa.Table.from_pandas(frame)
    assert read_back(table)[1] == frame.reset_index().to_dict("records")
    assert read_back(table.slice(2))[1] == [{"word": "c"}]


def test_sparks_note_of_the_columns_does_not_hide_a_new_one(tmp_path):
    notes = {b"org.apache.spark.sql.parquet.row.metadata": b"{}", b"owner": b"Ivo"}
    pq.write_table(pa.table({"body": ["oak"]}, metadata=notes), path := str(tmp_path / "a"))
    rewrite_parquet(path, out := io.BytesIO(), "body", "n", 0, lambda texts: list(map(len, texts)))
    assert pq.read_table(out).to_pylist() == [{"body": "oak", "n": 3}]
    assert pq.read_metadata(out).metadata.keys() & notes.keys() == {b"owner"}
