"""Fuzzing with atheris. Bad bytes may raise one of the errors meant for users, and nothing else.

    python tests/fuzz.py TARGET -max_total_time=300 -timeout=10

The targets are the functions in `TARGETS`. Each starts from examples. Further arguments go to
libFuzzer.
"""

import contextlib
import datetime
import functools
import io
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import atheris
import openpyxl
import pandas

with atheris.instrument_imports(include=["structseq"]):
    from samples import INPUTS, NAMED, WORDS

    from structseq import CRF, formats, load, train
    from structseq._util.errors import UserError
    from structseq.catalog import CLASSES, find_class
    from structseq.compat.pycrfsuite import Tagger
    from structseq.features import Template, WordFeatures
    from structseq.tasks import pipeline
    from structseq.tasks.inputs import trained_model
    from structseq.tasks.options import Options

    for name in CLASSES:
        find_class(name)

_LONGEST_EXAMPLE = 1_500  # bytes; short ones are tried far more often
STORED = Path(__file__).parent / "stored" / "format1"
MODELS = [path for path in sorted(STORED.glob("*.model")) if not path.stem.startswith("lstm")]
ARCHIVES = [zipfile.ZipFile(io.BytesIO(path.read_bytes())) for path in MODELS]
MEMBERS = [(archive, name) for archive in ARCHIVES for name in archive.namelist()]


def tag(given, path, options):
    model = trained_model(given)
    with contextlib.suppress(UserError), pipeline.answering(model, path, options) as (task, source):
        "".join(task.write(model, source, options)).encode()


def check_and_tag(path, data, choices, model):
    """`check` and `tag`, with the options that the first byte picks."""
    path.write_bytes(data[1:])
    chosen = choices[int.from_bytes(data[:1]) % len(choices)]
    with contextlib.suppress(UserError):
        pipeline.check(path, Options(**chosen))
    options = Options(**chosen, **{"keep_labels" if len(data) % 4 == 1 else "confidence": True})
    tag(model, path, options)


@functools.cache
def tagger():
    return CRF(features=WordFeatures(), n_jobs=1).fit(WORDS, NAMED)


@functools.cache
def span_tagger():
    return train([{"text": "Ivo left", "spans": [[0, 3, "PER"]]}] * 4)


USUAL = [{}, {"skip_bad": True}]


def tables(path, data):
    choices = [*USUAL, {"format": "csv"}, {"format": "tsv"}, {"sequence": 0}, {"label": "tag"}]
    choices += [{"columns": [1], "label": 2}, {"label": "0+-1"}]
    choices += [{"separator": ";", "label_names": ["a", "b"]}, {"empty_label": "O"}]
    check_and_tag(path, data, choices, tagger())


def fields(path, data):
    choices = [*USUAL, {"format": "xml"}, {"format": "references"}, {"label": "path"}]
    check_and_tag(path, data, choices, tagger())


def records(path, data):
    choices = [*USUAL, {"format": "crfsuite"}, {"format": "jsonl"}, {"label_names": list("abc")}]
    choices += [{"format": "inline"}, {"format": "json"}, {"format": "lists"}]
    choices += [{"label": "misc.name"}, {"format": "conllu", "label": "xpos+feats"}]
    check_and_tag(path, data, choices, tagger())


@functools.cache
def reference_parser():
    words, labels = (
        ["Quill,", "N.", "Oaks.", "1936;", "4(1):"],
        ["author"] * 2 + ["title", "date", "volume"],
    )
    return train([{"tokens": words, "labels": labels}], features="references", no_calibration=True)


def bibliographies(path, data):
    path.write_bytes(data[1:])
    to = [None, "csv", "csl-json", "bibtex"][int.from_bytes(data[:1]) % 4]
    options, model = Options(to=to), reference_parser()
    tag(model, path, options)


