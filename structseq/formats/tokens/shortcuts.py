"""`read_labelled` and `write_labelled` for one format each. The options are `read_labelled`'s."""

from typing import Any

from structseq._util.files import PathLike
from structseq.formats.tokens.labelled import Labelled, read_labelled
from structseq.formats.tokens.writers import Sequences, write_labelled


def read_conll(path: PathLike, **options: Any) -> Labelled:
    """Read CoNLL columns, the label last."""
    return read_labelled(path, "conll", **options)


def write_conll(path: PathLike, X: Sequences, y: Sequences) -> None:
    """Write CoNLL columns, the label last."""
    write_labelled(path, X, y, "conll")


def read_conllu(path: PathLike, **options: Any) -> Labelled:
    """Read the forms and UPOS tags of CoNLL-U."""
    return read_labelled(path, "conllu", **options)


def write_conllu(path: PathLike, X: Sequences, y: Sequences) -> None:
    """Write the forms and UPOS tags of CoNLL-U."""
    write_labelled(path, X, y, "conllu")


def read_references(path: PathLike, **options: Any) -> Labelled:
    """Read tagged references, one a line."""
    return read_labelled(path, "references", **options)


def write_references(path: PathLike, X: Sequences, y: Sequences) -> None:
    """Write tagged references, one a line."""
    write_labelled(path, X, y, "references")


def read_crfsuite(path: PathLike, **options: Any) -> Labelled:
    """Read CRFsuite's text format, whose tokens are attributes."""
    return read_labelled(path, "crfsuite", **options)


def write_crfsuite(path: PathLike, X: Sequences, y: Sequences) -> None:
    """Write CRFsuite's text format, whose tokens are attributes."""
    write_labelled(path, X, y, "crfsuite")


def read_jsonl(path: PathLike, **options: Any) -> Labelled:
    """Read JSON Lines of tokens and labels."""
    return read_labelled(path, "jsonl", **options)


def write_jsonl(path: PathLike, X: Sequences, y: Sequences) -> None:
    """Write JSON Lines of tokens and labels."""
    write_labelled(path, X, y, "jsonl")
