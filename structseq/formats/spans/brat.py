"""brat's standoff format: a folder in which each NAME.txt has its annotations in NAME.ann."""

import re
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from structseq._util.errors import FormatError, InputError
from structseq.data.document import TextSpan
from structseq.data.findings import WarningKind
from structseq.formats.io.source import open_source
from structseq.formats.spans.entry import Annotation, BadEntry, Entry, SpanReading

_NO_ANNOTATIONS = WarningKind("Texts without an .ann file", "They are left out")

_TEXT_BOUND = re.compile(
    r"T\S*\s+(?P<label>\S+)\s+(?P<pieces>\d{1,18}\s+\d{1,18}(?: *; *\d{1,18}\s+\d{1,18})*)"
    r"(?:\s(?P<quote>.*))?",
    re.DOTALL,
)
# Relations, events, attributes, normalisations, equivalences and notes.
_OTHER_KINDS = re.compile(r"[REAMN]\d|[*#]")
_ON_ONE_LINE = re.compile(r"\S(?:[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]*\S)?")


def read_brat(path: Path, reading: SpanReading) -> Iterator[Entry]:
    """The documents of a folder and of the folders in it, or the one of an .ann file."""
    for stem, name in _documents(path):
        text_file, annotation_file = Path(f"{stem}.txt"), Path(f"{stem}.ann")
        try:
            if not text_file.is_file():
                raise BadEntry(f"its text, {text_file.name}, is missing")
            if not reading.texts_only and not annotation_file.is_file():
                reading.findings.add(_NO_ANNOTATIONS, str(text_file))
                continue
            entry = Entry(whole_text(text_file, reading.encoding), str(text_file), name=name)
            if not reading.texts_only:
                entry.annotations = list(_annotations(annotation_file, reading.encoding))
            yield entry
        except BadEntry as fault:
            reading.fault(fault, str(annotation_file))


def write_brat(folder: Path, tagged: Iterable[tuple[Entry, list[TextSpan]]]) -> None:
    """Fill an empty folder with the documents, and with the settings that let brat show them."""
    labels: dict[str, str] = {}
    for number, (entry, spans) in enumerate(tagged, 1):
        lines = []
        for index, span in enumerate(spans, 1):
            label = _type_name(span.label, labels)
            pieces = list(_ON_ONE_LINE.finditer(entry.text, span.start, span.end))
            offsets = ";".join(f"{piece.start()} {piece.end()}" for piece in pieces)
            lines.append(f"T{index}\t{label} {offsets}\t{' '.join(p[0] for p in pieces)}\n")
            lines.append(f"#{index}\tAnnotatorNotes T{index}\tconfidence {span.confidence:.4f}\n")
        stem = _new_stem(folder, entry.name or f"{number:06}")
        Path(f"{stem}.txt").write_bytes(entry.text.encode())
        Path(f"{stem}.ann").write_bytes("".join(lines).encode())
    sections = ["[entities]", *sorted(labels), "[relations]", "[events]", "[attributes]", ""]
    (folder / "annotation.conf").write_bytes("\n".join(sections).encode())


def _documents(path: Path) -> list[tuple[Path, str]]:
    """Each document's path without its suffix, and its name inside the folder."""
    if not path.is_dir():
        path.stat()  # so that a missing file is reported as one
        return [(path.with_suffix(""), path.stem)]
    files = [file.relative_to(path) for file in path.rglob("*") if file.suffix in (".txt", ".ann")]
    visible = [file for file in files if not any(part.startswith(".") for part in file.parts)]
    if not visible:
        raise FormatError(
            f"{path} is a folder, and has none of brat's .txt and .ann files. Name the files in it."
        )
    names = sorted({file.with_suffix("").as_posix() for file in visible})
    return [(path / name, name) for name in names]


def whole_text(path: Path, encoding: str | None) -> str:
    """The file with its line ends as they are, since offsets count them."""
    try:
        return path.read_bytes().decode(encoding or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise FormatError(
            f"{path} cannot be read as {encoding or 'UTF-8'} ({error}). Name its encoding with "
            "--encoding, for example cp1252 or utf-16."
        ) from None


def _annotations(path: Path, encoding: str | None) -> Iterator[Annotation]:
    with open_source(path, encoding) as source:
        for number, line in enumerate(map(str.strip, source), 1):
            place = f"{source.name}, line {number}"
            if match := _TEXT_BOUND.fullmatch(line):
                pairs = (piece.split() for piece in match["pieces"].split(";"))
                pieces = [(int(start), int(end)) for start, end in pairs]
                yield Annotation(pieces, match["label"], match["quote"], place)
            elif line and not _OTHER_KINDS.match(line):
                raise BadEntry("a span is written as T1, a tab, Type 0 4, a tab, its text", place)


def _type_name(label: str, labels: dict[str, str]) -> str:
    """A label without white space, which brat does not allow. `labels` keeps the names given."""
    name = re.sub(r"\s", "_", label)
    if labels.setdefault(name, label) != label:
        raise InputError(f"in brat, the labels {labels[name]!r} and {label!r} would both be {name}")
    return name


def _new_stem(folder: Path, name: str) -> Path:
    """A path inside the folder that no document has yet, whatever the name holds."""
    parts = [re.sub(r"^[.]|^$|[\\:\0]", "_", part) for part in name.split("/")]
    stem = first = folder.joinpath(*parts)
    copies = count(2)
    while Path(f"{stem}.txt").exists():
        stem = Path(f"{first}-{next(copies)}")
    stem.parent.mkdir(parents=True, exist_ok=True)
    return stem
