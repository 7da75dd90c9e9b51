import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from word_vectors import write_vectors

import structseq
from structseq.data.sequences import Ragged
from structseq.tasks.distilling import teachers, teaching
from structseq.tasks.distilling.labels import LabelSet, Translator

PEOPLE, CITIES = ["ada", "bob", "eve", "lima"], ["rome", "oslo", "kyiv", "kim"]  # the last mislead
PAIRS = list(product(PEOPLE, CITIES))
KNOWN = [(person, city) for person, city in PAIRS if person in PEOPLE[:2] and city in CITIES[:2]]
# Either name may come first, so that a model has to know the words.
TEXTS = [text for a, b in PAIRS for text in (f"{a} saw {b}", f"{b} saw {a}")]
QUICK = "--set epochs=12"


def label_of(word):
    return "PER" if word in PEOPLE else "LOC" if word in CITIES else None


def spans_of(text):
    words = [(text.index(word), word) for word in text.split() if label_of(word)]
    return [[start, start + len(word), label_of(word)] for start, word in words]


def as_spans(texts):
    return "".join(json.dumps({"text": text, "label": spans_of(text)}) + "\n" for text in texts)


def as_tokens(texts):
    tag = {word: f"B-{label_of(word)}" for word in PEOPLE + CITIES}
    return "".join("".join(f"{w} {tag.get(w, 'O')}\n" for w in t.split()) + "\n" for t in texts)


@pytest.fixture
def files(run, tmp_path):
    """The teacher has seen every name, and the labelled data only half of them."""
    few = [text for a, b in KNOWN for text in (f"{a} saw {b}", f"{b} saw {a}")]
    for kind, write in ("tokens", as_tokens), ("spans", as_spans):
        Path(f"all.{kind}").write_text(write(TEXTS))
        Path(f"few.{kind}").write_text(write(few))
        run(f"train all.{kind} --out {kind}.model --no-calibration")
    Path("texts.txt").write_text("\n".join([*TEXTS, *TEXTS[:5]]))
    write_vectors(tmp_path)


def f1(model, data):
    return structseq.evaluate(model, data)["span_f1"]


@pytest.mark.parametrize(
    ("data", "teacher"), [*product(["few.tokens", "few.spans", ""], ["tokens", "spans"])]
)
def test_a_student_learns_what_only_its_teacher_knew(run, files, data, teacher):
    test = f"all.{data.removeprefix('few.') or teacher}"
    assert not data or f1(structseq.train(data), test) < 0.9
    run(f"train {data} --out student --teacher {teacher}.model --unlabelled texts.txt {QUICK}")
    assert f1("student", test) == 1
    assert not Path("student.teaching").exists()


@pytest.mark.parametrize("data", ["few.tokens", "few.spans"])
@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("texts.csv", "id,body\n" + "".join(f"{n},{text}\n" for n, text in enumerate(TEXTS))),
        ("texts.jsonl", "".join(json.dumps({"text": text}) + "\n" for text in TEXTS)),
        ("words.jsonl", "".join(json.dumps({"tokens": text.split()}) + "\n" for text in TEXTS)),
        ("words.conll", "".join(text.replace(" ", "\n") + "\n\n" for text in TEXTS)),
        ("tagged.conll", as_tokens(TEXTS)),
    ],
    ids=lambda value: value[:12],
)
def test_unlabelled_text_is_whatever_tag_reads(run, files, data, name, contents):
    line = f"train {data} --out student --teacher tokens.model --unlabelled {name} --set epochs=1"
    assert "The teacher labelled 72 tokens." in run(line, **{name: contents}).err


def test_from_python_with_vectors_and_the_file_then_stands_alone(files):
    teacher = structseq.load("spans.model")
    options = {"vectors": "glove.txt", "validation": "few.spans", "out": "student"}
    structseq.train("few.spans", teacher=teacher, unlabelled=TEXTS, **options)
    Path("glove.txt").unlink()
    program = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["torch", "huggingface_hub", "scipy", "sklearn"]))
        from structseq.runtime import load
        print(*(span.label for span in load("student").predict(["lima saw kim"])[0]))"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"PER", b"LOC"]


def test_a_killed_run_asks_the_teacher_only_what_is_left(run, files, monkeypatch):
    asked, answers = [], teachers.TokenTeacher.answers

    def counted(self, sequences):
        if len(asked) == 10 and limit:
            raise RuntimeError("killed")
        asked.extend(sequences)
        return answers(self, sequences)

    monkeypatch.setattr(teaching, "_BATCH_TOKENS", 15)
    monkeypatch.setattr(teachers.TokenTeacher, "answers", counted)
    options = {"teacher": "tokens.model", "unlabelled": "texts.txt", "set": {"epochs": 2}}
    limit = True
    with pytest.raises(RuntimeError, match="killed"):
        structseq.train(out="resumed", **options)
    limit = False
    structseq.train(out="resumed", **options)
    assert len(asked) == len(TEXTS)
    whole = structseq.train(checkpoint="kept", **options)
    assert_allclose(*(m.predict_marginals([CITIES])[0] for m in (whole, structseq.load("resumed"))))

    structseq.train(checkpoint="kept", **options)
    assert len(asked) == 2 * len(TEXTS)
    run("train few.tokens --out tokens.model")
    structseq.train(checkpoint="kept", **options)  # another teacher under the same name
    assert len(asked) == 3 * len(TEXTS)


