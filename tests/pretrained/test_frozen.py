import json
import pickle
import shutil
import sqlite3
import zipfile

import numpy as np
import pytest
import tiny_encoder
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import NAMED, TAGGERS, WORDS
from sklearn.model_selection import GridSearchCV
from tiny_encoder import FOLDER, WIDTH

from structseq import ICRF, SpanTagger, TransformerCRF, load, metrics, runtime
from structseq.experiment import run_experiment
from structseq.features import Pretrained, TextFeatures, WordFeatures
from structseq.neural.transformer.cache import MemoryCache
from structseq.neural.transformer.sources import locate
from structseq.neural.transformer.spacing import as_written
from structseq.neural.transformer.windows import cut_windows

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")

from structseq.neural.transformer import frozen  # noqa: E402
from structseq.neural.transformer.subwords import SubwordTokenizer  # noqa: E402


def raw_vectors(name, X, layers):
    return frozen.open_frozen(locate(name), layers, "float32", None).read(X)


def by_transformers(name, words, layer, **options):
    """The mean of each word's subwords, by the library's own alignment."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    model = transformers.AutoModel.from_pretrained(name)
    states = model(**inputs, output_hidden_states=True).hidden_states[layer][0].detach().numpy()
    return [states[np.equal(inputs.word_ids(), n)].mean(axis=0) for n in range(len(words))]


def skip_without_the_hub(name):
    """One short try, since transformers would try each file several times."""
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(name, "config.json"), timeout=10)
    except Exception as error:  # of whichever HTTP library it uses
        pytest.skip(f"the model hub is out of reach: {error}")


def test_a_vector_is_the_mean_of_its_subwords_whatever_shares_its_batch():
    X = [["Ada", "left", "Rome."], [], ["Al"]]
    found = raw_vectors(FOLDER, X, (1, -1))
    for number in 0, 2:
        expected = np.hstack([by_transformers(FOLDER, X[number], layer) for layer in (1, 3)])
        assert_allclose(found[number], expected, atol=3e-3)
    assert found[1].shape == (0, 2 * WIDTH)


def test_an_encoder_from_the_hub_gives_its_own_vectors():
    name, words = "sentence-transformers/all-MiniLM-L6-v2", ["Lovelace", "didn't", "leave", "."]
    skip_without_the_hub(name)
    expected = by_transformers(name, words, layer=3)
    assert_allclose(raw_vectors(name, [words], (3,))[0], expected, rtol=1e-3, atol=1e-3)
    fitted = Pretrained(name).fit([words])
    commit = fitted.embedding_.revision
    assert fitted.layers_ == (3, 5) and len(commit) == 40
    assert Pretrained(name, revision=commit).fit([words]).fingerprint_ == fitted.fingerprint_


@pytest.mark.parametrize(
    ("design", "sizes"),
    [
        ("distilbert", {"hidden_dim": 8}),
        ("roberta-prelayernorm", {"intermediate_size": 8}),  # which normalises its last layer
        ("squeezebert", {"embedding_size": 8, "intermediate_size": 8}),  # which calls its pooler
        ("layoutlm", {"intermediate_size": 8}),
        ("xlnet", {"d_model": 8, "n_head": 2, "d_head": 4, "d_inner": 8}),  # of any length
    ],
)
def test_other_designs_give_their_own_layers(design, sizes, tmp_path):
    common = {"vocab_size": 150, "hidden_size": 8, "num_hidden_layers": 3, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(design, **common, **sizes)
    folder, words = shutil.copytree(FOLDER, tmp_path / "encoder"), ["Ada", "left", "Rome."]
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    (found,) = raw_vectors(folder, [words], (2,))
    assert_allclose(found, by_transformers(folder, words, 2), atol=3e-3)


def test_a_saved_t5_encoder_gives_its_own_layers(tmp_path):
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 3, "num_heads": 2}
    model = transformers.T5EncoderModel(transformers.T5Config(vocab_size=150, **sizes)).eval()
    model.save_pretrained(shutil.copytree(FOLDER, tmp_path / "t5"))
    states = model(torch.tensor([[0, 4, 5, 2]]), output_hidden_states=True).hidden_states
    (found,) = raw_vectors(tmp_path / "t5", [["left", "a"]], (2,))
    assert_allclose(found, states[2][0, 1:3].detach(), rtol=1e-3, atol=1e-3)
    assert len(TransformerCRF(tmp_path / "t5", epochs=1).fit(WORDS, NAMED).predict(WORDS)) == len(
        WORDS
    )


@pytest.mark.parametrize(
    ("design", "sizes", "reason"),
    [
        ("gpt2", {"n_embd": 8, "n_layer": 1, "n_head": 2}, "ignores all later words"),
        (
            "funnel",
            {"d_model": 8, "d_inner": 8, "block_sizes": [1, 1], "architectures": ["FunnelModel"]},
            "for every subword",
        ),
    ],
)
def test_unfit_designs_are_refused_with_the_reason(design, sizes, reason, tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "encoder")
    config = transformers.AutoConfig.for_model(design, vocab_size=150, **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    for model in ICRF(features=Pretrained(folder)), TransformerCRF(folder):
        with pytest.raises(ValueError, match=reason):
            model.fit(WORDS, NAMED)


@pytest.mark.parametrize(
    ("words", "text", "owners"),
    [
        ([" a", "b", " a", "\n北", "京"], "ab a 北京", [0, 1, 2, 3, 3, 4]),  # tokens of raw text
        (["北", "京", "a", "b"], "北京a b", [0, 0, 1, 2, 3, 3]),
    ],
)
def test_an_encoder_gets_no_invented_spaces(words, text, owners):
    mark = "\N{LOWER ONE EIGHTH BLOCK}"
    pieces = ["<unk>", mark, mark + "a", mark + "ab", "a", "b", "北", "京", "北京"]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram([(p, -1.0) for p in pieces], 0))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    splitter = SubwordTokenizer(tokenizer, window=16, padding=0, unknown=0)
    subwords = splitter.split([words])
    assert subwords.ids.tolist() == tokenizer.encode(text).ids
    assert splitter.pad(subwords, subwords.windows).owners.tolist() == owners


def test_a_tokenizers_settings_are_part_of_the_encoder(tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "lower")
    settings = json.loads((folder / "tokenizer.json").read_text())
    settings["normalizer"]["lowercase"] = True
    (folder / "tokenizer.json").write_text(json.dumps(settings))
    cased, lower = (Pretrained(each).fit(WORDS) for each in (FOLDER, folder))
    assert cased.fingerprint_ != lower.fingerprint_
    raw_vectors(FOLDER, [["Ada"]], (2,))
    assert_allclose(*raw_vectors(folder, [["Ada"], ["ada"]], (2,)), atol=3e-3)


def test_under_int8_a_text_has_the_same_vectors_in_any_batch():
    network = frozen.open_frozen(locate(FOLDER), (3,), "int8", None).network
    assert_array_equal(network.arrays([["Al"]])[0], network.arrays([["Al"], *WORDS])[0])


def test_a_file_holds_no_path_of_this_machine(tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "encoder")
    frozen = ICRF(features=Pretrained(folder, cache=tmp_path))
    for model in frozen, TransformerCRF(folder, epochs=1):
        model.fit(WORDS, NAMED).save(tmp_path / "model")
        with zipfile.ZipFile(tmp_path / "model") as archive:
            assert all(tmp_path.name.encode() not in archive.read(n) for n in archive.namelist())
        assert load(tmp_path / "model").predict(WORDS) == model.predict(WORDS)


def test_text_is_never_taken_for_a_marker():
    pieces = [(piece, -1.0) for piece in ("<unk>", "</s>", "\N{LOWER ONE EIGHTH BLOCK}", "a")]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, unk_id=0))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens(["<unk>", "</s>"])
    splitter = SubwordTokenizer(tokenizer, window=16, padding=0, unknown=0)
    assert splitter.split([["a", "</s>"]]).ids.tolist() == [2, 3, 2, 0]


def test_odd_tokens_have_vectors():
    odd = ["a", "", "\u200b", " ", "\ud83d", "東"]
    (found,) = raw_vectors(FOLDER, [odd], (2,))
    assert_array_equal(found, raw_vectors(FOLDER, [["a", *"東東東東東"]], (2,))[0])  # all unknown
    marker, spelt = raw_vectors(FOLDER, [["</s>"], ["< / s >"]], (2,))
    assert_array_equal(marker, spelt)


@given(st.integers(0, 300), st.integers(1, 40))
def test_windows_cover_a_sequence_once_and_with_context(length, limit):
    windows = cut_windows(7, 7 + length, limit)
    kept = [n for window in windows for n in range(window.keep_from, window.keep_to)]
    assert kept == list(range(7, 7 + length))
    for window in windows:
        assert window.size <= limit
        assert window.start <= max(window.keep_from - limit // 8, 7)
        assert window.stop >= min(window.keep_to + limit // 8, 7 + length)


def test_a_long_sequence_is_read_to_its_end():
    words = list("abcdefghij" * 5)
    last = cut_windows(0, 50, 14)[-1]
    (found,) = raw_vectors(FOLDER, [words], (3,))
    expected = by_transformers(FOLDER, words[last.start :], 3)[last.keep_from - last.start :]
    assert_allclose(found[last.keep_from :], expected, atol=3e-3)


def test_columns_are_standardised_and_scaled():
    vectors = np.vstack(Pretrained(FOLDER, layers=[0, 2], scale=3).fit_transform(WORDS))
    assert_allclose(vectors.mean(axis=0), 0, atol=1e-5)
    assert_allclose(vectors.std(axis=0), 3 / np.sqrt(2 * WIDTH), rtol=1e-4)


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_narrow_numbers_give_nearly_the_same_vectors(precision):
    exact = np.vstack(Pretrained(FOLDER).fit_transform(WORDS))
    rough = np.vstack(Pretrained(FOLDER, precision=precision).fit_transform(WORDS))
    assert 0 < np.linalg.norm(rough - exact) < 0.1 * np.linalg.norm(exact)


@pytest.mark.parametrize("name", TAGGERS)
def test_every_tagger_takes_vectors_beside_words_and_is_saved(name, tmp_path):
    model = TAGGERS[name](features=[WordFeatures(), Pretrained(FOLDER)]).fit(WORDS, NAMED)
    assert "vector:0" in model.attributes_ and "suffix=ace" in model.attributes_
    model.save(tmp_path / "model")
    X = [["Ada", "left"], [], WORDS[1]]
    expected = np.vstack(model.predict_marginals(X))
    for copy in load(tmp_path / "model"), runtime.load(tmp_path / "model"):
        assert_allclose(np.vstack(copy.predict_marginals(X)), expected)
    assert pickle.loads(pickle.dumps(model)).predict(X) == model.predict(X)
    assert model.predict([]) == []


def test_a_corpus_on_disk_gives_the_same_model():
    features = [WordFeatures(), Pretrained(FOLDER)]
    in_memory = ICRF(features=features).fit(WORDS, NAMED)
    on_disk = ICRF(features=features, max_memory="100MB").fit(WORDS, NAMED)
    assert on_disk.attributes_ == in_memory.attributes_
    assert_allclose(on_disk.coef_.toarray(), in_memory.coef_.toarray(), atol=1e-9)


def test_a_search_embeds_each_sequence_once(reads):
    X = [[word, *words[:3]] for words in WORDS for word in words[3:6]]
    y = [["O", *labels[:3]] for labels in NAMED for _ in range(3)]
    tagger = ICRF(features=[WordFeatures(), Pretrained(FOLDER)])
    search = GridSearchCV(tagger, {"features__1__scale": [1, 5]}, cv=2).fit(X, y)
    assert search.best_estimator_.features_[1].scale_ == search.best_params_["features__1__scale"]
    assert sorted(reads) == sorted(X)


def test_a_folder_keeps_vectors_for_other_processes(reads, tmp_path, monkeypatch):
    expected = Pretrained(FOLDER, cache=tmp_path).fit_transform(WORDS)
    monkeypatch.setattr(frozen, "_memory", MemoryCache())
    assert_array_equal(Pretrained(FOLDER, cache=tmp_path).fit_transform(WORDS)[0], expected[0])
    assert len(reads) == len(WORDS)
    Pretrained(FOLDER, layers=[0], cache=tmp_path).fit(WORDS)
    assert len(reads) == 2 * len(WORDS)


@pytest.mark.parametrize("damage", ["rows swapped", "row cut", "no database"])
def test_a_damaged_cache_is_computed_again(damage, reads, tmp_path, monkeypatch):
    def vectors():
        monkeypatch.setattr(frozen, "_memory", MemoryCache())
        return np.vstack(Pretrained(FOLDER, cache=tmp_path).fit_transform([["a"], ["b"]]))

    expected, file = vectors(), tmp_path / "vectors.sqlite"
    if damage == "no database":
        file.write_text("not a database, though long enough for a header")
    else:
        wrong = "SELECT data FROM vectors" if damage == "rows swapped" else "substr(data, 3)"
        with sqlite3.connect(file) as database:
            database.execute(f"UPDATE vectors SET data = ({wrong})")
        database.close()
    assert_array_equal(vectors(), expected)
    reads.clear()
    assert_array_equal(vectors(), expected)
    assert reads == []


@pytest.mark.parametrize(
    "tagger",
    [
        TransformerCRF(FOLDER, epochs=1),
        ICRF(features=[WordFeatures(), Pretrained(FOLDER)]),
        ICRF(features=[TextFeatures(), Pretrained(FOLDER)]),
    ],
)
def test_raw_text_reaches_the_encoder_as_it_was_written(tagger, reads, tmp_path):
    SpanTagger(tagger).fit(["Ivo's IL-2."], [[(0, 3, "PER")]]).save(tmp_path / "model")
    runtime.load(tmp_path / "model").predict(["Al's (IL-3)"])
    assert {"Ivo's IL-2.", "Al's (IL-3)"} <= {"".join(as_written(words)) for words in reads}


def test_the_memory_forgets_what_was_used_longest_ago():
    memory, block = MemoryCache(), bytes(2**25)
    for key in b"a", b"b", b"a", b"c":
        memory.keep({key: block})
    assert memory.find([b"a", b"b", b"c"]).keys() == {b"a", b"c"}


def test_validation_chooses_by_span_f1_and_leaves_the_arguments_alone():
    # Unseen names are as rare as to be called O, unless a bias says otherwise.
    X = [["met", name] for name in ["Ann", "Bo", "cats", "dogs", "elks", "fish", "gnus", "hens"]]
    y = [["O", "B-PER" if words[1].istitle() else "O"] for words in X]
    X_val, y_val = [["met", "Zed"], ["met", "Yu"]], [["O", "B-PER"]] * 2
    model = ICRF(c2=50, features=[WordFeatures(), Pretrained(FOLDER)])
    assert metrics.span_f1(y_val, model.fit(X, y).predict(X_val)) == 0

    best, *others = model.fit(X, y, X_val=X_val, y_val=y_val).tuning_
    assert best["bias"] < 0 and len({(each["c2"], each["scale"]) for each in others}) > 2
    assert metrics.span_f1(y_val, model.predict(X_val)) == best["score"] == 1
    assert model.features_[1].scale_ == best["scale"]
    assert (model.c2, model.features[1].scale) == (50, "auto")
    model.set_params(features__1__scale=2).fit(X, y, X_val=X_val, y_val=y_val)
    assert not hasattr(model, "tuning_")


def test_a_search_for_the_scale_keeps_what_redaction_needs():
    model = ICRF(margin=1, features=[WordFeatures(), Pretrained(FOLDER)])
    model.fit(WORDS * 10, NAMED * 10, X_val=WORDS * 30, y_val=NAMED * 30)
    assert model.tuning_ and model._fitted.recall_table is not None


def test_a_model_says_when_its_encoder_has_changed_or_gone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FOLDER, "mine")
    model = ICRF(features=Pretrained("mine")).fit(WORDS, NAMED)
    model.save("model")
    shutil.copytree("mine", "copies/mine")
    tiny_encoder.write("mine", seed=1)
    with pytest.raises(ValueError, match="differs from the one that this model was trained on"):
        load("model").predict(WORDS)
    shutil.rmtree("mine")
    with pytest.raises(ValueError, match=r"(?s)cannot load the encoder.*STRUCTSEQ_ENCODERS"):
        load("model").predict(WORDS)
    monkeypatch.setenv("STRUCTSEQ_ENCODERS", "copies")
    assert load("model").predict(WORDS) == model.predict(WORDS)


def test_neither_pickles_nor_an_encoders_code_are_run(tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "encoder")
    weights = transformers.AutoModel.from_pretrained(folder).state_dict()
    torch.save(weights, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(ValueError, match="safetensors"):
        Pretrained(folder).fit(WORDS)

    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(ValueError, match="custom code"):
        Pretrained(folder).fit(WORDS)
    assert not (tmp_path / "ran").exists()


def test_an_experiment_can_list_features(tmp_path):
    rows = ["".join(map("{} {}\n".format, *pair)) for pair in zip(WORDS, NAMED, strict=True)]
    (tmp_path / "data.conll").write_text("\n".join(rows), "utf-8")
    experiment = {
        "version": 1,
        "metrics": ["span_f1"],
        "data": {"train": "data.conll", "test": "data.conll"},
        "features": [{"type": "WordFeatures"}, {"type": "Pretrained", "name": str(FOLDER)}],
        "models": {"chain": {"type": "ICRF", "c2": 0.01}},
    }
    (tmp_path / "run.yaml").write_text(json.dumps(experiment))
    (trial,) = run_experiment(tmp_path / "run.yaml", tmp_path / "out", report=False)["trials"]
    assert trial["metrics"]["span_f1"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layers": [4]}, "layers 0 to 3"),
        ({"layers": 2}, "a list such as"),
        ({"scale": 0}, "scale must be"),
        ({"precision": "int4"}, "Did you mean 'int8'"),
        ({"device": "abacus"}, "cannot be used here"),
        ({"name": None}, "name must be a folder"),
        ({"name": FOLDER.parent}, "needs config.json"),
    ],
)
def test_mistakes_are_explained(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Pretrained(**{"name": FOLDER, **arguments}).fit(WORDS)
