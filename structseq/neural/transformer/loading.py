"""Opening a pretrained encoder, by its name on the Hugging Face hub or from a folder."""

import hashlib
import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from structseq._util.errors import InputError
from structseq.neural.transformer.backend import (
    SafetensorError,
    Tokenizer,
    quietly,
    torch,
    transformers,
)
from structseq.neural.transformer.sources import EncoderSource, PackedNetwork, first_line
from structseq.neural.transformer.subwords import SubwordTokenizer

_LONGEST_WINDOW = 512  # attention costs the square of this, and labels seldom need more context
# Any setting of a tokenizer, such as for case, accents, spaces or scripts, changes these subwords.
_PROBE = [
    ["Ivo's", "IL-2", "CAF\u00c9", "cafe\u0301", "\ufb01ne\u00a0\u2460", "12,345.67", "a" * 120],
    [" Unbelievably", "``", " \u6771\u4eac", "\ud55c\uad6d", " \U0001f600", "x\u200by", " @me"],
]

ClassOf = Callable[[transformers.PretrainedConfig], Any]


class Encoder(NamedTuple):
    """A network of transformers, and the tokenizer that makes its input."""

    model: transformers.PreTrainedModel
    splitter: SubwordTokenizer


def open_encoder(
    source: EncoderSource, by_offsets: bool = True, choose_class: ClassOf | None = None
) -> Encoder:
    """Neither code that comes with the encoder nor a pickle is ever run.

    `choose_class` gives a class of transformers with a head, in place of the bare encoder.
    """
    name, options = source.name, {"revision": source.commit, "trust_remote_code": False}
    try:
        with quietly():
            config = transformers.AutoConfig.from_pretrained(name, **options)
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
            model_class = (choose_class or _bare_class)(config)
            model = _load(model_class, name, config, use_safetensors=True, revision=source.commit)
        encoder = Encoder(model, _splitter_of(tokenizer, config, by_offsets))
        _check_layers(encoder)
        return encoder
    except InputError as error:
        raise InputError(f"cannot use the encoder {name!r}: {error}") from error
    except (OSError, ValueError, KeyError, RuntimeError, ImportError, SafetensorError) as error:
        raise InputError(
            f"cannot load the encoder {name!r}: {first_line(error)}. It needs config.json, the "
            "tokenizer's files and safetensors weights."
        ) from error


def check_reads_ahead(encoder: Encoder) -> None:
    """Refuse a network whose vector for a word is the same whatever follows that word."""
    one, other = (_states(encoder, ["a", word])[-1][0] for word in ("1", "b"))
    place = len(encoder.splitter.opening)
    if torch.equal(one[place], other[place]):
        raise InputError(
            f"{encoder.model.config.name_or_path!r} is a decoder: its vector for a word ignores "
            "all later words. Choose an encoder, such as FacebookAI/roberta-base."
        )


def _check_layers(encoder: Encoder) -> None:
    try:
        states = _states(encoder, list("abcdef"))
    except (TypeError, ValueError, AttributeError, IndexError, RuntimeError) as error:
        raise InputError(
            f"it does not run on its tokenizer's subwords alone ({first_line(error)})"
        ) from error
    config = encoder.model.config
    wanted = [(*states[0].shape[:2], config.hidden_size)] * (config.num_hidden_layers + 1)
    if [each.shape for each in states] != wanted:
        raise InputError("its layers do not each give one vector for every subword")


@torch.no_grad()
def _states(encoder: Encoder, words: list[str]) -> tuple[torch.Tensor, ...]:
    """Each layer's output for a text of each word's last subword."""
    splitter = encoder.splitter
    subwords = splitter.split([[word] for word in words])
    lasts = subwords.ids[np.cumsum(subwords.lengths) - 1].tolist()
    ids = torch.tensor([splitter.opening + lasts + splitter.closing], device=encoder.model.device)
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    with quietly():
        return encoder.model(**inputs, output_hidden_states=True).hidden_states


def pack(encoder: Encoder) -> PackedNetwork:
    splitter, weights = encoder.splitter, encoder.model.state_dict()
    encoder.model.config.name_or_path = ""  # a folder's path is nothing to others
    return PackedNetwork(
        config=encoder.model.config.to_json_string(use_diff=False),
        weights={name: tensor.numpy(force=True) for name, tensor in weights.items()},
        tokenizer=splitter.tokenizer.to_str(),
        window=splitter.window,
        padding=splitter.padding,
        unknown=splitter.unknown,
        by_offsets=splitter.by_offsets,
    )


