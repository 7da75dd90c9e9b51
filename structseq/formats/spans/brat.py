"""brat's standoff format: a folder in which each NAME.txt has its annotations in NAME.ann."""

import re
import shutil
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from structseq._util.errors import FormatError, InputError
from structseq._util.files import PathLike
from structseq.data.findings import BadRecord, Findings, WarningKind
from structseq.formats.io.json_values import dump_json, load_json
from structseq.formats.io.source import open_source, read_text
from structseq.formats.spans.entry import Annotation, Entry, Json, Tagged, as_id, check_span_count
from structseq.schema.spans import SpanSchema

TRIGGERS = "triggers"  # the value of --label that reads the events' triggers, and not the entities

_IS_TRIGGER = WarningKind(
    "Triggers of events", f"They are left out. To read them instead, give --label={TRIGGERS}"
)

_TEXT_BOUND = re.compile(
    r"(?P<id>T\S*)\s+(?P<label>\S+)\s+"
    r"(?P<pieces>\d{1,18}\s+\d{1,18}(?: *; *\d{1,18}\s+\d{1,18})*)(?:\s(?P<quote>.*))?",
    re.DOTALL,
)
_EVENT = re.compile(r"E\S*\s+[^\s:]+:(?P<trigger>T\S*)")
# Relations, events, attributes, normalisations, equivalences and notes.
_OTHER_KINDS = re.compile(r"[REAMN]\d|[*#]")
_ON_ONE_LINE = re.compile(r"\S(?:[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]*\S)?")

_SUFFIXES = ".txt", ".ann"
# brat has no place for these two, so they stand where it does not look.
_FIELDS_SUFFIX = ".fields.json"
_LABELS_COMMENT = "# The labels that these types stand for: "
_MAY_OVERLAP = "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"
_LONGEST_NAME = 200  # bytes


def read_brat(
    path: Path, schema: SpanSchema, encoding: str | None, findings: Findings, labelled: bool
) -> Iterator[Entry]:
    """The documents of a folder and of the folders in it, or the one of an .ann file."""
    labels = _labels_of_types(path if path.is_dir() else path.parent)
    for stem, name in _documents(path):
        text_file, annotation_file = (_in_either_case(stem, suffix) for suffix in _SUFFIXES)
        try:
            if not text_file.is_file():
                raise BadRecord(f"its text, {text_file.name}, is missing")
            fields = _read_object(Path(f"{stem}{_FIELDS_SUFFIX}"))
            entry = Entry(read_text(text_file, encoding), str(text_file), name=name, fields=fields)
            entry.id = as_id(fields.get("id"))
            entry.annotator = name.rpartition("/")[0] or None  # each has a folder of the same texts
            if labelled and annotation_file.is_file():
                found = _annotations(annotation_file, schema, encoding, findings)
                entry.annotations = [a._replace(label=labels.get(a.label, a.label)) for a in found]
            yield entry
        except BadRecord as fault:
            findings.fault(fault.place or str(annotation_file), fault.problem)


def write_brat(out: PathLike, tagged: Iterable[Tagged], labels: Iterable[str] = ()) -> None:
    """Fill a new folder with the documents, and with settings that offer an annotator `labels`."""
    types: dict[str, str] = {}
    for label in labels:
        _type_of(label, types)
    with _claimed(Path(out)) as folder:
        for number, (entry, spans, _) in enumerate(tagged, 1):
            lines = []
            for index, span in enumerate(spans, 1):
                pieces = list(_ON_ONE_LINE.finditer(entry.text, span.start, span.end))
                offsets = ";".join(f"{piece.start()} {piece.end()}" for piece in pieces)
                quote = " ".join(piece[0] for piece in pieces)
                lines.append(f"T{index}\t{_type_of(span.label, types)} {offsets}\t{quote}")
                term = "" if span.id is None else f", id {' '.join(str(span.id).split())}"
                note = f"confidence {span.confidence:.4f}{term}"
                lines.append(f"#{index}\tAnnotatorNotes T{index}\t{note}")
            fields = entry.task | entry.fields
            id = (as_id(fields.get("id")) or f"{number:06}").replace("/", "_")
            stem = _new_stem(folder, entry.name or id)
            Path(f"{stem}.txt").write_bytes(entry.text.encode())
            _write_lines(Path(f"{stem}.ann"), lines)
            if fields:
                _write_lines(Path(f"{stem}{_FIELDS_SUFFIX}"), [dump_json(fields)])
        _write_settings(folder, types)


