"""Word vectors and distilling: F1, speed and size, beside the teacher and spaCy.

    python benchmarks/distilling.py TASK FOLDER [MODEL ...] [--unlabelled TEXTS] [--dev]
    python benchmarks/distilling.py wnut17 FOLDER --plot docs/distilling.svg

The models are words, vectors, teacher, tuned, student and spacy. FOLDER keeps each of them, the
teacher's answers and the figures, so a run goes on where the last one stopped. Times are CPU times.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from corpora import as_texts
from encoders import ENCODER, write_texts, writer

import structseq
from structseq import datasets, metrics, runtime
from structseq.encoding.tokenizer import Tokenizer

CLASSIFIER = "dslim/bert-base-NER"
N_NEWS = 500  # test sentences
SPACY_EPOCHS = 8


class Corpus(NamedTuple):
    train: Path | None
    dev: Path | None
    X: list
    y: list
    has_texts: bool

    def f1(self, predicted):
        if not self.has_texts:
            return 100 * metrics.span_f1(self.y, predicted)
        true, found = (
            {(number, *span[:3]) for number, own in enumerate(side) for span in own}
            for side in (self.y, predicted)
        )
        return 200 * len(true & found) / (len(true) + len(found))

    @property
    def n_tokens(self):
        return sum(map(len, map(Tokenizer("words").split, self.X) if self.has_texts else self.X))


def labelled(folder, task, part):
    load, has_texts = getattr(datasets, f"load_{task}"), task == "ncbi"
    write = write_texts if has_texts else writer("conll")
    train, dev = (folder / f"{task}-{name}" for name in ("train", "dev"))
    split = load(test="dev")
    write(train, *split[:2])
    write(dev, *split[2:])
    return Corpus(train, dev, *load(test=part)[2:], has_texts)


def news(folder):
    """CoNLL-2000's text, without its labels. The truth is what transformers' pipeline finds."""
    split, kept = datasets.load_conll2000(), folder / "news-truth.json"
    train, test = ([" ".join(word for word, _ in each) for each in X] for X in split[::2])
    (folder / "news.txt").write_text("\n".join(train))
    if not kept.exists():
        from transformers import pipeline

        classify = pipeline("ner", CLASSIFIER, aggregation_strategy="first", device="cpu")
        start, found = time.process_time(), classify(test[:N_NEWS])
        seconds = time.process_time() - start
        spans = [[(s["start"], s["end"], s["entity_group"]) for s in own] for own in found]
        kept.write_text(json.dumps([spans, seconds]))
    spans, seconds = json.loads(kept.read_text())
    corpus = Corpus(None, None, test[:N_NEWS], spans, has_texts=True)
    print(f"{CLASSIFIER} reads {corpus.n_tokens / seconds:,.0f} tokens a second")
    return corpus


def options_for(name, args):
    if name == "teacher":
        return {"encoder": ENCODER, "set": {"features.1.precision": "int8"}}
    if name == "tuned":
        return {"encoder": ENCODER, "fine_tune": True}
    if name == "student":
        is_news = args.task == "news"
        return {
            "vectors": ENCODER,
            "teacher": CLASSIFIER if is_news else args.folder / f"{args.task}-{args.teacher}.model",
            "unlabelled": args.unlabelled or args.folder / "news.txt",
            "checkpoint": args.folder / "answers",
        }
    return {"vectors": ENCODER} if name == "vectors" else {}


def measure(name, corpus, args):
    path, figures = args.folder / f"{args.task}-{name}.model", {}
    if not path.exists():
        start = time.process_time()
        structseq.train(corpus.train, validation=corpus.dev, out=path, **options_for(name, args))
        figures["seconds to train"] = time.process_time() - start
    times = []
    for _ in range(1 if name in ("teacher", "tuned") else 3):
        model = runtime.load(path)  # afresh, so that it remembers no word
        model.predict(["A start"] if corpus.has_texts else [["A", "start"]])
        start, predicted = time.process_time(), model.predict(corpus.X)
        times.append(time.process_time() - start)
    first = f"import structseq.runtime as r; r.load({str(path)!r}).predict({corpus.X[:1]!r})"
    return figures | {
        "F1": corpus.f1(predicted),
        "tokens a second": corpus.n_tokens / min(times),
        "MB": path.stat().st_size / 1e6,
        "seconds to a first tag": seconds_of_process(first),
    }


def seconds_of_process(program):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-c", program], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2])


def measure_spacy(corpus, args):
    """Its default `ner` for a CPU, on the corpus's own tokens, at its best epoch."""
    import spacy
    from spacy.tokens import Doc
    from spacy.training import Example

    def examples(X, y):
        for words, _, spans in zip(X, *as_texts(X, y), strict=True):
            yield Example.from_dict(Doc(nlp.vocab, words), {"words": words, "entities": spans})

    def tags(X):
        documents = nlp.pipe((Doc(nlp.vocab, words) for words in X), batch_size=64)
        return [[f"{t.ent_iob_}-{t.ent_type_}".rstrip("-") for t in each] for each in documents]

    spacy.util.fix_random_seed(0)
    nlp, split, path = spacy.blank("en"), datasets.load_wnut17("dev"), args.folder / "spacy"
    nlp.add_pipe("ner")
    training, best, start = list(examples(*split[:2])), -1.0, time.process_time()
    nlp.initialize(lambda: training)
    for _ in range(SPACY_EPOCHS):
        random.shuffle(training)
        for batch in spacy.util.minibatch(training, 16):
            nlp.update(batch, drop=0.1)
        if (score := metrics.span_f1(split.y_test, tags(split.X_test))) > best:
            best = score
            nlp.to_disk(path)
    trained, nlp = time.process_time() - start, spacy.load(path)
    start, predicted = time.process_time(), tags(corpus.X)
    return {
        "seconds to train": trained,
        "tokens a second": corpus.n_tokens / (time.process_time() - start),
        "F1": corpus.f1(predicted),
        "MB": sum(file.stat().st_size for file in path.rglob("*") if file.is_file()) / 1e6,
        "seconds to a first tag": seconds_of_process(
            f"import spacy; spacy.load({str(path)!r})('A')"
        ),
    }


