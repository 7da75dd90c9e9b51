"""CRFsuite's binary model files."""

from structseq.storage.crfsuite.file import MAGIC, Header, SuiteFile, Weights
from structseq.storage.crfsuite.record import as_record

__all__ = ["MAGIC", "Header", "SuiteFile", "Weights", "as_record"]