def unpack(packed: PackedNetwork) -> Encoder:
    """The inverse of `pack`. The network is one of transformers' own classes, whatever it says."""
    try:
        with quietly():
            config = transformers.AutoConfig.for_model(**json.loads(packed.config))
            weights = {name: torch.from_numpy(array) for name, array in packed.weights.items()}
            model = _load(_bare_class(config), None, config, state_dict=weights)
        tokenizer = Tokenizer.from_str(packed.tokenizer)
        settings = packed.window, packed.padding, packed.unknown, packed.by_offsets
        return Encoder(model, SubwordTokenizer(tokenizer, *settings))
    except Exception as error:  # tokenizers raises no narrower class
        raise InputError(
            f"transformers {transformers.__version__} cannot build the encoder that this model "
            f"holds: {error}"
        ) from error


def _load(
    model_class: Any, name: str | None, config: transformers.PretrainedConfig, **source: object
) -> transformers.PreTrainedModel:
    config._attn_implementation = None  # a file could name a kernel to download and run
    model, report = model_class.from_pretrained(
        name, config=config, dtype=torch.float32, output_loading_info=True, **source
    )
    _drop_pooler(model)
    missing = sorted(set(report["missing_keys"]) & set(model.state_dict()))
    if missing:  # transformers has filled them with random numbers
        raise InputError(f"its file lacks {len(missing)} arrays, such as {missing[0]}")
    return model.eval()


def _bare_class(config: transformers.PretrainedConfig) -> Any:
    """The network without a head and, in a design such as T5, without its decoder."""
    if type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING:
        return transformers.MODEL_FOR_TEXT_ENCODING_MAPPING[type(config)]
    if config.is_encoder_decoder:
        raise InputError("it has a decoder too; choose one like BERT or RoBERTa")
    found = transformers.MODEL_MAPPING[type(config)]
    return found[0] if isinstance(found, tuple) else found


def _drop_pooler(model: transformers.PreTrainedModel) -> None:
    """Remove the head that sums up a whole text, which is unused and often has no weights."""
    if getattr(model.base_model, "pooler", None) is not None:
        model.base_model.pooler = torch.nn.Identity()  # some designs call it even if it is None


def fingerprint(encoder: Encoder) -> str:
    """A SHA-256 digest of the weights, the vocabulary, and what the tokenizer's settings do.

    It ignores the arrays' names and order, and how the settings are written down: those vary
    between copies and library versions.
    """
    splitter = encoder.splitter
    digests = [
        hashlib.sha256(weights.detach().contiguous().numpy().data).digest()
        for weights in encoder.model.parameters()
    ]
    described: list[object] = [*sorted(splitter.tokenizer.get_vocab().items())]
    if splitter.by_offsets:  # the models of format 2 hold a digest without this
        subwords = splitter.split(_PROBE).ids.tolist()
        described.append([subwords, splitter.opening, splitter.closing, splitter.window])
    return hashlib.sha256(b"".join(sorted(digests)) + json.dumps(described).encode()).hexdigest()


def settings_digest(encoder: Encoder) -> str:
    """A digest of every setting as it is written. A cache can afford to be that strict."""
    config = encoder.model.config.to_dict() | {"_name_or_path": ""}
    settings = [config, encoder.splitter.tokenizer.to_str(), encoder.splitter.window]
    return hashlib.sha256(json.dumps(settings, default=str).encode()).hexdigest()


def _splitter_of(
    tokenizer: transformers.PreTrainedTokenizerBase,
    config: transformers.PretrainedConfig,
    by_offsets: bool,
) -> SubwordTokenizer:
    if not tokenizer.is_fast:
        raise InputError("its tokenizer has no form that the tokenizers library can run")
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # made up, for want of its files
        raise InputError("its tokenizer has no vocabulary")
    positions = getattr(config, "max_position_embeddings", _LONGEST_WINDOW)
    window = tokenizer.model_max_length
    if positions <= 0:  # XLNet's way to say that there is no limit
        window = _LONGEST_WINDOW
    elif window > positions:  # the tokenizer does not say, and RoBERTa reserves two positions
        window = positions - 2
    padding = tokenizer.pad_token_id or 0
    unknown = padding if tokenizer.unk_token_id is None else tokenizer.unk_token_id
    window = min(window, _LONGEST_WINDOW)
    return SubwordTokenizer(tokenizer.backend_tokenizer, window, padding, unknown, by_offsets)
