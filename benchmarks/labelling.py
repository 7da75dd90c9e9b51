"""The labelling loop on NCBI: what `rank_for_labelling` saves, and what `audit` finds.

python benchmarks/labelling.py ranking | audit | messy
"""

import argparse
import random
import re
import warnings
from itertools import pairwise

import numpy as np

import structseq
from structseq import SpanTagger
from structseq.datasets import load_ncbi

FIRST_SENTENCES = 100
ROUND_TOKENS = 3000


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


def ranking(data, seeds):
    """Span F1 by the tokens labelled: 100 random sentences, and then 3,000 tokens a round."""
    test = list(zip(*in_sentences(data.X_test, data.y_test), strict=True))
    scores = {}
    for seed in range(seeds):
        pool = in_sentences(data.X_train, data.y_train)
        random.Random(seed).shuffle(pool)
        model = SpanTagger().fit(*zip(*take(pool, 48_000), strict=True))
        scores.setdefault("48,000 at random", []).append(model.score(*test))
        chosen, pool = pool[:FIRST_SENTENCES], pool[FIRST_SENTENCES:]
        for budget in range(2 * ROUND_TOKENS, 24_001, ROUND_TOKENS):
            quick = SpanTagger(bonus=1, calibrate=False).fit(*zip(*chosen, strict=True))
            pool = [pool[n] for n in quick.rank_for_labelling([text for text, _ in pool])]
            batch = take(pool, budget - sum(map(n_tokens, chosen)))
            chosen, pool = chosen + batch, pool[len(batch) :]
            if budget in (12_000, 18_000, 24_000):
                model = SpanTagger().fit(*zip(*chosen, strict=True))
                scores.setdefault(f"{budget:,} ranked", []).append(model.score(*test))
    for name, values in scores.items():
        print(f"{name}: {100 * np.mean(values):.1f}", np.round(values, 3))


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
    for name, train, truth, options in [
        ("clean", clean, test, {}),
        ("each twice", clean * 2, test, {}),
        ("60 more, without a key", clean + others, test, {}),
        (
            "60 more, empty",
            clean + [r | {"label": []} for r in others],
            test,
            {"unannotated": "skip"},
        ),
        ("with trailing spaces", loosely(clean), loosely(test), {}),
    ]:
        scores = structseq.evaluate(structseq.train(train, **options), truth)
        print(f"{name}: {100 * scores['span_f1']:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=["ranking", "audit", "messy"])
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    globals()[args.trial](load_ncbi(), args.seeds)
