"""Which rows of a table of vectors stand for a word: its subwords', or its own."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from structseq._util.errors import InputError, MissingExtraError
from structseq.storage import Stored

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_WORD_MARKS = "\N{LOWER ONE EIGHTH BLOCK}", "\N{LATIN CAPITAL LETTER G WITH DOT ABOVE}"


class Pieces(NamedTuple):
    """Word `owners[k]` has the row `ids[k]`. The owners rise, and a word may have no row."""

    ids: np.ndarray
    owners: np.ndarray


@dataclass(frozen=True, eq=False)
class SubwordLexicon(Stored):
    """`tokenizer` is JSON, as the tokenizers library writes it. `unknown` is one of its ids."""

    tokenizer: str
    unknown: int | None

    def pieces(self, words: list[str]) -> Pieces:
        # The space tells a byte-level vocabulary that a word starts. Half a surrogate pair has no
        # UTF-8 form, and becomes "?".
        spaced = [" " + word.encode(errors="replace").decode() for word in words]
        found = self._tokenizer.encode(spaced, is_pretokenized=True, add_special_tokens=False)
        ids, owners = np.array(found.ids, np.int64), np.array(found.word_ids, np.int64)
        known = ~np.isin(ids, self._meaningless)
        return Pieces(ids[known], owners[known])

    @cached_property
    def wholes(self) -> dict[str, int]:
        """The row of each word that is one piece, which then needs no splitting."""
        start = "".join(self._tokenizer.encode(" a", add_special_tokens=False).tokens)[:1]
        mark = start if start in _WORD_MARKS else ""  # written before a word's first piece
        has_bytes = mark == _WORD_MARKS[1]  # for which the letters beyond ASCII stand
        meaningless = set(self._meaningless)
        return {
            word: number
            for piece, number in self._tokenizer.get_vocab().items()
            if piece.startswith(mark) and number not in meaningless
            if (word := piece[len(mark) :]).isascii() or not has_bytes
        }

    @cached_property
    def _tokenizer(self) -> "Tokenizer":
        tokenizer = parse_tokenizer(self.tokenizer)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is only text
        return tokenizer

    @cached_property
    def _meaningless(self) -> list[int]:
        """The unknown piece, the markers, and a word's opening mark where it stands alone."""
        tokenizer = self._tokenizer
        added = tokenizer.get_added_tokens_decoder()
        ids = [number for number, token in added.items() if token.special]
        ids += map(tokenizer.token_to_id, _WORD_MARKS)
        ids += [self.unknown]
        return [number for number in ids if number is not None]


@dataclass(frozen=True, eq=False)
class WordLexicon(Stored):
    """`words` has a line for each row."""

    words: str

    def pieces(self, words: list[str]) -> Pieces:
        """None: a word is known whole, or not at all."""
        return Pieces(np.empty(0, np.int64), np.empty(0, np.int64))

    @cached_property
    def wholes(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words.split("\n"))}


Lexicon = SubwordLexicon | WordLexicon


def parse_tokenizer(text: str) -> "Tokenizer":
    try:
        from tokenizers import Tokenizer
    except ImportError as error:
        raise missing_extra(error) from error
    try:
        return Tokenizer.from_str(text)
    except Exception as error:  # tokenizers raises no narrower class
        raise InputError(f"the tokenizer of the word vectors is damaged: {error}") from error


def missing_extra(error: ImportError) -> MissingExtraError:
    return MissingExtraError(
        f"These word vectors need tokenizers, safetensors and huggingface_hub ({error}). "
        "Install them with: pip install 'structseq[vectors]'"
    )
