"""What the counts of a whole file show: that it was misread, or would teach the wrong thing."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from structseq._util.errors import FormatError
from structseq.data.spelling import near_duplicates
from structseq.data.tags import (
    are_chunk_tags,
    are_chunks,
    find_outside,
    intended_tag,
    is_chunk_tag,
    parse_tags,
    stray_labels,
)
from structseq.formats.detect.columns import columns_option, input_names
from structseq.formats.io.source import most
from structseq.formats.options import ReadOptions
from structseq.formats.tokens.registry import READERS
from structseq.formats.tokens.stats import LabelStats, commonest_or_not
from structseq.formats.tokens.values import UNKNOWN_LABEL
from structseq.schema.tokens import TABLES, TokenSchema

_LONG_SEQUENCE = 1_000
_WARNINGS_OF_A_KIND = 5
_LANGUAGE_PREFIX = re.compile(r"[a-z]{2,3}(-[a-z-]+)?:")
_TOKENS_TO_SHOW_A_LEAK = 20
_SPAN_TOKENS_TO_SHOW_A_LEAK = 50
_SHARE_OF_SLIPS = 0.03  # by which a column may fall short of the label, and still give it away


def refuse_misreading(
    name: str, schema: TokenSchema, stats: LabelStats, options: ReadOptions
) -> None:
    """Refuse labels that seem to be something else, unless the user has said where they are."""
    has_columns = "columns" in READERS[str(schema.format)].takes
    if options.label is not None or (options.format is not None and not has_columns):
        return
    if most(list(stats.labels), lambda label: str(label).startswith('[{"')):
        raise FormatError(
            f"{name} has lists of spans in its cells. Read it with read_spans, or give "
            "--format=spans."
        )
    # Sentences can be the tokens of documents, but then there are several sequences.
    is_one_table = schema.format in TABLES and stats.n_sequences == 1 and options.columns is None
    if is_one_table and most(stats.words[:100], lambda word: word.count(" ") >= 3):
        raise FormatError(
            f"{name} seems to have a whole sentence in each row. Put each token in a row "
            "of its own, and a blank row after each sentence. If the cells are meant as "
            "tokens, name their column with --columns."
        )
    if not _labels_look_like_words(stats):
        return
    if schema.format in TABLES:
        remedy = (
            f"Say which column has the labels: --label=0 is the first, --label={schema.label} this"
        )
    elif has_columns:
        remedy = f"Say where the labels are, even if here: --label={schema.label}"
    else:
        remedy = f"Give --format, even if {schema.format} is right"
    raise FormatError(
        f"{name}, read as {schema.format}, has {len(stats.labels):,} distinct labels in "
        f"{stats.n_tokens - stats.n_unlabelled:,} tokens, such as {_examples(stats.labels)}, so "
        f"they seem to be words. {remedy}."
    )


def refuse_leak(name: str, schema: TokenSchema, stats: LabelStats) -> None:
    """Refuse an input column that is the label again, in other words."""
    outside = schema.outside or find_outside(stats.labels) or "O"
    leaks = {n for n, pairs in stats.pairs.items() if _gives_label_away(pairs, outside)}
    if leaks:
        names = input_names(schema)
        others = [each for position, each in enumerate(names) if position not in leaks]
        raise FormatError(
            f"{name}: the column {names[min(leaks)]!r} gives the label away, so the scores would "
            "flatter, and the model be useless without it. Leave it out with "
            f"{columns_option(others)}. If new data will have it too, name it there as well."
        )


def refuse_empty_for_outside(schema: TokenSchema, stats: LabelStats) -> None:
    """Refuse a table whose empty labels are plainly the tokens outside spans."""
    if schema.format not in TABLES or schema.empty_label or not stats.n_gaps:
        return
    labels, share = stats.labels, stats.n_gaps / (stats.n_gaps + stats.labels.total())
    if (schema.outside or "O") in labels:
        return
    has_types = are_chunk_tags(labels) and any(tag.type for tag in parse_tags(labels).values())
    if share >= (0.1 if has_types else 0.5):
        outside = schema.outside or "O"
        raise FormatError(
            f"{stats.places[None]}: this token has no label, and none has the label {outside}, so "
            f"a model would put every token in a span. If an empty label means {outside}, give "
            f"--empty-label={outside}. If it means that the label is not known, give "
            f"--empty-label={UNKNOWN_LABEL}."
        )


def label_warnings(name: str, schema: TokenSchema, stats: LabelStats) -> Iterator[str]:
    """What looks wrong, but may be meant."""
    labels = stats.labels
    if stats.n_unlabelled and labels:
        yield (
            f"{stats.places[None]}: a token has no label; {stats.n_unlabelled:,} of "
            f"{stats.n_tokens:,} have none."
        )
    if len(labels) == 1 and stats.n_tokens > 1:
        yield f"{name} has only one label, {_examples(labels)}."
    if labels and all(type(label) is int for label in labels):
        yield (
            f"{name} has integers for labels. If they stand for chunk tags, name them "
            "with --label-names, or there will be no span_f1."
        )
    names = {*labels, *map(_type_of, labels)}
    unused = [old for old, new in schema.map if new not in names]
    if unused and not schema.labels:
        yield f"{name} has no label that --map makes from {unused[0]!r:.60}."
    yield from _about_tags(name, schema, stats)
    yield from list(_about_spellings(stats))[:_WARNINGS_OF_A_KIND]
    if stats.n_sequences == 1 and stats.n_tokens > _LONG_SEQUENCE:
        yield (
            f"{name} is one sequence of {stats.n_tokens:,} tokens. If it should be many, "
            "put blank lines between them, or name a column of ids with --sequence."
        )
    prefix = _LANGUAGE_PREFIX.match(stats.words[0]) if len(stats.words) > 2 else None
    if prefix and all(word.startswith(prefix[0]) for word in stats.words):
        yield (
            f"{name}: every token starts with {prefix[0]!r}. Remove that, unless the "
            "text to be tagged will have it too."
        )


def _labels_look_like_words(stats: LabelStats) -> bool:
    n_labels, n_labelled = len(stats.labels), stats.n_tokens - stats.n_unlabelled
    if n_labels < 10 or 2 * sum(map(is_chunk_tag, stats.labels)) > n_labels:
        return False
    n_words = len(set(stats.words))
    are_nearly_all_distinct = n_labels > 0.7 * n_labelled
    if n_labels < 30:
        return are_nearly_all_distinct and 0 < 1.5 * n_words < n_labels
    # By Heaps' law, n tokens of text have over 15 sqrt(n) distinct words. The richest
    # morphological tag sets reach about 7 sqrt(n).
    grow_like_words = n_labels > 12 * n_labelled**0.5
    are_long_words = any(len(word) > 1 for word in stats.words[:100])
    outnumber_words = are_long_words and 0 < 2 * n_words < n_labels
    return are_nearly_all_distinct or grow_like_words or outnumber_words


def _gives_label_away(pairs: Counter[tuple[str | None, Any]], outside: Any) -> bool:
    """Whether a column all but settles the label, the type of its span, or that it is in none."""
    types = {label: _type_of(label) for _, label in pairs}
    n_values = len({value for value, _ in pairs})
    has_few = pairs.total() >= max(_TOKENS_TO_SHOW_A_LEAK, 3 * n_values)
    if has_few and n_values <= 2 * len(types) and _settles(pairs, types):
        return True
    # So does one that is empty outside spans, such as the ids of entities.
    n_in_spans = sum(n for (_, label), n in pairs.items() if label != outside)
    are_outside = {label: label == outside for label in types}
    if n_in_spans < _SPAN_TOKENS_TO_SHOW_A_LEAK:
        return False
    return _settles(commonest_or_not(pairs), are_outside)


def _settles(pairs: Counter[tuple[str | None, Any]], kinds: dict[Any, Any]) -> bool:
    """Whether a guess at the label's kind hardly ever fails, once the value is known."""
    by_value: dict[str | None, Counter[Any]] = defaultdict(Counter)
    for (value, label), n in pairs.items():
        by_value[value][kinds[label]] += n
    n_wrong_without = pairs.total() - max(sum(by_value.values(), Counter()).values())
    n_wrong_with = pairs.total() - sum(max(counts.values()) for counts in by_value.values())
    return n_wrong_with < _SHARE_OF_SLIPS * n_wrong_without


