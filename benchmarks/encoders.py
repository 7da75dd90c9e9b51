"""`structseq train --encoder` on public corpora:  python benchmarks/encoders.py TASK [OPTION ...]

The options go to `train`, as in `--fine-tune` or `--model LogisticRegression`.
"""

import json
import sys
import tempfile
from pathlib import Path

from accuracy import command

from structseq import datasets, formats
from structseq.datasets.cache import fetch

ENCODER = "FacebookAI/roberta-base"


def write_texts(path, texts, spans):
    lines = (json.dumps({"text": t, "label": s}) for t, s in zip(texts, spans, strict=True))
    path.write_text("\n".join(lines))


def writer(format):
    return lambda path, X, y: formats.write_labelled(path, X, y, format)


def load_umass(test="testing"):
    """Anzaroot and McCallum's references (2013). A label is a path, such as `venue/date/year`.

    The few references whose tags do not pair up are left out.
    """
    train, held = (
        formats.read_references(fetch(f"umass/{part}.docs"), label="path", skip_bad=True)
        for part in ("training", test)
    )
    return datasets.Split(train.X, train.y, held.X, held.y)


# The loader, the writer of its files, the metric, and whether the corpus has a validation part.
TASKS = {
    "wnut17": (datasets.load_wnut17, writer("conll"), "span_f1", True),
    "ncbi": (datasets.load_ncbi, write_texts, "span_f1", True),
    "cora": (datasets.load_cora, writer("references"), "macro_f1", False),
    "umass": (load_umass, writer("jsonl"), "accuracy", True),
    "ewt": (datasets.load_ewt, writer("conllu"), "accuracy", False),
    "conll2000": (datasets.load_conll2000, writer("conll"), "span_f1", False),
}


def run(folder, task, *options):
    load_split, write, metric, has_validation = TASKS[task]
    train, validation, test, model = (folder / name for name in ("train", "dev", "test", "model"))
    split = load_split()
    write(train, split.X_train, split.y_train)
    write(test, split.X_test, split.y_test)
    if has_validation:
        held_out = load_split(test="dev")
        write(validation, held_out.X_test, held_out.y_test)
        options = ("--validation", validation, *options)
    if task == "umass":  # JSON Lines can hold its unlabelled tokens, but cannot say what they are
        options = ("--features", "references", *options)
    command("train", train, "--out", model, "--encoder", ENCODER, *options)
    score = json.loads(command("evaluate", model, test, "--json"))[metric]
    print(f"{task}, {metric}: {100 * score:.2f}")


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(f"name a task: {', '.join(TASKS)}")
    with tempfile.TemporaryDirectory() as name:
        run(Path(name), *sys.argv[1:])
