"""How fast structseq tags raw tokens, from Python and from the command line.

python benchmarks/tagging.py [tokens command extractors]
"""

import argparse
import gc
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import sklearn_crfsuite
from race import in_turns, list_map, timed

from structseq import CRF, ICRF, formats
from structseq.datasets import load_conll2000, load_cora, load_ewt
from structseq.features import ReferenceFeatures, Template, WordFeatures

N_COPIES = 40  # of EWT's test set, which makes a million tokens


def count_tokens(X):
    return sum(map(len, X))


def tokens():
    """CRFsuite is handed the attributes, and structseq must make them."""
    conll = load_conll2000()
    words = [[[word for word, _ in tokens] for tokens in X] for X in (conll.X_train, conll.X_test)]
    ewt = load_ewt()
    corpora = {
        "CoNLL-2000, words": (words[0], conll.y_train, words[1]),
        "CoNLL-2000, words and tags": conll[:3],
        "EWT, words": ewt[:3],
    }
    for name, (X, y, X_test) in corpora.items():
        # Under an L2 penalty a model has all its weights from the first iteration on.
        ours = CRF(features=WordFeatures(), max_iter=1).fit(X, y)
        theirs = sklearn_crfsuite.CRF(c2=1, max_iterations=1).fit(ours.features_.transform(X), y)
        ready_made = ours.features_.transform(X_test)
        gc.freeze()
        calls = [
            partial(theirs.predict, ready_made),
            partial(predict_on, -1, ours, X_test),
            partial(predict_on, 1, ours, X_test),
            partial(list_map, theirs.predict_single, ready_made),
            partial(predict_singly, ours, X_test),
        ]
        peer, both, alone, peer_singly, singly = in_turns(calls, 4)
        print(f"\n{name}: CRFsuite tags {count_tokens(X_test) / peer:,.0f} tokens a second")
        print(f"  structseq: {peer / both:.1f} times faster, {count_tokens(X_test) / both:,.0f}")
        print(f"  on one thread: {peer / alone:.1f} times")
        print(f"  a sentence a call: {peer_singly / singly:.2f} times")


def predict_on(n_jobs, model, X):
    model.n_jobs = n_jobs
    return model.predict(X)


def predict_singly(model, X):
    return [model.predict([sequence]) for sequence in X]


def run(folder, *arguments):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.check_call([sys.executable, "-m", "structseq", *arguments], cwd=folder, **quiet)


def command():
    """The whole process, from its start to its last line of output."""
    X, y, X_test, y_test = load_ewt()[:4]
    n_tokens = N_COPIES * count_tokens(X_test)
    with tempfile.TemporaryDirectory() as folder:
        formats.write_labelled(Path(folder, "train"), X, y, "conll")
        run(folder, "train", "train", "--out", "model")
        print(f"\nstructseq tag, {n_tokens:,} tokens")
        for format in "conll", "conllu", "text":
            data = Path(folder, format)
            if format == "text":
                data.write_text("".join(" ".join(words) + "\n" for words in X_test), "utf-8")
            else:
                formats.write_labelled(data, X_test, y_test, format)
            data.write_bytes(data.read_bytes() * N_COPIES)
            seconds, _ = timed(run, folder, "tag", "--format", format, "model", format, repeats=2)
            print(f"  {format}: {seconds:.2f} s, {n_tokens / seconds:,.0f} tokens a second")


def extractors():
    """One call only, since `ReferenceFeatures` remembers the words that it has met."""
    print("\nTagging new tokens with each extractor, in microseconds a token")
    ewt, cora = load_ewt(), load_cora()
    for extractor, data in (WordFeatures(), ewt), (Template(), ewt), (ReferenceFeatures(), cora):
        model = ICRF(features=extractor, max_iter=1).fit(data.X_train, data.y_train)
        model.predict(data.X_train[:1])
        seconds, _ = timed(model.predict, data.X_test)
        print(f"  {type(extractor).__name__}: {1e6 * seconds / count_tokens(data.X_test):.1f}")


def main():
    parts = {part.__name__: part for part in (tokens, command, extractors)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    warnings.filterwarnings("ignore", "Training stopped")
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
