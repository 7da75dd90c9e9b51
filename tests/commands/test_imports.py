"""A worker imports whichever module a task names, so none may need another to go first."""

import subprocess
import sys

SCRIPT = """
import importlib, pkgutil, sys
from structseq import tasks
for module in list(pkgutil.walk_packages(tasks.__path__, "structseq.tasks.")):
    for name in [name for name in sys.modules if name.startswith("structseq.tasks")]:
        del sys.modules[name]
    importlib.import_module(module.name)
"""


def test_any_module_of_the_tasks_can_be_imported_first():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
