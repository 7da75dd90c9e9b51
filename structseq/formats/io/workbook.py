"""The first table in an .xlsx workbook, as rows of values."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from functools import cached_property
from typing import Any, BinaryIO

from structseq._util.errors import FormatError, InputError, MissingExtraError, warn_of_data

MAX_ROWS = 1_048_576  # Excel's own limit
# Sheets unpack to 10 or 20 times their size. Far more than that is a ZIP bomb.
MAX_EXPANSION = 100
_ALWAYS_UNPACKED = 5 * 2**20
# openpyxl leaves the escape of a carriage return, and of the like, in the text.
_ESCAPED_CONTROL = re.compile(r"_x00(0[1-9A-F]|1[0-9A-F])_")


def is_workbook(file: BinaryIO) -> bool:
    """Whether a file is a workbook. It is left at its start."""
    try:
        with zipfile.ZipFile(file) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        return False
    finally:
        file.seek(0)


def workbook_rows(file: BinaryIO, name: str) -> Iterator[list[Any]]:
    """The values of every row, empty ones included, so that the rows keep their numbers."""
    _check_expansion(file, name)
    try:
        sheets = _visible_sheets(file, name, data_only=False)
        sheet = next(filter(_holds_table, sheets), sheets[0])
        if len(sheets) > 1:
            warn_of_data(f"{name} has {len(sheets)} sheets; only {sheet.title!r} is read")
        results = _Results(file, name, sheets.index(sheet))
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if number > MAX_ROWS:
                raise InputError(f"it has more than {MAX_ROWS:,} rows")
            if any(cell.data_type == "f" for cell in cells):
                cells = results.of_row(number, cells)
            yield [_value(cell.value) for cell in cells]
    except (MemoryError, ImportError, FormatError):
        raise
    except Exception as error:  # openpyxl passes on whatever its own parsers raise
        raise FormatError(f"{name} is a damaged workbook ({error!s:.100}).") from None


class _Results:
    """What the formulas of a sheet gave. openpyxl shows either those or the formulas."""

    def __init__(self, file: BinaryIO, name: str, position: int) -> None:
        self._file, self._name, self._position = file, name, position

    def of_row(self, number: int, formulas: tuple[Any, ...]) -> tuple[Any, ...]:
        """The cells of a row, which comes after any that was asked for before."""
        results = next(cells for row, cells in self._rows if row == number)
        for formula, result in zip(formulas, results, strict=True):
            is_missing = result.value is None and result.data_type != "str"  # not an empty text
            if formula.data_type == "f" and is_missing:
                raise FormatError(
                    f"{self._name}: cell {formula.coordinate} holds the formula "
                    f"{formula.value!r:.40}, and not its result. Save the workbook from a "
                    "spreadsheet program. If that is text, as pandas can leave it, export CSV."
                )
        return results

    @cached_property
    def _rows(self) -> Iterator[tuple[int, tuple[Any, ...]]]:
        sheet = _visible_sheets(self._file, self._name, data_only=True)[self._position]
        return enumerate(sheet.iter_rows(), 1)


def _visible_sheets(file: BinaryIO, name: str, data_only: bool) -> list[Any]:
    try:
        import openpyxl
    except ImportError:
        raise MissingExtraError(
            f"{name} is a workbook, which needs openpyxl: pip install 'structseq[xlsx]'"
        ) from None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        book = openpyxl.load_workbook(file, read_only=True, data_only=data_only)
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if not sheets:
        raise FormatError(
            f"{name} has no sheet that can be read. If it is a Strict Open XML file, save it as "
            "an ordinary workbook."
        )
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state the wrong ones
    return sheets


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


def _value(value: Any) -> Any:
    if isinstance(value, str):
        return _ESCAPED_CONTROL.sub(lambda escape: chr(int(escape[1], 16)), value)
    return value
