"""The library's own exceptions."""


class FormatError(ValueError):
    """A file breaks its format's rules. The message names the file and the line."""
