"""Real Dask workers give the model of one machine, to the last bit, whichever of them live."""

import os
import socket
from pathlib import Path

import numpy as np
import pytest
from loopback import Loopback
from samples import EXACT, NAMED, WORDS, as_arrays, labelled, trained_bits

import structseq
from structseq import CRF, ICRF, load
from structseq.commands.main import main
from structseq.formats import write_labelled
from structseq.training.corpus.cluster import Cluster, OnCluster

pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = labelled(60)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Loopback(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.workers = cluster.add_workers(2)
        yield cluster


@pytest.mark.parametrize(
    ("name", "inputs", "settings"),
    [
        ("CRF with fields", X, {"all_pairs": False, "min_count": 2, "c1": 0.1}),
        ("MEMM", as_arrays(X), {}),
        ("product", X, {}),
    ],
)
def test_the_same_bits(cluster, name, inputs, settings, monkeypatch):
    monkeypatch.setattr("structseq.training.chain.race._SETTLING", 2)
    monkeypatch.setattr(
        "structseq.training.corpus.cluster._FAN_OUT", 1
    )  # so that the trees have depth
    monkeypatch.setattr("structseq.training.corpus.cluster._MOST_AT_ONCE", 1)
    y, weights = [[None, *labels[1:]] for labels in Y], np.linspace(0, 2, len(X))
    here, there = (
        EXACT[name](max_iter=3, scheduler=address, **settings).fit(inputs, y, weights)
        for address in (None, cluster.address)
    )
    assert trained_bits(there) == trained_bits(here)


def test_a_fault_is_located(cluster):
    with pytest.raises(ValueError, match=r"^sequence 60, position 0: the feature 'f' is nan"):
        ICRF(scheduler=cluster.address).fit([*X, [{"f": np.nan}]], [*Y, ["a"]])


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n in range(3):
        tokens = [[[word, "-X-"] for word in words] for words in WORDS]
        write_labelled(f"part{n}.conll", tokens * (4 + n), NAMED * (4 + n), "conll")
    line = "train part*.conll --set max_iter=3"
    return lambda options: main(f"{line} {options}".split())


def test_workers_read_the_files(cluster, train):
    assert train("--out here") == train(f"--out there --scheduler {cluster.address}") == 0
    assert trained_bits(load("there")) == trained_bits(load("here"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (os.remove, "part1.conll: No such file or directory. Every worker must find"),
        (
            lambda name: Path(name).write_bytes(Path("part0.conll").read_bytes()),
            "a worker finds 64",
        ),
    ],
)
def test_a_file_that_workers_do_not_have(cluster, train, change, message, monkeypatch, capsys):
    def connect(address):
        change("part1.conll")
        return Cluster(address)

    monkeypatch.setattr("structseq.training.corpus.survey.Cluster", connect)
    assert train(f"--out model --scheduler {cluster.address}") == 2
    assert message in capsys.readouterr().err


def test_a_worker_locates_a_bad_row(cluster, train, capsys):
    with open("part2.conll", "a") as file:
        file.write("one two three four\n")
    assert train(f"--out model --scheduler {cluster.address}") == 2
    assert "train: part2.conll, line 109:" in capsys.readouterr().err


def test_a_worker_of_another_version(cluster, monkeypatch):
    monkeypatch.setattr("structseq._util.dask.__version__", "0.0")
    with pytest.raises(ValueError, match=f"has structseq {structseq.__version__}. Install 0.0"):
        ICRF(scheduler=cluster.address).fit(X, Y)


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr("structseq._util.dask._CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"cannot reach a Dask scheduler at {address}"):
            ICRF(scheduler=address).fit(X, Y)


@pytest.fixture
def at_evaluation(monkeypatch):
    """Arrange for things to happen at the start of some evaluations."""

    def arrange(events):
        shares, total = [], OnCluster.total

        def counting(self, *arguments):
            events.get(len(shares), lambda: None)()
            result = total(self, *arguments)
            shares.append(sorted(map(len, self._cluster.shares().values())))
            return result

        monkeypatch.setattr(OnCluster, "total", counting)
        return shares

    return arrange


def test_a_worker_is_lost_and_another_joins(cluster, at_evaluation):
    shares = at_evaluation({2: cluster.workers[0].kill, 4: cluster.add_workers})
    there = CRF(max_iter=6, scheduler=cluster.address).fit(X, Y)
    assert trained_bits(there) == trained_bits(CRF(max_iter=6).fit(X, Y))
    assert (shares[1], shares[3], shares[4]) == ([3, 3], [6], [3, 3])


def test_a_lost_scheduler(cluster, at_evaluation):
    """It comes last, since it ends the cluster."""
    at_evaluation({2: cluster.scheduler.kill})
    with pytest.raises(ConnectionError, match="lost the Dask scheduler"):
        CRF(scheduler=cluster.address).fit(X, Y)
