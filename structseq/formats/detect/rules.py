"""A guess as a list of named rules, of which the first that applies decides."""

from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

Evidence = TypeVar("Evidence")
Verdict = TypeVar("Verdict")


class Rule(NamedTuple, Generic[Evidence, Verdict]):
    """The `example` is a file that this rule decides, which makes it a test too."""

    name: str
    example: str
    applies: Callable[[Evidence], object]
    verdict: Verdict


def first_rule(
    rules: Iterable[Rule[Evidence, Verdict]], evidence: Evidence
) -> Rule[Evidence, Verdict] | None:
    return next((rule for rule in rules if rule.applies(evidence)), None)
