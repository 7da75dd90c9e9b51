import pickle
import shutil
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tiny_encoder import FOLDER

from structseq import TransformerCRF, load, metrics, runtime
from structseq.neural.transformer.sources import locate

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

from structseq.neural.transformer import fine_tuning, loading, network  # noqa: E402

X = [["A", "B", "left", "c"], ["d", "left", "E"], [], ["B", "A"], ["c", "E", "left", "d"]]
y = [["B-X", "I-X", "O", "O"], ["O", "O", "B-X"], [], ["B-X", "I-X"], ["O", "B-X", "O", "O"]]
QUICK = {"learning_rate": 1e-2, "batch_tokens": 7, "constraints": "bio"}


def weights_of(model):
    return model._fitted.extraction.encoder.weights


def test_it_learns_and_its_file_needs_no_encoder(tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "encoder")
    model = TransformerCRF(folder, epochs=25, **QUICK).fit(X, y)
    assert model.predict(X) == y and model.objective_ < model.history_[0]["objective"] / 2
    name = "encoder.layer.0.attention.self.query.weight"
    original = loading.open_encoder(locate(folder)).model.state_dict()[name]
    assert np.abs(weights_of(model)[name] - original.numpy()).max() > 0.01

    model.save(tmp_path / "model")
    shutil.rmtree(folder)
    new = [["B", "left"] * 20]  # longer than a window
    copies = load(tmp_path / "model"), runtime.load(tmp_path / "model")
    for copy in *copies, pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_marginals(new)[0], model.predict_marginals(new)[0])
    assert model.predict_nbest(X[:1], 2)[0][0][0] == y[0]
    assert model.transitions_[2, 1] == -np.inf


def test_the_loss_is_that_of_the_chain_that_predicts_even_for_open_labels():
    torch.manual_seed(0)
    tagging = fine_tuning.TaggingNetwork(
        loading.open_encoder(locate(FOLDER)), tuple("abc"), [("a", "b")]
    )
    for weights in tagging.crf.parameters():
        torch.nn.init.normal_(weights)
    words, model = ["A", "left", "c"], tagging.eval().chain_model()
    scores = tagging.tokens.arrays([words])[0] @ model.terms["tokens"].matrix.toarray()[3:]
    bias, start, end = model.terms["tokens"].constants()
    edges = model.label_transitions()

    def total(choices):
        return sum(
            np.exp((scores + bias)[range(3), path].sum() + start[path[0]] + end[path[2]])
            * np.exp(edges[path[0], path[1]] + edges[path[1], path[2]])
            for path in product(*choices)
        )

    for choices in [[0], [2], [1]], [[0], [0, 1, 2], [1, 2]]:
        allowed = np.array([np.isin(range(3), each) for each in choices])
        loss = tagging(fine_tuning.LabelledWords([words], [allowed], np.array([2.0])))
        expected = -2 * np.log(total(choices) / total([range(3)] * 3))
        assert loss.item() == pytest.approx(expected, rel=1e-4)


def test_recomputing_activations_changes_no_weight(monkeypatch):
    kept = TransformerCRF(FOLDER, epochs=1, **QUICK).fit(X, y)
    monkeypatch.setattr(network, "_KEPT_SUBWORDS", 0)
    recomputed = TransformerCRF(FOLDER, epochs=1, **QUICK).fit(X, y)
    for name, weights in weights_of(kept).items():
        assert_allclose(weights_of(recomputed)[name], weights, atol=1e-6)


def test_validation_stops_the_run_and_keeps_the_best_epoch(monkeypatch):
    scores, seen = iter([0.1, 0.5, 0.3, 0.2]), []
    end_epoch = fine_tuning.FineTuning._end_epoch

    def scripted(trainer, tagging, state):
        seen.append(tagging.crf.transitions.detach().numpy().copy())
        object.__setattr__(trainer, "judge", lambda _: next(scores))
        end_epoch(trainer, tagging, state)

    monkeypatch.setattr(fine_tuning.FineTuning, "_end_epoch", scripted)
    model = TransformerCRF(FOLDER, epochs=9, patience=2, constraints=None).fit(
        X, y, X_val=X, y_val=y
    )
    assert (model.n_iter_, model.stop_reason_) == (4, "validation")
    assert_array_equal(model.transitions_, seen[1])


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    def fit(checkpoint=None, **more):
        model = TransformerCRF(FOLDER, epochs=3, **QUICK, **more)
        return model.fit(X, y, X_val=X, y_val=y, checkpoint=checkpoint)

    whole, update, n_updates = fit(), fine_tuning.FineTuning._update, 0
    best = max(epoch["validation"] for epoch in whole.history_)
    assert metrics.span_f1(y, whole.predict(X)) == best

    def interrupted(*arguments):
        nonlocal n_updates
        n_updates += 1
        if n_updates == 4:
            raise KeyboardInterrupt
        return update(*arguments)

    monkeypatch.setattr(fine_tuning.FineTuning, "_update", interrupted)
    monkeypatch.setattr(fine_tuning, "_SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=tmp_path)
    resumed = fit(checkpoint=tmp_path)
    assert resumed.history_ == whole.history_ and n_updates == 3 * 2 + 1
    for name, weights in weights_of(whole).items():
        assert_array_equal(weights_of(resumed)[name], weights)

    (file,) = tmp_path.iterdir()
    assert fit(checkpoint=tmp_path, random_state=1).history_ != whole.history_
    (other,) = set(tmp_path.iterdir()) - {file}
    flipped = bytearray(file.read_bytes())
    flipped[len(flipped) // 2] ^= 1
    for contents in flipped, other.read_bytes():
        file.write_bytes(contents)
        n_updates = 4
        assert fit(checkpoint=tmp_path).history_ == whole.history_ and n_updates == 4 + 3 * 2


def test_chunk_tags_come_out_well_formed_by_default():
    model = TransformerCRF(FOLDER, epochs=1).fit(X, y)
    assert model.transitions_[model.classes_.index("O"), model.classes_.index("I-X")] == -np.inf


def test_a_fit_leaves_pytorchs_randomness_alone():
    before = torch.get_rng_state()
    TransformerCRF(FOLDER, epochs=1, precision="bfloat16").fit(X, y)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("arguments", "labels", "message"),
    [
        ({"epochs": 0}, y, "epochs must be"),
        ({"constraints": [("O", "O")]}, y, "the constraints forbid 'O' after 'O'"),
        ({}, y[1:], "X has 5 sequences and y has 4"),
    ],
)
def test_mistakes_are_explained(arguments, labels, message):
    with pytest.raises(ValueError, match=message):
        TransformerCRF(FOLDER, **arguments).fit(X, labels)
