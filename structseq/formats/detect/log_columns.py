"""Which columns of a log hold the case, the activity, the time and the attributes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from structseq._util.errors import FormatError, InputError
from structseq.formats.events.columns import CASE_PREFIX, XES_CASE, ColumnNames
from structseq.formats.events.rows import LogRows
from structseq.formats.events.times import CLOCK, NUMBER, ORDERS, date_in_order, split_date
from structseq.formats.io.cells import as_name
from structseq.formats.io.columns import plain_name
from structseq.formats.options import ReadOptions
from structseq.schema import Column
from structseq.schema.events import AttributeColumn, LogSchema

_DATE_WORD = r"date|day|datum|fecha|giorno|jour"
_CLOCK_WORD = r"timeofday|time|hour|clock|uhrzeit|zeit|heure|hora|ora"
_MOMENT = rf"timestamp|datetime|{_CLOCK_WORD}|{_DATE_WORD}"

# For each role, patterns of plain names, the surest first.
USUAL_NAMES = {
    "case": ["caseconceptname", "(case|trace)(id|key|no|nr|number|name)?", "session(id)?"],
    "activity": [
        "conceptname",
        "activity(name|en|de|fr|es)?",
        "activityid",
        "(event|action|task)(name|type)?",
    ],
    "time": [
        "timetimestamp",
        "(event|activity)?(timestamp|datetime)|ts",
        rf"(complete|completion|end)({_MOMENT})",
        rf"(event|activity)?({_MOMENT})|when",
        rf"start({_MOMENT})",
    ],
    "lifecycle": ["lifecycle(transition)?|transition"],
    "tie break": ["sorting"],  # as Celonis has it
    # What the events happen to, where no column is called the case.
    "subject": [
        "(machine|host|device|user|customer|visitor|patient|order|ticket|claim|incident|"
        "application|request|job|block)(id|key|no|nr|number)?"
    ],
}
_NAMED_MONTH = re.compile(
    r"(?=.*\d\d?:\d\d|.*\d{4}).*\d[ -](jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)", re.I
)


def usual_columns(header: ColumnNames, role: str) -> list[str]:
    """The columns whose names say that they have this role, the surest first."""
    plain = [plain_name(name[:50]) for name in header.names]
    return [
        name
        for pattern in map(re.compile, USUAL_NAMES[role])
        for name, spelt in zip(header.names, plain, strict=True)
        if pattern.fullmatch(spelt)
    ]


def find_roles(rows: LogRows, options: ReadOptions, like: LogSchema | None) -> LogSchema:
    """A schema that has only its columns: as given, or as in training, or by their names."""
    header, known = rows.header, like or LogSchema(format=None)
    is_xes = rows.format == "xes"
    known_case = known.case if not is_xes or str(known.case).startswith(CASE_PREFIX) else None
    activity = _required(header, "activity", options.symbol, known.activity)
    case = _required(header, "case", options.sequence, known_case, options.symbol is None)
    if case == activity:
        raise FormatError(f"the case and the activity are both the column {activity!r}")
    time = _time(rows, options.time, known, taken=(case, activity))
    if time is None and known.time and options.time != "" and not is_xes:
        raise _question(header, "time", "--time")
    closed, closed_values = options.closed, known.closed_values if options.closed is None else ()
    if isinstance(closed, str) and "=" in closed and not header.has(closed):
        closed, _, values = closed.partition("=")
        closed_values = tuple(as_name(value).lower() for value in values.split(","))
    schema = LogSchema(
        format=rows.format,
        case=case,
        activity=activity,
        time=time,
        clock=known.clock or time,
        tie_break=next(iter(usual_columns(header, "tie break")), None),
        closed=None if options.ends else _optional(header, closed, known.closed),
        closed_values=closed_values,
        outcome=_optional(header, options.outcome, known.outcome),
    )
    names = _attribute_names(rows, options, like, schema)
    return replace(schema, attributes=tuple(AttributeColumn(name=name) for name in names))


def _required(
    header: ColumnNames, role: str, given: Column | None, known: str | None, may_guess: bool = False
) -> str:
    if column := _optional(header, given, known):
        return column
    if usual := usual_columns(header, role):
        return header.name(usual[0])
    if may_guess and len(subjects := usual_columns(header, "subject")) == 1:
        return subjects[0]
    raise _question(header, role, "--sequence" if role == "case" else "--symbol")


def _optional(header: ColumnNames, given: Column | None, known: str | None) -> str | None:
    if given is not None:
        return None if given == "" else header.name(given)
    return header.name(known) if known and header.has(known) else None


def _question(header: ColumnNames, role: str, option: str) -> FormatError:
    return FormatError(
        f"which column of {header.log_name} holds the {role}? Name it with {option}. "
        f"The columns are: {', '.join(header.names[:50])}."
    )


def _time(
    rows: LogRows, given: Column | None, known: LogSchema, taken: tuple[str, str]
) -> str | None:
    """The column of the time: by its name, or else the only one whose dates vary in a case."""
    header = rows.header
    if (column := _optional(header, given, known.time)) or given == "":
        return column
    if known.case and not known.time:  # the model has no use for times, but they give the order
        taken = (*taken, *(each.name for each in known.attributes))  # type: ignore[assignment]
    cells = {name: rows.sample.cells([n]) for n, name in enumerate(header.names)}
    free = [name for name in cells if name and name not in taken and set(cells[name]) != {""}]
    named = [name for name in usual_columns(header, "time") if name in free]
    if named:  # an activity that has not finished has no end yet
        return _with_partner(min(named, key=lambda name: not all(cells[name])), free, cells)
    if rows.format == "xes":
        return None
    cases = rows.sample.names(header.positions(taken[0]))
    dated = [_with_partner(name, free, cells) for name in free if _are_dates(cells[name])]
    dated = [name for name in dated if _varies(cases, rows.sample.cells(header.positions(name)))]
    if len(dated) > 1:
        raise _question(header, "time", f"--time, such as --time={dated[0]!r}")
    return dated[0] if dated else None


def _with_partner(name: str, free: list[str], cells: dict[str, Sequence[str]]) -> str:
    """`DATE+TIME` if this column is one half of such a pair, and else its own name."""
    pairs = [(name, other) for other in free] + [(other, name) for other in free]
    pairs = [
        (day, clock)
        for day, clock in pairs
        if day != clock
        and (_is_called(_DATE_WORD, day) or _are_dates(cells[day]))
        and (_is_called(_CLOCK_WORD, clock) or ":" in "".join(cells[clock][:1]))
        and all(CLOCK.fullmatch(cell) for cell in cells[clock] if cell)
        and all(_lacks_clock(cell) for cell in cells[day] if cell)
    ]
    # `Start Date` goes with `Start Time`, and not with `End Time` or `Processing time`.
    alike = [pair for pair in pairs if len({_stem(each) for each in pair} - {""}) < 2]
    exact = [(day, clock) for day, clock in alike if _stem(day) == _stem(clock)]
    return "+".join((exact or alike)[0]) if alike else name


def _is_called(words: str, name: str) -> bool:
    return bool(re.search(rf"^({words})|({words})$", plain_name(name)))


def _stem(name: str) -> str:
    return re.sub(rf"{_CLOCK_WORD}|{_DATE_WORD}|event", "", plain_name(name))


def _lacks_clock(cell: str) -> bool:
    if NUMBER.fullmatch(cell):
        return len(cell) in (6, 8)
    return not re.search(r"\d:\d", cell.replace("00:00:00", ""))


def is_date(cell: str) -> bool:
    """Whether a cell opens with a date, which no number or code would be taken for."""
    if NUMBER.fullmatch(cell) or len(cell) > 100:
        return False
    if parts := split_date(cell):
        return any(date_in_order(parts[0], order) for order in ORDERS)
    return bool(_NAMED_MONTH.match(cell))


def _are_dates(cells: Sequence[str]) -> bool:
    return bool(cells) and all(map(is_date, cells))


def _varies(cases: Sequence[str], cells: Sequence[str]) -> bool:
    """Whether some case has two values, or none has two rows by which to tell."""
    n_cases = len(set(cases))
    return len(set(zip(cases, cells, strict=True))) > n_cases or n_cases == len(cases)


def _attribute_names(
    rows: LogRows, options: ReadOptions, like: LogSchema | None, roles: LogSchema
) -> list[str]:
    """Only XES's names tell an event's attributes from its case's, so only there are any taken
    unasked. A case's may give the future away, as a `variant` does."""
    header = rows.header
    spelt = {plain_name(each.name): each.name for each in like.attributes} if like else {}
    if options.columns is not None:
        names = [header.name(column) for column in options.columns if column != ""]
        if leak := next((name for name in names if name in (roles.outcome, roles.closed)), None):
            raise InputError(
                f"the column {leak!r} is filled in when a case ends, so it would give the answer "
                "away. Leave it out of --columns."
            )
        names = [spelt.get(plain_name(name), name) for name in names]
    elif like is None:
        is_pm4py = str(roles.case).lower() == XES_CASE
        names = [
            header.name(n)
            for n, name in enumerate(header.names)
            if is_pm4py and _is_event_key(name)
        ]
    else:
        names = [name for name in spelt.values() if _is_there(rows, name)]
    taken = roles.case, roles.activity, roles.time, roles.clock, roles.outcome, roles.closed
    return [name for name in dict.fromkeys(names) if name not in taken]


def _is_there(rows: LogRows, name: str) -> bool:
    if rows.header.has(name):
        return True
    problem = f"{rows.source.name} has no column {name!r}, which the model was trained with"
    if rows.format != "xes":  # which has no way to write an empty column
        raise FormatError(
            f"{problem}. To do without it, name those that are there with --columns, or give "
            "--columns=''."
        )
    rows.findings.warn(f"{problem}. It counts as missing in every event.")
    return False


def _is_event_key(name: str) -> bool:
    return bool(name) and not name.lower().startswith((CASE_PREFIX, "@@", "unnamed: "))