def test_nested_spans_are_taught(run, files):
    records = [{"text": t, "label": [*spans_of(t), [0, len(t), "ACT"]]} for t in TEXTS]
    Path("nested.jsonl").write_text("\n".join(map(json.dumps, records)))
    run("train nested.jsonl --out teacher --no-calibration")
    run(f"train --out student --teacher teacher --unlabelled texts.txt {QUICK}")
    assert f1("student", "nested.jsonl") == 1
    line = (
        "train nested.jsonl --map ACT=PER --out other --teacher spans.model --unlabelled texts.txt"
    )
    assert "the teacher's never do" in run(line, status=2).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--teacher tokens.model", "go together"),
        ("--teacher gone.model --unlabelled texts.txt", "no file or folder 'gone.model'"),
        ("--teacher texts.txt --unlabelled texts.txt", "texts.txt"),
        ("--teacher tokens.model --unlabelled gone.txt", "gone.txt"),
        ("--teacher tokens.model --unlabelled few.spans", "none that the labelled data lacks"),
        ("--teacher tokens.model --unlabelled texts.txt --vectors texts.txt", "line 1"),
        ("--teacher tokens.model --unlabelled texts.txt --model CRF", "not a CRF"),
        ("--teacher tokens.model --unlabelled texts.txt --encoder .", "leave --encoder out"),
        ("--teacher tokens.model --unlabelled texts.txt --features none", "needs features"),
        ("--teacher tokens.model --unlabelled texts.txt --out tokens.model", "overwrite the input"),
        ("--teacher other.model --unlabelled texts.txt", "only the teacher has WHO, and only the"),
    ],
)
def test_mistakes_show_before_the_teacher_starts(run, files, options, message, monkeypatch):
    run("train all.tokens --map PER=WHO --out other.model --no-calibration")
    monkeypatch.setattr(teachers.TokenTeacher, "answers", None)
    assert message in run(f"train few.tokens --out student {options}", status=2).err


def test_a_teachers_labels_can_be_renamed_and_dropped(run, files):
    names = "--map PER=WHO,LOC=O"
    run(f"train few.tokens {names} --out student --teacher spans.model --unlabelled texts.txt")
    assert structseq.load("student").predict([["kim", "saw", "lima"]]) == [["O", "O", "B-WHO"]]


@pytest.mark.parametrize(
    ("scheme", "tags"),
    [("bio", "B I B O B"), ("iob1", "I I B O I"), ("ioe2", "I E E O E"), ("bioes", "B E S O S")],
)
def test_tags_go_from_any_scheme_to_the_datas(scheme, tags):
    tags = [tag if tag == "O" else f"{tag}-X" for tag in tags.split()]
    own = LabelSet.of_data([tags], sorted(set(tags)), None)
    assert own.scheme == scheme
    bioes, batch = LabelSet.of_spans(["X"]), Ragged.of_lengths([5])
    sides = (bioes, ["B-X", "E-X", "S-X", "O", "S-X"]), (own, tags)
    for (source, given), (target, wanted) in sides, sides[::-1]:
        marginals = np.equal.outer(given, source.labels)
        assert Translator(source, target).labels(marginals, batch)[0] == wanted


def test_a_teachers_doubts_reach_the_student():
    """One span of both tokens has 0.5, one of the first alone 0.3, and none 0.2."""
    bio, bioes = LabelSet(("O", "B-X", "I-X")), LabelSet.of_spans(["X"])
    marginals = np.array([[0.2, 0.8, 0], [0.5, 0, 0.5]])
    labels, _ = Translator(bio, bioes).labels(marginals, Ragged.of_lengths([2]))
    assert labels == ["B-X", "E-X"]
    assert labels[0].chances == {"O": 0.2, "B-X": 0.5, "S-X": 0.3}
    assert labels[1].chances == {"O": 0.5, "E-X": 0.5}


def test_a_token_classifier_teaches_by_each_words_first_subword(run, files, tmp_path):
    transformers = pytest.importorskip("transformers")
    import torch
    from tiny_encoder import FOLDER

    torch.manual_seed(0)
    names = dict(enumerate(["B-PER", "O", "I-PER"]))
    network = transformers.AutoModelForTokenClassification.from_pretrained(FOLDER, id2label=names)
    network.classifier.bias.data[0] = 2  # so that it finds some names
    tokenizer = transformers.AutoTokenizer.from_pretrained(FOLDER)
    for part in network, tokenizer:
        part.save_pretrained("classifier")
    words = ["ada", "left", "rome"]
    encoded = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    firsts = [encoded.word_to_tokens(number).start for number in range(3)]
    wanted = network.eval()(encoded["input_ids"]).logits[0, firsts].softmax(1).detach().numpy()
    found = teachers.ClassifierTeacher("classifier")._classifier.probabilities([CITIES * 5, words])
    assert_allclose(found[-3:], wanted, atol=1e-5)
    assert_allclose(found.sum(axis=1), 1, atol=1e-5)

    for texts, kind in ("texts.txt", "SpanTagger"), ("all.tokens", "StudentCRF"):
        run(f"train --out student --teacher classifier --unlabelled {texts} --set epochs=1")
        assert type(structseq.load("student")).__name__ == kind
    line = f"train --out student --teacher {FOLDER} --unlabelled texts.txt"
    assert "no token classifier" in run(line, status=2).err
