"""The error for a bad value in an experiment file."""

from structseq._util.errors import InputError


class Mistake(InputError):
    """A bad value, some keys further in than the part of the file that is being checked."""

    def __init__(self, message: str, *location: str | int) -> None:
        super().__init__(message)
        self.location = location
