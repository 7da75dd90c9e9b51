"""A sequence a line, each tag joined to its token: `Ivo|B-PER left|O` or `It/PRP rains/VBZ`."""

from structseq.data.findings import BadRecord
from structseq.formats.io.columns import as_field, join_columns
from structseq.formats.io.source import DOCUMENT_MARK, MAX_SEQUENCE_TOKENS, too_long
from structseq.formats.tokens.base import Reader, Tagging, TokenRecord, as_tokens, split_words
from structseq.schema.tokens import TokenSchema


class InlineTags(Reader):
    """The word may hold the joiner too, as `1/2/CD` does. Predictions take the tags' place."""

    takes = ("columns", "label")
    one_line_each = True

    _document: str | None = None

    @staticmethod
    def describe(schema: TokenSchema) -> dict[str, str]:
        return {"joiner": str(schema.joiner)} | Reader.describe(schema)

    def parse(self, record: TokenRecord) -> None:
        joiner, width, line = self.schema.joiner, len(self.schema.names), record.lines[0]
        if line.startswith(DOCUMENT_MARK):
            self._document = f"line {record.line}"
            return
        if len(items := split_words(line)) > MAX_SEQUENCE_TOKENS:
            raise too_long(self.source, record.line)
        record.content = [item.rsplit(joiner, width - 1) for item in items]
        for parts in record.content:
            if len(parts) != width:
                item = str(joiner).join(parts)
                raise BadRecord(f"{item[:40]!r} does not have {width} parts with {joiner} between")

        def read(column: int | str) -> list[str]:
            return join_columns([[parts[n] for parts in record.content] for n in as_field(column)])

        record.tokens = as_tokens(list(map(read, self.schema.columns or ())))
        record.labels = [label or None for label in read(self.schema.label or 0)]
        record.document = self._document

    def annotate(self, record: TokenRecord, tagging: Tagging) -> list[str]:
        joiner, replaced = str(self.schema.joiner), as_field(self.schema.label or 0)
        items = []
        for parts, label, *more in zip(record.content, *tagging.columns(), strict=True):
            label = "_".join(label.replace(joiner, " ").split())
            kept = [label if n == replaced[0] else each for n, each in enumerate(parts)]
            items.append(joiner.join([*kept, *more]))
        return [*tagging.rank_comment(), " ".join(items)]
