"""The symbols that predictors read, and the two markers that close every alphabet."""

from enum import Enum


class Marker(Enum):
    """A symbol that equals none of the user's, and stays itself when copied or pickled."""

    UNKNOWN = "UNKNOWN"
    END = "END"

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


UNKNOWN = Marker.UNKNOWN
END = Marker.END

Symbol = str | int | Marker
