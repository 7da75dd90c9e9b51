"""The data sets that an experiment file can name."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from structseq.datasets import benchmarks, languages, logs, toys
from structseq.datasets.benchmarks import Split
from structseq.schema import Schema, TaskName


class Named(NamedTuple):
    """`load(repeat, **options)` is a `Split`.

    Attributes:
        repeats: Whether each repeat has the "same" split, another split of the same sequences
            ("resplit"), or "new" ones from a generator.
    """

    task: TaskName
    load: Callable[..., Split]
    repeats: Literal["same", "resplit", "new"] = "same"
    schema: Schema = Schema(format=None)


def _toy(make: Callable[..., toys.Toy], default_n_test: int) -> Callable[..., Split]:
    def split(repeat: int, n_train: int = 100, n_test: int = default_n_test) -> Split:
        # Separate streams, so that the test part does not depend on the size of the training part.
        train, test = np.random.default_rng(repeat).spawn(2)
        return Split(*make(n_train, train), *make(n_test, test))

    return split


def _normal_hdfs_sessions(_repeat: int) -> Split:
    normal, _ = logs.load_hdfs()
    n_train = 2 * len(normal) // 3
    return Split(normal[:n_train], None, normal[n_train:], None)


def _long_distance(
    repeat: int, distance: int = 10, n_train: int = 2000, n_test: int = 500
) -> Split:
    return languages.make_long_distance(distance, n_train, n_test, repeat)


NAMED = {
    "cora": Named(
        "tokens",
        lambda repeat: benchmarks.load_cora(repeat),
        "resplit",
        Schema(format="references"),
    ),
    "conll2000": Named("tokens", lambda _: benchmarks.load_conll2000()),
    "wnut17": Named("tokens", lambda _, test="test": benchmarks.load_wnut17(test)),
    "ewt": Named("tokens", lambda _: benchmarks.load_ewt()),
    "ncbi": Named("spans", lambda _, test="test", types=False: benchmarks.load_ncbi(test, types)),
    "ocr": Named(
        "tokens",
        lambda repeat, new_words=False: benchmarks.load_ocr(repeat % 10, new_words),
        "resplit",
    ),
    "spice": Named(
        "symbols", lambda _, problem, test="public": benchmarks.load_spice(problem, test)
    ),
    "bpi12w": Named("events", lambda _: logs.load_event_log("bpi12w")),
    "helpdesk": Named("events", lambda _: logs.load_event_log("helpdesk")),
    "helpdesk_xes": Named("events", lambda _: logs.load_event_log("helpdesk_xes")),
    "hdfs": Named("symbols", _normal_hdfs_sessions),
    "long_distance": Named("symbols", _long_distance, "new"),
    "toy1": Named("tokens", _toy(toys.make_toy1, 100), "new"),
    "toy2": Named("tokens", _toy(toys.make_toy2, 1000), "new"),
    "toy3": Named("tokens", _toy(toys.make_toy3, 100), "new"),
}


def check_sizes(name: str, options: Mapping[str, Any]) -> None:
    """Refuse, before any is made, more sequences than a generator can make."""
    sizes = {key: options[key] for key in ("n_train", "n_test") if key in options}
    if name.startswith("toy"):
        toys.check_toy_size(**sizes)
    else:
        toys.check_size(**sizes)
