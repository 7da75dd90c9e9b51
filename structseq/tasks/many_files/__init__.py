"""A file out for each file in, on several processes or a Dask cluster.

`running` has `folder` plan what is missing, and workers do it. `jobs` says what is written.
"""

from structseq.tasks.inputs import as_inputs
from structseq.tasks.options import Options


def is_for_many_files(names: list[str], options: Options) -> bool:
    """Whether a command's outputs go to a folder, a file for each file, and are not printed."""
    is_one = len(names) == 1 and len(as_inputs(names[0])) == 1
    is_shared = options.jobs is not None or options.scheduler is not None
    return not is_one or is_shared or (options.out is not None and options.to != "brat")
