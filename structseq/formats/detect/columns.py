"""Which of a table's columns are the input, which the label, and which group the rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from structseq._util.errors import FormatError
from structseq.data.tags import is_chunk_tag
from structseq.formats.detect.headers import role_of
from structseq.formats.io.table import Table
from structseq.formats.tokens.base import Column, Options, most

JOINER = "+"
FILLERS = ("", "_", "-", "*", "-X-")

# The positions of one column, or of several whose cells are joined.
Field = tuple[int, ...]

_CODE = re.compile(r"[!-`{-~]+")  # ASCII without small letters
_POSITIONS = re.compile(r"-?[0-9]{1,9}")


@dataclass
class Roles:
    """What the columns are for. Rows with the same cells under `sequence` are one sequence."""

    inputs: list[Field]
    label: Field | None
    sequence: list[int] = field(default_factory=list)


def choose_roles(table: Table, options: Options, labelled: bool, warnings: list[str]) -> Roles:
    """The roles that the options give, and for the rest, those that the first rows show."""
    label = None if options.label is None else find_field(table, options.label)
    inputs = [find_field(table, column) for column in options.columns or ()]
    chosen = {position for each in (*inputs, label or ()) for position in each}
    sequence = sequence_columns(table, options, chosen)

    free = [position for position in range(table.width) if position not in sequence]
    if label is None and labelled:
        if len(free) < 2:
            raise FormatError(
                f"{table.source.name} has one column, so it has no labels. Put a tab or a space "
                "between each token and its label, or give --separator."
            )
        label = (_label_column(table, free, options, warnings),)
    if not inputs:
        others = [position for position in free if position not in (label or ())]
        inputs = [(position,) for position in _input_columns(table, others, label, options)]
        _warn_of_leaks(table, inputs, label, warnings)
    if not inputs:
        raise FormatError(f"{table.source.name} has no column left for the input")
    for position in label or ():
        if any(position in each for each in inputs):
            raise FormatError(
                f"column {position} of {table.source.name} cannot be both input and label"
            )
    if not sequence and options.columns is None:
        _refuse_ungrouped(table, options)
    return Roles(inputs, label, sequence)


def names_in(options: Options) -> list[str]:
    """The names that a header must have for these options."""
    columns = [*(options.columns or ()), options.label, options.sequence]
    parts = [part for each in columns if isinstance(each, str) for part in each.split(JOINER)]
    return [part for part in parts if not _POSITIONS.fullmatch(part)]


def find_field(table: Table, column: Column) -> Field:
    """A column by its number or name, or several, as in `pos+chunk` or `1+2`."""
    if not isinstance(column, str) or column in (table.header or ()):
        return (table.column(column),)
    parts = column.split(JOINER)
    return tuple(table.column(int(part) if _POSITIONS.fullmatch(part) else part) for part in parts)


def as_column(positions: Field) -> Column:
    """The inverse of `find_field`."""
    return positions[0] if len(positions) == 1 else JOINER.join(map(str, positions))


def join_columns(columns: list[list[str]]) -> list[str]:
    """Each row's value for a field that has these columns."""
    if len(columns) == 1:
        return columns[0]
    return list(map(JOINER.join, zip(*columns, strict=True)))


def as_tokens(inputs: list[list[str]]) -> list[str] | list[list[str]]:
    """Each row's raw token: one string, or a list of them if there are several inputs."""
    if len(inputs) == 1:
        return inputs[0]
    return list(map(list, zip(*inputs, strict=True)))


def describe_field(table: Table, positions: Field) -> str:
    numbers = f"column {as_column(positions)}"
    if not table.header:
        return numbers
    return f"{numbers} ({JOINER.join(table.header[position] for position in positions)})"


def sequence_columns(table: Table, options: Options, taken: set[int]) -> list[int]:
    """The columns that group rows into sequences. Without any, blank rows separate them."""
    if options.sequence is not None:
        return list(find_field(table, options.sequence))
    sentences = [each for each in _named(table, "sentence") if each not in taken]
    documents = [each for each in _named(table, "document") if each not in taken]
    if sentences:
        return documents + sentences  # sentences may be numbered afresh in each document
    if table.has_blank_rows:
        return []
    ids = [each for each in _named(table, "position") if each not in taken]
    return documents or [each for each in ids if _comes_in_runs(cells_under(table, each))][:1]


def cells_under(table: Table, position: int) -> list[str]:
    """A column's cells in the first rows."""
    return [cells[position] for cells in table.sample]


def are_codes(cells: Sequence[str]) -> bool:
    """Whether cells are like `NNP`, `_` and `3`, or chunk tags, rather than words."""
    distinct = set(cells) - {""}
    return all(_CODE.fullmatch(cell) or is_chunk_tag(cell) for cell in distinct)


def holds_chunk_tags(cells: Sequence[str]) -> bool:
    """Whether nearly all cells are chunk tags, and some have a type, as `B-PER` has."""
    filled = [cell for cell in cells if cell not in FILLERS]
    tags = list(filter(is_chunk_tag, filled))
    if len(tags) < 0.8 * len(filled):
        return False
    return any(len(tag) > 2 for tag in tags) or {"B", "I", "O"} == set(filled)


