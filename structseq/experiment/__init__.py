"""Experiments: from a YAML file to trials, their statistics and a report."""

from structseq.experiment.reporting.results import read_results
from structseq.experiment.runner import run_experiment

__all__ = ["read_results", "run_experiment"]
