"""A faulty record is an error or, with --skip-bad, is left out and counted."""

from structseq._util.errors import FormatError

MAX_SKIPPED_SHARE = 0.25


def report_fault(message: str, skipped: list[str] | None) -> None:
    """Raise the error of one record, or note it in `skipped` if that is given."""
    if skipped is None:
        remedy = "Mend it, or skip such records with --skip-bad=True."
        raise FormatError(f"{message}. {remedy}") from None
    skipped.append(message)


def check_skipped(name: str, skipped: list[str], n_kept: int, lost_most: bool = False) -> None:
    """Refuse a file of which so much is faulty that it is more likely to have been misread."""
    n_records = len(skipped) + n_kept
    are_many = len(skipped) > 2 and len(skipped) > MAX_SKIPPED_SHARE * n_records
    if skipped and (are_many or lost_most or not n_kept):
        raise FormatError(
            f"--skip-bad would drop too much of {name}: {len(skipped):,} of {n_records:,} records. "
            f"Check its --format, --separator and --columns. The first fault: {skipped[0]}."
        )
