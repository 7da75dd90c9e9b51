import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from structseq import metrics
from structseq.data.symbols import END

TRUE = [["A", "B", "B", "A"], ["B"], []]
PREDICTED = [["A", "B", "A", "C"], ["B"], []]


def labellings(labels):
    """A true and a predicted labelling of the same shape."""
    pair = st.tuples(st.sampled_from(labels), st.sampled_from(labels))
    sequences = st.lists(st.lists(pair, min_size=1, max_size=12), min_size=1, max_size=5)
    return sequences.map(lambda s: [[[p[side] for p in pairs] for pairs in s] for side in (0, 1)])


def chunk_tags(roles):
    return ["O", *(f"{role}-{kind}" for role in roles for kind in ("X", "creative-work"))]


def test_worked_example():
    assert metrics.tagging_scores(TRUE, PREDICTED) == pytest.approx(
        {
            "macro_f1": (0.5 + 0.8 + 0) / 3,
            "accuracy": 0.6,
            "mean_accuracy": 0.75,
            "instance_accuracy": 0.5,
        }
    )


def test_equal_lengths_in_arrays_are_still_sequences():
    y = np.array([[1, 2], [2, 1]])
    assert metrics.instance_accuracy(y, y) == 1


def test_unlabelled_tokens_are_left_out_and_a_set_accepts_any_member():
    assert metrics.accuracy([[None, {"A", "B"}, {"A", "B"}]], [["C", "B", "C"]]) == 0.5


@given(labellings("ABCD"))
def test_label_scores_equal_scikit_learns(pair):
    flat = [np.concatenate(side) for side in pair]
    expected = precision_recall_fscore_support(*flat, zero_division=0)
    assert np.allclose(list(metrics.label_scores(*pair).values()), np.transpose(expected))
    assert metrics.macro_f1(*pair) == pytest.approx(expected[2].mean())
    if len(expected[0]) > 1:
        assert np.array_equal(metrics.confusion(*pair).counts, confusion_matrix(*flat))


@pytest.mark.parametrize(
    ("roles", "scheme"),
    [("BI", None), ("BIES", None), ("BI", "IOB2"), ("BIES", "IOBES"), ("BILU", "BILOU")],
)
@given(data=st.data())
def test_span_scores_equal_seqevals(roles, scheme, data):
    seqeval = pytest.importorskip("seqeval.metrics")
    schemes = pytest.importorskip("seqeval.scheme")
    # One whole span shows which scheme the tags are in.
    whole = ["B-X", f"{roles[2 if len(roles) > 2 else 1]}-X"]
    pair = [[whole, *side] for side in data.draw(labellings(chunk_tags(roles)))]
    options = {"mode": "strict", "scheme": getattr(schemes, scheme)} if scheme else {}
    report = seqeval.classification_report(*pair, output_dict=True, zero_division=0, **options)
    ours = metrics.span_type_scores(*pair, strict=bool(scheme))
    ours["micro avg"] = metrics.span_score(*pair, strict=bool(scheme))
    assert set(ours) == set(report) - {"macro avg", "weighted avg"}
    for kind, score in ours.items():
        assert score == pytest.approx(list(report[kind].values()))


def test_a_span_ends_with_its_sequence():
    assert metrics.span_score([["B-X"], ["I-X"]], [["B-X"], ["O"]]) == (1, 0.5, 2 / 3, 2)


def test_span_scores_are_only_for_chunk_tags():
    tags = [["NOUN", "INTJ"]]
    assert "span_f1" not in metrics.tagging_scores(tags, tags)
    with pytest.raises(ValueError, match="'NOUN' is not one"):
        metrics.span_f1(tags, tags)


@pytest.mark.parametrize(
    ("truth", "guess", "error", "message"),
    [
        ([["A"], ["A"]], [["A"]], ValueError, "2 in y_true and 1 in y_pred"),
        ([["A"], ["A", "B"]], [["A", "A"], ["B"]], ValueError, "sequence 0 .* 1 in y_true and 2"),
        (["A", "B"], ["A", "B"], TypeError, "a list of labels for each sequence"),
        ([], [], ValueError, "nothing to score"),
    ],
)
def test_mismatched_labellings_are_refused(truth, guess, error, message):
    with pytest.raises(error, match=message):
        metrics.accuracy(truth, guess)


@pytest.mark.parametrize(
    ("target", "ranking", "expected"),
    [
        (3, [3, 1, 2], 1),
        (END, [0, 1, END], 0.5),
        (5, [0, 1, 2, 3, 4, 5], 0),
        (5, [0, 0, 0, 0, 0, 5], 0),
        (5, [0, 0, 5, 5], 0.5),
        ({0: 0.75, 1: 0.25}, [1, 0], (0.25 + 0.75 / math.log2(3)) / (0.75 + 0.25 / math.log2(3))),
        (metrics.Target(0.8, {0: 0.6, 1: 0.4}), [0], 0.75),
    ],
)
def test_ndcg5_worked_examples(target, ranking, expected):
    assert metrics.ndcg5([target], [ranking]) == pytest.approx(expected)


def test_top1_accuracy_is_the_chance_of_the_first_symbol():
    assert metrics.top1_accuracy([{0: 0.75, 1: 0.25}, "a"], [[1, 0], ["a"]]) == 0.625
    with pytest.raises(ValueError, match="2 targets and 1 rankings"):
        metrics.top1_accuracy([0, 1], [[0]])


@pytest.mark.parametrize(
    ("truth", "guess", "expected"),
    [("", "", 1), ("abc", "", 0), ("abcd", "acbd", 0.75), ("kitten", "sitting", 4 / 7)],
)
def test_edit_similarity(truth, guess, expected):
    assert metrics.edit_similarity([list(truth)], [list(guess)]) == pytest.approx(expected)
