import gzip
import json
import pickle
import shutil
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import NAMED, TAGGERS, WORDS
from tiny_encoder import FOLDER
from word_vectors import CITIES, OTHERS, PEOPLE, lines_of_vectors, write_vectors

import structseq
from structseq import CRF, ICRF, SpanTagger, load, runtime
from structseq.features import TextFeatures, WordFeatures, WordVectors
from structseq.neural.transformer.sources import EncoderSource
from structseq.neural.vectors.reading import read_table
from structseq.neural.vectors.table import N_CASES

X = [["we", "saw", word] for word in CITIES[:3] + PEOPLE[:3]] + [[], ["left"]]
y = [["O", "O", label] for label in ["B-LOC"] * 3 + ["B-PER"] * 3] + [[], ["O"]]
NEW = [["we", "saw", "Lima"], [], ["we", "saw", "KIM"], ["unheard"]]


@pytest.fixture
def file(tmp_path):
    return write_vectors(tmp_path)


def marginals(model, sequences=NEW):
    return np.vstack(model.predict_marginals(sequences))


@pytest.mark.parametrize("settings", [{}, {"field_states": True}, {"order": 2}])
def test_a_folded_chain_equals_one_on_plain_arrays(file, settings):
    vectors, exact = WordVectors(file).fit(X), {"tol": 1e-10, **settings}
    plain = ICRF(**exact).fit(vectors.transform(X), y)
    model = ICRF(features=WordVectors(file), **exact).fit(X, y)
    assert model._fitted.model.n_dense <= 9  # a score for each state, in place of 96 numbers
    assert_allclose(marginals(model), marginals(plain, vectors.transform(NEW)), atol=2e-3)


def test_the_file_alone_tags_words_that_training_never_saw(file, tmp_path):
    model = CRF(c2=0.1, features=[WordFeatures(), WordVectors(file)]).fit(X, y)
    model.save(tmp_path / "model")
    file.unlink()
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert all(tmp_path.name.encode() not in archive.read(n) for n in archive.namelist())
    copies = load(tmp_path / "model"), runtime.load(tmp_path / "model")
    for copy in *copies, pickle.loads(pickle.dumps(model)):
        assert [tags[-1] for tags in copy.predict([NEW[0], NEW[2]])] == ["B-LOC", "B-PER"]
        assert_array_equal(marginals(copy), marginals(model))
    assert model.predict([]) == [] and model.predict([[]]) == [[]]


def test_training_goes_on_from_a_folded_chain(file):
    model = ICRF(features=[WordFeatures(), WordVectors(file)], warm_start=True).fit(X, y)
    n_iter, expected = model.n_iter_, marginals(model)
    assert model.fit(X, y).n_iter_ <= 1 < n_iter
    assert_allclose(marginals(model), expected, atol=2e-3)
    assert model.partial_fit(X[:1], y[:1]).predict(X) == y


@pytest.mark.parametrize("resources", [{"n_jobs": 2}, {"max_memory": "100MB"}])
def test_threads_and_disk_give_the_same_model(file, resources):
    def fit(**settings):
        return ICRF(features=[WordFeatures(), WordVectors(file)], **settings).fit(X * 40, y * 40)

    assert_allclose(marginals(fit(**resources)), marginals(fit(n_jobs=1)), atol=1e-6)


@pytest.mark.parametrize("name", TAGGERS)
def test_every_tagger_takes_vectors_and_is_saved_whole(name, file, tmp_path):
    model = TAGGERS[name](features=[WordFeatures(), WordVectors(file)]).fit(WORDS, NAMED)
    model.save(tmp_path / "model")
    file.unlink()
    assert_allclose(marginals(runtime.load(tmp_path / "model")), marginals(model))


def test_raw_text_takes_vectors(file):
    texts = [f"we saw {word}." for word in CITIES[:3] + PEOPLE[:3]]
    spans = [[(7, len(text) - 1, "LOC" if n < 3 else "PER")] for n, text in enumerate(texts)]
    model = SpanTagger(ICRF(c2=0.1, features=[TextFeatures(), WordVectors(file)]))
    found = model.fit(texts, spans).predict(["we saw lima.", "we saw kim."])
    assert [(span.text, span.label) for (span,) in found] == [("lima", "LOC"), ("kim", "PER")]


