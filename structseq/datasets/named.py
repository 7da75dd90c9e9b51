"""The data sets that an experiment file can name: `NAMED[name](repeat, **options)` is a `Split`.

A first parameter named `_repeat` marks a split that is the same for every repeat.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from structseq.datasets import benchmarks, languages, logs, toys
from structseq.datasets.benchmarks import Split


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


NAMED: dict[str, Callable[..., Split]] = {
    "cora": lambda repeat: benchmarks.load_cora(repeat),
    "conll2000": lambda _repeat: benchmarks.load_conll2000(),
    "wnut17": lambda _repeat, test="test": benchmarks.load_wnut17(test),
    "ewt": lambda _repeat: benchmarks.load_ewt(),
    "ncbi": lambda _repeat, test="test", types=False: benchmarks.load_ncbi(test, types),
    "ocr": lambda repeat, new_words=False: benchmarks.load_ocr(repeat % 10, new_words),
    "spice": lambda _repeat, problem, test="public": benchmarks.load_spice(problem, test),
    "bpi12w": lambda _repeat: logs.load_event_log("bpi12w"),
    "helpdesk": lambda _repeat: logs.load_event_log("helpdesk"),
    "helpdesk_xes": lambda _repeat: logs.load_event_log("helpdesk_xes"),
    "hdfs": _normal_hdfs_sessions,
    "long_distance": lambda repeat, distance=10, n_train=2000, n_test=500: (
        languages.make_long_distance(distance, n_train, n_test, repeat)
    ),
    "toy1": _toy(toys.make_toy1, 100),
    "toy2": _toy(toys.make_toy2, 1000),
    "toy3": _toy(toys.make_toy3, 100),
}


def check_sizes(name: str, options: Mapping[str, Any]) -> None:
    """Refuse, before any is made, more sequences than a generator can make."""
    sizes = {key: options[key] for key in ("n_train", "n_test") if key in options}
    if name.startswith("toy"):
        toys.check_toy_size(**sizes)
    else:
        toys.check_size(**sizes)
