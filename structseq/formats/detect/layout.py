"""Reading a file as another was read, so that a model gets the tokens that it was trained on."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from structseq._util.errors import FormatError
from structseq.formats.detect.columns import (
    JOINER,
    Field,
    Roles,
    cells_under,
    choose_roles,
    sequence_columns,
)
from structseq.formats.detect.headers import plain_name
from structseq.formats.detect.recognition import TABLES, make_format, recognise
from structseq.formats.io.source import Source
from structseq.formats.io.table import Table
from structseq.formats.tokens.base import Format, Layout, Options, most
from structseq.formats.tokens.conll import Conll, open_table
from structseq.formats.tokens.jsonl import JsonLines, first_keys

GAPS = ("", "_")


def layout_of(reader: Format) -> Layout:
    """What a model remembers of its training file, as `input_`."""
    layout = reader.layout()
    if reader.options.label_names:
        layout["label_names"] = list(reader.options.label_names)
    return layout


def reader_like(
    trained: Layout,
    source: Source,
    options: Options,
    *,
    n_inputs: int,
    labels: Collection[Any],
    labelled: bool = True,
    has_gaps: bool = False,
    name: str | None = None,
) -> Format:
    """The reader for a file, with what the options leave open taken from the training file.

    Args:
        n_inputs: How many columns a token must have; 0 leaves it to the file.
        labels: Those of training, by which a table's column of labels may be known.
        has_gaps: Some rows of a table may lack their label altogether.
        name: The format, if the caller has recognised it.
    """
    name = name or options.format or recognise(source, options, trained["format"])
    options = replace(options, label_names=options.label_names or trained.get("label_names"))
    if name in TABLES:
        full_width = trained.get("width", n_inputs + 1) if has_gaps else None
        table = open_table(source, options, trained.get("header"), full_width)
        return _table_reader(trained, table, options, n_inputs, labels, labelled)
    if name == trained["format"]:
        options = _inherit(trained, source, options, labelled)
    reader = make_format(name, options, labelled)
    reader.open(source)
    return reader


def are_labels(cells: list[str], labels: Collection[Any]) -> bool:
    """Whether a column holds these labels. Punctuation, which ends sentences too, is no proof."""
    known = {str(label) for label in labels}
    telling = [cell for cell in cells if cell not in GAPS and any(map(str.isalnum, cell))]
    if not telling:
        return bool(cells) and all(cell in GAPS for cell in cells)
    return most(telling, known.__contains__)


def _inherit(trained: Layout, source: Source, options: Options, labelled: bool) -> Options:
    columns, label = trained.get("columns"), trained.get("label")
    if trained["format"] == JsonLines.name:
        keys = first_keys(source)
        if columns and len(columns) == 1 and columns[0] not in keys:
            columns = None
        if labelled and label == "labels":  # the default, which need not have been chosen
            label = None
    return replace(
        options,
        columns=options.columns or columns,
        label=label if options.label is None else options.label,
    )


def _table_reader(
    trained: Layout,
    table: Table,
    options: Options,
    n_inputs: int,
    labels: Collection[Any],
    labelled: bool,
) -> Conll:
    reader = Conll(options, labelled)
    reader.use(table)
    if not table.width:
        return reader

    if options.columns is None and options.label is None:
        roles = _likeliest(table, trained, n_inputs, labels, labelled)
    else:
        roles = _as_told(table, trained, options, labelled)
    if roles is None:
        roles = choose_roles(table, options, labelled, reader.warnings)
    if len(roles.inputs) != n_inputs and n_inputs:
        raise _mismatch(table, trained, n_inputs, labelled)
    if options.sequence is not None or not roles.sequence:
        taken = {position for each in (*roles.inputs, roles.label or ()) for position in each}
        roles.sequence = sequence_columns(table, options, taken)
    reader.roles = roles
    return reader


def _as_told(table: Table, trained: Layout, options: Options, labelled: bool) -> Roles | None:
    """With the training file's columns, `--label` alone or `--columns` alone is enough."""
    if trained["format"] not in TABLES or table.width != trained["width"]:
        return None
    columns = options.columns or trained["columns"]
    label = options.label
    if label is None and trained["label"] not in columns:
        label = trained["label"]
    roles = choose_roles(table, replace(options, columns=columns, label=label), labelled, [])
    roles.sequence = roles.sequence or list(trained.get("sequence", ()))
    return roles


