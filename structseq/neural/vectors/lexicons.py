"""Which rows of a table of vectors stand for a word: its subwords', or its own."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from structseq._util.errors import InputError, MissingExtraError
from structseq.storage import Stored

_WORD_MARKS = "\N{LOWER ONE EIGHTH BLOCK}", "\N{LATIN CAPITAL LETTER G WITH DOT ABOVE}"
_SEPARATOR = "\0"  # an added token between the words, so that one call splits them all


class Pieces(NamedTuple):
    """Word `owners[k]` has the row `ids[k]`. The owners rise, and a word may have no row."""

    ids: np.ndarray
    owners: np.ndarray


@dataclass(frozen=True, eq=False)
class SubwordLexicon(Stored):
    """`tokenizer` is JSON for the tokenizers library. No word is made of the `meaningless` ids."""

    tokenizer: str
    meaningless: tuple[int, ...]

    @classmethod
    def of(cls, described: dict[str, Any]) -> Self:
        """From a tokenizer.json, less padding, truncation and markers: "[SEP]" is only text."""
        model = described["model"]
        ids = model["vocab"]
        if isinstance(ids, list):  # of pieces and their scores
            ids = {piece: number for number, (piece, _) in enumerate(ids)}
        flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
        separator = {"id": ids.get(_SEPARATOR, len(ids)), "content": _SEPARATOR, **flags}
        unwanted = dict.fromkeys(["padding", "truncation", "post_processor", "decoder"])
        text = json.dumps(described | unwanted | {"added_tokens": [separator]})

        # The unknown piece, the markers, and a word's opening mark where it stands alone
        meaningless = [model.get("unk_id"), *map(ids.get, [model.get("unk_token"), *_WORD_MARKS])]
        markers = (each for each in described.get("added_tokens", ()) if each["special"])
        meaningless += [separator["id"], *(each["id"] for each in markers)]
        return cls(text, tuple(number for number in meaningless if number is not None))

    def pieces(self, words: list[str]) -> Pieces:
        # The space tells a byte-level vocabulary that a word starts. Half a surrogate pair has no
        # UTF-8 form, and becomes "?".
        text = _SEPARATOR.join([" " + word.replace(_SEPARATOR, "") for word in words])
        ids = np.array(self._tokenizer.encode(text.encode(errors="replace").decode()).ids, np.int64)
        owners = np.cumsum(ids == self._tokenizer.token_to_id(_SEPARATOR))
        known = ~np.isin(ids, self.meaningless)
        return Pieces(ids[known], owners[known])

    @cached_property
    def wholes(self) -> dict[str, int]:
        """The row of each word that is one piece, which then needs no splitting."""
        tokenizer, meaningless = self._tokenizer, set(self.meaningless)
        start = "".join(map(tokenizer.id_to_token, tokenizer.encode(" a").ids))[:1]
        mark = start if start in _WORD_MARKS else ""  # written before a word's first piece
        has_bytes = mark == _WORD_MARKS[1]  # for which the letters beyond ASCII stand
        return {
            word: number
            for piece, number in tokenizer.get_vocab().items()
            if piece.startswith(mark) and number not in meaningless
            if (word := piece[len(mark) :]).isascii() or not has_bytes
        }

    @property
    def n_pieces(self) -> int:
        return max(self._tokenizer.get_vocab(with_added_tokens=False).values()) + 1

    @cached_property
    def _tokenizer(self) -> Any:
        try:
            import tokenizers
        except ImportError as error:
            raise missing_extra(error) from error
        try:
            parsed = tokenizers.Tokenizer.from_str(self.tokenizer)
            # Version 1 encodes only once compiled. transformers still asks for an earlier one.
            return parsed if tokenizers.__version__.startswith("0.") else parsed.compile()
        except Exception as error:  # tokenizers raises no narrower class
            raise InputError(f"the tokenizer of the word vectors is damaged: {error}") from error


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


def missing_extra(error: ImportError) -> MissingExtraError:
    return MissingExtraError(
        f"These word vectors need tokenizers, safetensors and huggingface_hub ({error}). "
        "Install them with: pip install 'structseq[vectors]'"
    )
