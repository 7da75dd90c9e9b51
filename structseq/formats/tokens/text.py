"""Plain text to be tagged: a sentence or a reference a line, or a pasted bibliography."""

from collections.abc import Iterator

from structseq.data.document import OUTSIDE
from structseq.formats.io.source import first_lines
from structseq.formats.records.bibliography import Bibliography
from structseq.formats.tokens.base import Reader, Tagging, TokenRecord, split_words
from structseq.formats.tokens.references import mark_up
from structseq.formats.tokens.tables import predicted_columns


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
            return [
                *tagging.rank_comment(),
                mark_up(record, tagging, self.schema.outside or OUTSIDE),
            ]
        rows = map("\t".join, zip(record.tokens, *predicted_columns(tagging), strict=True))
        return [*tagging.rank_comment(), *rows, ""]


class PastedBibliography(PlainText):
    """A reference's number stays outside its fields."""

    def split(self) -> Iterator[TokenRecord]:
        for line, marker, text in Bibliography(first_lines(self.source)).split(self.source):
            yield TokenRecord(line, [text], content=marker)

    def metadata(self, record: TokenRecord) -> dict[str, str]:
        return {"marker": record.content} if record.content else {}

    def annotate(self, record: TokenRecord, tagging: Tagging) -> list[str]:
        fields = mark_up(record, tagging, self.schema.outside or OUTSIDE)
        return [*tagging.rank_comment(), f"{record.content} {fields}".lstrip()]
