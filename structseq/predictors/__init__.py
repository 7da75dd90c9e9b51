"""Models of the next symbol of a sequence."""

from structseq.data.symbols import END, UNKNOWN

__all__ = ["END", "UNKNOWN"]
