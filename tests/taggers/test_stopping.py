"""Fits that end early: a line search that fails, Ctrl-C, and fits that overlap."""

import _thread
import itertools
import signal
import threading

import numpy as np
import pytest
from samples import TAGGERS, labelled
from threadpoolctl import threadpool_info

from structseq import ICRF
from structseq._util.parallel import one_blas_thread
from structseq.engine import inference
from structseq.training.objective import Objective
from structseq.training.optimize import OPTIMIZERS, Stopping, minimize

X, Y = labelled()


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_failed_line_search_keeps_the_last_good_point(optimizer):
    def uphill(x):  # its gradient points the wrong way
        return float(x @ x), -2 * x

    minimum = minimize(uphill, np.ones(3), None, Stopping(100), optimizer)
    assert minimum.reason == "line search" and minimum.x == pytest.approx([1, 1, 1], abs=1e-12)


def test_a_fit_says_that_its_line_search_failed(monkeypatch):
    true_loss, calls = Objective.__call__, itertools.count()

    def overflowing(objective, x):
        value, gradient = true_loss(objective, x)
        return (value if next(calls) < 6 else np.nan), gradient

    monkeypatch.setattr(Objective, "__call__", overflowing)
    model = ICRF().fit(X, Y)
    assert model.stop_reason_ == "line search" and 0 < model.n_iter_ < 6
    assert model.objective_ == model.history_[-1]["objective"] and model.score(X, Y) > 0.75


@pytest.fixture
def interruptible():
    """A process that was started in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("name", TAGGERS)
def test_ctrl_c_stops_a_fit_and_leaves_the_earlier_model(name, monkeypatch, interruptible):
    model = TAGGERS[name](n_jobs=2).fit(X, Y)
    before, expected = dict(vars(model)), model.predict(X)
    map_threads, calls = inference.map_threads, itertools.count(1)

    def interrupted(*arguments):
        if next(calls) == 5:
            _thread.interrupt_main()
        return map_threads(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(inference, "_BLOCK_WORK", 50)
        patch.setattr(inference, "map_threads", interrupted)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, [[label.upper() for label in labels] for labels in Y])
    assert next(calls) < 8
    assert vars(model) == before and model.predict(X) == expected


def test_fits_that_overlap_give_blas_its_threads_back():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    entered, may_leave = threading.Event(), threading.Event()

    def second_fit():
        with one_blas_thread():
            entered.set()
            may_leave.wait()

    before, thread = blas_threads(), threading.Thread(target=second_fit)
    if before == {1}:
        pytest.skip("BLAS has only one thread here")
    with one_blas_thread():
        thread.start()
        entered.wait()
    during = blas_threads()
    may_leave.set()
    thread.join()
    assert 1 in during and blas_threads() == before
