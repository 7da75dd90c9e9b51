"""The attributes that both programs are given in a race."""

from structseq import metrics
from structseq.datasets import Split, load_conll2000, load_wnut17

_WORD_RUNS = [(at,) for at in range(-2, 3)] + [(-1, 0), (0, 1)]
_TAG_RUNS = [tuple(range(at, at + n)) for n in (1, 2, 3) for at in range(-2, 4 - n)]


def chunking_attributes(sentence):
    """Words and tags in a window of five, alone and in runs, and a first and a last marker."""
    tokens = []
    for t in range(len(sentence)):
        names = [
            f"{kind}{list(run)}={'|'.join(sentence[t + at][column] for at in run)}"
            for column, (kind, runs) in enumerate({"w": _WORD_RUNS, "pos": _TAG_RUNS}.items())
            for run in runs
            if t + run[0] >= 0 and t + run[-1] < len(sentence)
        ]
        tokens.append(names + ["first"] * (t == 0) + ["last"] * (t == len(sentence) - 1))
    return tokens


def tutorial_features(sentence):
    """The kinds of feature that sklearn-crfsuite's tutorial uses, as a dict for each token."""

    def describe(token, where):
        word, *tag = [token] if isinstance(token, str) else token
        features = {"lower": word.lower(), "upper": word.isupper(), "title": word.istitle()}
        if not where:
            features |= {"last3": word[-3:], "last2": word[-2:], "digits": word.isdigit()}
        if tag:
            features |= {"tag": tag[0], "tag2": tag[0][:2]}
        return {where + name: value for name, value in features.items()}

    return [
        {"bias": 1.0}
        | describe(token, "")
        | (describe(sentence[t - 1], "-1 ") if t else {"first": True})
        | (describe(sentence[t + 1], "+1 ") if t + 1 < len(sentence) else {"last": True})
        for t, token in enumerate(sentence)
    ]


def with_attributes(split, extract):
    X_train, X_test = (list(map(extract, part)) for part in (split.X_train, split.X_test))
    return Split(X_train, split.y_train, X_test, split.y_test)


CORPORA = {
    "conll2000": lambda: with_attributes(load_conll2000(), chunking_attributes),
    "wnut17": lambda: with_attributes(load_wnut17(), tutorial_features),
}


def as_texts(X, y):
    """Tokens with chunk tags, as spaced texts with spans."""
    texts, spans = [], []
    for words, tags in zip(X, y, strict=True):
        starts = [len(" ".join([*words[:t], ""])) for t in range(len(words) + 1)]
        texts.append(" ".join(words))
        spans.append([(starts[s.start], starts[s.stop] - 1, s.type) for s in metrics.spans(tags)])
    return texts, spans
