import re
from fnmatch import filter as matching

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structseq.encoding.wapiti import Pattern
from structseq.features import Template

SENTENCE = [["He", "PRP"], ["ran", "VBD"], ["10k", "CD"]]


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("U0:%x[0,0]", ["U0:He", "U0:ran", "U0:10k"]),
        ("U:%x[-2,1]/%x[2,0]!", ["U:_B-2/10k!", "U:_B-1/_B+1!", "U:PRP/_B+2!"]),
        ("U9", ["U9"] * 3),
        ("B1:%x[0,1]  # tags", ["B1:PRP", "B1:VBD", "B1:CD"]),
        ("u:%X[ 0,0]", ["u:he", "u:ran", "u:10k"]),
        ("*:%x[@-1,1]%x[@1,0]", ["*:CDHe"] * 3),
        (r'u:%t[0,0,"^\u"]', ["u:true", "u:false", "u:false"]),
        (r'u:%m[0,0,"\l\l?$"]', ["u:e", "u:an", "u:k"]),
    ],
)
def test_expansion(line, names):
    assert Template(f"# a comment\n\n{line}\nB\n").fit_transform([SENTENCE]) == [
        [[n] for n in names]
    ]


def test_lines_reach_tokens_edges_or_both():
    template = Template("U:%x[0,0]\nB:%x[0,0]\n*:%x[0,0]")
    names = template.transform([["a"]])[0][0]
    assert matching(names, *template.token_patterns()) == ["U:a", "*:a"]
    assert matching(names, *template.edge_patterns()) == ["B:a", "*:a"]
    assert Template().edge_patterns() == []


def test_a_file_saved_on_windows(tmp_path):
    (path := tmp_path / "t").write_bytes("\ufeffUé:%x[0,0] \r\n\r\nB".encode())
    assert Template.from_file(path).transform([["a"], []]) == [[["Ué:a"]], []]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("X:%x[0,0]", "starts with U, B"),
        ("U:%x[0]", "not a macro"),
        ("U:%x[0,-1]", "not a macro"),
        ("U:%t[0,0]", "not a macro"),
        ('U:%t[0,0,"a**"]', "applies to nothing"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    (path := tmp_path / "my.template").write_text(f"B\n{line}\n")
    with pytest.raises(ValueError, match=f"my.template, line 2: .*{message}"):
        Template.from_file(path)


def test_the_label_column_cannot_be_read():
    with pytest.raises(ValueError, match=r"line 1 .* column 2, .* 0 to 1"):
        Template("U:%x[0,2]").fit([SENTENCE])


def test_size_limit():
    with pytest.raises(ValueError, match="limit of 1,000,000"):
        Template("U:%x[0,0]\n" * 100_001).fit([SENTENCE])


@settings(max_examples=300)
@given(
    st.sampled_from(["", "^"]),
    st.lists(
        st.tuples(st.sampled_from(["a", "b", ".", r"\d", r"\D"]), st.sampled_from(["", "?", "*"])),
        max_size=4,
    ),
    st.sampled_from(["", "$"]),
    st.text("ab1", max_size=6),
)
def test_patterns_match_like_lazy_regular_expressions(start, items, end, word):
    pattern = start + "".join(map("".join, items)) + end
    expected = re.search(pattern.replace("*", "*?"), word)
    assert Pattern(pattern).search(word) == (expected and expected[0])


def test_wapitis_macros_read_its_padding_and_a_stored_template_keeps_its_own():
    template = Template('U:%t[-1,0,"\\u"] %m[1,0,"^.?.?.?.?"] %X[-5,0] %x[-5,0]').fit([["a"]])
    assert template.transform([["a"]]) == [[["U:false _x+1 _x-# _B-5"]]]
    template.version_ = 1
    assert template.transform([["a"]]) == [[["U:true _B+1 _b-5 _B-5"]]]
