"""What the extractors share: raw tokens in, a list of attribute names for each token out."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from typing import Any, Self

from structseq.storage import Storable

Columns = Sequence[Sequence[str]]
Attributes = list[list[str]]


class Extractor(Storable):
    """A scikit-learn transformer of sequences. A token is a string, or a list of column strings.

    Attributes:
        n_columns_: How many columns the training tokens had. Other tokens must have as many.
    """

    def fit(self, X: Iterable[Sequence[Any]], y: Any = None) -> Self:
        """Check the settings and the tokens, and note what `transform` needs. `y` is ignored."""
        self._check_parameters()
        sequences = [columns for columns in _as_columns(X, None) if columns]
        if not sequences:
            raise ValueError("X has no tokens. Is it a generator that was already used?")
        self._learn(sequences)
        self.n_columns_ = len(sequences[0])
        return self

    def transform(self, X: Iterable[Sequence[Any]]) -> list[Attributes]:
        """For each token of each sequence, the names of its attributes."""
        return list(self._stream(X))

    def fit_transform(self, X: Iterable[Sequence[Any]], y: Any = None) -> list[Attributes]:
        """`fit`, then `transform`."""
        X = list(X)
        return self.fit(X).transform(X)

    def _stream(self, X: Iterable[Sequence[Any]]) -> Iterator[Attributes]:
        """One sequence at a time, so that a model never holds every name of a corpus."""
        self._check_parameters()
        extract = self._extraction()
        sequences = _as_columns(X, getattr(self, "n_columns_", None))
        return (extract(columns) if columns else [] for columns in sequences)

    def _check_parameters(self) -> None:
        pass

    def _learn(self, sequences: list[Columns]) -> None:
        pass

    def _extraction(self) -> Callable[[Columns], Attributes]:
        """A function of one sequence. It may remember words, as it lasts for one `transform`."""
        raise NotImplementedError


def _as_columns(X: Iterable[Sequence[Any]], width: int | None) -> Iterator[Columns]:
    """Each sequence turned on its side, after checking that every token has `width` columns."""
    for number, tokens in enumerate(X):
        if isinstance(tokens, str | bytes | Mapping) or not isinstance(tokens, Iterable):
            raise TypeError(
                "X must hold a list of tokens for each sequence, as in [['It', 'rains'], ['Oh']]; "
                f"sequence {number} is {tokens!r:.60}"
            )
        tokens = list(tokens)
        if (columns := _plain_columns(tokens)) and len(columns) == (width := width or len(columns)):
            yield columns
            continue
        rows = [(token,) if isinstance(token, str) else token for token in tokens]
        for position, row in enumerate(rows):
            if not (isinstance(row, list | tuple) and row and all(isinstance(c, str) for c in row)):
                raise TypeError(
                    f"sequence {number}, token {position}: an extractor takes a string or a list "
                    f"of strings, not {row!r:.60}. Tokens that are features already need none."
                )
            if len(row) != (width := width or len(row)):
                raise ValueError(
                    f"sequence {number}, token {position} has {len(row)} column(s), and the "
                    f"extractor's other tokens have {width}"
                )
        yield list(zip(*rows, strict=True))


def _plain_columns(tokens: list[Any]) -> Columns | None:
    """The usual cases, without a Python loop: all strings, or equally long lists of them."""
    kinds = set(map(type, tokens))
    if kinds <= {list, tuple} and len(set(map(len, tokens))) == 1:
        return list(zip(*tokens, strict=True)) if set(map(type, chain(*tokens))) == {str} else None
    return [tokens] if kinds == {str} else None


def shifted(values: Sequence[Any], offset: int, outside: Any) -> list[Any]:
    """`values[t + offset]` for each position t, or `outside` where there is none."""
    padding = [outside] * min(abs(offset), len(values))
    return [*values[offset:], *padding] if offset >= 0 else [*padding, *values[:offset]]


def joined(name: str, *parts: Iterable[str]) -> Iterator[str]:
    """For each position, the attribute `name=a|b|...` made of its value in each part."""
    return map(f"{name}=".__add__, map("|".join, zip(*parts, strict=True)))


def merge(groups: Iterable[Iterable[Iterable[str]]], *singles: Iterable[str]) -> Attributes:
    """Each token's attributes: any number from each of the groups, and one from each single."""
    groups = [*groups, zip(*singles, strict=True)] if singles else groups
    return list(map(list, map(chain.from_iterable, zip(*groups, strict=True))))


def normalise(word: str) -> str:
    """One spelling for text that looks the same, such as an accent typed apart from its letter."""
    return unicodedata.normalize("NFKC", word)


def shape(word: str, run: int = 1) -> str:
    """Each character's kind, with runs cut at `run`: "McKay-2000" is "XxXx-d" for 1."""
    return "".join(
        kind * min(run, len(list(same))) for kind, same in groupby(map(_kind, word[:40]))
    )


def _kind(character: str) -> str:
    category = unicodedata.category(character)
    if category in ("Lo", "Lm"):  # a script without case is told by its name: HIRAGANA, CJK, ...
        return unicodedata.name(character, "?")[:3].lower() + "_"
    return _KINDS.get(category, character)


_KINDS = {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "d", "So": "\u263a", "Mn": "", "Mc": ""}
