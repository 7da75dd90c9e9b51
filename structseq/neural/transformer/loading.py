"""Opening a pretrained encoder, by its name on the Hugging Face hub or from a folder."""

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from structseq._util.errors import InputError
from structseq.neural.transformer.backend import (
    SafetensorError,
    Tokenizer,
    quietly,
    torch,
    transformers,
)
from structseq.neural.transformer.embedding import PackedNetwork
from structseq.neural.transformer.subwords import Splitter

_LONGEST_WINDOW = 512  # attention costs the square of this, and labels seldom need more context


class Opened(NamedTuple):
    model: transformers.PreTrainedModel
    splitter: Splitter


def locate(name: str) -> str:
    """The name itself, unless it is no folder and STRUCTSEQ_ENCODERS holds a copy of it."""
    copies = os.environ.get("STRUCTSEQ_ENCODERS")
    if copies and not Path(name).is_dir() and Path(copies, Path(name).name).is_dir():
        return str(Path(copies, Path(name).name))
    return name


def open_encoder(name: str) -> Opened:
    """Neither code that comes with the encoder nor a pickle is ever run."""
    try:
        with quietly():
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            if config.is_encoder_decoder:
                raise InputError("it has a decoder too; choose one like BERT or RoBERTa")
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model = _model_of(name, config, use_safetensors=True)
        return Opened(model, _splitter_of(tokenizer, config))
    except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
        if Path(name).is_dir():
            remedy = "The folder needs config.json, the tokenizer's files and safetensors weights."
        else:
            remedy = "No folder has that name. Check the spelling, and that the hub can be reached."
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"cannot load the encoder {name!r}: {reason}. {remedy}") from error


def pack(encoder: Opened) -> PackedNetwork:
    splitter, weights = encoder.splitter, encoder.model.state_dict()
    encoder.model.config.name_or_path = ""  # a folder's path is nothing to others
    return PackedNetwork(
        config=encoder.model.config.to_json_string(use_diff=False),
        weights={name: tensor.numpy(force=True) for name, tensor in weights.items()},
        tokenizer=splitter.tokenizer.to_str(),
        window=splitter.window,
        padding=splitter.padding,
        unknown=splitter.unknown,
    )


def unpack(packed: PackedNetwork) -> Opened:
    """The inverse of `pack`. The network is one of transformers' own classes, whatever it says."""
    try:
        with quietly():
            config = transformers.AutoConfig.for_model(**json.loads(packed.config))
            weights = {name: torch.from_numpy(array) for name, array in packed.weights.items()}
            model = _model_of(None, config, state_dict=weights)
        tokenizer = Tokenizer.from_str(packed.tokenizer)
        return Opened(model, Splitter(tokenizer, packed.window, packed.padding, packed.unknown))
    except Exception as error:  # tokenizers raises no narrower class
        raise InputError(
            f"transformers {transformers.__version__} cannot build the encoder that this model "
            f"holds: {error}"
        ) from error


def _model_of(
    name: str | None, config: transformers.PretrainedConfig, **source: object
) -> transformers.PreTrainedModel:
    config._attn_implementation = None  # a file could name a kernel to download and run
    model, report = transformers.MODEL_MAPPING[type(config)].from_pretrained(
        name, config=config, dtype=torch.float32, output_loading_info=True, **source
    )
    _drop_pooler(model)
    missing = sorted(set(report["missing_keys"]) & set(model.state_dict()))
    if missing:  # transformers has filled them with random numbers
        raise InputError(f"its file lacks {len(missing)} arrays, such as {missing[0]}")
    return model.eval()


def _drop_pooler(model: transformers.PreTrainedModel) -> None:
    """Remove the head that sums up a whole text, which is unused and often has no weights."""
    if getattr(model, "pooler", None) is not None:
        model.pooler = None


def fingerprint(encoder: Opened) -> str:
    """A SHA-256 digest of the weights and the vocabulary.

    It ignores the arrays' names and order, which vary between copies and library versions.
    """
    digests = [
        hashlib.sha256(weights.detach().contiguous().numpy().data).digest()
        for weights in encoder.model.parameters()
    ]
    vocabulary = sorted(encoder.splitter.tokenizer.get_vocab().items())
    return hashlib.sha256(b"".join(sorted(digests)) + json.dumps(vocabulary).encode()).hexdigest()


def _splitter_of(
    tokenizer: transformers.PreTrainedTokenizerBase, config: transformers.PretrainedConfig
) -> Splitter:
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
    return Splitter(tokenizer.backend_tokenizer, min(window, _LONGEST_WINDOW), padding, unknown)
