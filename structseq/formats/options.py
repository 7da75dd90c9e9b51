"""What a user can say about how a file is to be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from structseq._util.checks import check_choice
from structseq._util.errors import InputError, InputTypeError
from structseq.schema import Column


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
    empty_label: str | None = None
    outside: str | None = None
    map: Mapping[str, str] | None = None  # or as in the command: "A=X,B=X"

    # Raw text
    tokenizer: str | None = None
    offsets: str | None = None
    unannotated: str | None = None
    annotator: str | None = None

    # Event logs
    symbol: Column | None = None
    time: Column | None = None
    time_format: str | None = None
    time_zone: str | None = None
    decimal: str | None = None
    closed: Column | None = None
    ends: Sequence[str] | None = None  # or as in the command: "A,B"
    as_of: datetime | str | None = None
    outcome: Column | None = None

    def __post_init__(self) -> None:
        for name, items in ("columns", self.columns), ("label_names", self.label_names):
            if items is not None and (isinstance(items, str | int) or not len(items)):
                raise InputTypeError(f"{name} must be a list of one or more, not {items!r}")
        names = self.label_names
        if names is not None and ("" in names or len(set(names)) < len(names)):
            raise InputError(f"the names of labels must differ, and none may be empty: {names!r}")
        for name, label in ("--empty-label", self.empty_label), ("--outside", self.outside):
            if label is not None and not (isinstance(label, str) and label):
                raise InputTypeError(f"{name} must be a label, such as 'O', not {label!r:.60}")
        if self.unannotated is not None:
            check_choice("--unannotated", self.unannotated, ("skip", "empty"))
        self._check_log_options()
        if self.map is not None:
            object.__setattr__(self, "map", _parse_map(self.map))

    def _check_log_options(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r:.60}")
        if self.closed is not None and self.ends is not None:
            raise InputError("give --closed or --ends, and not both")
        if isinstance(self.ends, str):
            object.__setattr__(self, "ends", self.ends.split(","))
        if self.as_of is not None:
            object.__setattr__(self, "as_of", as_datetime("--as-of", self.as_of))


def as_datetime(name: str, given: object) -> datetime:
    """A time or a date, or its text."""
    try:
        return given if isinstance(given, datetime) else datetime.fromisoformat(str(given))
    except ValueError:
        raise InputError(
            f"{name} takes a time such as 2024-01-31T14:30, not {given!r:.60}"
        ) from None


def _parse_map(given: object) -> dict[str, str]:
    if isinstance(given, str):  # a label may have = in it, as Case=Nom has
        pairs = [tuple(map(str.strip, pair.rsplit("=", 1))) for pair in given.split(",")]
    elif isinstance(given, Mapping):
        pairs = [(str(old), str(new)) for old, new in given.items()]
    else:
        raise InputTypeError(f"--map must be a dict, such as {{'per': 'PER'}}, not {given!r:.60}")
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise InputError(f"--map takes pairs of an old and a new label, as in A=X,B=X: {given!r}")
    names = {pair[0]: pair[1] for pair in pairs}
    if len(names) < len(set(pairs)):
        raise InputError(f"--map gives one label two new names: {given!r}")
    return names
