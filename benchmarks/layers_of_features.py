"""Two layers of label features against one layer of as many weights.

python benchmarks/layers_of_features.py [generated] [cora] [ocr]
"""

import sys
from string import ascii_lowercase

import numpy as np

from structseq import ICRF, RBMCRF, LabelFeatures, LogisticRegression
from structseq.datasets import Split, load_cora, load_ocr
from structseq.features import ReferenceFeatures
from structseq.metrics import accuracy, instance_accuracy


def make_echoes(n_sequences, rng):
    """One of 26 letters, up to nine dashes, and a label that says which half of the alphabet.

    That last label is not observed. One layer must learn each letter at each distance. With two,
    the lower can learn the letters and the upper the distances.
    """
    X, y = [], []
    for letter in rng.choice(list(ascii_lowercase), n_sequences).tolist():
        seen = [letter, *"-" * rng.integers(10)]
        X.append([[token] for token in [*seen, "?"]])
        y.append([*seen, "early" if letter < "n" else "late"])
    return X, y


def flat_rival(layered, n_labels):
    """One layer with the same reach, and at least as many weights."""
    above, span = layered.above, len(layered.offsets) + len(layered.above.offsets) - 1
    n_weights = layered.n_features * (1 + len(layered.offsets) * (n_labels + 2))
    n_weights += above.n_features * (1 + len(above.offsets) * layered.n_features)
    return LabelFeatures(-(-n_weights // (1 + span * (n_labels + 2))), range(span))


def compare(name, splits, layered, metric, **settings):
    scores = []
    for seed, split in enumerate(splits):
        n_labels = len({label for labels in split.y_train for label in labels})
        groups = [layered, flat_rival(layered, n_labels)]
        models = [RBMCRF([group], random_state=seed, **settings) for group in groups]
        predictions = [model.fit(*split[:2]).predict(split.X_test) for model in models]
        scores.append([100 * metric(split.y_test, each) for each in predictions])
    two, one = np.transpose(scores).round(1)
    print(f"{name}, {metric.__name__}: two layers {two}, one layer {one}", flush=True)


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["generated", "cora", "ocr"]
    if "generated" in wanted:
        rngs = map(np.random.default_rng, range(3))
        splits = (Split(*make_echoes(300, rng), *make_echoes(300, rng)) for rng in rngs)
        layered = LabelFeatures(8, [0], above=LabelFeatures(4, range(11)))
        base = LogisticRegression(c2=0.01)
        compare("generated", splits, layered, instance_accuracy, base=base, c2=0.01)
    layered = LabelFeatures(40, range(3), above=LabelFeatures(10, range(4)))
    if "cora" in wanted:
        base = LogisticRegression(c2=0.1, features=ReferenceFeatures("slides"))
        compare("Cora", [load_cora(0)], layered, accuracy, base=base)
    if "ocr" in wanted:
        compare("OCR", [load_ocr(0)], layered, accuracy, base=ICRF(), c2=0.2, batch_size=30)
