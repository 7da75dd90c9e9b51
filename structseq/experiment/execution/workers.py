"""Where trials run: in this process, or in several on this machine."""

import multiprocessing
import os
import signal
import threading
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from structseq._util.parallel import thread_count
from structseq.experiment.trials.trial import Trial, TrialResult, run_trial

ATTEMPTS = 3  # a trial whose process dies this often is taken to be the cause


class Workers(ABC):
    """A queue of trials, and somewhere to run them."""

    def __init__(self) -> None:
        self._queue: deque[Trial] = deque()
        self._deaths: Counter[str] = Counter()

    def submit(self, trial: Trial, urgent: bool = False) -> None:
        """Add a trial to the end of the queue, or to its front."""
        if urgent:
            self._queue.appendleft(trial)
        else:
            self._queue.append(trial)

    @abstractmethod
    def finished(self) -> Iterator[tuple[Trial, TrialResult]]:
        """Yield trials as they end, until none is left. More may be submitted meanwhile."""

    def close(self) -> None:  # noqa: B027
        """Stop whatever is still running."""

    def _retry(self, trial: Trial) -> bool:
        """Queue a trial whose process has died, unless it has had all its attempts."""
        self._deaths[trial.key] += 1
        if self._deaths[trial.key] >= ATTEMPTS:
            return False
        self.submit(trial, urgent=True)
        return True


class Serial(Workers):
    """Runs trials here, one at a time."""

    def __init__(self, checkpoints: Path) -> None:
        super().__init__()
        self._checkpoints = checkpoints

    def finished(self) -> Iterator[tuple[Trial, TrialResult]]:
        while self._queue:
            trial = self._queue.popleft()
            yield trial, run_trial(trial, self._checkpoints)


@dataclass
class _Worker:
    process: Any
    trial: Trial | None = None


class Processes(Workers):
    """Runs trials in local processes, which share the cores. One that dies is replaced."""

    def __init__(self, checkpoints: Path, jobs: int) -> None:
        super().__init__()
        self._checkpoints, self._jobs = checkpoints, jobs
        self._workers: dict[Any, _Worker] = {}  # by our end of the pipe

    def finished(self) -> Iterator[tuple[Trial, TrialResult]]:
        while busy := self._hand_out():
            pipe: Any = wait(busy)[0]
            worker = self._workers[pipe]
            trial, worker.trial = worker.trial, None
            assert trial is not None
            try:
                outcome = pipe.recv()
            except (EOFError, OSError):
                status = self._stop(pipe)
                if self._retry(trial):
                    continue
                outcome = TrialResult.failure(
                    f"its process died {ATTEMPTS} times, last with status {status}. "
                    "It may have run out of memory: try fewer jobs."
                )
            yield trial, outcome

    def close(self) -> None:
        for pipe in list(self._workers):
            self._stop(pipe)

    def _hand_out(self) -> list[Any]:
        """Give each idle worker a trial, and return the pipes of the busy ones."""
        idle = [pipe for pipe, worker in self._workers.items() if worker.trial is None]
        while len(idle) < len(self._queue) and len(self._workers) < self._jobs:
            idle.append(self._start())
        for pipe in idle[: len(self._queue)]:
            self._workers[pipe].trial = trial = self._queue.popleft()
            with suppress(OSError):  # a dead worker shows when its pipe is read
                pipe.send(trial)
        return [pipe for pipe, worker in self._workers.items() if worker.trial is not None]

    def _start(self) -> Any:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        threads = max(1, thread_count(-1) // self._jobs)
        process = context.Process(target=_serve, args=(theirs, self._checkpoints, threads))
        process.start()
        theirs.close()
        self._workers[ours] = _Worker(process)
        return ours

    def _stop(self, pipe: Any) -> int:
        process = self._workers.pop(pipe).process
        process.kill()
        process.join()
        pipe.close()
        return process.exitcode


def _serve(pipe: Any, checkpoints: Path, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which stops us
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(run_trial(pipe.recv(), checkpoints, threads))


def _exit_with_parent() -> None:
    # A parent that is killed outright cannot stop its workers.
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