def _type_of(label: Any) -> Any:
    return (parse_tags([label])[label].type or label) if is_chunk_tag(label) else label


def _about_tags(name: str, schema: TokenSchema, stats: LabelStats) -> Iterator[str]:
    strays = [label for label in stray_labels(stats.labels) if label != schema.outside]
    for label in strays[:_WARNINGS_OF_A_KIND]:
        meant = intended_tag(label)
        yield (
            f"{stats.places[label]}: the label {label!r:.60} is not a chunk tag, as most others "
            "are, so it marks no span."
            + (f" If it is {meant!r:.60}, give --map='{label}={meant}'." if meant else "")
        )
    if len(strays) > _WARNINGS_OF_A_KIND:
        yield f"{name} has {len(strays) - _WARNINGS_OF_A_KIND:,} more such labels."
    slips = [label for label in stats.labels if intended_tag(label) not in (None, "O")]
    if not are_chunks(stats.labels) and 2 * len(slips) >= len(stats.labels) > 0:
        yield (
            f"{stats.places[slips[0]]}: a chunk tag is written {intended_tag(slips[0])!r:.60}, "
            f"and not {slips[0]!r:.60}. Rename the labels with --map."
        )


def _about_spellings(stats: LabelStats) -> Iterator[str]:
    """Labels, or types of spans, that a reader would take for the same."""
    counts, places = Counter[str](), dict[str, str]()
    for label, n in stats.labels.items():
        counts[str(_type_of(label))] += n
        places.setdefault(str(_type_of(label)), stats.places[label])
    for slip, usual in near_duplicates(counts).items():
        yield (
            f"{places[slip]}: {slip!a:.60} is spelt {usual!a:.60} elsewhere, so they count as two "
            f"labels. To merge them, give --map='{slip}={usual}'."
        )


def _examples(labels: Counter[Any]) -> str:
    return ", ".join(f"{label!r:.30}" for label in list(labels)[:3])
