"""Answering every file of a pattern."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import Any

from structseq._util.errors import InputError, current_style, warn_of_data
from structseq._util.parallel import thread_count
from structseq._util.progress import progress
from structseq._util.sealed import hash_of
from structseq._util.text import count
from structseq.tasks.base import Model
from structseq.tasks.inputs import trained_model
from structseq.tasks.many_files.folder import OutputFolder, Pair
from structseq.tasks.many_files.jobs import Job
from structseq.tasks.many_files.workers import FileResult, Work, in_processes, on_cluster
from structseq.tasks.options import Options
from structseq.tasks.summary import log

_FAULTS_SHOWN = 100
_FOR_EACH_FILE = "format", "encoding", "separator"  # one odd file may need its own


def answer_files(job: Job, given: Any, data: Any, options: Options) -> list[Pair]:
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
    if pairs and options.scheduler is not None:
        yield from on_cluster(work, pairs, options.scheduler)
    elif len(pairs) > 1 and (n_jobs := thread_count(options.jobs)) > 1:
        yield from in_processes(work, pairs, n_jobs)
    else:
        yield from map(work.answer, pairs)


def _fingerprint(job: Job, given: Any, model: Model, options: Options) -> str:
    """Of all that decides the answers. `skip_bad` changes none that has been written."""
    digest = hash_of(given, model)
    names = sorted(set(options.given()) - {"skip_bad", *_FOR_EACH_FILE})
    digest.update(repr([job.name, *((name, getattr(options, name)) for name in names)]).encode())
    return digest.hexdigest()
