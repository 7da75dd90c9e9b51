"""A Dask cluster of real processes on this machine."""

import json
import os
import signal
import subprocess
import sys
import time

_LOCAL = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class Loopback:
    """A scheduler, to which workers can be added. Leaving a `with` block kills them all."""

    def __init__(self, folder):
        self.folder, self._processes = folder, []

    def __enter__(self):
        from distributed import Client

        card = self.folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", 0, "--scheduler-file", card)
        try:
            _wait_for(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
            self.address = json.loads(card.read_text())["address"]
            self.client = Client(self.address, timeout=120, set_as_default=False)
        except BaseException:
            self._kill_all()
            raise
        return self

    def __exit__(self, *error):
        self.client.close()
        self._kill_all()

    def add_workers(self, n=1, *options, nanny=False):
        """Start single-threaded workers, and return their processes once they have joined."""
        expected = len(self.client.nthreads()) + n
        options += "--nthreads", 1, "--local-directory", self.folder
        options += ("--nanny" if nanny else "--no-nanny",)
        workers = [self._start("worker", self.address, *options) for _ in range(n)]
        _wait_for(lambda: len(self.client.nthreads()) >= expected)
        return workers

    def remove(self, worker):
        """Kill a worker, and wait until the scheduler knows."""
        before = len(self.client.nthreads())
        worker.kill()
        _wait_for(lambda: len(self.client.nthreads()) < before)

    def _start(self, *arguments):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *_LOCAL]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(command, cwd=self.folder, process_group=0, **quiet)
        self._processes.append(process)
        return process

    def _kill_all(self):
        for process in self._processes:
            if process.poll() is None and hasattr(os, "killpg"):
                os.killpg(process.pid, signal.SIGKILL)  # a nanny's worker too
            process.kill()
            process.wait()


def _wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
