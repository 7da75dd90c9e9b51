"""Processes and a Dask cluster give the serial scores, even when a worker dies."""

import multiprocessing
import os
import signal
import socket

import pytest
from loopback import Loopback

from structseq.experiment.execution.store import Store


@pytest.fixture
def half_way(monkeypatch):
    """Arrange for something to happen when the eighth of the sixteen trials is stored."""

    def arrange(event):
        keys, write = [], Store.write

        def writing(self, key, outcome):
            keys.append(key)
            if len(keys) == 8:
                event()
            return write(self, key, outcome)

        monkeypatch.setattr(Store, "write", writing)

    return arrange


def scores(results):
    return results["summary"], [(t["values"], t["metrics"]) for t in results["trials"]]


def test_two_processes_give_the_serial_scores_though_one_is_killed(run, half_way):
    serial, others, killed = run(out="serial"), set(multiprocessing.active_children()), []

    def kill_one():
        killed.append((set(multiprocessing.active_children()) - others).pop())
        os.kill(killed[0].pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    half_way(kill_one)
    assert scores(run(jobs=2)) == scores(serial)
    assert killed
    assert set(multiprocessing.active_children()) <= others


def test_a_cluster_gives_the_serial_scores_though_a_worker_is_killed(run, half_way, tmp_path):
    pytest.importorskip("distributed")
    serial = run(out="serial")
    with Loopback(tmp_path) as cluster:
        workers = cluster.add_workers(2)
        half_way(workers[0].kill)
        assert scores(run(scheduler=cluster.address)) == scores(serial)
        assert workers[0].wait(60) != 0


def test_only_the_trial_that_kills_its_worker_fails(run, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("structseq._util.workers.ATTEMPTS", 2)  # to save a restart
    fatal = tmp_path / "fatal.py"
    fatal.write_text("import os, structseq\nstructseq.MEMM.fit = lambda *_: os._exit(1)\n")
    text = """
    data: {name: toy2, n_train: 30, n_test: 20}
    models:
      before: {type: LogisticRegression}
      fatal: {type: MEMM}
      after: {type: ICRF, search: {c2: [0.1, 10]}}
    """
    with Loopback(tmp_path) as cluster:
        cluster.add_workers(1, "--preload", fatal, nanny=True)
        trials = run(text, scheduler=cluster.address)["trials"]
    errors = {trial["model"]: trial.get("error") for trial in trials}
    assert "its worker died 2 times" in errors.pop("fatal")
    assert errors == {"before": None, "after": None}


def test_an_unreachable_scheduler_is_named(run):
    pytest.importorskip("distributed")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"cannot reach a Dask scheduler at {address}"):
            run(scheduler=address)
