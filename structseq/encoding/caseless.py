"""Text that has no letter case to go by, since it is all in lower case or all in capitals.

Such a sequence is read in lower case, and gets further attributes that say so. Training adds
copies in lower case, from which their weights learn what capitals would otherwise have told.
"""

from dataclasses import replace

from structseq._ext.attributes import Field, Names
from structseq.data.examples import Examples, concatenate
from structseq.encoding.extraction import as_columns

_ALL_COPIED = 30_000  # tokens; a larger corpus has as many copied,
_LEAST_SHARE = 0.2  # or this share


def in_one_case(word: Field, caseless: Field | None) -> Field:
    """The words, which are in lower case wherever their sequence is `caseless`."""
    return word if caseless is None else word.where(caseless, word.only(caseless).casefolded())


def add_caseless(names: Names, caseless: Field, form: Field, shape: Field) -> None:
    form, shape = form.only(caseless), shape.only(caseless)
    names.add("caseless", caseless)
    names.add("caseless word=", form)
    names.add("caseless suffix=", form.suffix(3))
    names.add("caseless shape=", shape)
    names.add("caseless long shape=", form.shape(run=4))
    for offset in -1, 1:
        names.add(f"caseless word[{offset}]=", form.at(offset))
        names.add(f"caseless shape[{offset}]=", shape.at(offset))


def with_caseless_copies(examples: Examples) -> Examples:
    """The examples, and after them an even spread of those that have both cases, in lower case.

    A copy is in one group with its original, so that no fold parts them.
    """
    sequences = list(as_columns(examples.X, None))
    n_tokens = sum(len(columns[0]) for columns in sequences if columns)
    share = max(_LEAST_SHARE, _ALL_COPIED / max(n_tokens, 1))
    numbers, copies = [], []
    for number, columns in enumerate(sequences):
        if columns and int((number + 1) * share) > int(number * share):
            text = "".join(columns[0])
            if text.lower() != text != text.upper():
                words = [word.lower() for word in columns[0]]
                numbers.append(number)
                copies.append(list(zip(words, *columns[1:], strict=True)) if columns[1:] else words)
    groups = examples.groups or [None] * len(examples)
    groups = [(number,) if group is None else group for number, group in enumerate(groups)]
    examples = replace(examples, groups=groups)
    return concatenate([examples, replace(examples.take(numbers), X=copies)])
