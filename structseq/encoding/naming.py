"""How the extractions spell the names of attributes that look at other tokens."""

from functools import cache

from structseq._ext.attributes import Field, Names


def where(offset: int) -> str:
    """The mark of a neighbour, as in `word[-1]`. The token itself has none."""
    return f"[{offset}]" if offset else ""


@cache
def neighbours(window: int) -> list[tuple[int, str, str, str, str]]:
    """Each offset in the window, and how the names of its attributes begin."""
    return [
        (at, f"word{where(at)}=", f"shape{where(at)}=", f"suffix{where(at)}=", f"outside[{at}]")
        for at in range(-window, window + 1)
    ]


def add_joined(names: Names, name: str, fields: list[Field]) -> None:
    """Give each token the attribute `name=a|b|...`, made of its value in each field."""
    parts: list[str | Field] = [f"{name}=", fields[0]]
    for field in fields[1:]:
        parts += ["|", field]
    names.add(*parts)


def add_run(names: Names, name: str, field: Field, first: int, last: int) -> None:
    """Join the values from one offset to another, as in `words[-1:0]=the|cat`."""
    names.add_run(_run_name(name, first, last), field, first, last)


@cache  # spelling these anew is much of the work on one short sentence
def _run_name(name: str, first: int, last: int) -> str:
    return f"{name}{where(first)}=" if first == last else f"{name}[{first}:{last}]="
