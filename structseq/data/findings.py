"""Counting the oddities of some data, so that each kind is reported once, with where it is."""

from collections import Counter, defaultdict
from typing import NamedTuple

_PLACES_SHOWN = 3


class Oddity(NamedTuple):
    """A kind of thing that is not an error, and the rule by which it is treated."""

    things: str  # such as "Spans that cut a token"
    rule: str


class Findings:
    """How often each oddity was met, and its first places."""

    def __init__(self) -> None:
        self.counts = Counter[Oddity]()
        self._places: dict[Oddity, list[str]] = defaultdict(list)

    def add(self, oddity: Oddity, place: str) -> None:
        self.counts[oddity] += 1
        if len(self._places[oddity]) < _PLACES_SHOWN:
            self._places[oddity].append(place)

    def first_place(self, oddity: Oddity) -> str:
        return self._places[oddity][0]

    def messages(self) -> list[str]:
        messages = []
        for oddity, count in self.counts.items():
            places = "; ".join(self._places[oddity])
            if count > _PLACES_SHOWN:
                places += "; ..."
            messages.append(f"{oddity.things}: {count:,} ({places}). {oddity.rule}.")
        return messages
