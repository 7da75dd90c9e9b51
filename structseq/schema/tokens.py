"""How a file of labelled tokens is read."""

from dataclasses import dataclass
from typing import Any

from structseq._util.errors import InputError
from structseq.data.tags import FIELD_FORMATS
from structseq.schema import Column, Schema
from structseq.schema.cutting import Cutting
from structseq.schema.dialect import TableLayout

TABLES = "conll", "csv", "tsv", "xlsx", "parquet", "table"  # formats with a token in each row
KEYED = "jsonl", "json", "lists"  # formats with a list under each name


@dataclass(frozen=True, kw_only=True)
class TokenSchema(Schema):
    """`formats.detect.tokens` makes it, and a `formats.tokens.base.Reader` follows it.

    Attributes:
        columns, label: Where the input and the label are: positions in a row, such as 1 or "1+2";
            names in CoNLL-U; or keys. Of nested fields, `label` says which one is meant.
        sequence: The columns whose values name a row's sequence. Without any, blank rows end one.
        document: The columns, or the key, whose values name a sequence's document.
        is_interleaved: The rows of a sequence do not all stand together.
        order: If so, any column that numbers the tokens of a sequence.
        may_end_early: A row may lack its last cell, which is an empty label.
        names: The columns of CoNLL-U, and of tokens with inline tags.
        is_declared: The names are in a first line, as in CoNLL-U Plus.
        has_further_columns: A row of CoNLL-U may go on after those.
        joiner: What stands between a token and its inline tag.
        is_minified: No space was written between fields, although the text had one.
        gaps: What a label is written as when it is not known, such as spaCy's "-".
        label_names, empty_label, map: As the options of these names.
        outside: Unless the labels are chunk tags, the one that marks no span.
        values: For each input column of numbers or of booleans, the values as training spelt them.
        fillers: The positions, within a token, of constant columns that training left out.
        has_codes: The input's further columns hold codes such as NNP, and not words.
        tokenizer, cuts, words: How raw text is cut into tokens like these, as in `Cutting`.
        n_inputs: In a hint, how many columns a token has.
        takes_attributes: In a hint, that the model has no extractor.
        takes_references: In a hint, that its extractor is the one for references.
    """

    columns: tuple[Column, ...] | None = None
    label: Column | None = None

    table: TableLayout | None = None
    sequence: tuple[int, ...] = ()
    document: tuple[Column, ...] = ()
    is_interleaved: bool = False
    order: tuple[int, ...] = ()
    may_end_early: bool = False
    names: tuple[str, ...] = ()
    is_declared: bool = False
    has_further_columns: bool = False
    joiner: str | None = None
    is_minified: bool = False

    gaps: tuple[str, ...] = ()
    label_names: tuple[str, ...] = ()
    empty_label: str | None = None
    map: tuple[tuple[str, str], ...] = ()
    outside: str | None = None

    values: tuple[tuple[str, ...], ...] = ()
    fillers: tuple[int, ...] = ()
    has_codes: bool | None = None
    tokenizer: str | None = None
    cuts: tuple[str, ...] = ()
    words: tuple[str, ...] = ()

    n_inputs: int = 0
    takes_attributes: bool = False
    takes_references: bool = False

    @property
    def has_fields(self) -> bool:
        """Whether the labels are the fields of a string, such as an address."""
        return self.format in FIELD_FORMATS or self.takes_references

    @property
    def cutting(self) -> Cutting | None:
        if self.tokenizer is None:
            return None
        return Cutting(tokenizer=self.tokenizer, cuts=self.cuts, words=self.words)

    @property
    def width(self) -> int | None:
        """The number of columns, if the file has a token in each row."""
        return self.table.width if self.table and self.format in TABLES else None

    @property
    def header(self) -> list[str] | None:
        return list(self.table.header) if self.table and self.table.header else None

    def describe_input(self) -> dict[str, Any]:
        columns = None if self.columns is None else list(self.columns)
        return {"format": self.format, "columns": columns, "label": self.label}

    def _check(self) -> None:
        if self.format in TABLES and not (isinstance(self.table, TableLayout) and self.columns):
            raise InputError("its training table has no columns")
