import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from padded import LABELS, MASK, NAMES, enumerate_answers, random_case

torch = pytest.importorskip("torch")

from structseq.layers.recursions import TensorChains  # noqa: E402
from structseq.layers.torch import CRFLayer  # noqa: E402

labels, mask = torch.tensor(LABELS), torch.tensor(MASK)


@pytest.fixture(params=["kernels", "sweep", "halving"])
def use_kernels(request, monkeypatch):
    if request.param == "halving":  # as on a GPU
        monkeypatch.setattr(TensorChains, "_can_halve", lambda _, shape: 0 not in shape)
    return request.param == "kernels"


def layer_for(case, use_kernels, bio=True):
    constraints = "bio" if bio else None
    layer = CRFLayer(3, constraints=constraints, label_names=NAMES, use_kernels=use_kernels)
    weights = {name: torch.tensor(getattr(case, name)) for name in ("transitions", "start", "end")}
    layer.double().load_state_dict(weights)
    return layer


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("bio", [False, True])
@pytest.mark.parametrize("with_gradient", [False, True])
def test_every_query_matches_enumeration(use_kernels, size, bio, with_gradient):
    case = random_case(size)
    layer, expected = layer_for(case, use_kernels, bio), enumerate_answers(case, bio)
    scores = torch.tensor(case.scores)
    with torch.set_grad_enabled(with_gradient):
        assert_allclose(layer(scores, labels, mask).detach(), expected.log_likelihood, atol=1e-9)
        assert_allclose(layer(scores, mask=mask).detach(), expected.marginals, atol=1e-9)
        assert_array_equal(layer.decode(scores, mask), expected.decode)


@pytest.mark.parametrize("given", [labels, None], ids=["likelihood", "marginals"])
def test_gradients_match_finite_differences(use_kernels, given):
    case = random_case()
    layer = layer_for(case, use_kernels)

    def query(scores, transitions, start, end):
        weights = {"transitions": transitions, "start": start, "end": end}
        return torch.func.functional_call(layer, weights, (scores, given, mask))

    inputs = [torch.tensor(values, requires_grad=True) for values in case]
    assert torch.autograd.gradcheck(query, inputs, fast_mode=given is None)


@pytest.mark.parametrize("length", [1, 2, 3, 7, 13])
def test_halving_agrees_with_the_kernels_at_any_length(length, monkeypatch):
    monkeypatch.setattr(TensorChains, "_can_halve", lambda _, shape: True)
    generator = torch.Generator().manual_seed(length)
    scores = torch.randn(9, length, 3, generator=generator, dtype=torch.float64)
    path = torch.randint(3, (9, length), generator=generator)
    present = torch.rand(9, length, generator=generator) < 0.7

    def answers(layer):
        with torch.no_grad():
            return layer(scores, path, present), layer(scores), layer.decode(scores, present)

    torch.testing.assert_close(*(answers(layer_for(random_case(), each)) for each in (False, True)))


def test_second_derivatives_are_right_or_refused():
    scores = torch.tensor(random_case().scores, requires_grad=True)
    layer = layer_for(random_case(), use_kernels=False)
    assert torch.autograd.gradgradcheck(lambda x: layer(x, labels, mask), scores, fast_mode=True)
    layer.use_kernels = True
    with pytest.raises(RuntimeError, match="use_kernels=False"):
        torch.autograd.grad(layer(scores, labels, mask).sum(), scores, create_graph=True)


def test_forbidden_labels_are_impossible_and_leave_the_other_gradients_whole(use_kernels):
    layer = CRFLayer(3, constraints=[(0, 2), (1, None)], use_kernels=use_kernels)
    scores = torch.zeros(3, 3, 3, requires_grad=True)
    found = layer.log_likelihood(scores, torch.tensor([[0, 2, 0], [0, 0, 1], [0, 1, 2]]))
    assert found[:2].tolist() == [-np.inf, -np.inf]
    assert found[2].item() == pytest.approx(-np.log(13))  # 13 of the 27 paths are allowed
    found.sum().backward()
    assert not scores.grad[:2].any()
    assert_allclose(scores.grad[2, 0], np.array([10, -5, -5]) / 13, atol=1e-6)
    assert layer.transitions.grad.isfinite().all()


