"""The data sets that an experiment file can name."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from structseq._util.checks import check_integer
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


def _toy(make: Callable[..., toys.Toy], repeat: int, n_train: int, n_test: int) -> Split:
    # Separate streams, so that the test part does not depend on the size of the training part.
    train, test = np.random.default_rng(repeat).spawn(2)
    return Split(*make(n_train, train), *make(n_test, test))


def _toy1(repeat: int, n_train: int = 100, n_test: int = 100) -> Split:
    return _toy(toys.make_toy1, repeat, n_train, n_test)


def _toy2(
    repeat: int,
    n_train: int = 100,
    n_test: int = 1000,
    interior: float = 0.5,
    rate: float = 0.075,
    length: int = 30,
) -> Split:
    make = partial(toys.make_toy2, interior=interior, rate=rate, length=length)
    return _toy(make, repeat, n_train, n_test)


def _toy3(repeat: int, n_train: int = 100, n_test: int = 100) -> Split:
    return _toy(toys.make_toy3, repeat, n_train, n_test)


def _cora(repeat: int, n_train: int = 350) -> Split:
    """The first `n_train` of the split's training references."""
    X, y, *test = benchmarks.load_cora(repeat)
    check_integer("n_train", n_train, high=len(X))
    return Split(X[:n_train], y[:n_train], *test)


def _normal_hdfs_sessions(_repeat: int) -> Split:
    normal, _ = logs.load_hdfs()
    n_train = 2 * len(normal) // 3
    return Split(normal[:n_train], None, normal[n_train:], None)


def _long_distance(
    repeat: int, distance: int = 10, n_train: int = 2000, n_test: int = 500
) -> Split:
    return languages.make_long_distance(distance, n_train, n_test, repeat)


def _subregular(
    repeat: int, language: str, distance: int = 10, n_train: int = 2000, n_test: int = 500
) -> Split:
    return languages.make_subregular(language, distance, n_train, n_test, repeat)


NAMED = {
    "cora": Named("tokens", _cora, "resplit", Schema(format="references")),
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
    "subregular": Named("symbols", _subregular, "new"),
    "toy1": Named("tokens", _toy1, "new"),
    "toy2": Named("tokens", _toy2, "new"),
    "toy3": Named("tokens", _toy3, "new"),
}


def check_sizes(name: str, options: Mapping[str, Any]) -> None:
    """Refuse, before any is made, more sequences than a generator can make."""
    sizes = {key: options[key] for key in ("n_train", "n_test") if key in options}
    if name.startswith("toy"):
        toys.check_toy_size(**sizes)
    else:
        toys.check_size(**sizes)
