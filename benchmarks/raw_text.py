"""Raw text to spans with confidences, against spaCy's `ner`, in CPU time.

    python benchmarks/raw_text.py
    python benchmarks/raw_text.py --training BASELINE

Both are trained on the same texts, and timed in turns on others. spaCy has its default
configuration for a CPU and a few updates, since its speed hardly depends on its weights.

With `--training`, it times `structseq train` on NCBI's abstracts instead, beside the same command
in BASELINE, a built source tree of another release.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import spacy
from corpora import as_texts
from race import in_turns
from spacy.training import Example

import structseq
from structseq import SpanTagger
from structseq.datasets import load_ncbi, load_wnut17

SHORT = 80  # characters
N_SHORT = 300
N_UPDATES = 20


def corpora():
    ncbi, wnut = load_ncbi(), load_wnut17()
    yield "NCBI's abstracts", ncbi.X_train, ncbi.y_train, ncbi.X_test + load_ncbi("dev").X_test
    tweets = [" ".join(words) for words in wnut.X_test + load_wnut17("dev").X_test]
    yield "WNUT-17's posts", *as_texts(wnut.X_train, wnut.y_train), tweets


def trained_spacy(texts, spans):
    nlp = spacy.blank("en")
    nlp.add_pipe("ner")
    examples = []
    for text, own in zip(texts, spans, strict=True):
        truth = nlp.make_doc(text)
        truth.ents = spacy.util.filter_spans(filter(None, (truth.char_span(*s) for s in own)))
        examples.append(Example(nlp.make_doc(text), truth))
    nlp.initialize(lambda: examples)
    for update in range(N_UPDATES):
        nlp.update(examples[update::N_UPDATES][:8])
    return nlp


def singly(predict, texts):
    return [predict(text) for text in texts]


def race(name, texts, spans, new):
    nlp, model = trained_spacy(texts, spans), SpanTagger().fit(texts, spans)
    short = [text[:SHORT] for text in new if len(text) >= SHORT][:N_SHORT]
    gc.freeze()
    calls = [
        lambda: list(nlp.pipe(new, batch_size=64)),
        partial(model.predict, new),
        partial(singly, nlp, short),
        partial(singly, model.predict, [[text] for text in short]),
    ]
    theirs, ours, their_short, our_short = in_turns(calls, 4, time.process_time)
    n_tokens = sum(len(nlp.make_doc(text)) for text in new)
    print(f"\n{name}, {n_tokens:,} of spaCy's tokens")
    print(
        f"  a batch: {theirs / ours:.1f} times faster; "
        f"{n_tokens / ours:,.0f} tokens a second against {n_tokens / theirs:,.0f}"
    )
    print(
        f"  one text of {SHORT} characters: {their_short / our_short:.1f} times faster; "
        f"{1e6 * our_short / len(short):.0f} µs against {1e6 * their_short / len(short):,.0f}"
    )


def race_training(baseline):
    ncbi = load_ncbi()
    records = zip(ncbi.X_train, ncbi.y_train, strict=True)
    with tempfile.TemporaryDirectory() as folder:
        lines = (json.dumps({"text": text, "label": spans}) + "\n" for text, spans in records)
        Path(folder, "train.jsonl").write_text("".join(lines))
        command = [sys.executable, "-m", "structseq", "train", "train.jsonl", "--out", "model"]
        seconds = []
        for tree in baseline.resolve(), Path(structseq.__file__).parents[1]:
            before, environment = sum(os.times()[2:4]), os.environ | {"PYTHONPATH": str(tree)}
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
            seconds.append(sum(os.times()[2:4]) - before)
            f1 = structseq.load(Path(folder, "model")).score(ncbi.X_test, ncbi.y_test)
            print(f"{tree}: {seconds[-1]:.1f} CPU seconds, span F1 {100 * f1:.1f}")
    print(f"{seconds[1] / seconds[0]:.2f} of the baseline's time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--training", type=Path, metavar="BASELINE")
    if baseline := parser.parse_args().training:
        race_training(baseline)
    else:
        for corpus in corpora():
            race(*corpus)
