"""Extractors, which turn raw tokens into attributes, and the SP-k vectors of prefixes."""

from structseq.encoding.piecewise import piecewise_vectors
from structseq.features.pretrained import Pretrained
from structseq.features.references import ReferenceFeatures
from structseq.features.template import Template
from structseq.features.text import TextFeatures
from structseq.features.vectors import WordVectors
from structseq.features.words import WordFeatures

__all__ = [
    "Pretrained",
    "ReferenceFeatures",
    "Template",
    "TextFeatures",
    "WordFeatures",
    "WordVectors",
    "piecewise_vectors",
]
