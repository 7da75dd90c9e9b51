"""Answering every file of a pattern."""

import os
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from structseq._util.errors import (
    InputError,
    Style,
    UserError,
    collecting_warnings,
    current_style,
    spelling,
    warn_of_data,
)
from structseq._util.files import atomic_write
from structseq._util.memory import seldom_collecting
from structseq._util.parallel import thread_count
from structseq._util.progress import progress
from structseq._util.sealed import hash_of
from structseq._util.text import count
from structseq._util.workers import Failure, Job, open_workers
from structseq.tasks.base import Model
from structseq.tasks.inputs import open_data, trained_model
from structseq.tasks.many_files.folder import OutputFolder, Pair
from structseq.tasks.many_files.jobs import FileJob
from structseq.tasks.options import Options
from structseq.tasks.summary import log

_FAULTS_SHOWN = 100
_FOR_EACH_FILE = "format", "encoding", "separator"  # one odd file may need its own


class FileResult(NamedTuple):
    """What became of one file. With a `fault`, it has no output."""

    fault: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Work:
    """All that a worker needs, which it gets once. `style` is how its messages spell options."""

    job: FileJob
    model: Model
    options: Options
    style: Style


def answer_files(job: FileJob, given: Any, data: Any, options: Options) -> list[Pair]:
    """Write what is missing from the folder `options.out`, and return each input with its output.

    A faulty file does not stop the rest. The error that names it is raised at the end.
    """
    if options.out is None:
        raise InputError(
            "several files, --jobs and --scheduler need --out, a folder for a file out for each "
            "file in"
        )
    if options.jobs is not None and options.scheduler is not None:
        raise InputError("give --jobs or --scheduler, and not both")
    model = trained_model(given)
    each_file = replace(options, out=None, jobs=None, scheduler=None)
    job.check(model, each_file)
    folder = OutputFolder(options.out, _fingerprint(job, given, model, each_file))
    reading = [getattr(options, name) for name in _FOR_EACH_FILE]
    missing, done = folder.plan(data, lambda path: job.suffix(model, path, each_file), reading)
    if done:
        log.info("%s in %s already", count(len(done), "output"), folder.path)

    faults: list[str] = []
    results = _results(Work(job, model, each_file, current_style()), missing, options)
    with closing(results), progress("Files", len(missing)) as advance:
        for result in results:
            for warning in result.warnings:
                warn_of_data(warning)
            faults += filter(None, [result.fault])
            advance()
    folder.tidy()
    log.info("Wrote %s in %s", count(len(missing) - len(faults), "file"), folder.path)
    if faults:
        summary = (
            f"{len(faults):,} of {count(len(missing) + len(done), 'file')} could not be done. "
            "Mend the cause and run this again, which does only what is missing."
        )
        raise InputError("\n  ".join([summary, *sorted(faults)[:_FAULTS_SHOWN]]))
    return sorted(missing + done)


def _results(work: Work, pairs: list[Pair], options: Options) -> Generator[FileResult, None, None]:
    if not pairs:
        return
    n_jobs = min(thread_count(options.jobs), len(pairs))
    with closing(open_workers(n_jobs, options.scheduler, may_fork=True)) as workers:
        for pair in pairs:
            paths = pair if options.scheduler is None else Pair(*map(os.path.abspath, pair))
            workers.submit(Job(pair, partial(_answer, paths), work))
        for pair, result in workers.finished():
            if isinstance(result, Failure):
                result = FileResult(f"{pair.input}: {result.cause}")
            elif result.fault is None and not os.path.exists(pair.output):
                fault = f"{pair.output} was written on a worker that does not share this folder."
                result = result._replace(fault=fault)
            yield result


def _answer(pair: Pair, work: Work, threads: int | None) -> FileResult:
    fault = None
    with spelling(work.style), collecting_warnings() as warnings, seldom_collecting():
        try:
            with open_data(pair.input, work.options) as source, atomic_write(pair.output) as out:
                work.job.write(work.model, source, work.options, out)
        except (UserError, OSError) as error:
            fault = str(error) if pair.input in str(error) else f"{pair.input}: {error}"
        except MemoryError:
            fault = f"{pair.input}: out of memory"
        except Exception as error:  # whatever one file sets off, the others go on
            fault = f"{pair.input}: {error!r:.300}. Run it without --out for the details."
    return FileResult(fault, tuple(warnings))


def _fingerprint(job: FileJob, given: Any, model: Model, options: Options) -> str:
    """Of all that decides the answers. `skip_bad` changes none that has been written."""
    digest = hash_of(given, model)
    names = sorted(set(options.given()) - {"skip_bad", *_FOR_EACH_FILE})
    digest.update(repr([job.name, *((name, getattr(options, name)) for name in names)]).encode())
    return digest.hexdigest()
