"""CRFsuite's binary model files."""

from structseq.storage.crfsuite.file import MAGIC, Header, SuiteFile, Weights
from structseq.storage.crfsuite.node import as_node

__all__ = ["MAGIC", "Header", "SuiteFile", "Weights", "as_node"]