def _likeliest(
    table: Table, trained: Layout, n_inputs: int, labels: Collection[Any], labelled: bool
) -> Roles | None:
    """The first reading whose column of labels holds known ones; else simply the first."""
    known = [*labels, *range(len(trained.get("label_names", ())))]
    readings = [
        roles for roles in _readings(table, trained, n_inputs) if roles.label or not labelled
    ]
    for roles in readings:
        if roles.label and are_labels(cells_under(table, roles.label[0]), known):
            return roles
    if table.header and not _by_names(table, trained):
        return None if labelled else _without_labels(table, n_inputs)
    return readings[0] if readings else None


def _readings(table: Table, trained: Layout, n_inputs: int) -> Iterator[Roles]:
    """The training file's columns, the same without the label, or the inputs alone."""
    if trained["format"] in TABLES:
        if named := _by_names(table, trained):
            yield named
            return
        old = _trained_roles(trained)
        if table.width == trained["width"]:
            yield old
        elif old.label and table.width == trained["width"] - len(old.label):
            kept = [position for position in range(trained["width"]) if position not in old.label]
            yield _moved(old, {position: new for new, position in enumerate(kept)})
    if table.header or not n_inputs:
        return
    inputs: list[Field] = [(position,) for position in range(n_inputs)]
    if table.width == n_inputs:
        yield Roles(inputs, None)
    if table.width == n_inputs + 1:
        yield Roles(inputs, (n_inputs,))
        yield Roles([(position + 1,) for position in range(n_inputs)], (0,))


def _without_labels(table: Table, n_inputs: int) -> Roles:
    """The roles that a header gives, whether or not it names a column of labels."""
    roles = choose_roles(table, Options(), labelled=False, warnings=[])
    if len(roles.inputs) > n_inputs:
        return choose_roles(table, Options(), labelled=True, warnings=[])
    return roles


def _by_names(table: Table, trained: Layout) -> Roles | None:
    """The columns with the names that they had in training, in whatever order."""
    if not table.header or not trained.get("header"):
        return None
    found = {plain_name(name): position for position, name in enumerate(table.header)}
    names = map(plain_name, trained["header"])
    places = {old: found[name] for old, name in enumerate(names) if name in found}
    old = _trained_roles(trained)
    if any(position not in places for each in old.inputs for position in each):
        return None
    return _moved(old, places)


def _trained_roles(trained: Layout) -> Roles:
    def positions(column: Any) -> Field:
        return tuple(map(int, str(column).split(JOINER)))

    inputs = list(map(positions, trained["columns"]))
    return Roles(inputs, positions(trained["label"]), list(trained.get("sequence", ())))


def _moved(roles: Roles, places: dict[int, int]) -> Roles:
    """The same roles after columns have moved to `places`. Any other column is gone."""
    inputs = [tuple(places[position] for position in each) for each in roles.inputs]
    sequence = [places[position] for position in roles.sequence if position in places]
    if roles.label is None or any(position not in places for position in roles.label):
        return Roles(inputs, None, sequence)
    return Roles(inputs, tuple(places[position] for position in roles.label), sequence)


def _mismatch(table: Table, trained: Layout, n_inputs: int, labelled: bool) -> FormatError:
    width = trained.get("width", n_inputs + 1)
    without = "" if labelled else f" or {width - 1} without"
    text = "" if labelled else " If it is plain text, give --format=text."
    return FormatError(
        f"{table.source.name} has {table.width} column(s), and the model expects {width} with the "
        f"label{without}, of which it takes {n_inputs}. Choose them with --columns and --label."
        + text
    )
