"""Hundreds of labels, and second-order chains.

    python benchmarks/labels.py [stand_in command order letters types triples explain]

Nothing else should use the machine.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import warnings
import zlib
from functools import partial
from pathlib import Path

import sklearn_crfsuite as theirs
from corpora import as_texts, tutorial_features
from race import corpus, timed

from structseq import ICRF, SpanTagger, load, metrics
from structseq.compat import sklearn_crfsuite as ours
from structseq.datasets import load_conll2000, load_cora, load_ewt, load_ocr
from structseq.datasets.cache import data_home
from structseq.features import ReferenceFeatures, WordFeatures
from structseq.formats import read_labelled

LABEL = "upos+feats"

cpu_timed = partial(timed, clock=time.process_time)


def estonian(part):
    return data_home() / "ud_estonian_ewt" / f"et_ewt-ud-{part}.conllu"


def stand_in():
    data = read_labelled(estonian("train"), label=LABEL)
    X, y = list(map(tutorial_features, data.X[:1000])), data.y[:1000]
    print(f"\nEstonian, 1,000 sentences, {len({label for each in y for label in each})} labels")
    seconds = []
    for title, library in ("CRFsuite", theirs), ("structseq", ours):
        taken, model = timed(library.CRF(c2=1.0, max_iterations=15).fit, X, y)
        seconds.append(taken)
        print(f"  {title:10}{taken:7.2f} s  loss {model.training_log_.last_iteration['loss']:,.2f}")
    print(f"  {seconds[0] / seconds[1]:.0f} times faster")


def command():
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "estonian.model")
        train = [sys.executable, "-m", "structseq", "train", estonian("train"), "--label", LABEL]
        seconds, _ = timed(subprocess.check_call, [*train, "--out", out])
        model = load(out)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024  # on Linux
    test = read_labelled(estonian("test"), label=LABEL)
    accuracy = 100 * model.score(test.X, test.y)
    print(f"\ntrain on all of Estonian: {seconds:.0f} s, {peak:.0f} MiB, {accuracy:.2f} % right")


def order():
    tasks = {
        "Cora, accuracy": (load_cora(), {"features": ReferenceFeatures()}, metrics.accuracy),
        "CoNLL-2000, span F1": (corpus("conll2000"), {"all_pairs": False}, metrics.span_f1),
    }
    for title, (split, settings, score) in tasks.items():
        print(f"\n{title}")
        for n in 1, 2:
            seconds, model = timed(ICRF(order=n, tol=1e-3, **settings).fit, *split[:2])
            result = 100 * score(split.y_test, model.predict(split.X_test))
            print(f"  order={n}: {result:.2f} in {seconds:.1f} s")


def letters():
    """First and second order on fold 0 of the handwritten words."""
    for new_words in False, True:
        split = load_ocr(new_words=new_words)
        for model in ICRF(), ICRF(order=2, tol=1e-3):
            wrong = 100 - 100 * model.fit(*split[:2]).score(*split[2:4])
            print(f"new_words={new_words}, {model}: {wrong:.1f} % of letters wrong")


def types():
    """The same noun phrases, given a type by the hash of their last word."""
    conll = load_conll2000()
    words = [[word for word, _ in tokens] for tokens in conll.X_train[:400]]
    texts, chunks = as_texts(words, conll.y_train[:400])

    def typed(text, spans, n):
        phrases = [(start, end) for start, end, kind in spans if kind == "NP"]
        return [(a, b, f"T{zlib.crc32(text[a:b].split()[-1].encode()) % n}") for a, b in phrases]

    print("\nSpanTagger, in CPU seconds")
    for n in 20, 200:
        spans = [typed(text, each, n) for text, each in zip(texts, chunks, strict=True)]
        training, model = cpu_timed(SpanTagger(bonus=0, calibrate=False).fit, texts, spans)
        tagging, _ = cpu_timed(model.predict, texts, repeats=3)
        print(f"  {len(model.classes_)} types: {training:.1f} to train, {tagging:.3f} to tag")


def triples():
    path = data_home() / "ud_english_ewt" / "en_ewt-ud-dev.conllu"
    print("\nICRF on 1,000 sentences of EWT, for 20 iterations, in CPU seconds")
    for label in "upos", LABEL:
        data = read_labelled(path, label=label)
        X, y = data.X[:1000], data.y[:1000]
        seen = {tuple(each[t : t + 3]) for each in y for t in range(len(each) - 2)}
        for n in 1, 2:
            model = ICRF(features=WordFeatures(), order=n, max_iter=20, n_jobs=1)
            training, tagging = cpu_timed(model.fit, X, y)[0], cpu_timed(model.predict, X)[0]
            print(
                f"  {len(model.classes_)} labels, {len(seen):,} triples, order={n}: "
                f"{training:.2f} to train, {tagging:.3f} to tag"
            )


def explain():
    ewt = load_ewt()
    model = ICRF(features=WordFeatures(), max_iter=10).fit(*ewt[:2])
    words = [word for sentence in ewt.X_test for word in sentence]
    print("\nExplaining each token of one sequence, a call for each, in CPU seconds")
    for n in 300, 3000:
        calls = map(partial(model.explain, words[:n]), range(n))
        print(f"  {n:,} tokens: {cpu_timed(list, calls)[0]:.2f}")


def main():
    every = stand_in, command, order, letters, types, triples, explain
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    warnings.filterwarnings("ignore", "Training stopped")
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
