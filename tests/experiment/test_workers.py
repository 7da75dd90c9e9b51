"""Processes and a Dask cluster give the serial scores, even when a worker dies."""

import json
import multiprocessing
import socket
from pathlib import Path

import pytest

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
        killed[0].kill()

    half_way(kill_one)
    assert scores(run(jobs=2)) == scores(serial)
    assert killed
    assert set(multiprocessing.active_children()) <= others


def test_a_cluster_gives_the_serial_scores_though_a_worker_is_killed(
    run, start, wait_for, half_way, tmp_path
):
    distributed = pytest.importorskip("distributed")
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    card = Path("scheduler.json")
    start("dask", "scheduler", "--port", 0, "--scheduler-file", card, *local)
    serial = run(out="serial")
    wait_for(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
    address, workers = json.loads(card.read_text())["address"], []
    for name in "ab":
        (folder := tmp_path / name).mkdir()
        options = "--nthreads", 1, "--no-nanny", "--local-directory", folder, *local
        workers.append(start("dask", "worker", address, *options, cwd=folder))
    with distributed.Client(address) as client:
        client.wait_for_workers(2, timeout=120)
    half_way(workers[0].kill)
    assert scores(run(scheduler=address)) == scores(serial)
    assert workers[0].wait(60) != 0


def test_an_unreachable_scheduler_is_named(run):
    pytest.importorskip("distributed")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"cannot reach a Dask scheduler at {address}"):
            run(scheduler=address)