def spans(path, data):
    choices = [*USUAL, {"format": "spans"}, {"format": "pubtator"}, {"offsets": "utf-16"}]
    choices += [{"label": "x", "columns": ["y"]}, {"format": "csv", "columns": [1]}]
    choices += [{"format": "tsv", "columns": [1]}]
    check_and_tag(path, data, choices, span_tagger())


def brat(path, data):
    """The text, a NUL, and its annotations."""
    (folder := path.with_name("brat")).mkdir(exist_ok=True)
    for name, content in zip(("a.txt", "a.ann"), data.partition(b"\0")[::2], strict=True):
        (folder / name).write_bytes(content)
    with contextlib.suppress(UserError):
        pipeline.check(folder, Options(skip_bad=len(data) % 2 == 1))


def symbols(path, data):
    path.write_bytes(data)
    for read in READERS:
        with contextlib.suppress(UserError):
            read(path)


def logs(path, data):
    path.write_bytes(data[1:])
    choices = [{}, {"skip_bad": True}, {"format": "xes"}, {"columns": [3, 4]}]
    choices += [{"sequence": 0, "symbol": "1+2", "time": 3, "time_format": "day-first"}]
    with contextlib.suppress(UserError):
        formats.read_event_log(path, **choices[int.from_bytes(data[:1]) % len(choices)])


@functools.cache
def example_workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["case", "activity", "time"])
    book.active.append([1, "a", datetime.datetime(2020, 1, 31)])
    book.active.append([1.5, True, "2020-02-01"])
    book.create_sheet("sums").append(["=1+1", 2])
    book.save(file)
    return file.getvalue()


def with_member(path, archive, replaced, data):
    """Write the archive with other bytes for one member. Checksums stay right."""
    with zipfile.ZipFile(path, "w") as damaged:
        for name in archive.namelist():
            damaged.writestr(name, data if name == replaced else archive.read(name))


def workbook(path, data):
    """One byte picks a member or the whole file, and two a place in it for the rest to overwrite.

    Bytes that replaced it all would seldom be an archive, or XML.
    """
    archive = zipfile.ZipFile(io.BytesIO(example_workbook()))
    names = [name for name in archive.namelist() if not name.startswith(("docProps", "xl/theme"))]
    name = dict(enumerate(names)).get(int.from_bytes(data[:1]) % (2 * len(names)))
    content = bytearray(archive.read(name) if name else example_workbook())
    place, patch = int.from_bytes(data[1:3]) % len(content), data[3:]
    content[place : place + len(patch)] = patch
    if name:
        with_member(path, archive, name, content)
    else:
        path.write_bytes(content)
    with contextlib.suppress(UserError):
        formats.read_event_log(path)


@functools.cache
def example_parquet():
    rows = {"case": [1, 1], "activity": ["a", None], "time": [datetime.datetime(2020, 1, 31)] * 2}
    return pandas.DataFrame(rows | {"spans": [[{"start": 1}], []]}).to_parquet(compression=None)


def parquet(path, data):
    """Two bytes pick a place in the file, for the rest to overwrite."""
    content = bytearray(example_parquet())
    place = int.from_bytes(data[:2]) % len(content)
    content[place : place + len(data[2:])] = data[2:]
    path.write_bytes(content)
    with contextlib.suppress(UserError):
        pipeline.check(path, Options(skip_bad=True))


def template(path, data):
    path.write_bytes(data)
    with contextlib.suppress(UserError):
        Template.from_file(path).fit_transform([[[word, "tag"] for word in WORDS[0]]])


def model(path, data):
    """Two bytes pick a member of a stored model, and the rest replace it."""
    archive, replaced = MEMBERS[int.from_bytes(data[:2]) % len(MEMBERS)]
    with_member(path, archive, replaced, data[2:])
    try:
        loaded = load(path)
    except ValueError:
        return
    with contextlib.suppress(Exception):  # a forged model may fail to predict, but never crash
        if hasattr(loaded, "rank"):
            loaded.rank(INPUTS["symbols"])
        else:
            loaded.predict(INPUTS["words" if loaded.features else "dicts"])


