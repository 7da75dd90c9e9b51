"""Fuzzing with atheris. Bad bytes may raise ValueError, and nothing else.

    python tests/fuzz.py {labelled,symbols,template,model} -max_total_time=300 -timeout=10

Each target starts from generated examples. Further arguments go to libFuzzer.
"""

import contextlib
import io
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["structseq"]):
    from samples import INPUTS, NAMED, WORDS

    from structseq import formats, load
    from structseq.catalog import CLASSES, find_class
    from structseq.features import Template

    for name in CLASSES:
        find_class(name)

FORMATS = "conll", "conllu", "references", "crfsuite", "jsonl"
STORED = Path(__file__).parent / "stored" / "format1"
MODELS = [path for path in sorted(STORED.glob("*.model")) if not path.stem.startswith("lstm")]
ARCHIVES = [zipfile.ZipFile(io.BytesIO(path.read_bytes())) for path in MODELS]
MEMBERS = [(archive, name) for archive in ARCHIVES for name in archive.namelist()]


def labelled(path, data):
    path.write_bytes(data)
    for format in None, *FORMATS:
        with contextlib.suppress(ValueError):
            formats.read_labelled(path, format, skip_bad=len(data) % 2 == 0)


def symbols(path, data):
    path.write_bytes(data)
    for read in READERS:
        with contextlib.suppress(ValueError):
            read(path)


def template(path, data):
    path.write_bytes(data)
    with contextlib.suppress(ValueError):
        Template.from_file(path).fit_transform([[[word, "tag"] for word in WORDS[0]]])


def model(path, data):
    """Two bytes pick a member of a stored model, and the rest replace it. Checksums stay right."""
    archive, replaced = MEMBERS[int.from_bytes(data[:2]) % len(MEMBERS)]
    with zipfile.ZipFile(path, "w") as damaged:
        for name in archive.namelist():
            damaged.writestr(name, data[2:] if name == replaced else archive.read(name))
    try:
        loaded = load(path)
    except ValueError:
        return
    with contextlib.suppress(Exception):  # a forged model may fail to predict, but never crash
        if hasattr(loaded, "rank"):
            loaded.rank(INPUTS["symbols"])
        else:
            loaded.predict(INPUTS["words" if loaded.features else "dicts"])


READERS = formats.read_sequences, formats.read_spice, formats.read_targets, formats.read_rankings
TARGETS = {target.__name__: target for target in (labelled, symbols, template, model)}


def examples(target, path):
    if target is labelled:
        attributes = [[{word: 0.5, "a:b": 1} for word in words] for words in WORDS]
        for format in FORMATS:
            formats.write_labelled(
                path, attributes if format == "crfsuite" else WORDS, NAMED, format
            )
            yield path.read_bytes()
    elif target is symbols:
        yield from (b"2 3\n2 0 1\n0\n", b"a b\n\nc\n", b"0.8 1 0.5 -1 0.5\n", b"1 -1 2\n")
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
