"""A small file of word vectors."""

import numpy as np

CITIES, PEOPLE = ["rome", "oslo", "kyiv", "lima"], ["ada", "bob", "eve", "kim"]
OTHERS = ["saw", "we", "left", ". . ."]


def lines_of_vectors():
    """Words of one kind lie close together."""
    rng = np.random.default_rng(0)
    words = [(word, kind) for kind, own in enumerate([CITIES, PEOPLE, OTHERS]) for word in own]
    words += [(f"filler{number}", 3) for number in range(40)]
    vectors = (rng.normal(size=32) * 0.1 + np.eye(32)[kind] * 3 for _, kind in words)
    return [
        " ".join([word, *(f"{value:.4f}" for value in vector)])
        for (word, _), vector in zip(words, vectors, strict=True)
    ]


def write_vectors(folder):
    (folder / "glove.txt").write_text("\n".join(lines_of_vectors()))
    return folder / "glove.txt"
