"""Builds reference.md from the docstrings:  python docs/build_reference.py"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("reference.md")
MODULES = [
    "structseq",
    "structseq.features",
    "structseq.runtime",
    "structseq.metrics",
    "structseq.formats",
    "structseq.datasets",
    "structseq.experiment",
    "structseq.experiment.plots",
    "structseq.compat.sklearn_crfsuite",
    "structseq.compat.sklearn_crfsuite.metrics",
    "structseq.compat.sklearn_crfsuite.scorers",
    "structseq.compat.sklearn_crfsuite.utils",
]
_WRAPPER = textwrap.TextWrapper(
    100, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
)
_INTRODUCTION = """\
# API reference

Built from the docstrings by `python docs/build_reference.py`. The names on this page are public,
and keep working in later releases; all others are private. Every model also has scikit-learn's
`get_params` and `set_params`. A heading marked *shared* describes what several classes have in
common, and is not a name to import.
"""


def public_objects(module_name: str) -> dict[str, Any]:
    module = import_module(module_name)
    return {name: getattr(module, name) for name in module.__all__}


def own_members(cls: type) -> dict[str, Any]:
    """The public methods and properties that a class itself defines."""
    return {
        name: getattr(cls, name)
        for name, member in vars(cls).items()
        if not name.startswith("_") and not re.fullmatch(r"set_\w+_request", name)
        if inspect.isfunction(member)
        or "property" in type(member).__name__
        or isinstance(member, classmethod)
    }


def bases(cls: type) -> list[type]:
    """Its base classes that belong to structseq, nearest first."""
    return [base for base in cls.__mro__[1:] if base.__module__.startswith("structseq")]


def parameters(function: Any) -> list[inspect.Parameter]:
    """Without `self` and annotations."""
    if isinstance(function, type) and issubclass(function, Exception):
        return []
    found = inspect.signature(function).parameters.values()
    return [each.replace(annotation=each.empty) for each in found if each.name != "self"]


def _call(name: str, thing: Any) -> str:
    return f"{name}{inspect.Signature(parameters(thing))}" if callable(thing) else name


def _markdown(docstring: str | None) -> str:
    """Sections become lists, and indented text, which is maths or an example, a code block."""
    blocks = []
    for block in inspect.cleandoc(docstring or "").split("\n\n"):
        title, _, body = block.partition("\n")
        if title in ("Args:", "Attributes:"):
            entries = re.sub(r"\n +", " ", textwrap.dedent(body))
            block = f"{title}\n\n" + re.sub(r"^(.+?): ", r"- `\1`: ", entries, flags=re.M)
        elif title == "Examples:":
            block = f"```pycon\n{textwrap.dedent(body)}\n```"
        elif re.search(r"^p\(|^ ", block, re.M):
            block = f"```text\n{textwrap.dedent(block)}\n```"
        blocks.append(block)
    return "\n\n".join(blocks)


def _entry(name: str, thing: Any, shared: bool = False) -> Iterator[str]:
    yield f"### {name}" + " (shared)" * shared
    if not inspect.isroutine(thing) and not isinstance(thing, type):
        return  # a constant, which its module describes
    if not shared:
        call = _WRAPPER.fill(_call(name, thing))
        yield f"```text\n{call}\n```"
    yield _markdown(thing.__doc__)
    if isinstance(thing, type):
        links = [f"[{base.__name__}](#{base.__name__.lower()}-shared)" for base in _shown(thing)]
        if links and not shared:
            yield f"It also has what is under {', '.join(links)}."
        for member_name, member in own_members(thing).items():
            yield f"**`{_call(member_name, member)}`**"
            yield _markdown(member.__doc__)


def _shown(cls: type) -> list[type]:
    return [base for base in bases(cls) if not base.__name__.startswith("_")]


def build() -> str:
    parts, shared = [_INTRODUCTION.strip()], {}
    for module_name in MODULES:
        parts += [f"## {module_name}", _markdown(import_module(module_name).__doc__)]
        for name, thing in public_objects(module_name).items():
            if f"{module_name}.{name}" not in MODULES:
                parts += _entry(name, thing)
            if isinstance(thing, type):
                shared |= {base.__name__: base for base in _shown(thing)}
    parts.append("## What the classes share")
    for name, base in shared.items():
        parts += _entry(name, base, shared=True)
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(build(), encoding="utf-8")
