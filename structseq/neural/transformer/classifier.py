"""A token classifier of transformers, such as dslim/bert-base-NER, as a teacher."""

import numpy as np

from structseq._util.errors import InputError
from structseq.neural.transformer import loading
from structseq.neural.transformer.backend import choose_device, torch, transformers
from structseq.neural.transformer.sources import EncoderSource
from structseq.neural.transformer.subwords import Padded, Words
from structseq.neural.transformer.windows import batches_by_length

_BATCH_SUBWORDS = 2048


class TokenClassifier:
    """A word's label is that of its first subword, on which such networks are trained."""

    def __init__(self, source: EncoderSource) -> None:
        model, self._splitter = loading.open_encoder(source, choose_class=_class_with_head)
        self._model = model.to(choose_device(None))
        names = model.config.id2label
        self.labels: list[str] = [names[number] for number in range(len(names))]

    def probabilities(self, sequences: Words) -> np.ndarray:
        """A row for each word, and a column for each label."""
        subwords = self._splitter.split(sequences)
        result = np.empty((len(subwords.counts), len(self.labels)), np.float32)
        covered = np.maximum.accumulate(subwords.firsts + subwords.widths)
        first_subwords = np.searchsorted(covered, np.arange(len(result)), side="right")
        for windows in batches_by_length(subwords.windows, _BATCH_SUBWORDS):
            padded = self._splitter.pad(subwords, windows)
            kept = np.concatenate([np.arange(each.keep_from, each.keep_to) for each in windows])
            is_first = np.repeat(kept, subwords.widths[kept]) == first_subwords[padded.owners]
            result[padded.owners[is_first]] = self._read(padded)[padded.places[is_first]]
        return result

    @torch.no_grad()
    def _read(self, padded: Padded) -> np.ndarray:
        ids, present = (torch.as_tensor(each, device=self._model.device) for each in padded[:2])
        logits = self._model(input_ids=ids, attention_mask=present).logits
        return logits.softmax(dim=2).flatten(0, 1).numpy(force=True)


def _class_with_head(config: transformers.PretrainedConfig) -> type:
    if not any(name.endswith("ForTokenClassification") for name in config.architectures or ()):
        raise InputError(
            "it is no token classifier, and so has no labels to teach. Train a model on it with "
            "--encoder, and name that model's file as the teacher."
        )
    return transformers.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING[type(config)]
