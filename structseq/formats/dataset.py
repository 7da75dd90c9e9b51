"""A file as it is read: batches of examples, with the schema and what was found on the way."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from structseq.data.examples import Examples, concatenate
from structseq.data.findings import Findings
from structseq.data.streams import LabelledStream
from structseq.schema import Schema


@dataclass
class Dataset:
    """Iterating gives the batches. Those of an open file stream, and can be read only once.

    Attributes:
        findings: Complete once the last batch has been read.
        for_workers: The same examples as files that a cluster's workers can read, if they can.
    """

    name: str
    schema: Schema
    batches: Iterable[Examples]
    findings: Findings = field(default_factory=Findings)
    for_workers: LabelledStream | None = None

    def __iter__(self) -> Iterator[Examples]:
        return iter(self.batches)

    def collect(self) -> Examples:
        """All the examples. They are then held, so that the data can be read again."""
        examples = concatenate(list(self.batches))
        self.batches = [examples]
        return examples
