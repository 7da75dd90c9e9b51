"""How raw text is cut into tokens like those of some training data."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Cutting:
    """A tokeniser, and where the training data departs from it. `encoding.cutting` applies it.

    Attributes:
        tokenizer: A value of `--tokenizer`.
        cuts: Pairs of characters between which a token is cut further. "a" stands for any letter
            and "0" for any digit, so ";0" cuts `2014;47`.
        words: Tokens that it would cut and that stay whole, such as `Mr.`, the commonest first.
            In a script without spaces, that is the whole vocabulary.
    """

    tokenizer: str
    cuts: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
