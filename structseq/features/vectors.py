"""Features from static vectors of words, which need no network to be run."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

from structseq._util.checks import check_integer, check_number
from structseq._util.files import PathLike
from structseq.encoding.extraction import Columns
from structseq.features.extractor import Extractor
from structseq.neural.transformer.embedding import USUAL_SCALE
from structseq.neural.transformer.sources import as_parameters, check_source
from structseq.neural.vectors.extractions import WindowVectors
from structseq.neural.vectors.reading import find_vectors, read_table
from structseq.neural.vectors.table import N_CASES

_SHARED = N_CASES + 48  # of a neighbour's columns


@dataclass(eq=False, repr=False)
class WordVectors(Extractor):
    """The word embedding of each token, and the first dimensions of its two neighbours'.

    Twelve columns before each vector say whether the word has a capital, and usually has one.
    When a chain's fit ends, its weights are folded into a table of scores for each subword. The
    model holds that table and the tokenizer, and needs neither the vectors nor the hub again.
    Of a token with several columns, only the first is read.

    Args:
        name: An encoder's name on the Hugging Face hub, or its folder, of which only the table of
            embeddings is read; that needs the extra `vectors`. Or a text file of GloVe, word2vec or
            fastText vectors.
        revision: A branch, tag or commit on the hub. None is the latest.
        dimensions: How many of the vectors' principal components are kept.
        scale: The length of a subword's vector. The longer it is, the less a tagger's penalty holds
            back its weights. "auto" is 3, and lets validation data choose how far the other
            features are held back, and a bias for `O`.

    Attributes:
        revision_: The hub's commit, or None.
    """

    name: PathLike
    _: KW_ONLY
    revision: str | None = None
    dimensions: int = 512
    scale: float | str = "auto"

    _kind = WindowVectors

    def edge_patterns(self) -> list[str]:
        """None: unless its `edge_features` says so, a `CRF` keeps the vectors off its edges."""
        return []

    @property
    def _leaves_scale_open(self) -> bool:
        return isinstance(self.scale, str) and self.scale == "auto"

    def _learn(self, n_columns: int, sequences: Iterator[Columns]) -> None:
        self.revision_ = find_vectors(self.name, self.revision).commit

    def _settings(self) -> dict[str, Any]:
        source = find_vectors(self.name, vars(self).get("revision_") or self.revision)
        table = read_table(source, self.dimensions)
        scale = USUAL_SCALE if self._leaves_scale_open else float(self.scale)
        return {"table": table, "n_shared": min(_SHARED, table.width), "scale": scale}

    def _to_fields(self) -> dict[str, Any]:
        fields = super()._to_fields()
        return fields | {"parameters": as_parameters(fields["parameters"])}

    def _check_parameters(self) -> None:
        check_source(self.name, self.revision)
        check_integer("dimensions", self.dimensions, high=2**16)
        if not self._leaves_scale_open:
            check_number("scale", self.scale, low=1e-6, high=1e6)
