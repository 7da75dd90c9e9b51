"""From bytes, gzipped or not, to chunks of text that end where a line does."""

import gzip
import io
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

from structseq._util.errors import FormatError, InputError

MAX_LINE_CHARACTERS = 50_000_000
MAX_BLANK_CHARACTERS = 1_000_000  # in a row, on lines that have nothing else
# Text unpacks to a few times its size, and XML to some tens. One line repeated unpacks to hundreds.
MAX_GZIP_EXPANSION = 100

_ALWAYS_UNPACKED = 100_000_000
_PROBED_BYTES = 2**22
_CHUNK_CHARACTERS = 2**15


def unpacked(file: io.BufferedReader, name: str) -> io.BufferedReader:
    """The content of a gzip file."""
    if file.seekable():
        start = file.tell()
        _Unpacked(file, name).probe()
        file.seek(start)
    return io.BufferedReader(_Unpacked(file, name))


class _Unpacked(io.RawIOBase):
    """The content of a gzip file, up to the limit on how far it may expand."""

    def __init__(self, packed: io.BufferedReader, name: str) -> None:
        self._name = name
        self._packed = _Counted(packed)
        self._gzip = gzip.GzipFile(fileobj=self._packed)  # type: ignore[call-overload]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            n_bytes = self._gzip.readinto1(buffer)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise FormatError(
                f"{self._name} is a damaged or incomplete gzip file ({error})."
            ) from None
        if self._gzip.tell() > max(_ALWAYS_UNPACKED, MAX_GZIP_EXPANSION * self._packed.n_bytes):
            raise FormatError(
                f"{self._name} unpacks to more than the limit of {MAX_GZIP_EXPANSION} times its "
                "size. If it is what it should be, unpack it first."
            )
        return n_bytes

    def probe(self) -> None:
        """Unpack the start and keep nothing. That finds a bomb far sooner than parsing it would."""
        while self._packed.n_bytes < _PROBED_BYTES and self.read(2**18):
            pass


class _Counted:
    """A file that counts the bytes read from it, as a pipe cannot."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self.n_bytes = file, 0

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self.n_bytes += len(data)
        return data


def as_text(file: BinaryIO, encoding: str | None) -> io.TextIOWrapper:
    """Line ends stay as they are. Bytes that are not UTF-8 are left for `check_decoded`."""
    is_utf8 = encoding is None or encoding.lower() in ("utf-8", "utf8", "utf_8")
    try:
        return io.TextIOWrapper(
            file,
            "utf-8-sig" if is_utf8 else encoding,
            "surrogateescape" if is_utf8 else "strict",
            newline="",
        )
    except LookupError:
        raise InputError(
            f"there is no text encoding called {encoding!r}; try utf-8, cp1252 or utf-16"
        ) from None


def chunks(text: io.TextIOWrapper, name: str, encoding: str | None, by_line: bool) -> Iterator[str]:
    """With `by_line`, it reads no further than each line, whose writer may await an answer."""
    size, n_blank = 0 if by_line else _CHUNK_CHARACTERS, 0
    try:
        while chunk := text.read(size) + text.readline(MAX_LINE_CHARACTERS + 2):
            if chunk.endswith("\r"):  # it may be inside CR CR LF
                chunk += text.readline(MAX_LINE_CHARACTERS + 2)
            if "\0" in chunk:
                raise UnicodeError("it has a NUL character")
            n_blank = n_blank + len(chunk) if chunk.isspace() else 0
            if n_blank > MAX_BLANK_CHARACTERS:
                raise FormatError(
                    f"{name} has more than the limit of {MAX_BLANK_CHARACTERS:,} blank lines or "
                    "spaces in a row."
                )
            yield chunk
    except UnicodeError as error:
        reason = error.reason if isinstance(error, UnicodeDecodeError) else str(error)
        raise _not_text(name, encoding, reason) from None


def check_decoded(chunk: str, name: str, n_lines_before: int) -> None:
    """Refuse a chunk in which there were bytes that are not UTF-8."""
    try:
        if not chunk.isascii():
            chunk.encode()
    except UnicodeEncodeError as error:
        line = n_lines_before + len(split_lines(chunk[: error.start + 1]))
        raise _not_text(name, None, f"at line {line}") from None


def split_lines(chunk: str) -> list[str]:
    """The lines without their ends. CRLF that was written again in text mode is CR CR LF."""
    if "\r" in chunk:
        chunk = chunk.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    lines = chunk.split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def _not_text(name: str, encoding: str | None, reason: str) -> FormatError:
    return FormatError(
        f"{name} is not {encoding or 'utf-8'} text ({reason}). If it is text, name its encoding "
        "with --encoding, for example cp1252 or utf-16. Other files are read only if they are "
        "gzip, .xlsx or Parquet, so unpack an archive, and export a document as text."
    )