def _documents(path: Path) -> list[tuple[Path, str]]:
    """Each document's path without its suffix, and its name inside the folder."""
    if not path.is_dir():
        return [(path.with_suffix(""), path.stem)]
    files = [file.relative_to(path) for file in path.rglob("*") if file.suffix.lower() in _SUFFIXES]
    visible = [file for file in files if not any(part.startswith(".") for part in file.parts)]
    if not visible:
        raise FormatError(
            f"{path} is a folder, and has none of brat's .txt and .ann files. Name the files in it."
        )
    names = sorted({file.with_suffix("").as_posix() for file in visible})
    return [(path / name, name) for name in names]


def _in_either_case(stem: Path, suffix: str) -> Path:
    upper = Path(f"{stem}{suffix.upper()}")
    return upper if not (lower := Path(f"{stem}{suffix}")).exists() and upper.exists() else lower


def _annotations(
    path: Path, schema: SpanSchema, encoding: str | None, findings: Findings
) -> Iterator[Annotation]:
    marked, triggers = [], set()
    with open_source(path, encoding) as source:
        for number, line in enumerate(map(str.strip, source), 1):
            if match := _TEXT_BOUND.fullmatch(line):
                marked.append((match, source.place(number)))
                check_span_count(len(marked))
            elif event := _EVENT.match(line):
                triggers.add(event["trigger"])
            elif line and not _OTHER_KINDS.match(line):
                shape = "a span is written as T1, a tab, Type 0 4, a tab, its text"
                raise BadRecord(shape, place=source.place(number))
    for match, place in marked:
        if (match["id"] in triggers) == (schema.spans_key == TRIGGERS):
            pairs = (piece.split() for piece in match["pieces"].split(";"))
            pieces = [(int(start), int(end)) for start, end in pairs]
            yield Annotation(pieces, match["label"], match["quote"], place)
        elif match["id"] in triggers:
            findings.add(_IS_TRIGGER, place)


def _read_object(path: Path, prefix: str = "") -> Json:
    """The JSON object that follows the prefix on a file's first line, if there is one."""
    line = read_text(path, None).partition("\n")[0] if path.is_file() else ""
    if not line.startswith(prefix + "{"):
        return {}
    try:
        return load_json(line.removeprefix(prefix))
    except BadRecord as fault:
        raise FormatError(f"{path}, line 1: {fault.problem}.") from None


def _labels_of_types(folder: Path) -> dict[str, str]:
    labels = _read_object(folder / "visual.conf", _LABELS_COMMENT)
    return {name: str(label) for name, label in labels.items()}


@contextmanager
def _claimed(folder: Path) -> Iterator[Path]:
    """An empty folder that no other writer can take, and that is empty again after a failure."""
    taken = InputError(f"{folder} exists. Name a new folder, so that no annotation is overwritten.")
    try:
        folder.mkdir(exist_ok=True)
        if any(folder.iterdir()):
            raise taken
        (folder / "annotation.conf").touch(exist_ok=False)
    except FileExistsError:
        raise taken from None
    try:
        yield folder
    except BaseException:
        for path in folder.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise


def _type_of(label: str, types: dict[str, str]) -> str:
    """A name of the characters that brat allows. `types` keeps the name of each label."""
    if label not in types:
        letters = (c for c in unicodedata.normalize("NFKD", label) if not unicodedata.combining(c))
        spelt = "".join(c if c.isascii() else f"u{ord(c):x}" for c in letters)
        name = first = re.sub(r"[^A-Za-z0-9_-]|^-", "_", spelt)
        copies = count(2)
        while name in types.values():
            name = f"{first}-{next(copies)}"
        types[label] = name
    return types[label]


def _write_settings(folder: Path, types: dict[str, str]) -> None:
    sections = ["[entities]", *sorted(types.values()), "[relations]", _MAY_OVERLAP]
    _write_lines(folder / "annotation.conf", [*sections, "[events]", "[attributes]"])
    if labels := {name: label for label, name in types.items() if name != label}:
        shown = [f"{name} | {' '.join(labels[name].replace('|', '/').split())}" for name in labels]
        lines = [_LABELS_COMMENT + dump_json(labels), "[labels]", *shown, "[drawing]"]
        _write_lines(folder / "visual.conf", lines)


def _write_lines(path: Path, lines: list[str]) -> None:
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())


def _new_stem(folder: Path, name: str) -> Path:
    """A path inside the folder that no document has yet, whatever the name holds."""
    parts = [re.sub(r'^[.]|^$|[\\:*?"<>|\0-\x1f]', "_", part) for part in name.split("/")]
    short = [part.encode()[:_LONGEST_NAME].decode(errors="ignore") for part in parts]
    stem = first = folder.joinpath(*short)
    copies = count(2)
    while Path(f"{stem}.txt").exists():
        stem = Path(f"{first}-{next(copies)}")
    stem.parent.mkdir(parents=True, exist_ok=True)
    return stem
