"""Several files train the model that they would train if they were joined."""

import json
from pathlib import Path

import pytest
from samples import NAMED, WORDS, trained_bits

from structseq import load
from structseq.data import packed
from structseq.data.packed import PackedSequences

ROWS = [list(zip(words, tags, strict=True)) for words, tags in zip(WORDS, NAMED, strict=True)]


def table(row, header=""):
    blocks = ["".join(row.format(word=word, tag=tag) + "\n" for word, tag in rows) for rows in ROWS]
    return header + "".join(block + "\n" for block in blocks * 3)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(packed, "_BATCH_BYTES", 200)


@pytest.mark.parametrize("parts", ["a.conll b.conll", "?.conll", "?.conll --set max_memory=9MB"])
@pytest.mark.parametrize(("filler", "n_columns"), [("-X-", 1), ("other", 2)])
def test_parts_are_one_corpus(run, parts, filler, n_columns):
    a, b = table("{word} -X- {tag}"), table("{word}s " + filler + " {tag}")
    run("train all.txt --out joined", **{"all.txt": a + b, "a.conll": a, "b.conll": b})
    assert "Read b.conll as conll: 6 sequences" in run(f"train {parts} --out parts").err
    assert trained_bits(load("parts")) == trained_bits(load("joined"))
    assert load("parts").features_.n_columns_ == n_columns


def test_later_parts_follow_the_first_ones_header(run):
    a, b = table("{word}\t{tag}", "word\tlabel\n"), table("{tag}\t{word}", "label\tword\n")
    run("train a a --out twice", a=a, b=b)
    run("train a b --out swapped")
    assert trained_bits(load("swapped")) == trained_bits(load("twice"))


def test_check_reads_the_parts_as_train_does(run):
    a, b = table("{word}\t{tag}", "word\tlabel\n"), table("{tag}\t{word}", "label\tword\n")
    lines = run("check ? --json", a=a, b=b).out.splitlines()
    first, second = map(json.loads, lines)
    assert second == first | {"name": "b"} and first["labels"].keys() == set().union(*NAMED)
    assert "Read b as" in run("check a b").out
    assert "wide has 4 column(s)" in run("check a wide", 2, wide=table("{word} x y {tag}")).err


@pytest.mark.parametrize(
    ("text", "options", "sizes"),
    [
        ("a b\nb c a\n", "--model ngram", [2, 2]),
        ("case,activity\n1,a\n1,b\n2,a\n", "--format events", [2, 2]),
        ('{"text": "Ada NAME", "spans": [[0, 3, "PER"]]}\n', "", [2]),  # which are merged
    ],
)
def test_check_takes_several_files_of_any_task(run, text, options, sizes):
    files = {name: text.replace("NAME", name) for name in "ab"}
    lines = run(f"check a b --json {options}", **files).out.splitlines()
    assert [json.loads(line)["sequences"] for line in lines] == sizes


def test_a_part_without_weights_counts_once(run):
    rows = "a\tw=x\tv=y\nb\tw=y\tv=y\n\n"
    plain, heavy = rows * 2, "@weight:3\n" + rows.replace("x", "z")
    run("train all --out joined --format crfsuite", all=plain + heavy, a=plain, b=heavy)
    run("train a b --out parts --format crfsuite")
    assert trained_bits(load("parts")) == trained_bits(load("joined"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a none*.conll --out m", "no file matches none*.conll"),
        ("a missing --out m", "missing: No such file"),
        ("a wide --out m", "wide has 4 column(s)"),
        ("a . --out m", ". is a folder"),
        ("a wide --out wide", "would overwrite"),
        ("a --out m --set max_memory=lots", "max_memory must be a size"),
        ("a --out m --model RBMCRF --checkpoint c", "takes no --checkpoint"),
    ],
)
def test_mistakes(run, line, message):
    files = {"a": table("{word} {tag}"), "wide": table("{word} x y {tag}"), "symbols": "a b\nb a\n"}
    assert message in run(f"train {line}", status=2, **files).err


def test_a_checkpoint_is_resumed_or_refused(run):
    files = {"a": table("{word} {tag}"), "b": table("{word}s {tag}")}
    run("train a --out first --checkpoint c", **files)
    assert "Resuming from c" in run("train a --out second --checkpoint c").err
    assert trained_bits(load("second")) == trained_bits(load("first"))
    assert "other data" in run("train b --out third --checkpoint c", status=2).err
    assert not Path("third").exists()


def test_packed_sequences_are_a_list():
    plain, sequences = [[str(n)] * (n % 7) for n in range(50)], PackedSequences()
    for sequence in plain:
        sequences.append(sequence)
    assert list(sequences) == [sequences[n] for n in range(-50, 0)] == plain
    assert sequences[40:3:-6] == plain[40:3:-6]


def test_the_default_model_shrinks_to_its_budget(run):
    data = table("{word} {tag}") + "".join(f"Word{n} O\n\n" for n in range(300))
    line = "train data --out model --set max_memory=200kB"
    assert "min_count=2" in run(f"{line} --checkpoint folder", data=data).err
    model = load("model")
    assert 0 < model.coef_.nnz < 1_000 and model.all_pairs is False
    assert model.predict(WORDS) == NAMED
    for chosen in "--model CRF", "--set min_count=1":
        assert "raise max_memory" in run(f"{line} {chosen}", 2).err
    assert "raise max_memory" in run("train data --out model --set max_memory=10", 2).err
