"""Other people's event logs and system logs."""

from structseq._util.checks import check_choice
from structseq.data.time_splits import order_in_time
from structseq.datasets.benchmarks import Split
from structseq.datasets.cache import fetch
from structseq.formats import read_event_log, read_sequences

_FILES = {"bpi12w": "bpi_12_w.csv", "helpdesk": "helpdesk.csv", "helpdesk_xes": "Helpdesk.xes.gz"}


def load_event_log(log: str) -> Split:
    """The earliest two thirds of a log's cases for training, and the rest for testing.

    As in published scores, the training cases are whole. `split_by_time` cuts them at the split.

    Args:
        log: "bpi12w", the work on loan applications of van Dongen (2012); "helpdesk", the tickets
            of Verenich (2016); or "helpdesk_xes", Polato's (2017) version of those, with resources.
    """
    check_choice("log", log, _FILES)
    cases = read_event_log(fetch(f"event_logs/{_FILES[log]}"))
    ordered, n_train = [cases[n] for n in order_in_time(cases)], round(2 / 3 * len(cases))
    return Split(ordered[:n_train], None, ordered[n_train:], None)


def load_hdfs() -> tuple[list[list[str]], list[list[str]]]:
    """The normal and the abnormal sessions of Xu et al.'s (2009) log, as DeepLog's log keys.

    The normal ones are DeepLog's training sessions.
    """
    normal = read_sequences(fetch("hdfs/hdfs_train"), "symbols")
    abnormal = read_sequences(fetch("hdfs/hdfs_test_abnormal"), "symbols")
    return normal, abnormal
