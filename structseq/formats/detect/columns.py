"""Which of a table's columns are the input, which the label, and which group the rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise

from structseq._util.errors import FormatError
from structseq.data.findings import Findings
from structseq.data.tags import is_chunk_tag, parse_tags
from structseq.formats.detect.headers import role_of
from structseq.formats.detect.interleaving import is_interleaved
from structseq.formats.io.cells import is_blank
from structseq.formats.io.columns import (
    JOINER,
    Field,
    as_column,
    as_field,
    describe_field,
    find_columns,
    is_position,
    names_among,
)
from structseq.formats.io.source import Source, most
from structseq.formats.io.table import Table
from structseq.formats.options import ReadOptions
from structseq.schema import Column
from structseq.schema.dialect import BLANKS, TAB
from structseq.schema.tokens import TABLES, TokenSchema

FILLERS = ("", "_", "-", "*", "-X-")

_CODE = re.compile(r"[!-`{-~]+")  # ASCII without small letters


@dataclass
class Roles:
    """What the columns are for. Rows with the same cells under `sequence` are one sequence."""

    inputs: list[Field]
    label: Field | None
    sequence: list[int] = field(default_factory=list)


def choose_roles(table: Table, options: ReadOptions, labelled: bool, findings: Findings) -> Roles:
    """The roles that the options give, and for the rest, those that the first rows show."""
    label = None if options.label is None else _find_field(table, options.label)
    inputs = [_find_field(table, column) for column in options.columns or ()]
    chosen = {position for each in (*inputs, label or ()) for position in each}
    sequence = sequence_columns(table, options, chosen)

    free = [position for position in range(table.width) if position not in sequence]
    if label is None and labelled:
        if len(free) < 2:
            raise FormatError(
                f"{table.source.name} has one column, so it has no labels. Put a tab or a space "
                "between each token and its label, or give --separator."
            )
        label = (_label_column(table, free, options, findings),)
    if not inputs:
        others = [position for position in free if position not in (label or ())]
        inputs = [(position,) for position in _input_columns(table, others, label, options)]
        _warn_of_leaks(table, inputs, label, findings)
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


def open_table(
    source: Source,
    options: ReadOptions,
    expected_header: list[str] | None = None,
    full_width: int | None = None,
) -> Table:
    """The table, with the separator that the options give or that their format implies."""
    if options.format in ("xlsx", "parquet") and source.format != options.format:
        raise FormatError(f"{source.name} is not an .{options.format} file")
    names = names_among([*(options.columns or ()), options.label, options.sequence])
    separator = options.separator or (TAB if options.format == "tsv" else None)
    table = Table(source, separator, names, expected_header, full_width)
    needs_separator = options.format in ("csv", "lists") and separator is None
    if needs_separator and table.dialect.separator == BLANKS:
        return Table(source, ",", names, expected_header, full_width)
    return table


def table_schema(table: Table, roles: Roles, options: ReadOptions) -> TokenSchema:
    if table.source.is_typed:
        format = table.source.format if table.source.format in TABLES else "table"
    else:
        format = "csv" if table.dialect.is_csv else "tsv" if options.format == "tsv" else "conll"
    further = list(chain(*roles.inputs[1:]))
    taken = {*chain(*roles.inputs), *(roles.label or ())}
    ids, order = tuple(roles.sequence), _order_column(table, taken | set(roles.sequence))
    return TokenSchema(
        format=format,
        table=table.layout,
        columns=tuple(map(as_column, roles.inputs)),
        label=None if roles.label is None else as_column(roles.label),
        sequence=ids,
        document=tuple(each for each in _named(table, "document") if each not in taken),
        is_interleaved=bool(ids) and is_interleaved(table, ids, order),
        order=order,
        has_codes=bool(further) and all(are_codes(cells_under(table, each)) for each in further),
    )


def input_names(schema: TokenSchema) -> list[str]:
    """What `--columns` would call each input."""
    header = schema.header if schema.format in TABLES else None
    if header is None:
        return list(map(str, schema.columns or [0]))
    fields = map(as_field, schema.columns or ())
    return [JOINER.join(header[position] or str(position) for position in each) for each in fields]


def columns_option(names: list[str]) -> str:
    """`--columns` with its value, as a message writes it."""
    value = ",".join(names)
    return f"--columns={value}" if re.fullmatch(r"[\w,+.-]*\w", value) else f"--columns='{value}'"


def _find_field(table: Table, column: Column) -> Field:
    return find_columns(column, table.names, table.source.name)


def sequence_columns(table: Table, options: ReadOptions, taken: set[int]) -> list[int]:
    """The columns that group rows into sequences. Without any, blank rows separate them."""
    if options.sequence is not None:
        return list(_find_field(table, options.sequence))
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
    if len(cells) < 4 or not all(map(is_position, cells)):
        return False
    numbers = list(map(int, cells))
    n_counted = sum(after == before + 1 for before, after in pairwise(numbers))
    n_restarts = sum(after <= before and after <= 1 for before, after in pairwise(numbers))
    return n_counted > n_restarts and n_counted + n_restarts >= 0.95 * (len(numbers) - 1)


def _named(table: Table, role: str) -> list[int]:
    return [position for position, name in enumerate(table.header or ()) if role_of(name) == role]


def _order_column(table: Table, taken: set[int]) -> Field:
    """The column that numbers the tokens, if any. Of several, that with the smallest numbers."""
    columns = {n: cells_under(table, n) for n in _named(table, "position") if n not in taken}
    numeric = [n for n, cells in columns.items() if all(map(is_position, cells))]
    return tuple(sorted(numeric, key=lambda n: sum(map(int, columns[n])))[:1])


def _label_column(table: Table, free: list[int], options: ReadOptions, findings: Findings) -> int:
    """The one with a label's name; else the one with chunk tags; else the last."""
    inputs = {position for each in options.columns or () for position in _find_field(table, each)}
    others = {each: cells_under(table, each) for each in free if each not in inputs}
    last, is_guessed = free[-1], options.format is None
    if named := [each for each in _named(table, "label") if each in others]:
        if len(named) > 1 and last not in named:
            raise _doubt(table, named)
        return named[-1]
    if tagged := [each for each, cells in others.items() if holds_chunk_tags(cells)]:
        return _column_of_tags(table, free, tagged, is_guessed, findings)
    if is_guessed and _named(table, "word") == [last]:
        raise FormatError(
            f"{table.source.name} ends with its words, in {describe_field(table.header, (last,))}. "
            "Add a column of labels, or say which has them with --label."
        )
    if is_guessed and set(cells_under(table, last)) != {"O"}:
        _doubt_last_column(table, free)
    return last


