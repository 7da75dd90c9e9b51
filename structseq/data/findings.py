"""The one channel for what is wrong with some data: faults, and things that only look wrong."""

from collections import Counter, defaultdict
from typing import NamedTuple

from structseq._util.errors import FormatError, spell_options, warn_of_data
from structseq._util.text import count

MAX_SKIPPED_SHARE = 0.25

_PLACES_SHOWN = 3
_SKIPS_SHOWN = 5


class BadRecord(Exception):
    """What is wrong with one record. Its reader knows the place, and passes both to `Findings`.

    Args:
        row: Which of the record's lines is at fault, from 0.
        place: The file and line, if the code that raises it knows them better.
    """

    def __init__(self, problem: str, row: int = 0, *, place: str | None = None) -> None:
        super().__init__(problem)
        self.problem, self.row, self.place = problem, row, place


class WarningKind(NamedTuple):
    """A kind of thing that is not an error, and the rule by which it is treated."""

    things: str  # such as "Spans that cut a token"
    rule: str


class Findings:
    """What one pass over some data has met.

    Attributes:
        skipped: A message for each faulty record that `skip_bad` left out.
        counts: How often each kind of warning was met.
    """

    def __init__(self, skip_bad: bool = False) -> None:
        self.skip_bad = skip_bad
        self.skipped: list[str] = []
        self.counts = Counter[WarningKind]()
        self._places: dict[WarningKind, list[str]] = defaultdict(list)
        self._warnings: dict[str, None] = {}  # an ordered set

    def fault(self, place: str, problem: str) -> None:
        """Raise the error of one record or, with `skip_bad`, note that it is left out."""
        if not self.skip_bad:
            remedy = "Mend it, or skip such records with --skip-bad=True."
            raise FormatError(f"{place}: {problem}. {remedy}") from None
        self.skipped.append(spell_options(f"{place}: {problem}"))

    def check_skipped(self, name: str, n_kept: int, lost_most: bool = False) -> None:
        """Refuse a file of which so much is faulty that it is more likely to have been misread."""
        n_skipped = len(self.skipped)
        n_records = n_skipped + n_kept
        are_many = n_skipped > 2 and n_skipped > MAX_SKIPPED_SHARE * n_records
        if n_skipped and (are_many or lost_most or not n_kept):
            raise FormatError(
                f"--skip-bad=True would drop too much of {name}: {n_skipped:,} of {n_records:,} "
                "records. Check its --format, --separator and --columns. "
                f"The first fault: {self.skipped[0]}."
            )

    def warn(self, message: str) -> None:
        """Note something about the data as a whole."""
        self._warnings[message] = None

    def add(self, kind: WarningKind, place: str) -> None:
        """Note one of many things that are reported together, with their first places."""
        self.counts[kind] += 1
        if len(self._places[kind]) < _PLACES_SHOWN:
            self._places[kind].append(place)

    def extend(self, other: "Findings") -> None:
        """Take in what another pass has met."""
        self.skipped += other.skipped
        self.counts += other.counts
        self._warnings |= other._warnings
        for kind, places in other._places.items():
            self._places[kind] = (self._places[kind] + places)[:_PLACES_SHOWN]

    def first_place(self, kind: WarningKind) -> str:
        return self._places[kind][0]

    def messages(self) -> list[str]:
        """The warnings."""
        messages = list(self._warnings)
        for kind, n_met in self.counts.items():
            places = "; ".join(self._places[kind])
            if n_met > _PLACES_SHOWN:
                places += "; ..."
            messages.append(f"{kind.things}: {n_met:,} ({places}). {kind.rule}.")
        return list(map(spell_options, messages))

    def report(self) -> None:
        """Give the user the skipped records and the warnings, as `DataWarning`s."""
        self.report_skipped()
        for message in self.messages():
            warn_of_data(message)

    def report_skipped(self) -> None:
        if self.skipped:
            lines = [f"Skipped {count(len(self.skipped), 'faulty record')}:"]
            lines += self.skipped[:_SKIPS_SHOWN]
            if len(self.skipped) > _SKIPS_SHOWN:
                lines.append(f"and {len(self.skipped) - _SKIPS_SHOWN:,} more")
            warn_of_data("\n  ".join(lines))
