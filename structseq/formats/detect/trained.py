"""The roles of a table's columns, so that a model gets the tokens that it was trained on."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from structseq._util.errors import FormatError
from structseq.data.findings import Findings
from structseq.formats.detect.columns import Roles, cells_under, choose_roles, sequence_columns
from structseq.formats.io.columns import Field, as_column, as_field, columns_called
from structseq.formats.io.source import most
from structseq.formats.io.table import Table
from structseq.formats.options import ReadOptions
from structseq.schema.tokens import TokenSchema

GAPS = ("", "_")


def roles_like(
    like: TokenSchema, table: Table, options: ReadOptions, labelled: bool, findings: Findings
) -> Roles:
    """What the options leave open is taken from the training file."""
    if options.columns is None and options.label is None:
        roles = _likeliest(table, like, labelled)
    else:
        roles = _as_told(table, like, options, labelled)
    roles = roles or choose_roles(table, options, labelled, findings)
    with_fillers = like.n_inputs + len(like.fillers) if options.columns else like.n_inputs
    if len(roles.inputs) not in (like.n_inputs, with_fillers):
        raise _mismatch(table, like, labelled)
    if options.sequence is not None or not roles.sequence:
        taken = {position for each in (*roles.inputs, roles.label or ()) for position in each}
        roles.sequence = sequence_columns(table, options, taken)
    return roles


def are_labels(cells: list[str], labels: Collection[Any]) -> bool:
    """Whether a column holds these labels. Punctuation, which ends sentences too, is no proof."""
    known = {str(label) for label in labels}
    telling = [cell for cell in cells if cell not in GAPS and any(map(str.isalnum, cell))]
    if not telling:
        return bool(cells) and all(cell in GAPS for cell in cells)
    return most(telling, known.__contains__)


def _as_told(table: Table, like: TokenSchema, options: ReadOptions, labelled: bool) -> Roles | None:
    """With the training file's columns, `--label` alone or `--columns` alone is enough."""
    if options.columns is None and (named := _by_names(table, like)):
        told = replace(options, columns=list(map(as_column, named.inputs)))
        return choose_roles(table, told, labelled, Findings())
    has_more = like.width is not None and table.width > like.width and options.columns is None
    if table.width != like.width and not has_more:  # as has what `tag` wrote
        return None
    columns, label = options.columns or like.columns or (), options.label
    if label is None and like.label not in columns:
        label = like.label
    told = replace(options, columns=columns, label=label)
    roles = choose_roles(table, told, labelled, Findings())
    roles.sequence = roles.sequence or list(like.sequence)
    return roles


def _likeliest(table: Table, like: TokenSchema, labelled: bool) -> Roles | None:
    """The first reading whose column of labels holds known ones; else simply the first."""
    known = [*like.labels, *range(len(like.label_names)), *dict(like.map)]
    readings = [roles for roles in _readings(table, like) if roles.label or not labelled]
    for roles in readings:
        if roles.label and are_labels(cells_under(table, roles.label[0]), known):
            return roles
    if table.header and not _by_names(table, like):
        return None if labelled else _without_labels(table, like.n_inputs)
    return readings[0] if readings else None


def _readings(table: Table, like: TokenSchema) -> Iterator[Roles]:
    """The training file's columns, the same without the label, or the inputs alone."""
    if like.width is not None:
        if named := _by_names(table, like):
            yield named
            return
        old = _trained_roles(like)
        if table.width == like.width:
            yield old
        elif old.label and table.width == like.width - len(old.label):
            kept = [position for position in range(like.width) if position not in old.label]
            yield _moved(old, {position: new for new, position in enumerate(kept)})
    if table.header:
        return
    n_inputs = like.n_inputs
    inputs: list[Field] = [(position,) for position in range(n_inputs)]
    if table.width == n_inputs:
        yield Roles(inputs, None)
    if table.width == n_inputs + 1:
        yield Roles(inputs, (n_inputs,))
        yield Roles([(position + 1,) for position in range(n_inputs)], (0,))


def _without_labels(table: Table, n_inputs: int) -> Roles:
    """The roles that a header gives, whether or not it names a column of labels."""
    roles = choose_roles(table, ReadOptions(), False, Findings())
    if len(roles.inputs) > n_inputs:
        return choose_roles(table, ReadOptions(), True, Findings())
    return roles


def _by_names(table: Table, like: TokenSchema) -> Roles | None:
    """The columns with the names that they had in training, in whatever order."""
    if not table.header or like.width is None or not like.header:
        return None
    if table.header[: like.width] == like.header:
        return _trained_roles(like)
    found = (columns_called(name, table.header) for name in like.header)
    places = {old: each[0] for old, each in enumerate(found) if each}
    old = _trained_roles(like)
    if any(position not in places for each in old.inputs for position in each):
        return None
    return _moved(old, places)


def _trained_roles(like: TokenSchema) -> Roles:
    label = None if like.label is None else as_field(like.label)
    return Roles(list(map(as_field, like.columns or ())), label, list(like.sequence))


def _moved(roles: Roles, places: dict[int, int]) -> Roles:
    """The same roles after columns have moved to `places`. Any other column is gone."""
    inputs = [tuple(places[position] for position in each) for each in roles.inputs]
    sequence = [places[position] for position in roles.sequence if position in places]
    if roles.label is None or any(position not in places for position in roles.label):
        return Roles(inputs, None, sequence)
    return Roles(inputs, tuple(places[position] for position in roles.label), sequence)


def _mismatch(table: Table, like: TokenSchema, labelled: bool) -> FormatError:
    n_inputs = like.n_inputs
    width = like.width or n_inputs + 1
    without = "" if labelled else f" or {width - 1} without"
    text = "" if labelled else " If it is plain text, give --format=text."
    return FormatError(
        f"{table.source.name} has {table.width} column(s), and the model expects {width} with the "
        f"label{without}, of which it takes {n_inputs}. Choose them with --columns and --label."
        + text
    )
