"""Running a plan's trials: only the missing ones, and each search before the trial it decides."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from structseq._util.text import notify
from structseq._util.workers import Failure, Workers
from structseq.experiment.execution.store import Store
from structseq.experiment.execution.workers import job_of
from structseq.experiment.spec.plan import Run
from structseq.experiment.spec.rows import Candidate
from structseq.experiment.trials.columns import direction
from structseq.experiment.trials.trial import Trial, TrialResult
from structseq.tasks.base import Record

_SECONDS_BETWEEN_NEWS = 5


class Schedule:
    """Which trials are done, with their `records`, and which are `ready` to run."""

    def __init__(self, runs: Sequence[Run], store: Store, fresh: bool = False) -> None:
        self.records: dict[str, Record] = {}
        self.ready: list[Trial] = []
        self._runs, self._store, self._fresh = runs, store, fresh
        self._names: dict[str, str] = {}  # of the trials that were missing
        self._waiting: dict[str, list[Run]] = defaultdict(list)  # the searches that need a trial
        self._undecided: dict[Run, int] = {}  # how many trials each search waits for
        for run in runs:
            # Fold by fold, so that trials on the same sequences are next to each other.
            for trial in sorted(run.first_trials(), key=lambda trial: trial.part.key):
                self.ready += self._ask(run, trial)
            inner = {trial.key for candidate in run.search for trial in candidate.trials}
            if missing := [key for key in inner if key not in self.records]:
                self._undecided[run] = len(missing)
                for key in missing:
                    self._waiting[key].append(run)
            elif run.search:
                self.ready += self._choose(run)

    def status(self) -> str:
        if not self.records:
            return f"Trials to run: {self._total():,}. Each trains one model once."
        return f"{len(self.records):,} of {self._total():,} trials are done."

    def listing(self) -> Iterator[str]:
        """A line for each trial, which starts with whether it is done."""
        for run in self._runs:
            for role, candidates in ("search", run.search), ("sweep", run.sweep):
                for candidate in candidates:
                    for fold, trial in enumerate(candidate.trials, 1):
                        what = f"{role} {json.dumps(candidate.values)}"
                        what += f", fold {fold}" * (role == "search")
                        yield f"{'done ' if trial.key in self.records else 'to do'}  {run}: {what}"
            done = run not in self._undecided and run.trial.key in self.records
            yield f"{'done ' if done else 'to do'}  {run}"

    def run(self, workers: Workers, checkpoints: Path | None) -> None:
        """Run what is missing, and store each trial as it ends. A failed one is not stored."""
        for trial in self.ready:
            workers.submit(job_of(trial, checkpoints))
        start = last_news = time.monotonic()
        causes = set()
        for key, outcome in workers.finished():
            if isinstance(outcome, Failure):
                outcome = TrialResult.failure(outcome.cause)
            name, record = self._names[key], outcome.record
            if not (cause := record.get("error")):
                record = self._store.write(key, outcome)
            self.records[key] = record
            if cause and cause not in causes:
                causes.add(cause)
                notify(f"{name} failed: {cause}")
            for run in self._waiting.pop(key, []):
                self._undecided[run] -= 1
                if not self._undecided[run]:
                    del self._undecided[run]
                    for final in self._choose(run):
                        workers.submit(job_of(final, checkpoints), urgent=True)
            if (now := time.monotonic()) - last_news > _SECONDS_BETWEEN_NEWS:
                last_news = now
                notify(
                    f"[{len(self.records):,}/{self._total():,} after {now - start:.0f} s] {name}"
                )

    def _total(self) -> int:
        # A search ends with one more trial, unless a sweep has it already.
        finals = sum(not run.sweep for run in self._undecided)
        return len(self.records.keys() | self._names.keys()) + finals

    def _ask(self, run: Run, trial: Trial) -> list[Trial]:
        """The trial, if it is neither stored nor asked for already."""
        if trial.key in self.records or trial.key in self._names:
            return []
        if not self._fresh and (record := self._store.read(trial.key, trial.keep)):
            self.records[trial.key] = record
            return []
        self._names[trial.key] = str(run)
        return [trial]

    def _choose(self, run: Run) -> list[Trial]:
        """Settle a search. The first of the best wins; one that failed on a fold cannot."""
        scores = [self._score(candidate, run.search_metric) for candidate in run.search]
        if all(score is None for score in scores):
            return []
        run.chosen = run.search[scores.index(max(s for s in scores if s is not None))]
        assert run.chosen.final is not None
        run.trial = run.chosen.final
        return self._ask(run, run.trial)

    def _score(self, candidate: Candidate, metric: str) -> float | None:
        """The mean over the folds, of which higher is better; None if one of them failed."""
        folds = [self.records[trial.key] for trial in candidate.trials]
        if any("error" in fold for fold in folds):
            return None
        # A fold may lack the label, or have no span to find. If all do, nothing can be chosen.
        scores = [fold["metrics"][metric] for fold in folds if metric in fold["metrics"]]
        return direction(metric) * fmean(scores) if scores else None
