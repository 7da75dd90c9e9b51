"""Adds what is missing to the files that every later release must open.

    PYTHONPATH=tests python tests/stored/make.py [--models]

It pins the public signatures. With --models, for a release, it stores a model of each kind too.
A file that is already there is never replaced, and a signature only by one that keeps it.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from promises import answers, keeps, signatures
from samples import (
    NAMED,
    QUICK_RBM,
    SPACED,
    TAGGERS,
    TEXTS,
    VARIED,
    WORDS,
    as_arrays,
    cases,
    event,
    labelled,
)
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from tiny_encoder import ENCODERS
from word_vectors import write_vectors

import structseq as ss
from structseq.compat import sklearn_crfsuite
from structseq.experiment import run_experiment
from structseq.features import (
    Pretrained,
    ReferenceFeatures,
    Template,
    TextFeatures,
    WordFeatures,
    WordVectors,
)
from structseq.storage import FORMAT_VERSION

FOLDER = Path(__file__).with_name(f"format{FORMAT_VERSION}")
NAMES = ["Borel", "Paris", "Quill", "Lyons", "Haiti", "Norma", "Tunis"]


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
        yield f"bare {name}", "extractor", lambda bare=extractor: clone(bare).fit(VARIED * 2)
    beside = ss.CRF(features=[WordFeatures(), Pretrained("FacebookAI/roberta-base")])
    yield "transformer frozen", "words", lambda: beside.fit(WORDS, NAMED)
    yield "transformer tuned", "words", lambda: ss.TransformerCRF(epochs=3).fit(WORDS, NAMED)
    spans = [[(0, 5, "who"), (11, 16, "where")], [(0, 5, "who")]]
    yield "SpanTagger", "texts", lambda: ss.SpanTagger(bonus=1).fit(TEXTS, spans)
    nested = [[(0, 5, "who"), (0, 16, "clause"), (11, 16, "where")], [(0, 5, "who")]]
    yield "nested spans", "texts", lambda: ss.SpanTagger().fit(TEXTS, nested)
    lists = {"terms": [("Paris", "where", "FR-75")], "patterns": {"verb": "left|went"}}
    yield "lists and spans", "texts", lambda: ss.SpanTagger(**lists).fit(TEXTS, spans)
    yield "lists alone", "texts", lambda: ss.SpanTagger(**lists).fit([])
    visits = [f"{who} left {where}." for who in NAMES for where in NAMES]
    marked = [[(0, 5, "who"), (11, 16, "where")]] * len(visits)
    yield "tuned spans", "texts", lambda: ss.SpanTagger().fit(visits, marked)
    yield "word vectors", "words", lambda: with_word_vectors(ss.ICRF)
    yield "unfolded vectors", "words", lambda: with_word_vectors(ss.RBMCRF, **QUICK_RBM)
    yield "student", "words", lambda: with_word_vectors(ss.StudentCRF, width=4, epochs=2)
    subwords = ss.ICRF(features=WordVectors("FacebookAI/roberta-base"))
    yield "subword vectors", "words", lambda: subwords.fit(WORDS, NAMED)
    yield "forecasts", "cases", lambda: ss.BoostedPredictor(5).fit(cases())
    yield "stream", "stream", open_stream
    yield "bare TextFeatures", "text extractor", lambda: TextFeatures().fit(SPACED)
    parted = [[f"{label}+{t % 2}" for t, label in enumerate(labels)] for labels in y]
    yield "label parts", "dicts", lambda: ss.ICRF(label_parts=True).fit(X, parted)
    yield "partly fitted", "dicts", lambda: ss.ICRF(optimizer="arow").partial_fit(X, y)
    yield "narrow arrays", "narrow arrays", lambda: ss.CRF().fit(as_arrays(X), y)
    yield "wide arrays", "wide arrays", lambda: ss.ICRF(c1=0.3).fit(as_arrays(X, 15), y)
    numbers = [["abc".index(label) for label in labels] for labels in y]
    yield "integer labels", "dicts", lambda: ss.ICRF(constraints=[(0, 2)]).fit(X, numbers)
    frozen = ss.RBMCRF(base=FrozenEstimator(ss.ICRF().fit(X, y)), **QUICK_RBM)
    yield "frozen base", "dicts", lambda: frozen.fit(X, y)
    inner = ss.RBMCRF(base=ss.ICRF(c1=0.1, features=WordFeatures()), **QUICK_RBM)
    yield "base with features", "words", lambda: inner.fit(WORDS, NAMED)
    chains = ss.ProductTagger([ss.HRF(9), ss.HRF(8)], n_init=1, max_iter=20, n_sweeps=5)
    yield "sampled chain", "dicts", lambda: chains.fit(X[:8], y[:8])
    yield "command", "columns", lambda: trained_by_command(lambda word: word[0])
    yield "command with a filler", "columns", lambda: trained_by_command(lambda word: "_")
    yield "unfitted tagger", "unfitted", lambda: ss.RBMCRF([ss.LabelFeatures(3)], base=ss.ICRF())
    yield "unfitted predictor", "unfitted", lambda: ss.NGramPredictor(3, alphabet=range(4))
    counting = [ss.NGramPredictor(), ss.HMMPredictor(2)]
    for predictor in *counting, ss.MixturePredictor(counting):
        yield type(predictor).__name__, "symbols", lambda predictor=predictor: predictor.fit(y)
    attributes = [[event(n + t) for t in range(len(labels))] for n, labels in enumerate(y)]
    for predictor in ss.BoostedPredictor(5), ss.LSTMPredictor(size=4, epochs=2):
        name = f"{type(predictor).__name__} with attributes"
        yield name, "events", lambda predictor=predictor: predictor.fit(y, attributes=attributes)
    for architecture in "simple", "sp2", "bigram", "combined":
        lstm = ss.LSTMPredictor(architecture, size=4, epochs=2)
        yield f"LSTM {architecture}", "symbols", lambda lstm=lstm: lstm.fit(y)


def with_word_vectors(tagger, **arguments):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        features = [WordFeatures(), WordVectors(write_vectors(Path()))]
        return tagger(features=features, **arguments).fit(WORDS, NAMED)


def open_stream():
    stream = ss.BoostedPredictor(5).fit(cases()).stream()
    stream.add("open", "a", event(3))
    return stream


def trained_by_command(second_column):
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "names.conll"), Path(folder, "names.model")
        rows = [
            "".join(
                f"{word} {second_column(word)} {label}\n"
                for word, label in zip(*sequence, strict=True)
            )
            for sequence in zip(WORDS, NAMED, strict=True)
        ]
        data.write_text("\n".join(rows), encoding="utf-8")
        subprocess.run([sys.executable, "-m", "structseq", "train", data, "--out", out], check=True)
        return ss.load(out)


def read_entries(path):
    return json.loads(path.read_text()) if path.exists() else {}


def write_entries(path, entries):
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in sorted(entries.items()))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def pin_signatures():
    path = FOLDER.with_name("signatures.json")
    pinned = read_entries(path)
    for name, new in signatures().items():
        if name not in pinned or keeps(new, pinned[name]):
            pinned[name] = new
    write_entries(path, pinned)


def store_models():
    FOLDER.mkdir(exist_ok=True)
    os.environ["STRUCTSEQ_ENCODERS"] = str(ENCODERS)
    expected = {}
    for name, kind, train in models():
        path = FOLDER / f"{name.lower().replace(' ', '-')}.model"
        if not path.exists():
            (model := train()).save(path)
            expected[path.name] = {"input": kind, **answers(model, kind)}
    write_entries(FOLDER / "answers.json", read_entries(FOLDER / "answers.json") | expected)
    if not (FOLDER / "experiment.yaml").exists():
        shutil.copy(FOLDER.with_name("format1") / "experiment.yaml", FOLDER)
    if not (FOLDER / "results.json").exists():
        with tempfile.TemporaryDirectory() as out:
            run_experiment((FOLDER / "experiment.yaml").relative_to(Path.cwd()), out)
            shutil.copy(Path(out, "results.json"), FOLDER)


if __name__ == "__main__":
    pin_signatures()
    if "--models" in sys.argv:
        store_models()