@pytest.mark.parametrize("form", ["header", "windows", "tabs", "gzip", "repeated"])
def test_each_form_of_the_file_gives_the_same_vectors(form, file, tmp_path):
    lines = lines_of_vectors()
    contents = {
        "header": f"{len(lines)} 32\n" + " \n".join(lines),
        "windows": "\ufeff" + "\r\n".join(lines) + "\r\n\r\n",
        "tabs": "\n".join(lines).replace(" ", "\t"),
        "repeated": "\n".join([*lines, "rome" + " 1.0" * 32]),
    }.get(form, "\n".join(lines))
    other = tmp_path / "other.vec"
    other.write_bytes(gzip.compress(contents.encode()) if form == "gzip" else contents.encode())
    words = [CITIES + OTHERS]
    assert_array_equal(*(WordVectors(each).fit_transform(words) for each in (file, other)))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("a 1 2\nb 1\n", "line 2: it has 1 values"),
        ("a 1 2\nb 0.1 2 3\n", "line 2: it has 3 values"),
        ("a 1 2\nb 1 x\n", "line 2: could not convert"),
        ("a 1 2\nb 1 nan\n", "line 2: a number is not finite"),
        ("3 2\na 1 2\nb 3 4\n", "announces 3 vectors, and holds 2"),
        ("", "too few"),
        ("a 1 2\nb 1 2\n", "all the same"),
    ],
)
def test_a_damaged_file_is_refused(contents, message, file):
    file.write_text(contents)
    with pytest.raises(ValueError, match=message):
        WordVectors(file).fit_transform(X)


def test_a_missing_file_is_not_looked_for_on_the_hub():
    with pytest.raises(ValueError, match="no file of word vectors"):
        WordVectors("glove.6B.txt").fit(X)


def test_a_word_is_the_mean_of_its_known_subwords_whatever_its_tokenizer_was_set_to(tmp_path):
    pytest.importorskip("tokenizers")
    folder = shutil.copytree(FOLDER, tmp_path / "encoder")
    described = json.loads((folder / "tokenizer.json").read_bytes())
    described["truncation"] = {"max_length": 1, "strategy": "LongestFirst", "stride": 0}
    described["padding"] = {"strategy": {"Fixed": 99}, "direction": "Right", "pad_id": 5}
    described["padding"] |= {"pad_type_id": 0, "pad_token": "a"}
    (folder / "tokenizer.json").write_text(json.dumps(described))
    words = ["(", ".", "(\0.", "(東", "東", "", "\ud83d", "7" * 10_000]
    (found,) = WordVectors(folder).fit_transform([words])
    rows = found[:, : found.shape[1] // 3]
    own = rows[:, N_CASES:]
    assert_allclose(np.linalg.norm(own[:2], axis=1), 3, rtol=1e-3)
    assert_allclose(own[2:4], [(own[0] + own[1]) / 2, own[0]], atol=1e-6)
    assert not own[4:7].any() and own[7].any() and np.isfinite(found).all()
    assert_array_equal(found[1], np.r_[rows[1], rows[0], rows[2]])


def test_an_encoders_table_is_read_and_used_without_pytorch(tmp_path):
    pytest.importorskip("tokenizers")
    records = [{"tokens": x, "labels": tags} for x, tags in zip(WORDS, NAMED, strict=True)]
    folder = shutil.copytree(FOLDER, tmp_path / "encoder")
    model = structseq.train(
        records,
        vectors=folder,
        validation=records,
        out=tmp_path / "model",
    )
    assert {(trial["c2"], trial["scale"]) for trial in model.tuning_} >= {(1, 3), (8, 3 * 8**0.5)}
    shutil.rmtree(folder)
    script = (
        "import json, sys; from structseq import runtime\n"
        "sys.modules.update(dict.fromkeys(['torch', 'huggingface_hub', 'sklearn', 'scipy']))\n"
        f"print(json.dumps(runtime.load(sys.argv[1]).predict({WORDS!r})))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"])
    assert json.loads(printed) == model.predict(WORDS)


