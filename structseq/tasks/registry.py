"""The tasks, and which of them a file is for."""

from structseq._util.errors import InputError
from structseq.formats.io.source import Source
from structseq.schema import Schema, TaskName
from structseq.tasks.base import Model, Task
from structseq.tasks.events.task import EventTask
from structseq.tasks.options import Options
from structseq.tasks.spans.task import SpanTask
from structseq.tasks.symbols import SymbolTask
from structseq.tasks.tokens.task import TokenTask

# The first to recognise a file gets it, so the particular come before the general.
TASKS: dict[TaskName, Task] = {
    task.name: task for task in (EventTask(), SpanTask(), SymbolTask(), TokenTask())
}


def choose_task(
    source: Source, options: Options, wanted: TaskName | None = None, like: Schema | None = None
) -> Task:
    """The task of this file. `wanted` and `like` are as in `Task.recognises`."""
    for task in TASKS.values():
        if task.recognises(source, options, wanted, like):
            refuse_other_options(task, source.name, options)
            return task
    raise InputError(f"{source.name} is a folder. Name a file in it.")


def task_for_model(model: Model, source: Source, options: Options) -> Task:
    """The task in which a trained model meets this file."""
    return choose_task(source, options, model.task, TASKS[model.task].hint(model))


def refuse_other_options(task: Task, name: str, options: Options) -> None:
    """`name` is that of the data."""
    for option in options.given():
        owners = [other for other in TASKS.values() if option in other.options]
        if owners and task not in owners:
            raise InputError(
                f"--{option.replace('_', '-')} is for {owners[0].description}, and {name} "
                f"is read as {task.description}"
            )
