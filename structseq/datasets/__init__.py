"""Benchmarks, downloaded once and checked, and generated toy problems.

Files are kept in the folder that `STRUCTSEQ_DATA` names, or else in the user's cache folder.
"""

from structseq.datasets.benchmarks import (
    Split,
    load_conll2000,
    load_cora,
    load_ewt,
    load_ncbi,
    load_ocr,
    load_spice,
    load_wnut17,
)
from structseq.datasets.languages import make_automaton, make_long_distance, make_subregular
from structseq.datasets.logs import load_event_log, load_hdfs
from structseq.datasets.toys import make_toy1, make_toy2, make_toy3, toy2_posterior

__all__ = [
    "Split",
    "load_conll2000",
    "load_cora",
    "load_event_log",
    "load_ewt",
    "load_hdfs",
    "load_ncbi",
    "load_ocr",
    "load_spice",
    "load_wnut17",
    "make_automaton",
    "make_long_distance",
    "make_subregular",
    "make_toy1",
    "make_toy2",
    "make_toy3",
    "toy2_posterior",
]
