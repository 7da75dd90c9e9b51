"""The layer inside a network of transformers, which builds, saves and loads it in its own way."""

import pytest
from padded import NAMES

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from structseq.layers.torch import CRFLayer  # noqa: E402

SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
CONFIG = transformers.BertConfig(vocab_size=5, **SIZES)
LABELS = {"id2label": dict(enumerate(NAMES)), "label2id": {"B-X": 1, "I-X": 2, "O": 0}}


class BertCRF(transformers.BertPreTrainedModel):
    def __init__(self, config):
        super().__init__(config)
        self.bert = transformers.BertModel(config, add_pooling_layer=False)
        self.head = torch.nn.Linear(config.hidden_size, config.num_labels)
        self.crf = CRFLayer(config.num_labels, constraints="bio", label_names=config.label2id)
        self.post_init()

    def forward(self, input_ids):
        return self.crf.marginals(self.head(self.bert(input_ids).last_hidden_state))


@pytest.fixture(autouse=True)
def empty_memory_is_nan():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def test_a_new_head_starts_from_zero_and_a_saved_one_comes_back(tmp_path):
    transformers.BertModel(CONFIG).save_pretrained(tmp_path / "base")
    model = BertCRF.from_pretrained(tmp_path / "base", **LABELS)
    assert not any(weights.any() for weights in model.crf.parameters())

    for weights in model.crf.parameters():
        torch.nn.init.normal_(weights)
    model.save_pretrained(tmp_path / "tagger")
    words = torch.tensor([[1, 2, 3, 4]])
    found = BertCRF.from_pretrained(tmp_path / "tagger")(words)
    assert torch.equal(found, model(words))
    assert found[0, 0, 2] == 0 < found[0, 1, 2]


def test_a_networks_own_first_weights_are_kept(tmp_path):
    class Primed(BertCRF):
        def _init_weights(self, module):
            super()._init_weights(module)
            if isinstance(module, CRFLayer):
                torch.nn.init.eye_(module.transitions)

    transformers.BertModel(CONFIG).save_pretrained(tmp_path)
    layer = Primed.from_pretrained(tmp_path, **LABELS).crf
    assert torch.equal(layer.transitions, torch.eye(3)) and not layer.start.any()
