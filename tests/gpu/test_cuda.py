"""The layer and the encoders on a GPU. There, tests/layers/test_keras.py uses it too."""

import os
import pickle
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from padded import LABELS, MASK, NAMES, enumerate_answers, numerical_gradients, random_case
from tiny_encoder import FOLDER

from structseq import ICRF, TransformerCRF
from structseq.features import Pretrained
from structseq.layers import recursions

torch = pytest.importorskip("torch")

from structseq.layers.torch import CRFLayer  # noqa: E402

DEVICE = "cuda"
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU with CUDA")
needs_transformers = pytest.mark.skipif(not find_spec("transformers"), reason="needs transformers")

X = [["A", "B", "left", "c"], ["d", "left", "E"], [], ["B", "A"], ["c", "E", "left", "d"]]
y = [["B-X", "I-X", "O", "O"], ["O", "O", "B-X"], [], ["B-X", "I-X"], ["O", "B-X", "O", "O"]]
QUICK = {"learning_rate": 1e-2, "batch_tokens": 7, "constraints": "bio"}


@pytest.fixture(params=["halving", "sweep"])
def either_way(request, monkeypatch):
    if request.param == "sweep":
        monkeypatch.setattr(recursions, "_MOST_HALVED", 0)


@contextmanager
def no_waiting():
    """Any copy to the host, and any other wait for the device, raises."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
@pytest.mark.parametrize("bio", [False, True])
def test_every_query_matches_enumeration_with_no_copy_to_the_host(either_way, bio):
    case, weights = random_case(), np.arange(1.0, 7)
    layer = CRFLayer(3, constraints="bio" if bio else None, label_names=NAMES).to(DEVICE).double()
    scores, *parameters = (torch.tensor(each, device=DEVICE, requires_grad=True) for each in case)
    layer.transitions, layer.start, layer.end = map(torch.nn.Parameter, parameters)
    labels, mask, slopes = (torch.tensor(each, device=DEVICE) for each in (LABELS, MASK, weights))
    with no_waiting():
        answers = layer(scores, labels, mask), layer.decode(scores, mask), layer(scores, mask=mask)
        gradients = torch.autograd.grad(answers[0], [scores, *layer.parameters()], slopes)
        with pytest.raises(RuntimeError, match="synchronizing"):
            scores.cpu()
    expected = *enumerate_answers(case, bio), *numerical_gradients(case, weights, bio)
    for ours, theirs in zip([*answers, *gradients], expected, strict=True):
        assert ours.device.type == DEVICE
        assert_allclose(ours.numpy(force=True), theirs, atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_long_rows_under_autocast_agree_with_the_kernels(either_way, dtype):
    torch.manual_seed(0)
    layer = CRFLayer(9)
    for weights in layer.parameters():
        torch.nn.init.normal_(weights)
    narrow, mask = (3 * torch.randn(4, 301, 9)).to(dtype), torch.rand(4, 301) < 0.8
    labels = torch.randint(9, mask.shape).masked_fill(torch.rand(mask.shape) < 0.2, -100)

    def answers(device):
        layer.to(device)
        scores = narrow.to(device).requires_grad_()
        with torch.autocast(device, dtype):
            log_p, best = layer(scores, labels, mask), layer.decode(scores, mask)
            rest = layer(scores, best, mask), layer.marginals(scores, mask)
        gradients = torch.autograd.grad(log_p.sum(), [scores, *layer.parameters()])
        return log_p, *rest, *gradients

    for ours, theirs in zip(answers(DEVICE), answers("cpu"), strict=True):
        tolerance = 1e-2 if ours.dtype == dtype else 1e-3
        torch.testing.assert_close(ours.cpu(), theirs, atol=tolerance, rtol=1e-5)


@needs_transformers
@pytest.mark.parametrize(("precision", "error"), [("float32", 0.005), ("bfloat16", 0.2)])
def test_frozen_vectors_are_those_of_the_cpu(precision, error):
    words = [*X, ["B", "left"] * 20]  # longer than a window
    extractor = Pretrained(FOLDER, precision=precision).fit(words)
    frozen = extractor.embedding_._frozen
    assert frozen.network.model.device.type == DEVICE
    on_cpu = Pretrained(FOLDER, device="cpu").fit(words).embedding_._frozen
    for ours, theirs in zip(
        *(each.network.arrays(words) for each in (frozen, on_cpu)), strict=True
    ):
        assert_allclose(ours, theirs, atol=error)


@needs_transformers
def test_models_learn_on_the_gpu_and_open_without_one(tmp_path):
    models = [
        ICRF(features=Pretrained(FOLDER, device=DEVICE), c2=0.01),
        TransformerCRF(FOLDER, epochs=25, device=DEVICE, **QUICK),
        TransformerCRF(FOLDER, epochs=25, precision="bfloat16", **QUICK),
    ]
    for number, model in enumerate(models):
        assert model.fit(X, y).predict(X) == y
        model.save(tmp_path / f"{number}.model")
    (tmp_path / "pickle").write_bytes(pickle.dumps(models[-1]))
    script = f"""
import pathlib, pickle, structseq, torch
assert not torch.cuda.is_available()
models = [structseq.load(f"{{number}}.model") for number in range(3)]
for model in *models, pickle.loads(pathlib.Path("pickle").read_bytes()):
    assert model.predict({X}) == {y}
"""
    without_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=without_gpu, check=True)


@needs_transformers
@pytest.mark.parametrize("resumed_on", [DEVICE, "cpu"])
def test_a_run_that_is_interrupted_on_the_gpu_resumes(tmp_path, monkeypatch, resumed_on):
    from structseq.neural.transformer.fine_tuning import FineTuning

    def fit(device, checkpoint=None):
        model = TransformerCRF(FOLDER, epochs=3, device=device, **QUICK)
        partly_known = [["B-X", None, "O", "O"], *y[1:]]
        model.fit(X, partly_known, X_val=X, y_val=y, checkpoint=checkpoint)
        return [epoch["objective"] for epoch in model.history_]

    random_state = torch.cuda.get_rng_state()
    whole, update, devices = fit(DEVICE), FineTuning._update, []
    assert_array_equal(torch.cuda.get_rng_state(), random_state)

    def interrupted(trainer, network, *arguments):
        devices.append(network.head.weight.device.type)
        if len(devices) == 3:  # the first update of the second epoch
            raise KeyboardInterrupt
        return update(trainer, network, *arguments)

    monkeypatch.setattr(FineTuning, "_update", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit(DEVICE, tmp_path)
    resumed = fit(resumed_on, tmp_path)
    assert devices == [DEVICE] * 3 + [resumed_on] * 4
    n_same = 3 if resumed_on == DEVICE else 1  # another device draws other dropout
    assert_allclose(resumed[:n_same], whole[:n_same], rtol=1e-4)
