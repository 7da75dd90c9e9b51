"""SPiCe's files of rankings and of targets: a line for each prefix, with -1 for the end symbol."""

import re
from collections.abc import Iterable

from structseq._util.errors import InputError
from structseq._util.files import PathLike, atomic_write
from structseq.data.symbols import END, UNKNOWN, Symbol
from structseq.formats.io.source import open_source
from structseq.metrics.ranking import AnyTarget, Target, as_target

_END = "-1"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def read_rankings(path: PathLike, *, encoding: str | None = None) -> list[list[Symbol]]:
    """Read a ranking a line, best first. Symbols that look like integers become integers."""
    with open_source(path, encoding) as source:
        return [list(map(_symbol, line.split())) for line in source if line.strip()]


def write_rankings(path: PathLike, rankings: Iterable[Iterable[Symbol]]) -> None:
    """Write a ranking a line, as SPiCe's scorer reads them."""
    _write_lines(path, map(ranking_line, rankings))


def read_targets(path: PathLike, *, encoding: str | None = None) -> list[Target]:
    """Read a `Target` a line: the best possible gain, then each symbol and its probability."""
    targets = []
    with open_source(path, encoding) as source:
        for number, line in enumerate(source, 1):
            if cells := line.split():
                try:
                    targets.append(_target(cells))
                except ValueError as error:
                    raise source.error(
                        number,
                        f"{error!s:.120}. A target is the best gain, then pairs of a symbol and "
                        "its probability.",
                    ) from None
    return targets


def write_targets(path: PathLike, targets: Iterable[AnyTarget]) -> None:
    """Write targets, each a `Target`, a mapping from symbols to probabilities, or one symbol."""
    _write_lines(path, map(_target_line, map(as_target, targets)))


def ranking_line(ranking: Iterable[Symbol]) -> str:
    if not (line := " ".join(map(_symbol_text, ranking))):
        raise InputError("a ranking needs at least one symbol")
    return line


def _target(cells: list[str]) -> Target:
    if len(cells) < 3 or len(cells) % 2 == 0:
        raise InputError("a symbol or a probability is missing")
    probabilities = dict(zip(map(_symbol, cells[1::2]), map(float, cells[2::2]), strict=True))
    if len(probabilities) != len(cells) // 2:
        raise InputError("a symbol is there twice")
    return as_target(Target(float(cells[0]), probabilities))


def _target_line(target: Target) -> str:
    pairs = (f"{_symbol_text(symbol)} {float(p)!r}" for symbol, p in target.probabilities.items())
    return " ".join([repr(float(target.ideal)), *pairs])


def _symbol(text: str) -> Symbol:
    if text == _END:
        return END
    return int(text) if _INTEGER.fullmatch(text) else text


def _symbol_text(symbol: Symbol) -> str:
    if symbol is END:
        return _END
    text = str(symbol)
    if symbol is UNKNOWN or text == _END or text.split() != [text] or "\0" in text:
        raise InputError(
            f"the symbol {symbol!r} cannot be written: white space separates symbols, and -1 is "
            "the end. Rename it."
        )
    return text


def _write_lines(path: PathLike, lines: Iterable[str]) -> None:
    with atomic_write(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)
