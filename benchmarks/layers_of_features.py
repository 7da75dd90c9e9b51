"""Two layers of label features against one layer of as many weights.

python benchmarks/layers_of_features.py [generated] [cora] [ocr]
"""

import sys

import numpy as np

from structseq import ICRF, RBMCRF, LabelFeatures, LogisticRegression
from structseq.datasets import Split, load_cora, load_ocr
from structseq.features import ReferenceFeatures
from structseq.metrics import accuracy

N_FORMATS, LENGTH, KINDS, N_SHAPES = 6, 12, list("abcd"), 25


def make_codes(seed):
    """Codes in six formats. A label is one of 4 kinds and one of 25 shapes, and a format gives the
    kind at each of 12 places. The shape is always observed, and the kind half the time.

    One layer must learn the kind of every label anew for each feature and offset. With two, the
    lower can learn the kinds once, and the upper the formats.
    """
    rng = np.random.default_rng(seed)
    formats = rng.choice(KINDS, (N_FORMATS, LENGTH))

    def draw(n_codes):
        shapes = rng.integers(N_SHAPES, size=(n_codes, LENGTH)).astype(str)
        labels = np.char.add(rng.choice(formats, n_codes), shapes)
        seen = np.where(rng.random(labels.shape) < 0.5, labels, shapes)
        return seen[:, :, None].tolist(), labels.tolist()

    return Split(*draw(400), *draw(150))


def flat_rival(layered, offsets, n_labels):
    """One layer at these offsets, with at least as many weights."""
    above = layered.above
    n_weights = layered.n_features * (1 + len(layered.offsets) * (n_labels + 2))
    n_weights += above.n_features * (1 + len(above.offsets) * layered.n_features)
    return LabelFeatures(-(-n_weights // (1 + len(offsets) * (n_labels + 2))), offsets)


def report(name, splits, group, **settings):
    scores = []
    for seed, split in enumerate(splits):
        model = RBMCRF([group], random_state=seed, **settings).fit(split.X_train, split.y_train)
        scores.append(100 * accuracy(split.y_test, model.predict(split.X_test)))
    print(f"{name}, {group}: mean {np.mean(scores):.1f} of {np.round(scores, 1)}", flush=True)


def compare(name, splits, layered, windows, **settings):
    n_labels = len({label for labels in splits[0].y_train for label in labels})
    for group in layered, *(flat_rival(layered, offsets, n_labels) for offsets in windows):
        report(name, splits, group, **settings)


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["generated", "cora", "ocr"]
    if "generated" in wanted:
        splits = list(map(make_codes, range(3)))
        layered = LabelFeatures(6, [0], above=LabelFeatures(8, range(LENGTH)))
        base = LogisticRegression(c2=0.01)
        all_distances = [0, 1, 4, 9, 11]  # but 6, with few weights
        windows = [range(span) for span in (2, 3, 4, 6, LENGTH)] + [all_distances]
        compare("generated", splits, layered, windows, base=base, c2=0.01, n_chains=4)
    layered = LabelFeatures(40, range(3), above=LabelFeatures(10, range(4)))
    if "cora" in wanted:
        base = LogisticRegression(c2=0.1, features=ReferenceFeatures("slides"))
        compare("Cora", [load_cora(0)], layered, [range(6)], base=base)
    if "ocr" in wanted:
        compare("OCR", [load_ocr(0)], layered, [range(6)], base=ICRF(), c2=0.2, batch_size=30)
