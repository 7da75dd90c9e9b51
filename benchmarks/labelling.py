"""Annotated spans on NCBI: choosing texts, auditing, messy exports, confidence and redaction.

    python benchmarks/labelling.py ranking | audit | messy | confidence
    python benchmarks/labelling.py redaction [--uner FILE]

FILE is the development part of Universal NER's English-EWT, which is then used in place of NCBI:
its even sentences train, and its odd ones test.
"""

import argparse
import random
import re
import warnings
from itertools import pairwise

import numpy as np
from corpora import as_texts

import structseq
from structseq import SpanTagger
from structseq.datasets import Split, load_ncbi
from structseq.formats import read_labelled

FIRST_SENTENCES = 100
ROUND_TOKENS = 3000
BUDGETS = 12_000, 18_000, 24_000


def as_records(texts, spans):
    return [{"text": text, "label": list(own)} for text, own in zip(texts, spans, strict=True)]


def in_sentences(texts, spans):
    """Cut after each full stop that lies in no span."""
    sentences = []
    for text, own in zip(texts, spans, strict=True):
        cuts = [match.end() for match in re.finditer(r"\. (?=[A-Z])", text)]
        cuts = [cut for cut in cuts if not any(start < cut < end for start, end, _ in own)]
        for left, right in pairwise([0, *cuts, len(text)]):
            inside = [(a - left, b - left, label) for a, b, label in own if left <= a < right]
            sentences.append((text[left:right], inside))
    return sentences


def n_tokens(sentence):
    return len(re.findall(r"\w+|[^\w\s]", sentence[0]))


def take(sentences, budget):
    """The first sentences, up to so many tokens."""
    return sentences[: np.searchsorted(np.cumsum(list(map(n_tokens, sentences))), budget, "right")]


def least_confident(model, texts):
    """The usual rival: by the best labelling's log probability a token."""
    tokens = model._fitted_model().token_marginals(texts)
    return np.argsort([each.log_probability / len(each.document) for each in tokens])


def ranking(data, seeds):
    """Span F1 by the tokens labelled: 100 random sentences, and then 3,000 tokens a round."""
    test = list(zip(*in_sentences(data.X_test, data.y_test), strict=True))
    scores = {}

    def score(way, budget, sentences):
        model = SpanTagger().fit(*zip(*sentences, strict=True))
        scores.setdefault((way, budget), []).append(100 * model.score(*test))

    for seed in range(seeds):
        shuffled = in_sentences(data.X_train, data.y_train)
        random.Random(seed).shuffle(shuffled)
        for budget in *BUDGETS, 48_000:
            score("at random", budget, take(shuffled, budget))
        for rank in least_confident, SpanTagger.rank_for_labelling:
            chosen, pool = shuffled[:FIRST_SENTENCES], shuffled[FIRST_SENTENCES:]
            for budget in range(2 * ROUND_TOKENS, BUDGETS[-1] + 1, ROUND_TOKENS):
                quick = SpanTagger(bonus=1, calibrate=False).fit(*zip(*chosen, strict=True))
                pool = [pool[n] for n in rank(quick, [text for text, _ in pool])]
                batch = take(pool, budget - sum(map(n_tokens, chosen)))
                chosen, pool = chosen + batch, pool[len(batch) :]
                if budget in BUDGETS:
                    score(rank.__name__, budget, chosen)
    for (way, budget), values in scores.items():
        print(f"{way}, {budget:,} tokens: {np.mean(values):.1f}", np.round(values, 1))


def audit(data, seeds):
    """With 3 % of the spans deleted, how many of the first 100 suspects are exactly those."""
    for seed in range(seeds):
        every = [(n, *span) for n, own in enumerate(data.y_train) for span in own]
        deleted = set(random.Random(seed).sample(every, round(0.03 * len(every))))
        spans = [[s for s in own if (n, *s) not in deleted] for n, own in enumerate(data.y_train)]
        first = structseq.audit(as_records(data.X_train, spans))["suspects"][:100]
        extents = {span[:3] for span in deleted}
        print(sum((each["record"], each["start"], each["end"]) in extents for each in first))


def messy(data, _):
    """Span F1 from 60 abstracts, as they are and as exports have them."""
    clean, test = (
        as_records(data.X_train[:60], data.y_train[:60]),
        as_records(data.X_test, data.y_test),
    )

    def loosely(records):
        def widened(text, start, end, label):
            return start, end + (text[end : end + 1] == " "), label

        return [r | {"label": [widened(r["text"], *span) for span in r["label"]]} for r in records]

    others = [{"text": text} for text in data.X_train[60:120]]
    empty, skip = [record | {"label": []} for record in others], {"unannotated": "skip"}
    for name, train, truth, options in [
        ("clean", clean, test, {}),
        ("each twice", clean * 2, test, {}),
        (
            "some five times, shuffled",
            random.Random(0).sample(clean + clean[:15] * 4, 120),
            test,
            {},
        ),
        ("60 more, without a key", clean + others, test, {}),
        ("60 more, empty", clean + empty, test, {}),
        ("60 more, empty, shuffled", random.Random(0).sample(clean + empty, 120), test, {}),
        ("60 more, empty, skipped", clean + empty, test, skip),
        ("with trailing spaces", loosely(clean), loosely(test), {}),
    ]:
        try:
            print(
                f"{name}: {describe(structseq.evaluate(structseq.train(train, **options), truth))}"
            )
        except ValueError as question:
            print(f"{name}: {question}")


def describe(scores):
    gap = scores["mean_confidence"] - scores["share_right"]
    return f"F1 {100 * scores['span_f1']:.1f}, confidence less share right {100 * gap:+.1f}"


def confidence(data, seeds):
    """From all the abstracts, and from 30 at a time."""
    train, test = as_records(data.X_train, data.y_train), as_records(data.X_test, data.y_test)
    for part in train, *(train[30 * n : 30 * n + 30] for n in range(seeds)):
        print(len(part), describe(structseq.evaluate(structseq.train(part), test)))


def redaction(data, _):
    """Per cent of the tokens that are hidden, beside what hiding the predicted spans would give."""
    model = structseq.train(as_records(data.X_train, data.y_train))
    for recall in 0.01, 0.9, 0.95, 0.99:  # every predicted span is hidden, whatever the recall
        scores = structseq.evaluate(model, as_records(data.X_test, data.y_test), recall=recall)
        inside, outside = 1 - scores["span_tokens_leaked"], scores["other_tokens_hidden"]
        print(f"{recall}: {100 * inside:.1f} of span tokens, {100 * outside:.1f} of the others")


def load_uner(path):
    texts, spans = as_texts(*read_labelled(path, columns=[1], label=2))
    return Split(texts[::2], spans[::2], texts[1::2], spans[1::2])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trial", choices=["ranking", "audit", "messy", "confidence", "redaction"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--uner", metavar="FILE")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    globals()[args.trial](load_uner(args.uner) if args.uner else load_ncbi(), args.seeds)
