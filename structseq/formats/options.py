"""What a user can say about how a file is to be read."""

from collections.abc import Sequence
from dataclasses import dataclass

from structseq._util.errors import InputError, InputTypeError

Column = int | str


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each field is a flag of the commands. What is None is detected from the file."""

    format: str | None = None
    encoding: str | None = None
    skip_bad: bool = False
    separator: str | None = None
    columns: Sequence[Column] | None = None
    sequence: Column | None = None

    # Labels
    label: Column | None = None
    label_names: Sequence[str] | None = None

    # Raw text
    tokenizer: str | None = None

    # Event logs
    symbol: Column | None = None
    time: Column | None = None
    time_format: str | None = None

    def __post_init__(self) -> None:
        for name, items in ("columns", self.columns), ("label_names", self.label_names):
            if items is not None and (isinstance(items, str | int) or not len(items)):
                raise InputTypeError(f"{name} must be a list of one or more, not {items!r}")
        names = self.label_names
        if names is not None and ("" in names or len(set(names)) < len(names)):
            raise InputError(f"the names of labels must differ, and none may be empty: {names!r}")
