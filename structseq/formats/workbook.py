"""The first table in an .xlsx workbook, as the lines of a table with tabs and quotes."""

import warnings
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

from structseq._util.errors import FormatError

MAX_ROWS = 1_048_576  # Excel's own limit
# Sheets unpack to 10 or 20 times their size. Far more than that is a ZIP bomb.
MAX_EXPANSION = 100
_ALWAYS_UNPACKED = 5 * 2**20


def is_workbook(file: BinaryIO, start: bytes) -> bool:
    """Whether a file that opens with these bytes is a workbook. It is left at its start."""
    if not start.startswith(b"PK\x03\x04"):
        return False
    try:
        with zipfile.ZipFile(file) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        return False
    finally:
        file.seek(0)


def workbook_lines(file: BinaryIO, name: str) -> Iterator[str]:
    """A line for each row, so that a line's number is the row's."""
    try:
        import openpyxl
    except ImportError:
        raise ImportError(
            f"{name} is a workbook, which needs openpyxl: pip install 'structseq[xlsx]'"
        ) from None
    _check_expansion(file, name)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs state the wrong ones
        sheet = next(filter(_holds_table, sheets), sheets[0])
        if len(sheets) > 1:
            message = f"{name} has {len(sheets)} sheets; only {sheet.title!r} is read"
            warnings.warn(message, stacklevel=1)
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if number > MAX_ROWS:
                raise ValueError(f"it has more than {MAX_ROWS:,} rows")
            yield "\t".join(map(_cell_text, values))
    except MemoryError:
        raise
    except Exception as error:  # openpyxl passes on whatever its own parsers raise
        raise FormatError(f"{name} is a damaged workbook ({error!s:.100}).") from None


def _holds_table(sheet: Any) -> bool:
    """A sheet of notes has one cell in each row."""
    rows = sheet.iter_rows(max_row=20, values_only=True)
    return any(len(row) - row.count(None) > 1 for row in map(tuple, rows))


def _check_expansion(file: BinaryIO, name: str) -> None:
    with zipfile.ZipFile(file) as archive:
        packed = sum(member.compress_size for member in archive.infolist())
        unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > max(_ALWAYS_UNPACKED, MAX_EXPANSION * packed):
        raise FormatError(
            f"{name} unpacks to more than the limit of {MAX_EXPANSION} times its size. "
            "Save the sheet as CSV."
        )


def _cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()  # as the sheet shows it
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = str(value).replace("\r", "").replace("\n", " ")
    if '"' in text or "\t" in text:
        return '"' + text.replace('"', '""') + '"'
    return text
