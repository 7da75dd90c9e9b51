"""How the default models' span F1 holds up when text is typed in other ways.

    python benchmarks/typed_text.py UNER_FILE [--dev]

UNER_FILE is the development part of Universal NER's English-EWT: its even sentences train, and its
odd ones test. Each model is also trained without its copies in lower case.
"""

import argparse
import unicodedata
import warnings

from corpora import as_texts

from structseq import CRF, SpanTagger
from structseq.datasets import load_ncbi, load_wnut17
from structseq.features import TextFeatures, WordFeatures
from structseq.formats import read_labelled
from structseq.metrics import span_f1

# Each gives what one character becomes.
TYPINGS = {
    "as written": str,
    "lower case": str.lower,
    "capitals": str.upper,
    "decomposed": lambda character: unicodedata.normalize("NFD", character),
    "soft hyphens": lambda character: "\xad" * (character in "nrst") + character,
    "full width": lambda c: chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c,
}


def retyped(text, spans, typing):
    """The text as typed, and where its spans then are. None starts on a soft hyphen."""
    pieces, places = list(map(typing, text)), [0]
    for piece in pieces:
        places.append(places[-1] + len(piece))
    hyphens = [piece.startswith("\xad") for piece in pieces]
    moved = [(places[start] + hyphens[start], places[end], label) for start, end, label in spans]
    return "".join(pieces), moved


def raw_text(any_case, texts, spans, test_texts, test_spans):
    model = SpanTagger().set_params(tagger__features=TextFeatures(any_case=any_case))
    model.fit(texts, spans)
    for typing in TYPINGS.values():
        typed = (retyped(*each, typing) for each in zip(test_texts, test_spans, strict=True))
        yield model.score(*zip(*typed, strict=True))


def tokens(any_case, X, y, X_test, y_test):
    model = CRF(features=WordFeatures(any_case=any_case), margin=1, calibrate=False).fit(X, y)
    for typing in TYPINGS.values():
        typed = [["".join(map(typing, word)) for word in words] for words in X_test]
        yield span_f1(y_test, model.predict(typed))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("uner")
    parser.add_argument("--dev", action="store_const", const="dev", default="test")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    X, y = read_labelled(args.uner, columns=[1], label=2)
    uner, wnut = (X[::2], y[::2], X[1::2], y[1::2]), load_wnut17(args.dev)[:4]
    rows = {
        "UNER, raw text": (raw_text, [*as_texts(*uner[:2]), *as_texts(*uner[2:])]),
        "UNER, tokens": (tokens, uner),
        "WNUT-17, raw text": (raw_text, [*as_texts(*wnut[:2]), *as_texts(*wnut[2:])]),
        "WNUT-17, tokens": (tokens, wnut),
        "NCBI, raw text": (raw_text, load_ncbi(args.dev)[:4]),
    }
    print(" " * 34 + "".join(f"{name:>14}" for name in TYPINGS))
    for name, (scores, data) in rows.items():
        for any_case in False, True:
            figures = "".join(f"{100 * f1:14.1f}" for f1 in scores(any_case, *data))
            print(f"{name:18}{any_case=!s:7}{figures}", flush=True)


if __name__ == "__main__":
    main()