def is_numbering(cells: Sequence[str]) -> bool:
    """Whether cells count the tokens of each sequence, from 0 or 1."""
    if len(cells) < 4 or not all(map(_POSITIONS.fullmatch, cells)):
        return False
    numbers = list(map(int, cells))
    n_counted = sum(after == before + 1 for before, after in pairwise(numbers))
    n_restarts = sum(after <= before and after <= 1 for before, after in pairwise(numbers))
    return n_counted > n_restarts and n_counted + n_restarts >= 0.95 * (len(numbers) - 1)


def _named(table: Table, role: str) -> list[int]:
    return [position for position, name in enumerate(table.header or ()) if role_of(name) == role]


def _label_column(table: Table, free: list[int], options: Options, warnings: list[str]) -> int:
    """The one with a label's name; else the last, unless the labels are plainly elsewhere."""
    name, last = table.source.name, free[-1]
    inputs = {position for each in options.columns or () for position in find_field(table, each)}
    named = [each for each in _named(table, "label") if each in free and each not in inputs]
    if len(named) > 1 and last not in named:
        raise _doubt(table, named)
    if named:
        return named[-1]

    cells = {position: cells_under(table, position) for position in free}
    tagged = [each for each in free if each not in inputs and holds_chunk_tags(cells[each])]
    outer = [each for each in tagged if _is_inner_layer(cells[last], cells[each])]
    if outer and options.format is None:
        raise _doubt(table, [*outer, last])
    if last in tagged or (not tagged and set(cells[last]) == {"O"}):
        return last
    if tagged:
        # A last column of codes, such as parts of speech, could be meant as the label too.
        rivals_them = are_codes(cells[last]) and not most(cells[last], FILLERS.__contains__)
        if len(tagged) > 1 or (rivals_them and len(free) > 2):
            raise _doubt(table, [*tagged, last])
        warnings.append(
            f"{name}: the labels are taken from {describe_field(table, (tagged[0],))}, which "
            "holds chunk tags, and not from the last. --label chooses another."
        )
        return tagged[0]

    if options.format is None:
        first, second = cells[free[0]], cells[free[1]]
        has_tags_first = are_codes(first) and any(cell.isupper() and cell[1:] for cell in first)
        if has_tags_first and not are_codes(cells[last]) and len(set(first)) < len(set(second)):
            raise _doubt(table, [free[0], last])
        if len(free) > 2 and most(cells[last], FILLERS.__contains__):
            raise FormatError(
                f"the last column of {name} is mostly empty. Say which has the labels with "
                f"--label; the last is {last}."
            )
    return last


def _is_inner_layer(inner: list[str], outer: list[str]) -> bool:
    """Whether a column has a few spans of the types that another has many of, as nested ones do."""
    inner_types = [tag[2:] for tag in inner if tag != "O"]
    outer_types = [tag[2:] for tag in outer if tag != "O"]
    return 2 * len(inner_types) < len(outer_types) and not set(inner_types).isdisjoint(outer_types)


def _doubt(table: Table, positions: list[int]) -> FormatError:
    places = " or in ".join(describe_field(table, (position,)) for position in positions)
    return FormatError(
        f"the labels of {table.source.name} may be in {places}. Choose with --label, as in "
        f"--label={positions[0]}."
    )


def _input_columns(
    table: Table, others: list[int], label: Field | None, options: Options
) -> list[int]:
    """The other columns, with the word first, and without those that only say where a row is."""
    useful = others
    if table.header:
        ignored = ("position", "sentence", "document")
        names = table.header
        useful = [each for each in others if names[each] and role_of(names[each]) not in ignored]
        useful.sort(key=lambda position: role_of(names[position]) != "word")
    elif options.format is None and others and is_numbering(cells_under(table, others[0])):
        useful = others[1:]
    if label == (0,) and options.label is None:
        # The word comes first, even if its offsets stand before it.
        useful = sorted(useful, key=lambda n: all(map(str.isdigit, cells_under(table, n))))
    if label and options.label is None:
        # What follows a label that had to be searched for is notes on it, such as who gave it.
        useful = [position for position in useful if position < label[0]] or useful
    return useful or others


def _warn_of_leaks(
    table: Table, inputs: list[Field], label: Field | None, warnings: list[str]
) -> None:
    if label is None or not inputs or inputs[0][0] > label[0]:
        return
    later = [describe_field(table, each) for each in inputs if each[0] > label[0]]
    if later:
        warnings.append(
            f"{table.source.name}: the input includes {', '.join(later[:5])}, after the label. "
            "If text to be tagged will lack that, choose the input with --columns."
        )


def _refuse_ungrouped(table: Table, options: Options) -> None:
    """Without blank rows, a first column that comes in runs is likely to name the sequences."""
    if options.format is not None or table.has_blank_rows or table.width < 3:
        return
    first = cells_under(table, 0)
    if all(re.search("[0-9]|^$", cell) for cell in first) and _comes_in_runs(first):
        raise FormatError(
            f"{table.source.name} has no blank rows, and {describe_field(table, (0,))} seems to "
            "name its sequences. If so, give --sequence=0; if not, name "
            "the input with --columns. In an event log, also name the activity with --symbol."
        )


def _comes_in_runs(cells: list[str]) -> bool:
    """Whether equal cells stand together, in several runs that are not all of one row."""
    filled = [cell for cell in cells if cell]
    n_runs = 1 + sum(before != after for before, after in pairwise(filled))
    return 1 < n_runs == len(set(filled)) and n_runs <= 0.75 * len(cells)
