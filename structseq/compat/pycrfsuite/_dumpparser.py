"""A model's contents, as text and as dicts. Old pickles refer to this module by its name."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from structseq.storage.crfsuite import Header, SuiteFile, Weights

_DECIMALS = 6  # python-crfsuite reads the weights back from the text


@dataclass(eq=False, repr=False)
class ParsedDump:
    """What `Tagger.info` returns.

    Attributes:
        header: The fields of the file's header, as text.
        labels, attributes: The number of each name, as text.
        transitions: The weight of each (previous label, label).
        state_features: The weight of each (attribute, label).
    """

    header: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    transitions: dict[tuple[str, str], float] = field(default_factory=dict)
    state_features: dict[tuple[str, str], float] = field(default_factory=dict)


def describe(header: Header, model: SuiteFile) -> ParsedDump:
    labels, attributes = model.labels, model.attributes
    return ParsedDump(
        header={name: _field(name, value) for name, value in header._asdict().items()},
        labels={name: str(number) for number, name in enumerate(labels)},
        attributes={name: str(number) for number, name in enumerate(attributes)},
        transitions=_by_names(model.transitions, labels, labels),
        state_features=_by_names(model.states, attributes, labels),
    )


def dump_lines(dump: ParsedDump) -> Iterator[str]:
    """The text that `crfsuite dump` prints."""
    sections = {
        "FILEHEADER": (f"{name}: {value}" for name, value in dump.header.items()),
        "LABELS": (f"{number:>5}: {name}" for name, number in dump.labels.items()),
        "ATTRIBUTES": (f"{number:>5}: {name}" for name, number in dump.attributes.items()),
        "TRANSITIONS": _weight_lines(1, dump.transitions),
        "STATE_FEATURES": _weight_lines(0, dump.state_features),
    }
    for title, lines in sections.items():
        yield f"{title} = {{\n"
        for line in lines:
            yield f"  {line}\n"
        yield "}\n\n"


def _field(name: str, value: bytes | int) -> str:
    if isinstance(value, bytes):
        return value.decode()
    return f"0x{value:X}" if name.startswith("off_") else str(value)


def _by_names(
    weights: Weights, sources: list[str], labels: list[str]
) -> dict[tuple[str, str], float]:
    columns = weights.sources.tolist(), weights.labels.tolist(), weights.values.tolist()
    return {
        (sources[source], labels[label]): round(value, _DECIMALS)
        for source, label, value in zip(*columns, strict=True)
    }


def _weight_lines(kind: int, weights: dict[tuple[str, str], float]) -> Iterator[str]:
    for (source, label), weight in weights.items():
        yield f"({kind}) {source} --> {label}: {weight:f}"