@pytest.mark.parametrize("shape", [(0, 4), (2, 0)])
def test_a_batch_may_have_no_rows_or_no_positions(use_kernels, shape):
    layer, scores = CRFLayer(3, use_kernels=use_kernels), torch.zeros(*shape, 3, requires_grad=True)
    found = layer.log_likelihood(scores, torch.zeros(shape, dtype=torch.long))
    found.sum().backward()
    assert found.tolist() == [0] * shape[0]
    assert layer.decode(scores).shape == shape
    assert layer.marginals(scores).shape == scores.shape


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_narrow_scores_are_summed_accurately(use_kernels, dtype):
    generator = torch.Generator().manual_seed(0)
    path = torch.randint(3, (1, 300), generator=generator)
    scores = 500 + 6 * torch.eye(3)[path] + torch.randn(1, 300, 3, generator=generator)
    scores = scores.to(dtype).requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        found = CRFLayer(3, use_kernels=use_kernels).log_likelihood(scores, path)
        found.backward()
    expected = scores.double().log_softmax(2).gather(2, path[..., None]).sum()
    assert found.dtype == torch.float32 and scores.grad.dtype == dtype
    assert found.item() == pytest.approx(expected.item(), abs=2e-3)


def test_nothing_is_copied_from_another_device():
    # Tensors on this device have shapes and no values, so reading one would raise.
    layer = CRFLayer(3, constraints="bio", label_names=NAMES).to("meta")
    scores = torch.zeros(6, 4, 3, device="meta", requires_grad=True)
    layer.log_likelihood(scores, labels.to("meta"), mask.to("meta")).sum().backward()
    for result in scores.grad, layer.start.grad, layer.decode(scores), layer.marginals(scores):
        assert result.device.type == "meta"


@pytest.mark.filterwarnings("ignore")
def test_a_traced_layer_still_depends_on_its_input():
    case = random_case()
    scores = torch.tensor(case.scores)
    with torch.no_grad():
        traced = torch.jit.trace(layer_for(case, True), (torch.ones_like(scores), labels, mask))
        assert_allclose(traced(scores, labels, mask), enumerate_answers(case, True).log_likelihood)


def test_values_and_gradients_equal_those_of_pytorch_crf():
    theirs = pytest.importorskip("torchcrf").CRF(17, batch_first=True).double()
    ours = CRFLayer(17).double()
    ours.transitions, ours.start = theirs.transitions, theirs.start_transitions
    ours.end = theirs.end_transitions
    scores = torch.randn(8, 20, 17, dtype=torch.float64, requires_grad=True)
    path, present = torch.randint(17, (8, 20)), torch.arange(20) < torch.arange(1, 24, 3)[:, None]
    values = ours(scores, path, present), theirs(scores, path, present, reduction="none")
    torch.testing.assert_close(*values)
    inputs = [scores, *ours.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), inputs) for each in values))
    decoded = [row[row >= 0].tolist() for row in ours.decode(scores, present)]
    assert decoded == theirs.decode(scores, present)


def test_a_saved_layer_keeps_its_constraints():
    case, file = random_case(), io.BytesIO()
    torch.save(layer_for(case, True), file)
    file.seek(0)
    decoded = torch.load(file, weights_only=False).decode(torch.tensor(case.scores), mask)
    assert_array_equal(decoded, enumerate_answers(case, True).decode)


def built_without_values(layer):
    with torch.device("meta"):
        return CRFLayer(3, constraints="bio", label_names=NAMES)


def assigned(layer):
    copy = built_without_values(layer)
    copy.load_state_dict(layer.state_dict(), assign=True)
    return copy


def filled(layer):
    copy = built_without_values(layer).double().to_empty(device="cpu")
    copy.load_state_dict(layer.state_dict())
    return copy


def averaged(layer):
    average = torch.optim.swa_utils.AveragedModel(layer, use_buffers=True)
    for _ in range(2):
        average.update_parameters(layer)
    return average.module


@pytest.mark.parametrize("copy", [assigned, filled, averaged, lambda x: x.type(torch.float64)])
def test_copies_keep_their_constraints(copy):
    case = random_case()
    found = copy(layer_for(case, True))(torch.tensor(case.scores), labels, mask)
    assert_allclose(found.detach(), enumerate_answers(case, True).log_likelihood)


