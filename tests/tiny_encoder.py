"""A RoBERTa with random weights, small enough to test with. It reads 14 subwords at once.

`stored/encoders/roberta-base` is one of these, which stands in for the real one wherever
STRUCTSEQ_ENCODERS names its parent: in the stored models and in the manual's examples.
"""

from pathlib import Path
from string import ascii_letters, digits

ENCODERS = Path(__file__).parent / "stored" / "encoders"
FOLDER = ENCODERS / "roberta-base"
WIDTH = 16


def write(folder, seed=0):
    import tokenizers
    import torch
    import transformers

    characters = [*ascii_letters, *digits, *".,()<>/"]
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "left", *characters, *["##" + c for c in characters]]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary, unk_token="<unk>"))
    tokenizer.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("</s>", 2), ("<s>", 0))
    markers = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, model_max_length=16, **markers
    ).save_pretrained(folder)

    config = transformers.RobertaConfig(
        vocab_size=len(pieces),
        hidden_size=WIDTH,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=WIDTH,
        max_position_embeddings=18,
        initializer_range=0.2,
    )
    torch.manual_seed(seed)
    transformers.RobertaModel(config, add_pooling_layer=False).save_pretrained(folder)
    return folder


if __name__ == "__main__":
    write(FOLDER)
