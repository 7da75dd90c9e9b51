"""Small files that are easy to misread, each of which stands for a kind."""

import json
import shutil
from pathlib import Path

import pytest

from structseq import load, runtime

CASES = Path(__file__).parents[1] / "cases"


@pytest.fixture
def case(run):
    """Run a command on one of the files, which is given as its first word."""

    def case(name, line, status=0):
        shutil.copy(CASES / name, name)
        return run(line.replace("FILE", name), status)

    return case


@pytest.mark.parametrize(
    ("name", "options", "sequences", "tokens", "labels"),
    [
        ("spaced-label.conll", "", 2, 9, "B-Full Name,I-Full Name,B-Street Line,I-Street Line"),
        ("spaces-between-tabs.conll", "", 1, 4, "Company Name,No Entity,Person Name"),
        ("spaced-tokens.conll", "", 1, 4, "B-LOC,O"),
        ("space-token.conll", "", 2, 5, "O,B-LOC,B-PER"),
        ("missing-label.conll", "", 1, 4, "B-PER,O"),
        ("label-first.bio", "", 3, 14, "O,B-Price,B-Dish,I-Dish,B-Place"),
        ("bare-attributes.crfsuite.txt", "", 2, 5, "B-PER,O,B-LOC"),
        ("features-as-labels.conll", "", 1, 4, "Case=Nom,Case=Acc,Case=Dat"),
        ("comments.iob2", "--columns 1 --label 2", 2, 25, "B-PER,I-PER,O,B-LOC"),
        ("comments.iob2", "", 2, 25, "B-PER,I-PER,O,B-LOC"),
        ("comments-as-crfsuite.iob2", "--columns 1 --label 2", 3, 13, "B-PER,I-PER,O,B-LOC"),
        ("comment-as-token.conll", "", 3, 13, "B-PER,I-PER,O,B-LOC"),
        ("header.conll", "", 2, 7, "B-PER,I-PER,O,B-LOC"),
        ("doubled-cr.conll", "", 2, 7, "B-PER,I-PER,O,B-LOC"),
        ("quoted.tsv", "", 1, 2, "B-PER,O"),
        ("token-table.csv", "", 2, 6, "B-per,O,B-geo"),
        ("sentence-ids.tsv", "--sequence 0", 2, 4, "B-PER,O"),
        ("integer-labels.jsonl", "--label-names O,B-PER,I-PER", 2, 5, "O,B-PER,I-PER"),
        ("conllu-plus.conllup", "--label NE", 3, 13, "B-PER,I-PER,O,B-LOC"),
        ("misc-label.conllu", "--label misc.name", 3, 13, "B-PER,I-PER,O,B-LOC"),
        ("empty-features.conllu", "--label feats", 1, 3, "Case=Nom,Tense=Past,_"),
        ("weights.crfsuite.txt", "", 2, 3, "A,B"),
        ("xml.xml", "", 2, 12, "author,title,date"),
        ("spaced-tag.refs", "", 2, 4, "author,book title,title"),
        ("bmes.bmes", "", 2, 11, "B-NAME,M-NAME,E-NAME,S-NAME,O,B-LOC,M-LOC,E-LOC"),
        ("dummy-columns.conll", "", 3, 13, "B-PER,I-PER,O,B-LOC"),
    ],
)
def test_sizes_and_then_every_command(case, name, options, sequences, tokens, labels):
    facts = json.loads(case(name, f"check FILE --json {options}").out)
    assert (facts["sequences"], facts["tokens"]) == (sequences, tokens)
    assert set(facts["labels"]) == set(labels.split(","))
    assert facts["unlabelled"] == (name == "missing-label.conll")

    report = case(name, f"train FILE --out model --set c2=0.001 {options}").err
    assert f"{tokens} tokens" in report.splitlines()[0]
    for given in {options, ""}:  # the model remembers how its file was read
        scores = json.loads(case(name, f"evaluate model FILE --json {given}").out)
        assert ("span_f1" in scores) == labels.startswith(("B-", "O"))
        assert scores["accuracy"] == 1
        assert labels.split(",")[0] in case(name, f"tag model FILE {given}").out


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("zero-for-o.conll", "line 3: the label '0'"),
        ("lang-prefix.txt", "every token starts with 'en:'"),
        ("missing-label.conll", "line 3: a token has no label"),
        ("integer-labels.jsonl", "--label-names"),
    ],
)
def test_warnings(case, name, warning):
    assert warning in json.loads(case(name, "check FILE --json").out)["warnings"][0]
    assert warning in case(name, "check FILE").out
    assert warning in case(name, "train FILE --out model").err


@pytest.mark.parametrize(
    ("name", "message"), [("mixed-keys.jsonl", "line 2"), ("sentence-ids.tsv", "--sequence 0")]
)
def test_refusals(case, name, message):
    assert message in case(name, "check FILE", status=2).err
    assert message in case(name, "train FILE --out model", status=2).err
    assert not Path("model").exists()


def test_a_stray_label_leaves_span_f1(case):
    case("zero-for-o.conll", "train FILE --out model")
    out, err = case("zero-for-o.conll", "evaluate model FILE --json")
    assert json.loads(out)["span_f1"] == 1
    assert "line 3" in err


@pytest.mark.parametrize(
    ("name", "scheme", "n_spans"), [("bmes.bmes", "bmes", 4), ("strict-scheme.conll", "iob1", 8)]
)
def test_schemes_in_constraints_and_strict_scores(case, name, scheme, n_spans):
    case(name, f"train FILE --out model --set constraints={scheme} --set c2=0.01")
    lines = case(name, "evaluate model FILE --strict").out.splitlines()
    assert ["all", "spans", *["1.0000"] * 3, str(n_spans)] in map(str.split, lines)


def test_constant_columns_are_not_input(case, run):
    case("dummy-columns.conll", "train FILE --out model")
    tagged = run("tag model text", text="Ivo left Oakmere\n").out
    assert tagged == "Ivo\tB-PER\nleft\tO\nOakmere\tB-LOC\n\n"


@pytest.mark.parametrize("options", ["", "--model HRF --set n_init=1", "--features none"])
def test_a_model_still_takes_the_constant_columns(case, run, options):
    case("dummy-columns.conll", f"train FILE --out model {options}")
    X, y = [[["Ivo", "-X-", "_"], ["left", "-X-", "_"]]], [["B-PER", "O"]]
    assert load("model").predict(X) == runtime.load("model").predict(X) == y
    tagged = run("tag model rows --columns 0,1,2", rows="Ivo -X- _ 1 a\nleft -X- _ 2 b\n").out
    assert [row.split()[-1] for row in tagged.splitlines()] == y[0]


def test_an_extractor_takes_all_the_constant_columns_or_none(case):
    case("dummy-columns.conll", "train FILE --out model")
    features = load("model").features_
    assert features.transform([[["Ivo", "-X-", "_"]]]) == features.transform([["Ivo"]])
    with pytest.raises(ValueError, match="has 2 column"):
        features.transform([[["Ivo", "-X-"]]])


def test_weights_count_in_training(run):
    text = "@weight:{}\nA\tw=x\n\n@weight:{}\nB\tw=x\n"
    for weights, label in ((5, 0.5), "A"), ((0.5, 5), "B"):
        run("train data --out model", data=text.format(*weights))
        assert run("tag model new", new="\tw=x\n").out == f"{label}\tw=x\n"
