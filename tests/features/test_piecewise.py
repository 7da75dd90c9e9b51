from itertools import combinations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from structseq.features import piecewise_vectors


def test_figure_3_of_shibata_and_heinz():
    rows = ["".join(map(str, row)) for row in piecewise_vectors("adacd", "abcde")]
    assert rows == ["10000", "10010", "10010", "10110", "10110"]


@given(st.text("abcz", max_size=8), st.integers(2, 4))
def test_every_subsequence_is_marked(sequence, k):
    expected = [
        [
            int(each in set(combinations(sequence[: t + 1], k - 1)))
            for each in product("abc", repeat=k - 1)
        ]
        for t in range(len(sequence))
    ]
    assert piecewise_vectors(sequence, "abc", k).tolist() == expected


def test_a_size_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match="smaller k"):
        piecewise_vectors([0], range(1000), 8)
