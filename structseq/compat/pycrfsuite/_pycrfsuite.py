"""The names of python-crfsuite's compiled module, which programs and old pickles refer to."""

from structseq.compat.pycrfsuite.items import ItemSequence
from structseq.compat.pycrfsuite.tagger import Tagger
from structseq.compat.pycrfsuite.trainer import BaseTrainer, Trainer

__all__ = ["CRFSUITE_VERSION", "BaseTrainer", "CRFSuiteError", "ItemSequence", "Tagger", "Trainer"]

CRFSUITE_VERSION = "0.12.2"  # the release whose files and parameters these are


class CRFSuiteError(Exception):
    """For programs that catch it. Nothing here raises it: each fault has an error that says why."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code
