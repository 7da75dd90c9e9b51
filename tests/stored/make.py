"""Adds what is missing to the files that every later release must open.

    PYTHONPATH=tests:docs python tests/stored/make.py

A file or a signature that is already there is never replaced.
"""

import json
import shutil
import tempfile
from pathlib import Path

from promises import answers, signatures
from samples import NAMED, TAGGERS, WORDS, labelled

import structseq as ss
from structseq.compat import sklearn_crfsuite
from structseq.experiment import run_experiment
from structseq.features import ReferenceFeatures, Template, WordFeatures
from structseq.storage import FORMAT_VERSION

FOLDER = Path(__file__).with_name(f"format{FORMAT_VERSION}")


def models():
    """Each model's name, the kind of its input, and a function that trains it."""
    X, y = labelled()
    for name, make in TAGGERS.items():
        yield name, "dicts", lambda make=make: make().fit(X, y)
    sampled = ss.ProductTagger([ss.HRF(2), ss.LabelFeatures(2, [0, 1])], n_init=1)
    yield "sampled product", "dicts", lambda: sampled.fit(X, y)
    yield "sklearn-crfsuite", "dicts", lambda: sklearn_crfsuite.CRF(c1=0.1).fit(X, y).model_
    for extractor in WordFeatures(), ReferenceFeatures(), ReferenceFeatures("slides"), Template():
        name = f"{type(extractor).__name__} {getattr(extractor, 'style', '')}".strip()
        tagger = ss.CRF(features=extractor, constraints="bio")
        yield name, "words", lambda tagger=tagger: tagger.fit(WORDS, NAMED)
    counting = [ss.NGramPredictor(), ss.HMMPredictor(2)]
    for predictor in *counting, ss.MixturePredictor(counting):
        yield type(predictor).__name__, "symbols", lambda predictor=predictor: predictor.fit(y)
    for architecture in "simple", "sp2", "bigram", "combined":
        lstm = ss.LSTMPredictor(architecture, size=4, epochs=2)
        yield f"LSTM {architecture}", "symbols", lambda lstm=lstm: lstm.fit(y)


def add_entries(path, entries):
    known = json.loads(path.read_text()) if path.exists() else {}
    lines = (f"{json.dumps(k)}: {json.dumps(v)}" for k, v in sorted((entries | known).items()))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main():
    expected = {}
    for name, kind, train in models():
        path = FOLDER / f"{name.lower().replace(' ', '-')}.model"
        if not path.exists():
            (model := train()).save(path)
            expected[path.name] = {"input": kind, **answers(model, kind)}
    add_entries(FOLDER / "answers.json", expected)
    add_entries(FOLDER.with_name("signatures.json"), signatures())
    if not (FOLDER / "results.json").exists():
        with tempfile.TemporaryDirectory() as out:
            run_experiment((FOLDER / "experiment.yaml").relative_to(Path.cwd()), out)
            shutil.copy(Path(out, "results.json"), FOLDER)


if __name__ == "__main__":
    main()