@pytest.mark.parametrize(
    "names",
    [
        {"B-X": 1, "I-X": 2, "O": 0},
        {2: "I-X", 1: "B-X", 0: "O"},
        {"2": "I-X", "0": "O", "1": "B-X"},
    ],
)
def test_a_dict_of_names_is_read_by_its_numbers(names):
    found = CRFLayer(3, constraints="bio", label_names=names).forbidden
    assert found.nonzero().tolist() == [[0, 2], [3, 2]]


class AllQueries(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, scores, path):
        return self.layer(scores, path), self.layer(scores), self.layer.decode(scores)


def batch_of(length):
    generator = torch.Generator().manual_seed(length)
    scores = torch.randn(2, length, 3, generator=generator, dtype=torch.float64)
    return scores.requires_grad_(), torch.randint(2, (2, length), generator=generator)


@pytest.mark.parametrize("use_kernels", [True, False])
def test_one_compilation_serves_every_length(use_kernels):
    network = AllQueries(layer_for(random_case(), use_kernels))
    torch.compiler.reset()
    compiled = torch.compile(network, dynamic=True, fullgraph=True, backend="aot_eager")

    def results(function, scores, path):
        log_p, marginals, decoded = function(scores, path)
        total = log_p @ log_p + marginals.square().sum()
        return total, decoded, torch.autograd.grad(total, [scores, *network.parameters()])

    results(compiled, *batch_of(5))
    with torch.compiler.set_stance("fail_on_recompile"):
        torch.testing.assert_close(*(results(each, *batch_of(9)) for each in (compiled, network)))


def test_an_exported_layer_takes_any_length_or_else_needs_only_pytorch():
    network, time = AllQueries(layer_for(random_case(), True)), {1: torch.export.Dim("time")}
    for strict in False, True:
        dynamic = torch.export.export(
            network, batch_of(5), dynamic_shapes=(time, time), strict=strict
        )
        torch.testing.assert_close(dynamic.module()(*batch_of(9)), network(*batch_of(9)))
    fixed = torch.export.export(network, batch_of(1), strict=False)
    assert "structseq" not in str(fixed.graph)
    torch.testing.assert_close(fixed.module()(*batch_of(1)), network(*batch_of(1)))


def test_bad_values_raise_in_the_kernels_and_give_nan_elsewhere():
    scores, path = torch.zeros(3, 2, 3), torch.tensor([[0, 3], [0, 0], [0, 0]])
    with pytest.raises(ValueError, match=r"labels\[0, 1\] is 3; a label must be from 0 to 2"):
        CRFLayer(3).log_likelihood(scores, path)
    scores[1, 1, 2] = np.nan
    with pytest.raises(ValueError, match=r"scores\[1, 1, 2\] is nan"):
        CRFLayer(3).decode(scores)
    with pytest.raises(ValueError, match="every path is forbidden"):
        CRFLayer(1, constraints=[(0, 0)]).decode(torch.zeros(1, 2, 1))
    layer = CRFLayer(3, use_kernels=False)
    assert layer.log_likelihood(scores, path).isnan().tolist() == [True, True, False]
    assert layer.decode(scores)[1, 1] == -100


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: CRFLayer(0), "at least 1"),
        (lambda: CRFLayer(3, constraints="bio"), "needs label_names"),
        (lambda: CRFLayer(2, label_names=NAMES), "2 different names"),
        (lambda: CRFLayer(3, label_names=set(NAMES)), "which label has which number"),
        (lambda: CRFLayer(2, label_names={"O": 1, "X": 2}), "from 0 to 1"),
        (lambda: CRFLayer(3, constraints=[(0, 3)]), "not a label"),
        (lambda: CRFLayer(3).decode(torch.zeros(4, 3)), r"\(batch, time, 3\), not \(4, 3\)"),
        (lambda: CRFLayer(3).decode(torch.zeros(4, 6, 3), mask), r"\(4, 6\), not \(6, 4\)"),
        (lambda: CRFLayer(3)(torch.zeros(6, 4, 3), labels.float()), "must be integers"),
        (lambda: CRFLayer(3)(torch.zeros(6, 4, 3), mask), "must be integers"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mistake()
