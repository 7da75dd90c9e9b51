"""Scoring a tagger on a file of labelled tokens, a batch at a time."""

import argparse
from typing import Any

import numpy as np

from structseq._util.errors import FormatError
from structseq.commands.inputs import as_model_values
from structseq.commands.output import (
    print_calibration,
    print_scores,
    report_skipped,
    report_warnings,
)
from structseq.formats.tokens.base import Record
from structseq.formats.tokens.labelled import Reading
from structseq.metrics.calibration import N_BANDS, calibration, from_bands
from structseq.metrics.summary import Tally
from structseq.metrics.tagging import pair_up
from structseq.model.confidence import Judge, predict_and_judge


def score_tagger(model: Any, reading: Reading, args: argparse.Namespace) -> dict[str, float]:
    """The scores by name. Unless `--json` is given, tables of detail are printed first."""
    tally, bands = Tally(), np.zeros((N_BANDS, 3))
    for batch in reading.source.batches(reading, Record.size):
        truth = as_model_values([record.labels for record in batch], model.classes_)
        predicted, answers = predict_and_judge(model, [record.tokens for record in batch], truth)
        tally.add(pair_up(truth, predicted))
        bands += calibration(*answers).bands
    report_skipped(reading.skipped)
    report_warnings([*reading.census.warnings(), *_about_labels(model, reading, tally)])
    if args.strict and not tally.has_spans:
        raise FormatError(
            f"--strict is for chunk tags such as B-NP, and {reading.source.name} has other labels"
        )
    if not args.json:
        print_scores("label", tally.tokens.label_scores())
        if tally.has_spans:
            total = {"all spans": tally.spans.score(args.strict)}
            print_scores("span", tally.spans.type_scores(args.strict) | total)
        print_calibration(from_bands(bands), Judge(model).noun)
    return tally.scores(args.strict) | from_bands(bands).scores()


def _about_labels(model: Any, reading: Reading, tally: Tally) -> list[str]:
    """Warnings of what only the file and the model together show."""
    name, in_file = reading.source.name, reading.census.labels
    found = []
    if set(map(str, in_file)).isdisjoint(map(str, model.classes_)):
        found.append(
            f"no label in {name} is one of the model's. Check --label and --label-names; "
            "`structseq check` shows how the file is read."
        )
    if strays := [label for label in tally.strays if label not in in_file]:
        found.append(f"the model gave labels that mark no span: {strays!r:.200}")
    return found