def crfsuite(path, data):
    tagger = Tagger()
    try:
        tagger.open_inmemory(data)
    except ValueError:
        return
    assert len(tagger.tag(INPUTS["dicts"][0])) == 3
    tagger.info()


READERS = formats.read_sequences, formats.read_spice, formats.read_targets, formats.read_rankings
FUNCTIONS = tables, fields, records, spans, brat, symbols, logs, workbook, parquet
FUNCTIONS += bibliographies, template, model, crfsuite
TARGETS = {target.__name__: target for target in FUNCTIONS}
CASES = {
    tables: (".conll", ".iob2", ".bio", ".csv", ".tsv"),
    fields: (".xml", ".refs"),
    records: (".conllu", ".conllup", ".jsonl", ".txt", ".json", ".iob"),
    spans: (".jsonl", ".json", ".tsv", ".csv"),
}


def examples(target, path):
    if target in CASES:
        folder = Path(__file__).parent / ("spans/cases" if target is spans else "cases")
        for file in sorted(folder.iterdir()):
            if file.suffix in CASES[target]:
                yield b"\0" + file.read_bytes()[:_LONGEST_EXAMPLE]
        if target is spans:
            yield b"\0A|t|Ivo left\nA|a|for good\nA\t0\t3\tIvo\tPER\nA\tCID\tD1\tD2\n"
            yield '\0{"text": "😀 Ivo", "spans": [[3, 6, "PER"]], "answer": "accept"}'.encode()
    elif target is bibliographies:
        for to in range(4):
            yield (
                bytes([to]) + b"References\n[1] Quill, N., & T. de Lin. Oaks.\n1936;4(1):1-9.\n2. B"
            )
            yield (
                bytes([to]) + b'id\tstring\n1\tQuill N, Lin T (Eds.). "Oaks," 1936, vol. 4, no. 1\n'
            )
    elif target is brat:
        yield b"Ivo left\r\nus\0T1\tPER 0 3\tIvo\nT2\tGo 4 8;10 12\tleft us\nE1\tGo:T2 Who:T1\n"
    elif target is symbols:
        yield from (b"2 3\n2 0 1\n0\n", b"a b\n\nc\n", b"0.8 1 0.5 -1 0.5\n", b"1 -1 2\n")
    elif target is logs:
        yield b'\3case,activity,time,cost,due\n1,a,13/01/20 2:30 PM CET,"1,5",2020-01-31\n'
        yield b"\4a;b;c;1580481000\n"
        event = b'<string key="concept:name" value="a"/><int key="n" value="1"/>'
        event += b'<date key="time:timestamp" value="2020-01-31T09:00:00+01:00"/>'
        yield b"\0<log><trace><event>" + event + b"</event></trace></log>"
    elif target is workbook:
        yield from (bytes([part, place, 0, ord("1")]) for part in range(16) for place in range(20))
    elif target is parquet:
        yield from (place.to_bytes(2) + b"\1" for place in range(0, len(example_parquet()), 20))
    elif target is crfsuite:
        load(STORED / "sklearn-crfsuite.model").to_crfsuite(path)
        yield path.read_bytes()
    elif target is template:
        yield b'# words\nU0:%x[-1,0]/%X[@1,1]\n*1:%t[0,0,"^\\u.*\\d?$"]\nU2:%m[0,0,".?.$"]\nB\n'
    else:
        for number, (archive, name) in enumerate(MEMBERS):
            yield number.to_bytes(2) + archive.read(name)


def main():
    warnings.simplefilter("ignore")
    target = TARGETS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as folder:
        path, corpus = Path(folder, "input"), Path(folder, "corpus")
        corpus.mkdir()
        for number, example in enumerate(examples(target, path)):
            (corpus / str(number)).write_bytes(example)
        atheris.Setup([sys.argv[0], *sys.argv[2:], str(corpus)], lambda data: target(path, data))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
