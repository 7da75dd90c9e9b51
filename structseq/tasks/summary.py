"""What is said of a file that has been read."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from structseq._util.text import count
from structseq.data.findings import Findings

log = logging.getLogger("structseq")  # news of the work, which the command prints


@dataclass
class Summary:
    """How a file was read. `check` shows all of it, and `train` announces one line."""

    name: str
    format: str
    sequences: int = 0
    tokens: int = 0
    unlabelled: int = 0
    labels: Counter[Any] = field(default_factory=Counter)
    findings: Findings = field(default_factory=Findings)
    layout: dict[str, str] = field(default_factory=dict)  # such as {"label": "column 2"}
    first: list[Sequence[object]] = field(default_factory=list)  # the first sequence, as rows
    token_noun: str = "token"
    label_noun: str = "label"

    def one_line(self) -> str:
        sizes = [
            count(self.sequences, "sequence"),
            count(self.tokens, self.token_noun),
            count(len(self.labels), self.label_noun),
        ]
        if self.unlabelled:
            sizes.append(f"{self.unlabelled:,} unlabelled")
        return f"Read {self.name} as {self.format}: {', '.join(sizes)}."

    def announce(self) -> None:
        log.info("%s", self.one_line())
        self.findings.report()