def _column_of_tags(
    table: Table, free: list[int], tagged: list[int], is_guessed: bool, findings: Findings
) -> int:
    last, last_cells = free[-1], cells_under(table, free[-1])
    outer = [each for each in tagged if _is_inner_layer(last_cells, cells_under(table, each))]
    if outer and is_guessed:
        raise _doubt(table, [*outer, last])
    if last in tagged:
        return last
    # A last column of codes, such as parts of speech, could be meant as the label too.
    rivals_them = are_codes(last_cells) and not most(last_cells, FILLERS.__contains__)
    if len(tagged) > 1 or (rivals_them and len(free) > 2):
        raise _doubt(table, [*tagged, last])
    column = describe_field(table.header, (tagged[0],))
    findings.warn(
        f"{table.source.name}: the labels are taken from {column}, "
        "which holds chunk tags, and not from the last. --label chooses another."
    )
    return tagged[0]


def _doubt_last_column(table: Table, free: list[int]) -> None:
    first, second, last = (cells_under(table, free[place]) for place in (0, 1, -1))
    has_tags_first = are_codes(first) and any(cell.isupper() and cell[1:] for cell in first)
    if has_tags_first and not are_codes(last) and len(set(first)) < len(set(second)):
        raise _doubt(table, [free[0], free[-1]])
    if len(free) > 2 and most(last, FILLERS.__contains__):
        raise FormatError(
            f"the last column of {table.source.name} is mostly empty. Say which has the labels, "
            f"even if it is that one: --label={free[-1]}."
        )


def _is_inner_layer(inner: list[str], outer: list[str]) -> bool:
    """Whether a column has a few spans of the types that another has many of, as nested ones do."""
    tags = parse_tags(filter(is_chunk_tag, {*inner, *outer} - {"O"}))
    inner_types = [tags[cell].type for cell in inner if cell in tags]
    outer_types = [tags[cell].type for cell in outer if cell in tags]
    return 2 * len(inner_types) < len(outer_types) and not set(inner_types).isdisjoint(outer_types)


def _doubt(table: Table, positions: list[int]) -> FormatError:
    places = " or in ".join(describe_field(table.header, (position,)) for position in positions)
    return FormatError(
        f"the labels of {table.source.name} may be in {places}. Choose with --label, as in "
        f"--label={positions[0]}."
    )


def _input_columns(
    table: Table, others: list[int], label: Field | None, options: ReadOptions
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
    table: Table, inputs: list[Field], label: Field | None, findings: Findings
) -> None:
    if label is None or not inputs or inputs[0][0] > label[0]:
        return
    later = [describe_field(table.header, each) for each in inputs if each[0] > label[0]]
    if later:
        findings.warn(
            f"{table.source.name}: the input includes {', '.join(later[:5])}, after the label. "
            "If text to be tagged will lack that, choose the input with --columns."
        )


def _refuse_ungrouped(table: Table, options: ReadOptions) -> None:
    """Without blank rows, a first column that comes in runs is likely to name the sequences."""
    if options.format is not None or table.has_blank_rows or table.width < 3:
        return
    first = cells_under(table, 0)
    if all(is_blank(cell) or re.search("[0-9]", cell) for cell in first) and _comes_in_runs(first):
        column = describe_field(table.header, (0,))
        raise FormatError(
            f"{table.source.name} has no blank rows, and {column} seems to "
            "name its sequences. If so, give --sequence=0; if not, name "
            "the input with --columns. In an event log, also name the activity with --symbol."
        )


def _comes_in_runs(cells: list[str]) -> bool:
    """Whether equal cells stand together, in several runs that are not all of one row."""
    filled = [cell for cell in cells if not is_blank(cell)]
    n_runs = 1 + sum(before != after for before, after in pairwise(filled))
    return 1 < n_runs == len(set(filled)) and n_runs <= 0.75 * len(cells)
