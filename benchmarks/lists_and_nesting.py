"""Span models with a list of terms, and on nested spans. Scores are precision, recall and F1.

    python benchmarks/lists_and_nesting.py terms | speed | nested [--vectors NAME] [--dev]

Beside NCBI, the folder `STRUCTSEQ_DATA` must hold `terms/medic.txt`, `terms/disease_ontology.tsv`,
`unlabelled/medical_abstracts.csv`, and LitBank's entities in `litbank/`, as brat.
"""

import argparse
import csv
import gc
import random
import time
from functools import partial

from race import in_turns

import structseq
from structseq import SpanTagger
from structseq.datasets import load_ncbi
from structseq.datasets.cache import data_home
from structseq.formats import read_spans
from structseq.metrics.offsets import offset_score

FEW_ABSTRACTS = 50


def report(title, truth, found):
    score = offset_score(truth, found)
    print(f"  {title}: {score.precision:.1%} {score.recall:.1%} {score.f1:.1%}", flush=True)


def rows(name, delimiter):
    with open(data_home() / name, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def medic(label):
    lines = (data_home() / "terms/medic.txt").read_text(encoding="utf-8").splitlines()
    entries = (line.split("||") for line in lines)
    return [(name, label, ids) for ids, names in entries for name in names.split("|")]


def terms(args):
    ncbi = load_ncbi("dev") if args.dev else load_ncbi()
    label = ncbi.y_train[0][0][2]
    ontology = [(row["name"], label) for row in rows("terms/disease_ontology.tsv", "\t")]
    others = [row["medical_abstract"] for row in rows("unlabelled/medical_abstracts.csv", ",")]
    few = ncbi.X_train[:FEW_ABSTRACTS], ncbi.y_train[:FEW_ABSTRACTS]
    trainings = {
        "the list alone": ([],),
        "with other abstracts, unlabelled": (others,),
        "with NCBI's training abstracts, unlabelled": (ncbi.X_train,),
        f"with {FEW_ABSTRACTS} labelled abstracts": few,
    }
    print("No list")
    report(f"{FEW_ABSTRACTS} abstracts", ncbi.y_test, SpanTagger().fit(*few).predict(ncbi.X_test))
    for name, entries in ("MEDIC", medic(label)), ("The Disease Ontology", ontology):
        print(name)
        for title, data in trainings.items():
            report(title, ncbi.y_test, SpanTagger(terms=entries).fit(*data).predict(ncbi.X_test))


def speed(_):
    """MEDIC, made longer by names that are mixed from its words."""
    ncbi, rng = load_ncbi(), random.Random(0)
    label = ncbi.y_train[0][0][2]
    entries = medic(label)
    words = [word for name, _, _ in entries for word in name.split()]
    untuned = partial(SpanTagger, bonus=1, calibrate=False)
    training, texts = (ncbi.X_train[:100], ncbi.y_train[:100]), ncbi.X_train[100:400]
    without = untuned().fit(*training)
    for size in 100_000, 1_000_000:
        entries += [
            (" ".join(rng.choices(words, k=3)), label, k) for k in range(len(entries), size)
        ]
        began = time.process_time()
        model = untuned(terms=entries).fit(*training)
        seconds = time.process_time() - began
        gc.freeze()
        calls = [partial(each.predict, texts) for each in (without, model)]
        plain, listed = in_turns(calls, 7, time.process_time)
        print(
            f"{size:,} terms: {listed / plain:.2f} times the time without; {seconds:.0f} s to fit"
        )


def nested(args):
    """Of the books in the order of their names, every fifth tests and every tenth validates."""
    books = list(zip(*read_spans(data_home() / "litbank"), strict=True))
    records = [{"text": text, "label": spans} for text, spans in books]
    training = [each for k, each in enumerate(records) if k % 5 != 4 and k % 10 != 3]
    texts, truth = zip(*(books[3::10] if args.dev else books[4::5]), strict=True)
    model = structseq.train(training, validation=records[3::10], vectors=args.vectors)
    found = model.predict(texts)
    report("all spans", truth, found)
    inner = [
        [s for s in own if any(o[0] <= s[0] and s[1] <= o[1] and o != s for o in own)]
        for own in truth
    ]
    print(f"  inner spans found: {offset_score(inner, found).recall:.1%}")
    if args.out:
        model.save(args.out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["terms", "speed", "nested"])
    parser.add_argument("--vectors", metavar="NAME")
    parser.add_argument("--dev", action="store_true", help="score the development part")
    parser.add_argument("--out", metavar="MODEL", help="keep the nested model")
    args = parser.parse_args()
    {"terms": terms, "speed": speed, "nested": nested}[args.part](args)
