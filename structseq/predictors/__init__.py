"""Models of the next symbol of a sequence."""

from structseq.symbols import END, UNKNOWN

__all__ = ["END", "UNKNOWN"]
