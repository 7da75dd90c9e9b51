"""Pages of HTML in which users' text stays text."""

from importlib import resources
from typing import Any

from structseq._util.text import printable


def render_page(package: str, template: str, /, **values: Any) -> str:
    """Fill in one of a package's templates. It can use the filter `printable`."""
    import jinja2  # which would slow the start of every command

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["printable"] = printable
    source = (resources.files(package) / template).read_text(encoding="utf-8")
    return environment.from_string(source).render(values)