def test_a_hub_that_is_out_of_reach_is_not_taken_for_a_missing_file(tmp_path, monkeypatch):
    constants = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ValueError, match="hub can be reached"):
        WordVectors("some/vectors").fit_transform([["a"]])
    snapshot = tmp_path / "models--some--vectors" / "snapshots" / ("a" * 40)
    shutil.copytree(FOLDER, snapshot, ignore=shutil.ignore_patterns("*.safetensors"))
    with pytest.raises(ValueError, match=r"download model\.safetensors.*hub can be reached"):
        WordVectors("some/vectors", revision="a" * 40).fit_transform([["a"]])


def test_a_file_that_a_mirror_lacks_is_missing_and_not_out_of_reach(tmp_path, monkeypatch):
    hub = pytest.importorskip("huggingface_hub")

    def download(repository, name, revision):
        refusal = OSError("not found")
        refusal.response = SimpleNamespace(status_code=404)
        raise hub.errors.LocalEntryNotFoundError("check your connection") from refusal

    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(hub, "hf_hub_download", download)
    with pytest.raises(ValueError, match=r"it has no tokenizer\.json"):
        read_table(EncoderSource("some/vectors", "a" * 40), 8)


def test_other_spellings_count_where_the_vocabulary_has_them_whole():
    pytest.importorskip("tokenizers")
    table = WordVectors(FOLDER).fit([["a"]])._extraction().table
    numbers = json.loads(table.lexicon.tokenizer)["model"]["vocab"]

    def mean(pieces):
        return table.rows[[numbers[piece] for piece in pieces.split()]].astype(float).mean(axis=0)

    wanted = [mean("a a A"), mean("A ##b"), (mean("L ##E ##F ##T") + mean("left")) / 2]
    found = table.look_up(["a", "Ab", "LEFT"])
    assert_allclose(found[:, N_CASES:], np.array(wanted)[:, N_CASES:], atol=1e-6)


def test_a_capital_is_marked_by_whether_the_word_usually_has_one(tmp_path):
    words = ["lovely", "London", "Paris", "Lovely", "london", "paris"]  # the commonest first
    lines = [f"{word} {number} {number % 2}\n" for number, word in enumerate(words)]
    (tmp_path / "vectors.txt").write_text("".join(lines))
    table = WordVectors(tmp_path / "vectors.txt").fit([["a"]])._extraction().table
    london, paris, lovely, lower, digit = table.look_up([*words[1:5], "7"])[:, :N_CASES].tolist()
    assert london == paris and len({*map(tuple, [london, lovely, lower, digit])}) == 4
    assert not any(digit)


def test_a_bare_vocabulary_gives_the_vectors_of_its_tokenizer(tmp_path):
    pytest.importorskip("tokenizers")
    ignored = shutil.ignore_patterns("tokenizer.json")
    folder = shutil.copytree(FOLDER, tmp_path / "encoder", ignore=ignored)
    numbers = json.loads((FOLDER / "tokenizer.json").read_bytes())["model"]["vocab"]
    lines = "".join(f"{piece}\n" for piece in sorted(numbers, key=numbers.get))
    (folder / "vocab.txt").write_text(lines.replace("<unk>", "[UNK]"))
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    words = [["Ab", "left", "[SEP]", "(東"]]
    assert_array_equal(*(WordVectors(each).fit_transform(words) for each in (folder, FOLDER)))


def test_a_vocabulary_without_its_markers_is_refused(tmp_path):
    pytest.importorskip("tokenizers")
    ignored = shutil.ignore_patterns("tokenizer.json")
    folder = shutil.copytree(FOLDER, tmp_path / "encoder", ignore=ignored)
    (folder / "vocab.txt").write_text("a\nb\n")
    with pytest.raises(ValueError, match="cannot read word vectors"):
        WordVectors(folder).fit_transform([["a"]])


def test_the_score_that_chooses_a_bias_is_span_f1_also_on_partial_labels(file):
    X_val = [*NEW, *X[:2]]
    y_val = [["O", "O", "B-LOC"], [], ["O", None, {"B-PER", "B-LOC"}], ["B-PER"], y[0], y[3]]
    model = CRF(features=[WordFeatures(), WordVectors(file)]).fit(X, y, X_val=X_val, y_val=y_val)
    assert (
        0 < model.tuning_[0]["score"] == structseq.metrics.span_f1(y_val, model.predict(X_val)) < 1
    )
