"""Small generated data and quick models, for the tests that every tagger must pass."""

from datetime import datetime, timedelta

import numpy as np

from structseq import (
    CRF,
    HRF,
    ICRF,
    IMEMM,
    IOHMM,
    MEMM,
    RBMCRF,
    BayesianTagger,
    LabelFeatures,
    LogisticRegression,
    ProductTagger,
)
from structseq.formats import Case
from structseq.model.chain.terms import flat_values

QUICK_RBM = {"epochs": 10, "n_chains": 2, "burn_in": 2, "n_sweeps": 5}

CHAINS = {
    "LR": LogisticRegression,
    "MEMM": MEMM,
    "IMEMM": IMEMM,
    "CRF": CRF,
    "ICRF": ICRF,
    "CRF with fields": lambda **more: CRF(field_states=True, **more),
    "second-order ICRF": lambda **more: ICRF(order=2, **more),
    "second-order CRF": lambda **more: CRF(order=2, **more),
}
HIDDEN = {
    "IOHMM": lambda **more: IOHMM(3, n_init=2, **more),
    "HRF": lambda **more: HRF(3, n_init=2, **more),
    "product": lambda **more: ProductTagger([HRF(2), HRF(3)], n_init=1, **more),
}
SAMPLED = {
    "RBMCRF": lambda **more: RBMCRF([LabelFeatures(3, [0, 2], [0])], **QUICK_RBM, **more),
    "summed RBMCRF": lambda **more: RBMCRF([LabelFeatures(3, [0, 1], [0])], **QUICK_RBM, **more),
    "layered RBMCRF": lambda **more: RBMCRF(
        [LabelFeatures(2, [0], [0]), LabelFeatures(3, [0], above=LabelFeatures(2, [0, 1]))],
        **QUICK_RBM,
        **more,
    ),
    "joint RBMCRF": lambda **more: RBMCRF(base_training="joint", **QUICK_RBM, **more),
    "Bayesian": lambda **more: BayesianTagger(ICRF(), n_draws=3, **more),
}
EXACT = CHAINS | HIDDEN
TAGGERS = EXACT | SAMPLED

WORDS = [
    line.split()
    for line in (
        'A. Lovelace (1843). "Notes on the engine," pages 666-731.',
        "Émile Borel left Paris in May, 1909.",
    )
]
NAMED = [["B-who", "I-who", "B-when", *"OOOOOO"], ["B-who", "I-who", *"OOO", "B-when", "I-when"]]
# Tokens that reach every branch of the extractors.
_VARIED_LINES = [
    "McKay, J.-P. and van der Berg (eds.) In Proc. 3rd ACM Conf., vol. 12(4), pp. 1--9.",
    "\u201cCafe\u0301\u201d [\ufb01n] 東京 ひらがな 😀 ß Springer, Berlin; PhD thesis: to appear &",
]
VARIED = [*WORDS, *map(str.split, _VARIED_LINES)]
TEXTS = ["Borel left Paris.", "Émile stayed in\r\n東京"]
# The same for `TextFeatures`: tokens after their white space, and their marks.
SPACED = [
    [(token, "B2 x\tS y" if "Oak" in token else "") for token in line.split("|")]
    for line in (
        " Oak| rot| disease| (|ORD|)| of| IL|-|2|,|\nORD| in| an| oak| Cafe\u0301",
        " 東|京|京|東|京| 😀",
    )
]
INPUTS = {
    "dicts": [[{"word": "a", "noise": 0.5}, {"word": "?", "new": 1}, {"word": "c", "noise": -2}]],
    "words": [["É.", "Lovelace", "(1909).", '"Notes"']],
    "columns": [[["É.", "x"], ["Lovelace", "y"], ["(1909).", "z"]]],
    "narrow arrays": [np.linspace(-1, 1, 15).reshape(3, 5)],
    "wide arrays": [np.linspace(-1, 1, 60).reshape(3, 20)],
    "symbols": [[], ["a", "b", "b"], ["c", "z"]],
}


def labelled(n=30, seed=0, longest=6):
    """Dict tokens whose word mostly gives the label away, and labels that tend to repeat."""
    rng = np.random.default_rng(seed)
    X, y = [], []
    for length in rng.integers(1, longest + 1, n):
        codes = np.cumsum(rng.random(length) < 0.5) + rng.integers(3)
        y.append(["abc"[code % 3] for code in codes])
        words = [label if rng.random() < 0.85 else "?" for label in y[-1]]
        X.append([{"word": word, "noise": float(rng.normal())} for word in words])
    return X, y


def as_arrays(X, n_noise=0):
    """The same tokens as arrays, with further columns of noise."""
    rng = np.random.default_rng(1)
    return [
        np.array(
            [
                [*(token["word"] == w for w in "abc?"), token["noise"], *rng.normal(size=n_noise)]
                for token in tokens
            ]
        )
        for tokens in X
    ]


def trained_bits(model):
    """All that a fit has decided."""
    weights = flat_values(model._fitted.model.terms)
    return model.classes_, model.attributes_, model.history_, weights.tobytes()


def event(number):
    """The attributes of an event: one of each kind."""
    return {"who": "xyz"[number % 3], "cost": number % 7, "time": f"2020-01-{1 + number % 28:02}"}


def cases():
    """A log with times and outcomes, whose latest cases were cut short by its export."""
    first, as_of, found = datetime(2020, 1, 1), datetime(2020, 3, 2), []
    for n in range(120):
        symbols = ["a", *"b" * (1 + n % 3), "c"]
        times = [first + timedelta(days=n / 2 + 2 * t) for t in range(len(symbols))]
        events = [{"time": time, "who": "xy"[n % 2]} for time in times if time <= as_of]
        outcome = "yes" if n % 2 else "no"
        found.append(Case(symbols[: len(events)], events, str(n), times[0], None, as_of, outcome))
    return found
