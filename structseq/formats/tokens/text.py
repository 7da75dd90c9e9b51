"""Plain text to be tagged: a sentence or a reference a line, or a pasted bibliography."""

from collections.abc import Iterator

from structseq.data.document import OUTSIDE
from structseq.formats.io.source import first_lines
from structseq.formats.records.bibliography import Bibliography
from structseq.formats.tokens.base import Reader, Tagging, TokenRecord, split_words
from structseq.formats.tokens.references import mark_up


class PlainText(Reader):
    """It splits on white space, and keeps the text for a finer cut.

    Predictions are written as CoNLL columns or, if they are fields, as tagged references.
    """

    one_line_each = True

    def parse(self, record: TokenRecord) -> None:
        record.text = record.lines[0]
        record.tokens = split_words(record.text)
        record.labels = [None] * len(record.tokens)

    def annotate(self, record: TokenRecord, tagging: Tagging) -> list[str]:
        if self.schema.has_fields:
            return [*tagging.rank_comment(), self._marked_up(record, tagging)]
        rows = map("\t".join, zip(record.tokens, *tagging.columns(), strict=True))
        return [*tagging.rank_comment(), *rows, ""]

    def _marked_up(self, record: TokenRecord, tagging: Tagging) -> str:
        return mark_up(record, tagging, self.schema.outside or OUTSIDE)


class PastedBibliography(PlainText):
    """A reference's number stays outside its fields."""

    def split(self) -> Iterator[TokenRecord]:
        for line, marker, text in Bibliography(first_lines(self.source)).split(self.source):
            yield TokenRecord(line, [text], content=marker)

    def metadata(self, record: TokenRecord) -> dict[str, str]:
        return {"marker": record.content} if record.content else {}

    def annotate(self, record: TokenRecord, tagging: Tagging) -> list[str]:
        fields = self._marked_up(record, tagging)
        return [*tagging.rank_comment(), f"{record.content} {fields}".lstrip()]
