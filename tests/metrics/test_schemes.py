"""Every scheme of chunk tags, in span scores and in constraints."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from structseq import metrics
from structseq.model.chain.constraints import forbidden_pairs

ROLES = {"iob2": "BI", "iob1": "BI", "ioe2": "IE", "ioe1": "IE", "bioes": "BIES", "bmes": "BMES"}
# A sequence is some pieces, each a type (None for tokens outside spans) and a length.
PIECES = st.lists(st.tuples(st.sampled_from([None, "X", "Y"]), st.integers(1, 3)), max_size=6)

each_scheme = pytest.mark.parametrize("scheme", ROLES)


def encode(pieces, scheme):
    tags = []
    kinds = [None, *(kind for kind, _ in pieces), None]
    for number, (kind, length) in enumerate(pieces):
        roles = ["M" if scheme == "bmes" else "I"] * length
        if scheme in ("iob2", "bioes", "bmes") or (scheme == "iob1" and kinds[number] == kind):
            roles[0] = "B"
        if scheme in ("ioe2", "bioes", "bmes") or (scheme == "ioe1" and kinds[number + 2] == kind):
            roles[-1] = "S" if roles[-1] == "B" else "E"
        tags += [f"{role}-{kind}" if kind else "O" for role in roles]
    return tags


def spans_of(pieces):
    found, start = set(), 0
    for kind, length in pieces:
        if kind:
            found.add((kind, start, start + length))
        start += length
    return found


def padded(truth, guess):
    """Both with one length, and with spans that show the scheme."""
    length = max(sum(n for _, n in pieces) for pieces in (truth, guess))
    start = [(None, 1), ("X", 2), ("X", 2), (None, 1)]
    return [
        [*start, *pieces, (None, 1 + length - sum(n for _, n in pieces))]
        for pieces in (truth, guess)
    ]


@each_scheme
@given(truth=PIECES, guess=PIECES, strict=st.booleans())
def test_well_formed_spans_all_count(scheme, truth, guess, strict):
    truth, guess = padded(truth, guess)
    true, found = spans_of(truth), spans_of(guess)
    score = metrics.span_f1([encode(truth, scheme)], [encode(guess, scheme)], strict=strict)
    assert score == pytest.approx(2 * len(true & found) / (len(true) + len(found)))


@each_scheme
@given(truth=PIECES, guess=PIECES)
def test_scores_equal_seqevals(scheme, truth, guess):
    seqeval = pytest.importorskip("seqeval.metrics")
    schemes = pytest.importorskip("seqeval.scheme")
    pair = padded(truth, guess)
    ours = metrics.span_f1(*([encode(each, scheme)] for each in pair), strict=True)
    known = "bioes" if scheme == "bmes" else scheme
    options = {}
    # seqeval's strict IOE1 drops some well-formed spans, such as the first of E-X I-X.
    if known != "ioe1":
        options = {
            "mode": "strict",
            "scheme": getattr(schemes, known.replace("bio", "iob").upper()),
        }
    assert ours == pytest.approx(seqeval.f1_score(*([encode(e, known)] for e in pair), **options))


@pytest.mark.parametrize(
    ("truth", "guess"),
    [
        ("B-X O B-X", "I-X O B-X"),
        ("I-X O I-X", "B-X O I-X"),
        ("E-X O E-X", "I-X O E-X"),
        ("I-X O I-X", "E-X O I-X"),
        ("S-X O S-X", "B-X O S-X"),
    ],
)
def test_strict_leaves_out_a_span_that_breaks_the_scheme(truth, guess):
    pair = [truth.split()], [guess.split()]
    assert metrics.span_f1(*pair) == 1
    assert metrics.span_score(*pair, strict=True) == (1, 0.5, 2 / 3, 2)


@each_scheme
def test_constraints_allow_just_what_the_scheme_writes(scheme):
    labels = ["O", *(f"{role}-{kind}" for role in ROLES[scheme] for kind in "XY")]
    forbidden = forbidden_pairs(scheme, labels)

    def is_allowed(tags):
        path = [-1, *map(labels.index, tags), -1]
        return not forbidden[path[:-1], path[1:]].any()

    pieces = list(product([None, "X", "Y"], [1, 2, 3]))
    sequences = (each for n in (1, 2, 3) for each in product(pieces, repeat=n))
    written = {tuple(tags) for each in sequences if len(tags := encode(each, scheme)) == 3}
    assert set(filter(is_allowed, product(labels, repeat=3))) == written


def test_a_stray_label_marks_no_span_and_is_named():
    with pytest.warns(UserWarning, match="'0'"):
        scores = metrics.tagging_scores([["B-X", "0", "B-X"]], [["B-X", "O", "O"]])
    assert scores["span_f1"] == 2 / 3
