"""The queue of jobs behind `--jobs` and `--scheduler`."""

import importlib
import os
import signal
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest
from loopback import Loopback

from structseq._util.workers import Failure, Job, open_workers

JOBS = """
import os, time

n_loaded = 0

class Shared:
    def __reduce__(self):
        return load, ()

def load():
    global n_loaded
    n_loaded += 1

def count_loads(shared, threads):
    return n_loaded

def die_if(fatal, shared, threads):
    return os._exit(7) if fatal else "done"

def hang(shared, threads):
    os.write(1, b"busy\\n")
    time.sleep(600)
"""

SCRIPT = """
from contextlib import closing
from structseq._util.workers import Job, open_workers
import some_jobs

with closing(open_workers(2, None, may_fork={may_fork})) as workers:
    for key in range(2):
        workers.submit(Job(key, some_jobs.hang, "shared"))
    list(workers.finished())
"""


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    """A module that workers can import too."""
    (tmp_path / "some_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("some_jobs")
    del sys.modules["some_jobs"]


def results(functions, shared, scheduler=None):
    with closing(open_workers(2, scheduler, may_fork=False)) as workers:
        for key, function in enumerate(functions):
            workers.submit(Job(key, function, shared))
        return list(workers.finished())


def test_a_process_gets_what_is_shared_once(jobs):
    assert sorted(results([jobs.count_loads] * 6, jobs.Shared())) == [(n, 1) for n in range(6)]


def test_a_dask_worker_gets_what_is_shared_once(jobs, tmp_path):
    pytest.importorskip("distributed")
    with Loopback(tmp_path) as cluster:
        cluster.add_workers(2)
        found = results([jobs.count_loads] * 6, jobs.Shared(), cluster.address)
    assert sorted(found) == [(n, 1) for n in range(6)]


def test_only_the_job_that_kills_its_process_fails_after_a_last_attempt_alone(jobs):
    *others, last = results([partial(jobs.die_if, n == 0) for n in range(4)], "shared")
    assert sorted(others) == [(1, "done"), (2, "done"), (3, "done")]
    cause = "its worker died 3 times, last with status 7. It may have run out of memory."
    assert last == (0, Failure(cause))


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("may_fork", [False, True])
@pytest.mark.parametrize("ending", ["Ctrl-C", "kill"])
def test_busy_workers_end_with_a_script_that_has_no_guard(jobs, tmp_path, may_fork, ending):
    (script := tmp_path / "script.py").write_text(SCRIPT.format(may_fork=may_fork))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # even in the background
    parent = subprocess.Popen(
        [sys.executable, script], start_new_session=True, preexec_fn=heed_ctrl_c, **pipes
    )
    assert [parent.stdout.readline() for _ in range(2)] == [b"busy\n"] * 2
    if ending == "kill":
        parent.kill()
    else:
        os.killpg(parent.pid, signal.SIGINT)
    _, errors = parent.communicate(timeout=120)  # the pipes close when the last worker has ended
    assert errors.count(b"Traceback") == (ending == "Ctrl-C")