def plot(results, path):
    from matplotlib.figure import Figure

    titles = {"teacher": "frozen encoder", "tuned": "fine-tuned encoder", "spacy": "spaCy's ner"}
    axes = Figure(figsize=(6.4, 3.4), layout="constrained").subplots()
    for name, figures in results.items():
        point = figures["tokens a second"], figures["F1"]
        colour = "#888888" if name == "spacy" else "#0072b2"
        axes.plot(*point, "o", color=colour)
        place = {"textcoords": "offset points", "va": "center", "color": colour}
        axes.annotate(titles.get(name, name), point, (7, 0), **place)
    axes.set(xlabel="Tokens a CPU second", ylabel="Span F1", xscale="log", title="WNUT-17")
    axes.margins(x=0.2, y=0.15)
    axes.set_ylim(bottom=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("task", choices=["wnut17", "ncbi", "news"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--unlabelled", nargs="+")
    parser.add_argument("--teacher", default="teacher", help="which of the models teaches")
    parser.add_argument("--dev", action="store_true", help="score the development part")
    parser.add_argument("--plot")
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    part = "dev" if args.dev else "test"
    corpus = news(args.folder) if args.task == "news" else labelled(args.folder, args.task, part)
    kept = args.folder / f"{args.task}-{part}.json"
    results = json.loads(kept.read_text()) if kept.exists() else {}
    for name in args.models:
        figures = measure_spacy(corpus, args) if name == "spacy" else measure(name, corpus, args)
        results[name] = results.get(name, {}) | figures
        kept.write_text(json.dumps(results))
    for name, figures in results.items():
        print(f"{name}: " + "; ".join(f"{key} {value:,.2f}" for key, value in figures.items()))
    if args.plot:
        plot(results, args.plot)


if __name__ == "__main__":
    main()
